"""A history as SQL. Nothing here opens a file or runs a query."""
