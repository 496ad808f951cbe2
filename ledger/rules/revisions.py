"""Deciding the revisions that bring no new files: withdrawing, restoring and correcting the feed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from ledger.errors import WHY, Call, Refused, Remedy, listed
from ledger.log.revisions import Revision
from ledger.log.state import Load, State
from ledger.model.columns import casefold
from ledger.model.content_hash import SharedRecipe
from ledger.model.events import Dismissed, Release, Revised
from ledger.model.feeds.feed import Feed
from ledger.rules.acceptance import gap_before


class Plan(NamedTuple):
    """The history that a revision is to leave. Some of its releases may have to be read again, under its feed."""

    event: Revised  # so far without the editions of `loads`, and without the feed
    feed: Feed
    loads: Mapping[str, Load]  # by edition


def withdraw(state: State, editions: Sequence[str], reason: str, *, quarantined: bool) -> Plan | Dismissed:
    """With `quarantined`, only what is in quarantine goes: an accepted release of the edition stays."""
    held = state.quarantined_editions
    for edition in set(editions) - held - state.releases.keys() - state.set_aside:
        same_day = [each for each in state.releases if each[:10] == edition[:10]]
        hint = f" That day has: {listed(same_day)}." if same_day else ""
        raise Refused(f"{edition} is neither in the history nor in quarantine; `withdraw` takes exact editions.{hint}")
    skipped = [each for each in editions if each in held and each not in state.releases]
    dismissed = [each for each in editions if quarantined and each in held and each in state.releases]
    if dismissed and len(dismissed + skipped) > 1:
        raise Refused(f"{dismissed[0]} keeps its accepted release, which is no revision. Withdraw it on its own.")
    if dismissed:
        return Dismissed(edition=dismissed[0], reason=reason)
    gaps = state.gaps | {each: gap_before(state, each, reason, skipped=True) for each in skipped}
    event = Revised(action="withdraw", reason=reason, editions=dict.fromkeys(skipped), gaps=tuple(gaps.values()))
    kept = {edition: load for edition, load in _loads(state).items() if quarantined or edition not in editions}
    return Plan(event, state.feed, kept)


def restore(state: State, then: State, reason: str) -> Plan:
    """Back to `then`, with what has been appended since."""
    since = [load for load in state.appended if load.entry.number > then.checkpoint]
    wanted = _loads(then) | {load.release.edition: load for load in since}

    # Skipping a quarantined edition is undone too. But once later editions follow it, it is a real gap.
    skipped = [gap for gap in state.skips[len(then.skips) :] if gap.before not in wanted]
    holes = [gap for gap in skipped if gap.before < max(wanted, default="")]
    given_up_since = state.set_aside - then.set_aside - state.last_accepted.keys()
    reopened = {gap.before for gap in skipped if gap not in holes} & given_up_since
    opened_since = [load.event.gap for load in since if load.event.gap]
    gaps = {gap.before: gap for gap in holes + opened_since} | then.gaps
    event = Revised(
        action="restore",
        reason=reason,
        version=then.history_version,
        gaps=tuple(gaps.values()),
        reopened=tuple(sorted(reopened)),
    )
    return Plan(event, then.feed, wanted)


def revision_at(state: State, checkpoint: int) -> Revision:
    for revision, _ in state.revisions:
        if revision.checkpoint == checkpoint:
            return revision
    newest_first = [revision.checkpoint for revision, _ in reversed(state.revisions)]
    raise Refused(f"Checkpoint {checkpoint} is not a revision. The revisions are at: {listed(newest_first)}.")


def undo(state: State, before: State, after: State, reason: str, ledger: str) -> Plan:
    """Take back the one revision that led from `before` to `after`, and keep all that came later."""
    revision, undone = after.revisions[-1]
    event = Revised(action="restore", reason=reason, undoes=revision.checkpoint)
    in_force = _revisions_in_force(state, revision.checkpoint)
    if revision not in in_force:
        return Plan(event, state.feed, _loads(state))
    _require_untouched(state, revision, in_force[1:], ledger)
    feed = _feed_without(state.feed, before.feed, after.feed)

    wanted = {edition: load for edition, load in _loads(state).items() if edition not in revision.editions}
    for edition, load in _loads(before).items():
        is_read_back = load.feed == feed != state.feed and edition in wanted
        if edition in revision.editions or (is_read_back and wanted[edition].release.id == load.release.id):
            wanted[edition] = load

    reopened = [each for each in revision.editions if each not in before.releases and each not in after.releases]
    # An edition that later ones have passed meanwhile is a real gap.
    holes = [each for each in reopened if (before.newest or "") < each < max(wanted, default="")]
    opened = after.gaps.keys() - before.gaps.keys() - set(holes)
    gaps = {end: gap for end, gap in state.gaps.items() if end not in opened}
    gaps |= {end: gap for end, gap in before.gaps.items() if after.gaps.get(end) != gap}
    event = msgspec.structs.replace(
        event, editions=dict.fromkeys(undone.reopened), gaps=tuple(gaps.values()), reopened=tuple(reopened)
    )
    return Plan(event, feed, wanted)


def correct_feed(state: State, feed: Feed, reason: str) -> Plan:
    feed = feed.with_default_recipe(state.feed.values.hash_recipe)
    return Plan(Revised(action="correct-feed", reason=reason), feed, _loads(state))


def require_same_editions(state: State, feed: Feed) -> None:
    if state.loads and feed.editions != state.feed.editions:
        raise Refused(
            "`editions` cannot change, because the log names every release, gap and quarantine by its edition. "
            "`extract` the files, and `append` them to a new ledger."
        )


def event_for(state: State, plan: Plan, releases: Mapping[str, Release]) -> Revised | None:
    """`releases` are the plan's, read under its feed. None means that there is nothing to do."""
    if plan.event.action == "correct-feed":
        _require_named_columns(state.feed, plan.feed, releases.values())
    editions = plan.event.editions | dict.fromkeys(state.releases.keys() - releases.keys())
    for edition, release in releases.items():
        if edition not in state.releases or release.content != state.releases[edition].content:
            is_of_format_1 = isinstance(release.recipe, SharedRecipe)
            editions[edition] = msgspec.structs.replace(release, recipe=None) if is_of_format_1 else release
    feed = None if plan.feed == state.feed else plan.feed
    if not (editions or feed or plan.event.reopened):
        return None
    return msgspec.structs.replace(plan.event, editions=dict(sorted(editions.items())), feed=feed)


def _loads(state: State) -> dict[str, Load]:
    return {edition: state.loads[release.id] for edition, release in state.releases.items()}


def _require_named_columns(old: Feed, new: Feed, releases: Iterable[Release]) -> None:
    """Only a new name can be misspelt: a column that the source has dropped must not stand in a correction's way."""
    columns = {name for release in releases for name in release.header}
    known = set(map(casefold, [*columns, *old.named_columns.values()]))
    missing = [f"{name!r} (`{key}`)" for key, name in new.named_columns.items() if casefold(name) not in known]
    if columns and missing:
        raise Refused(f"The feed names {listed(missing)}, which no edition has.")


def _revisions_in_force(state: State, checkpoint: int) -> list[Revision]:
    """The revisions from a checkpoint on. One that was undone is left out, and so is the one that undid it."""
    undone: set[int] = set()
    in_force = []
    for revision, event in reversed(state.revisions):
        if revision.checkpoint < checkpoint or revision.checkpoint in undone:
            continue
        if event.undoes is not None and event.undoes >= checkpoint:
            undone.add(event.undoes)
        else:
            in_force.append(revision)
    return in_force[::-1]


def _require_untouched(state: State, revision: Revision, later: Sequence[Revision], ledger: str) -> None:
    touched = {each.checkpoint: {*each.editions, *event.reopened} for each, event in state.revisions}
    editions = touched[revision.checkpoint]
    for each in reversed(later):
        shared = sorted(editions & touched[each.checkpoint])
        shared += [f"`{ours}`" for ours in revision.settings if any(_overlap(ours, theirs) for theirs in each.settings)]
        if shared:
            undoing = Call("restore", ledger, options={"undo": each.checkpoint, "reason": WHY})
            raise Refused(
                f"Checkpoint {revision.checkpoint} cannot be undone alone. The {each.action} at checkpoint "
                f"{each.checkpoint}, by {each.actor}, has changed {listed(shared)} since: {each.reason}",
                Remedy("If that is wrong too, undo it first", [undoing]),
            )
    for load in state.appended:
        if load.entry.number > revision.checkpoint and load.release.edition in editions:
            raise Refused(
                f"Checkpoint {revision.checkpoint} cannot be undone: {load.release.edition} has been appended since."
            )


def _overlap(one: str, other: str) -> bool:
    """Whether two settings are the same, or one is a table that holds the other."""
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")


def _feed_without(now: Feed, before: Feed, after: Feed) -> Feed:
    """Today's feed, with each setting that differs between `before` and `after` as it was before."""

    def reverted(current: Any, old: Any, new: Any) -> Any:
        if old == new:
            return current
        if not all(isinstance(each, dict) for each in (current, old, new)):
            return old
        merged = {key: reverted(current.get(key), old.get(key), new.get(key)) for key in current | old}
        return {key: value for key, value in merged.items() if value is not None}

    feed = msgspec.convert(reverted(*map(msgspec.to_builtins, (now, before, after))), Feed)
    if now != after and (problems := list(feed.problems())):
        raise Refused(f"With the later corrections, that would leave a feed that is not valid: {'. '.join(problems)}.")
    return feed
