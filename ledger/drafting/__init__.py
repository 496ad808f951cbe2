"""Drafting a feed file from releases, with its evidence and its doubts written beside each setting."""
