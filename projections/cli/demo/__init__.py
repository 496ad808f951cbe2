"""The demo: a ledger of synthetic releases, and a tour of it."""
