"""Revisions that bring no release: withdrawing, restoring and correcting the feed. None means nothing to do."""

from ledger.columns import fold
from ledger.errors import Refused, listed
from ledger.feeds.feed import Feed
from ledger.log.events import FeedCorrected, Restored, Withdrawn
from ledger.log.state import State
from ledger.rules.acceptance import gap_before


def withdraw(state: State, edition: str, reason: str) -> Withdrawn | None:
    if edition in state.releases:
        return Withdrawn(edition=edition, reason=reason)
    if any(each.event.edition == edition for each in state.in_quarantine):
        return Withdrawn(edition=edition, reason=reason, gap=gap_before(state, edition, reason, skipped=True))
    if edition in state.set_aside:
        return None
    same_day = [each for each in sorted(state.releases) if each[:10] == edition[:10]]
    hint = f" That day has: {listed(same_day)}." if same_day else ""
    raise Refused(f"{edition} is neither in the history nor in quarantine; `withdraw` takes an exact edition.{hint}")


def restore(state: State, then: State, reason: str) -> Restored | None:
    """Back to `then`, with what has been appended since."""
    since = [load.event for load in state.appended if load.entry.number > then.checkpoint]
    wanted = {release.edition: release.id for release in (*then.releases.values(), *(each.release for each in since))}
    standing = {edition: release.id for edition, release in state.releases.items()}
    editions = {
        each: wanted.get(each) for each in sorted({*wanted, *standing}) if wanted.get(each) != standing.get(each)
    }
    if not editions and then.feed == state.feed:
        return None
    # An edition that was skipped is still missing, so its gap stays.
    kept = [
        *(each.gap for each in since if each.gap),
        *(gap for gap in state.skips[len(then.skips) :] if gap.before not in wanted),
    ]
    return Restored(
        reason=reason,
        version=then.history_version,
        editions=editions,
        gaps=tuple(({gap.before: gap for gap in kept} | then.gaps).values()),
        feed=None if then.feed == state.feed else then.feed,
    )


def correct_feed(state: State, feed: Feed, reason: str) -> FeedCorrected | None:
    if feed == state.feed:
        return None
    if newest := state.newest:
        header = {*map(fold, state.releases[newest].header)}
        if missing := [
            f"{name!r} (`{key}`)" for key, name in feed.required_columns.items() if fold(name) not in header
        ]:
            raise Refused(f"The feed names {listed(missing)}, which the newest edition, {newest}, does not have.")
    return FeedCorrected(feed=feed, reason=reason)


def require_same_identity(state: State, feed: Feed) -> None:
    """Stored rows keep their key, hash and edition for good."""
    old, new = _identity(state.feed), _identity(feed)
    if state.loads and (changed := [f"`{setting}`" for setting in old if old[setting] != new[setting]]):
        raise Refused(f"Changing {listed(changed)} would change the key or hash of stored rows. Start a new ledger.")


def _identity(feed: Feed) -> dict[str, object]:
    return {
        "columns.award_id": fold(feed.columns.award_id),
        "columns.content_hash": fold(feed.columns.content_hash or ""),
        "source": feed.source,
        "editions": feed.editions,
        "manifest": feed.manifest is None,
    }
