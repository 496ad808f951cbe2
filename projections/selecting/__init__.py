"""What a reader selects: the point to read at, the awards to watch, and where an alert got to."""
