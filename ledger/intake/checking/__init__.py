"""Checking rows: every check on them that needs no history."""
