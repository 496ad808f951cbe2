"""A feed as a TOML file: reading and checking one, and writing one to be edited."""

import tomllib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from ledger.errors import Refused, WrongUsage, listed
from ledger.model.columns import casefold
from ledger.model.feeds.feed import BUILT_IN, Feed

_NAMING_COLUMNS = ("columns", "rekeying", "measures", "supplier_ids", "values", "groups")


def feed_text(name: str | Path) -> str:
    """The TOML of a built-in feed, or of a user's file."""
    if name in BUILT_IN:
        return files(__package__).joinpath(f"{name}.toml").read_text(encoding="utf-8")
    if not Path(name).is_file():
        raise WrongUsage(f"{name} is neither a built-in feed ({listed(BUILT_IN)}) nor a file.")
    try:
        return Path(name).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Refused(f"The feed {name} is not UTF-8 text. Save it as UTF-8.") from None


def load_feed(feed: Feed | str | Path) -> Feed:
    """A feed as a user enters it, with every setting checked."""
    try:
        given = msgspec.to_builtins(feed) if isinstance(feed, Feed) else tomllib.loads(feed_text(feed))
        understood = msgspec.convert(given, Feed)
        loaded = _with_our_names(understood)
        problems = [*_unknown_or_empty(given, msgspec.to_builtins(understood)), *loaded.problems()]
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        problems = [str(error)]
    if problems:
        name = feed.name if isinstance(feed, Feed) else feed
        raise Refused(f"The feed {name} is not valid: {'. '.join(problems)}. The settings are listed in docs/feeds.md.")
    return loaded


def _with_our_names(feed: Feed) -> Feed:
    """A setting may name a renamed column by either name. The ledger's own is stored, since the segments have it."""
    ours = set(map(casefold, feed.aliases.values()))

    def renamed(value: Any, key: str = "") -> Any:
        if isinstance(value, str):
            return value if casefold(value) in ours or key == "scheme" else feed.our_names([value])[0]
        if key == "code_widths":
            return {renamed(column): width for column, width in value.items()}
        if isinstance(value, dict):
            return {name: renamed(item, name) for name, item in value.items()}
        return list(map(renamed, value)) if isinstance(value, list | tuple) else value

    settings = msgspec.to_builtins(feed)
    return msgspec.convert(settings | {table: renamed(settings[table]) for table in _NAMING_COLUMNS}, Feed)


def _unknown_or_empty(given: Any, understood: Any, path: str = "") -> Iterator[str]:
    """Such settings would switch a check off in silence."""
    if isinstance(given, list | tuple):
        for item, as_understood in zip(given, understood, strict=True):
            yield from _unknown_or_empty(item, as_understood, path)
    elif isinstance(given, dict) and path != "usaspending.filters.":
        for key, value in given.items():
            if key not in understood:
                yield f"`{path}{key}` is an unknown setting"
            elif value == "":
                yield f"`{path}{key}` is empty: fill it in, or remove it if it is optional"
            else:
                yield from _unknown_or_empty(value, understood[key], f"{path}{key}.")


def feed_toml(feed: Feed) -> str:
    return tomli_w.dumps(_filled(msgspec.to_builtins(feed)))


def _filled(settings: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null, and an empty list is the default anyway."""
    nested = {key: _filled(value) if isinstance(value, dict) else value for key, value in settings.items()}
    return {key: value for key, value in nested.items() if value not in (None, (), [], {})}
