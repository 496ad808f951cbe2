"""From delivered files to staged segments: every check that needs no history."""
