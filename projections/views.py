"""`Views`: everything that can be read at one point of a ledger, as methods named like the commands."""

from projections.base import BaseViews


class Views(BaseViews):
    """The point is fixed when this is made, so later commits change nothing here. A view is built on first use."""
