"""Whether the figures that are being read were once other figures, or have been revised since. The log alone tells."""

from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from ledger.core import LedgerCore
from ledger.errors import Damaged
from ledger.log.history import History
from ledger.log.point import At
from ledger.log.revisions import Revision
from ledger.model.editions import cutoff
from ledger.model.feeds.feed import Feed
from projections.engine.engine import Engine
from projections.scanning.fields import comparing_settings
from projections.summary import Figures, figures_by_edition

if TYPE_CHECKING:
    from projections.views import Views


class Revised(Struct, frozen=True, kw_only=True):
    """An edition has other figures at another checkpoint."""

    edition: str
    checkpoint: int  # the other one
    time: datetime  # of that checkpoint
    revisions: list[Revision]  # that make the difference; none that was undone or overtaken
    is_readable: bool  # false if the other checkpoint has no edition up to this one


def since_first_reported(views: "Views") -> Revised | None:
    """Compares with the checkpoint that loaded the edition. Later commits never change the answer."""
    engine = views.engine
    ledger, now = engine.ledger, engine.history
    if now.history_version == 1 or not now.edition:
        return None
    state = ledger.state(At(checkpoint=now.checkpoint))
    # Whoever asks for an edition that was appended and then withdrawn gets an earlier one, and must hear why.
    asked = cutoff(engine.history.asked_edition or now.edition)
    appended = {load.release.edition: load.entry.number for load in state.appended}
    edition = max([now.edition, *(each for each in appended if each <= asked)])
    first_loaded = appended.get(edition) or min(
        revision.checkpoint for revision, event in state.revisions if edition in event.decisions
    )
    first = ledger.history(At(checkpoint=first_loaded))
    return _revised(edition, first, ledger, _revisions_between(ledger, first, now, edition))


def since_checkpoint(views: "Views") -> Revised | None:
    """Compares an earlier checkpoint with the newest."""
    engine = views.engine
    then, now = engine.history, engine.ledger.newest()
    if then.history_version >= now.history_version or not then.edition:
        return None
    edition = engine.history.asked_edition if engine.history.asked_edition and then.is_cut else then.edition
    return _revised(edition, now, engine.ledger, _revisions_between(engine.ledger, then, now, edition))


def first_figures(engine: Engine, revised: Revised) -> Figures | None:
    """What `since_first_reported` found, in numbers. Damage to a release of that time must not stop today's read."""
    history = engine.ledger.history(At(checkpoint=revised.checkpoint, edition=revised.edition))
    try:
        with engine.working("Adding up the balances first reported"):
            return figures_by_edition(engine, engine.scan.of(history))[revised.edition]
    except Damaged as error:
        engine.ledger.observer.warning(f"The figures first reported cannot be shown: {error}")
        return None


def _revised(edition: str, other: History, ledger: LedgerCore, revisions: list[Revision]) -> Revised | None:
    if not revisions:
        return None
    time = ledger.entry(other.checkpoint).time
    is_readable = any(release.edition <= cutoff(edition) for release in other.releases)
    return Revised(
        edition=edition, checkpoint=other.checkpoint, time=time, revisions=revisions, is_readable=is_readable
    )


def _revisions_between(ledger: LedgerCore, earlier: History, later: History, edition: str) -> list[Revision]:
    """For each thing that differs up to an edition, the first revision that made it as it is in the later history."""
    last = cutoff(edition)
    old = {release.edition: release.segments for release in earlier.releases if release.edition <= last}
    new = {release.edition: release.segments for release in later.releases if release.edition <= last}
    unexplained = {(each, new.get(each)) for each in old | new if old.get(each) != new.get(each)}
    settings = _settings_read(later.feed)
    is_feed_unexplained = _settings_read(earlier.feed) != settings
    found = []
    for revision, event in ledger.state(At(checkpoint=later.checkpoint)).revisions[earlier.history_version - 1 :]:
        editions = unexplained & {(each, release and release.segments) for each, release in event.editions.items()}
        explains_feed = is_feed_unexplained and event.feed is not None and _settings_read(event.feed) == settings
        if editions or explains_feed:
            found.append(revision)
        unexplained -= editions
        if explains_feed:
            is_feed_unexplained = False
    return found


def _settings_read(feed: Feed) -> object:
    """The settings that figures depend on. Where releases are fetched from, for one, revises nothing."""
    return feed.columns, feed.supplier_ids, feed.measure_columns, feed.is_snapshot, feed.keys, comparing_settings(feed)
