"""The `award-ledger` command. Its modules import the library late, so that `--help` is quick."""
