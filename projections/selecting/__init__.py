"""What a reader selects: the point to read at, and the awards to watch."""
