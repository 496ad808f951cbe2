"""Keeping a warehouse table equal to `latest_observed`."""
