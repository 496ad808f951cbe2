"""Checking a ledger against its own log."""
