"""Feeds: the settings, and the built-in TOML files."""
