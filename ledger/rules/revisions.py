"""Revisions that bring no release: withdrawing, restoring and correcting the feed. None means nothing to do."""

from ledger.errors import Refused, listed
from ledger.log.state import State
from ledger.model.columns import casefold
from ledger.model.events import Dismissed, FeedCorrected, Restored, Withdrawn
from ledger.model.feeds.feed import Feed
from ledger.rules.acceptance import gap_before


def withdraw(state: State, edition: str, reason: str, *, quarantined: bool = False) -> Withdrawn | Dismissed | None:
    """With `quarantined`, only what is in quarantine goes: an accepted release of the edition stays."""
    is_quarantined = any(each.event.edition == edition for each in state.in_quarantine)
    if edition in state.releases:
        if quarantined:
            return Dismissed(edition=edition, reason=reason) if is_quarantined else None
        return Withdrawn(edition=edition, reason=reason)
    if is_quarantined:
        return Withdrawn(edition=edition, reason=reason, gap=gap_before(state, edition, reason, skipped=True))
    if edition in state.set_aside:
        return None
    same_day = [each for each in sorted(state.releases) if each[:10] == edition[:10]]
    hint = f" That day has: {listed(same_day)}." if same_day else ""
    raise Refused(f"{edition} is neither in the history nor in quarantine; `withdraw` takes an exact edition.{hint}")


def restore(state: State, then: State, reason: str) -> Restored | None:
    """Back to `then`, with what has been appended since."""
    since = [load.event for load in state.appended if load.entry.number > then.checkpoint]
    wanted = {edition: release.id for edition, release in then.releases.items()}
    wanted |= {each.release.edition: each.release.id for each in since}
    current = {edition: release.id for edition, release in state.releases.items()}
    editions = {each: wanted.get(each) for each in sorted(wanted | current) if wanted.get(each) != current.get(each)}

    # Skipping a quarantined edition is undone too. But once later editions follow it, it is a real gap.
    skipped = [gap for gap in state.skips[len(then.skips) :] if gap.before not in wanted]
    holes = [gap for gap in skipped if gap.before < max(wanted, default="")]
    ever_accepted = {load.event.release.edition for load in state.loads.values()}
    given_up_since = state.set_aside - then.set_aside - ever_accepted
    reopened = {gap.before for gap in skipped if gap not in holes} & given_up_since
    if not editions and not reopened and then.feed == state.feed:
        return None
    opened_since = [each.gap for each in since if each.gap]
    gaps = {gap.before: gap for gap in holes + opened_since} | then.gaps
    return Restored(
        reason=reason,
        version=then.history_version,
        editions=editions,
        gaps=tuple(gaps.values()),
        reopened=tuple(sorted(reopened)),
        feed=None if then.feed == state.feed else then.feed,
    )


def correct_feed(state: State, feed: Feed, reason: str) -> FeedCorrected | None:
    feed = feed.with_default_recipe(state.feed.values.hash_recipe)
    if feed == state.feed:
        return None
    # Only a new name can be misspelt: a column that the source has dropped must not stand in the way of a correction.
    known = set(map(casefold, state.feed.named_columns.values()))
    known.update(casefold(name) for release in state.releases.values() for name in release.header)
    missing = [f"{name!r} (`{key}`)" for key, name in feed.named_columns.items() if casefold(name) not in known]
    if state.releases and missing:
        raise Refused(f"The feed names {listed(missing)}, which no edition has.")
    return FeedCorrected(feed=feed, reason=reason)


def require_same_identity(state: State, feed: Feed) -> None:
    """Stored rows keep their key, hash and edition for good."""
    old, new = _identity(state.feed), _identity(feed)
    changed = [f"`{setting}`" for setting in old if old[setting] != new[setting]]
    if state.loads and changed:
        raise Refused(f"Changing {listed(changed)} would change the key or hash of stored rows. Start a new ledger.")
    label = feed.columns.change_type
    for release in (load.event.release for load in state.loads.values()):
        if label and release.recipe and casefold(label) in release.recipe.columns:
            raise Refused(f"{label!r} was loaded as content in {release.edition}, so it cannot become the label.")
        renamed = zip(release.header, feed.our_names(release.header), strict=True)
        if stored := [name for name, ours in renamed if casefold(name) != casefold(ours)]:
            raise Refused(
                f"{listed(map(repr, stored))} is a column of its own in "
                f"{release.edition}, so it cannot become an alias."
            )


def _identity(feed: Feed) -> dict[str, object]:
    return {
        "columns.award_id": list(map(casefold, feed.key_columns)),
        "rekeying": feed.rekeying,
        "columns.content_hash": casefold(feed.columns.content_hash or ""),
        "values.hash_recipe": None if feed.columns.content_hash else feed.hash_recipe,
        "source": feed.source,
        "editions": feed.editions,
        "manifest": feed.manifest is None,
    }
