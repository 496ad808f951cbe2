"""Views as plain Parquet and as Iceberg tables, for readers who have none of our code."""
