"""Evidence: the pack that reconciles a history, checking receipts, and the delivered files themselves."""
