"""Presenting a result: in a notebook, as CSV, JSON or Parquet, and in a file that appears whole."""
