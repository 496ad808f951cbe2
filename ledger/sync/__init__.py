"""Keeping a ledger up to date from its source, unattended."""
