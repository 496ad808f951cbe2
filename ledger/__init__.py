"""Takes releases in, and says which segments make up a history. Start at `ledger.api`."""
