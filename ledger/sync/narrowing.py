"""A USAspending feed for one agency or recipient."""

from pathlib import Path

from msgspec.structs import replace

from ledger.errors import WrongUsage
from ledger.model.feeds.feed import Feed
from ledger.model.feeds.toml import load_feed


def narrowed(feed: Feed | str | Path, *, agency: str | None = None, recipient: str | None = None) -> Feed:
    """The feed, with filters that `sync` sends with each request."""
    whole = load_feed(feed)
    if whole.github or whole.manifest or not whole.usaspending:
        raise WrongUsage(f"The {whole.name} feed is not synced from USAspending, so it takes no agency or recipient.")
    if any(name is not None and not name.strip() for name in (agency, recipient)):
        raise WrongUsage("The name of an agency or a recipient cannot be blank.")
    filters = dict(whole.usaspending.filters)
    if agency:
        # An agency such as the Forest Service is a part of another. Either tier may match.
        tiers = ("toptier", "subtier")
        filters["agencies"] = [{"type": "awarding", "tier": tier, "name": agency.strip()} for tier in tiers]
    if recipient:
        filters["recipient_search_text"] = [recipient.strip()]
    return replace(whole, usaspending=replace(whole.usaspending, filters=filters))
