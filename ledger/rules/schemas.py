"""Whether a release has the ledger's schema."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import product

from ledger.errors import listed
from ledger.log.state import State
from ledger.model.columns import casefold
from ledger.model.events import Release
from ledger.model.feeds.feed import Feed

_ALIKE = 0.7  # of two names, from 0 to 1. A column that stands in the place of another counts as this much


def header_difference(old: Sequence[str], new: Sequence[str], *, exact: bool) -> str | None:
    """How a header differs. Unless `exact`, order and letter case are no difference."""
    if tuple(old) == tuple(new):
        return None
    spell = str if exact else casefold
    was, now = set(map(spell, old)), set(map(spell, new))
    changes = {
        "adds": [repr(name) for name in new if spell(name) not in was],
        "lacks": [repr(name) for name in old if spell(name) not in now],
    }
    if any(changes.values()):
        return "it " + " and ".join(f"{verb} {listed(names)}" for verb, names in changes.items() if names)
    if not exact:
        return None
    for at, (expected, found) in enumerate(zip(old, new, strict=False), start=1):
        if expected != found:
            return f"its columns are in another order, with {found!r} in place of {expected!r} as column {at}"
    return f"it has {len(new)} columns, not {len(old)}"


def schema_difference(state: State, release: Release) -> str | None:
    """None if the release is like one of its neighbours, so that a backfill may fall on either side of a change."""
    differences = [_between(other, release, state.feed) for other in neighbours(state, release.edition)]
    return differences[0] if differences and all(differences) else None


def lost_roles(state: State, release: Release) -> list[str]:
    """The settings whose columns a neighbour has, and this release lacks."""
    theirs = {casefold(name) for other in neighbours(state, release.edition) for name in other.header}
    lost = theirs - set(map(casefold, release.header))
    return [f"`{setting}`" for setting, column in state.feed.named_columns.items() if casefold(column) in lost]


def probable_renames(state: State, edition: str, header: Sequence[str]) -> dict[str, str]:
    """The aliases for a header that has lost a role's column and gained another: each new name, with the old one."""
    before = next((other.header for other in neighbours(state, edition)), ())
    lost = [name for name in before if casefold(name) not in map(casefold, header)]
    gained = [name for name in header if casefold(name) not in map(casefold, before)]
    roles = state.feed.role_columns
    if roles.isdisjoint(map(casefold, lost)):
        return {}

    def likeness(pair: tuple[str, str]) -> float:
        new, old = pair
        is_in_its_place = header.index(new) == before.index(old) or len(lost) == len(gained) == 1
        return max(is_in_its_place * _ALIKE, SequenceMatcher(None, casefold(new), casefold(old)).ratio())

    renames: dict[str, str] = {}
    for new, old in sorted(product(gained, lost), key=likeness, reverse=True):
        is_plausible = casefold(old) in roles or likeness((new, old)) >= _ALIKE
        if is_plausible and new not in renames and old not in renames.values():
            renames[new] = old
    return renames if roles.intersection(map(casefold, renames.values())) else {}


def neighbours(state: State, edition: str) -> list[Release]:
    """The releases at, just before and just after an edition. If all were withdrawn, the last one loaded."""
    editions = state.editions()
    start, end = bisect_left(editions, edition), bisect_right(editions, edition)
    nearest = editions[start:end] + editions[:start][-1:] + editions[end : end + 1]
    found = [state.releases[each] for each in nearest]
    return found or [load.release for load in state.loads.values()][-1:]


def _between(old: Release, new: Release, feed: Feed) -> str | None:
    if any(each.form == "json" and not each.rows for each in (old, new)):  # an empty list states no keys
        return None
    differences = []
    # A feed correction may have added or dropped the setting.
    if old.schema_version and new.schema_version and old.schema_version != new.schema_version:
        differences.append(f"its schema version is {new.schema_version}, not {old.schema_version}")
    was, now, exact = old.header, new.header, bool(feed.manifest)
    if old.form == new.form == "json":  # its keys come and go with their values
        roles = feed.role_columns
        was, now = (tuple(name for name in names if casefold(name) in roles) for names in (was, now))
        exact = False
    if header := header_difference(was, now, exact=exact):
        differences.append(header)
    return "; ".join(differences) or None
