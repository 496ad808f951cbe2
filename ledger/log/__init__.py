"""The hash-chained log: its events, its commit, and the state that it folds into."""
