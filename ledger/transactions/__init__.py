"""Award actions: a grain of their own in the same log, never part of award totals."""
