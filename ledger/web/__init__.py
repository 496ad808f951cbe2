"""HTTP, for `sync`, for `transactions`, and for a release that is given by its URL."""
