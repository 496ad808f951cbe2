"""The built-in projectors. Each is SQL over the steps of one history."""
