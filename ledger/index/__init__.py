"""The derived index of each award's last observation."""
