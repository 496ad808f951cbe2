"""The `award-ledger` command."""
