"""What a ledger is made of: feeds, editions, amounts, columns and segments. Nothing here reads a store."""
