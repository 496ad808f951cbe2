"""A feed as TOML again, so that a ledger's own feed can be edited."""

from typing import Any

import msgspec
import tomli_w

from ledger.model.feeds.feed import Feed


def feed_toml(feed: Feed) -> str:
    return tomli_w.dumps(_filled(msgspec.to_builtins(feed)))


def _filled(settings: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null, and an empty list is the default anyway."""
    nested = {key: _filled(value) if isinstance(value, dict) else value for key, value in settings.items()}
    return {key: value for key, value in nested.items() if value not in (None, (), [], {})}
