"""Finding files: from paths and URLs to private, verified copies of a delivery."""
