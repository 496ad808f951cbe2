"""Committing the revisions that bring no release: withdrawing, restoring and correcting the feed."""

from collections.abc import Callable

from ledger.core import LedgerCore
from ledger.errors import Refused
from ledger.log.state import State
from ledger.model.columns import casefold
from ledger.model.content_hash import normalised
from ledger.model.events import Dismissed, FeedCorrected, Restored, Withdrawn
from ledger.model.feeds.feed import Feed
from ledger.model.segments import read_segment, stored_names
from ledger.observer import Outcome
from ledger.rules.request import require_reason
from ledger.rules.revisions import require_same_identity
from ledger.storage.objects import Objects
from ledger.writing.notes import revision_headline
from ledger.writing.writer import writing

Decide = Callable[[State], Withdrawn | Dismissed | Restored | FeedCorrected | None]


def revise(core: LedgerCore, reason: str, decide: Decide) -> list[Outcome]:
    """Each turn of the loop after the first follows a commit by another writer."""
    require_reason(reason)
    with writing(core):
        while event := decide(core.log.state):
            state = core.log.state
            if isinstance(event, Restored | FeedCorrected) and event.feed:
                require_same_identity(state, event.feed)
                _require_same_hashes(state, event.feed, core.objects)
            message = revision_headline(state, event)
            if core.commit(event):
                return [core.report("committed", message, getattr(event, "edition", None))]
        return [core.report("unchanged", "The history is already as this would leave it. Nothing changed.")]


def _require_same_hashes(state: State, feed: Feed, objects: Objects) -> None:
    """Declaring a column an amount is harmless if every value is already spelt as the hash would spell it."""
    old = state.feed
    dates = set(map(casefold, old.values.date_only)) ^ set(map(casefold, feed.values.date_only))
    columns = (old.amount_columns ^ feed.amount_columns) | dates
    if old.amount_rewrites != feed.amount_rewrites:
        columns |= feed.amount_columns
    # Releases outside the history count too, since `restore` can bring them back.
    for release in (load.event.release for load in state.loads.values()):
        hashed = columns.intersection(release.recipe.columns if release.recipe else ())
        names = {column: name for column, name in stored_names(release).items() if column in hashed}
        if not names:
            continue
        for segment in release.segments:
            table = read_segment(objects.local(segment), list(names.values()))
            for column, name in names.items():
                if not normalised(table[name], column, old).equals(normalised(table[name], column, feed)):
                    raise Refused(
                        f"Reading the column {name!r} in this way would change the content hash of rows stored in "
                        f"{release.edition}. Start a new ledger with this feed."
                    )
