"""Reading CSV: from bytes to a header and chunks of text."""
