"""Whether a corrected feed would give stored rows another content hash."""

from ledger.errors import Refused
from ledger.log.state import State
from ledger.model.columns import fold
from ledger.model.content_hash import normalised
from ledger.model.feeds.feed import Feed
from ledger.model.segments import read_segment, stored_names
from ledger.storage.objects import Objects


def require_same_hashes(state: State, feed: Feed, objects: Objects) -> None:
    """Declaring a column an amount is harmless if every value is already spelt as the hash would spell it."""
    old = state.feed
    dates = {*map(fold, old.values.date_only)} ^ {*map(fold, feed.values.date_only)}
    columns = (old.amount_columns ^ feed.amount_columns) | dates
    if old.amount_rewrites != feed.amount_rewrites:
        columns |= feed.amount_columns
    # Releases outside the history count too, since `restore` can bring them back.
    for release in (load.event.release for load in state.loads.values() if columns):
        hashed = columns.intersection(release.recipe.columns if release.recipe else ())
        names = {column: name for column, name in stored_names(release).items() if column in hashed}
        for segment in release.segments if names else ():
            table = read_segment(objects.local(segment), [*names.values()])
            for column, name in names.items():
                if not normalised(table[name], column, old).equals(normalised(table[name], column, feed)):
                    raise Refused(
                        f"Reading the column {name!r} in this way would change the content hash of rows stored in "
                        f"{release.edition}. Start a new ledger with this feed."
                    )
