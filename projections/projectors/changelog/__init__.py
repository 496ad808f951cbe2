"""The changelog: the signed rows of `latest_observed`, for each checkpoint."""
