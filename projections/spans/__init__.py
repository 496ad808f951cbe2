"""What happened between two points: the changes, the net difference, and the impact of a revision."""
