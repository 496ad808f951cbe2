"""An award's id: its key, or for an unmatched row, one that comes from that release alone."""

# How the id of an unmatched row ends: its content's digest, and its number among equals. No real key may end so.
UNMATCHED = r" ?\(unmatched [0-9a-f]{16}-[0-9]+\)$"
