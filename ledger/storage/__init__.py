"""Where bytes live: a folder or S3, and the local cache."""
