"""Whether a release, sound in itself, may join the history."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import Refused, clipped, counted, listed
from ledger.index.fingerprints import NEVER
from ledger.log.state import State
from ledger.model.editions import parse_moment
from ledger.model.events import Accepted, Fault, Faulty, Gap, GapClosed, Release, SchemaChange
from ledger.model.limits import SEARCH_PAGE
from ledger.observer import REPLAYED
from ledger.rules.coverage import lost_values, unread_dates
from ledger.rules.labels import classify
from ledger.rules.lookups import Lookups
from ledger.rules.request import Request
from ledger.rules.schemas import lost_roles, neighbours, schema_difference
from ledger.rules.spellings import spelling_difference

_MISDATED_AWARDS = 20  # a source does correct a few dates
_BAD_FILE = ("wrong-file", "cut-short", "last-line", "malformed", "row-width", "encoding", "limit")


def is_bad_file(fault: Fault) -> bool:
    """Whether a file is faulty in itself, as after a failed download, and so says nothing of the files after it."""
    return fault.cause in _BAD_FILE or (fault.cause == "truncated" and fault.counts.get("rows") == 0)


def is_future(edition: str, now: datetime) -> bool:
    """With a day's allowance, since a source may date its releases in any time zone."""
    return parse_moment(edition) > now + timedelta(days=1)


def replay(state: State, request: Request, edition: str, release_id: str, *, in_batch: bool = False) -> str | None:
    """Why there is nothing to do for this release, if so.

    A release `in_batch` came with its whole folder, so nobody has asked for it in particular.
    """
    current = state.releases.get(edition)
    if current and current.id == release_id:
        return f"{edition} is {REPLAYED}."
    last = state.last_accepted.get(edition)
    is_superseded = last is not None and last.id != release_id and (last is current or in_batch)
    # A revision may go back to what was set aside, but `backfill` only where nothing has taken its place.
    if request.action == "replace" or (request.action == "backfill" and not is_superseded):
        return None
    verb = "replace" if current else "backfill"
    if release_id in state.loads and is_superseded:
        return f"{edition} was accepted before and has since been replaced; `{verb}` of it alone would go back to it."
    endings = [each.resolved_by.number for each in state.quarantines_of(release_id) if each.resolved_by]
    if release_id in state.loads or (endings and not _is_load(state, endings[-1])):
        return f"This release of {edition} was seen before and has since been withdrawn; `{verb}` would try it again."
    if endings:
        return f"This release of {edition} was quarantined, and a later load has settled that."
    return None


def _is_load(state: State, checkpoint: int) -> bool:
    """Whether the entry at a checkpoint accepted a release."""
    revised = any(each.checkpoint == checkpoint and event.decisions for each, event in state.revisions)
    return revised or any(load.entry.number == checkpoint for load in state.appended)


def misplacement(state: State, request: Request, edition: str, now: datetime) -> Fault | None:
    """A wrong date or command. That is the operator's mistake, so the release is refused and not quarantined."""
    if is_future(edition, now):
        return Fault("future", f"Edition {edition} is in the future: today is {now:%Y-%m-%d}. It was not stored.")
    if request.action == "append" and state.newest and is_future(state.newest, now):
        message = f"{edition} cannot follow the newest edition, {state.newest}, which is in the future."
        return Fault("behind-future", message)
    if request.action == "backfill" and edition in state.releases:
        return Fault("reissued", f"The history already has {edition}, with other bytes.")
    if request.action == "replace" and edition not in state.releases:
        return Fault("no-edition", f"The history has no edition {edition} to replace.")
    return None


def accept(state: State, request: Request, release: Release, awards: Lookups) -> Accepted:
    """The event that accepts a release."""
    edition = release.edition
    if request.action == "append":
        _check_is_next(state, edition)
    difference = _check_schema(state, request, release, awards)
    misdating = _misdating(state, release, awards)
    if misdating and not request.accept_older:
        raise Faulty(misdating)
    truncation = _truncation(state, release, awards)
    if truncation and not request.accept_truncated:
        raise Faulty(truncation)

    closed = _gap_to_close(state, edition) if request.closes_gap else None
    opened = gap_before(state, edition, request.accept_gap) if request.accept_gap else None
    gaps = [gap for gap in (*state.gaps.values(), opened) if gap and gap is not closed]
    return Accepted(
        action=request.action,
        reason=request.reason,
        release=release,
        labels=classify(state, edition, awards, gaps),
        gap=opened,
        closes_gap=closed.before if closed else None,
        schema_change=SchemaChange(reason=str(request.accept_schema), difference=difference) if difference else None,
        truncation_reason=request.accept_truncated if truncation else None,
        older_reason=request.accept_older if misdating else None,
    )


def close_gap_late(state: State, request: Request, edition: str) -> GapClosed | None:
    """`closes_gap` on a release that was backfilled without it. An edition closes one gap at most."""
    if request.closes_gap and edition not in state.gap_fillers:
        return GapClosed(reason=str(request.reason), edition=edition, before=_gap_to_close(state, edition).before)
    return None


def gap_before(state: State, edition: str, reason: str, *, skipped: bool = False) -> Gap:
    after = max((each for each in state.releases if each < edition), default=None)
    return Gap(after=after, before=edition, reason=reason, skipped=skipped)


def _gap_to_close(state: State, edition: str) -> Gap:
    """The next open gap, since labels may reveal a missed edition only some editions later."""
    later = [gap for gap in state.gaps.values() if gap.before > edition or (gap.skipped and gap.before == edition)]
    if not later:
        raise Refused(f"No gap is open at or after {edition}. Leave out `closes_gap=`.")
    return min(later, key=lambda gap: gap.before)


def _check_schema(state: State, request: Request, release: Release, awards: Lookups) -> str | None:
    """The change of schema, spelling or values to record. One option accepts them all, so a refusal tells of all."""
    schema, spelling = schema_difference(state, release), spelling_difference(state, release)
    problems = []
    if schema:
        problems.append(f"Its schema or header differs from the ledger's: {schema}.")
        if roles := lost_roles(state, release):
            problems.append(f"Its awards would have no value for {listed(roles)}.")
    if spelling:
        problems.append(
            f"It spells its values in another way, so its awards would show as updated: {spelling}. "
            "Either a spreadsheet or R has rewritten one of the two files, or the source has changed."
        )
    dates, lost = unread_dates(state, release, awards), lost_values(state, release, awards)
    if dates:
        problems.append(f"The column {dates}. If the source now writes them so, set the feed's `values.date_format`.")
    if lost:
        problems.append(f"A column has lost most of its values: {lost}.")
    keys, doubts = _respelt_keys(state, awards), _doubtful_rows(awards)
    if keys:
        problems.append(f"Its awards would show as new, though only their keys are spelt in another way: {keys}.")
    if doubts:
        problems.append(f"{doubts}.")
    found = {
        "respelt-keys": keys,
        "doubtful-row": doubts,
        "spelling": spelling,
        "lost-values": dates or lost,
        "schema": schema,
    }
    if problems and not request.accept_schema:
        raise Faulty(Fault(next(cause for cause in found if found[cause]), " ".join(problems)))
    return "; ".join(filter(None, (schema, spelling, dates, lost, keys, doubts))) or None


def _respelt_keys(state: State, awards: Lookups) -> str | None:
    if state.feed.manifest or not awards.respelt_keys:  # a manifest vouches for its keys
        return None
    return listed((f"{clipped(old)!r} is now {clipped(new)!r}" for old, new in awards.respelt_keys), 5)


def _doubtful_rows(awards: Lookups) -> str | None:
    """Rows that may be no awards. One that was accepted is not asked about again until it changes."""
    doubts = awards.observed.doubts
    if not doubts:
        return None
    is_unchanged = (awards.last_seen.places != NEVER) & ~awards.is_updated
    are_settled = pc.is_in(pa.array(doubts.keys()), awards.observed.award_ids.filter(is_unchanged)).to_pylist()
    unsettled = [doubt for doubt, is_settled in zip(doubts.values(), are_settled, strict=True) if not is_settled]
    return listed(unsettled, 3) if unsettled else None


def _truncation(state: State, release: Release, awards: Lookups) -> Fault | None:
    """Why a release seems to be cut short, if it does. One option accepts both kinds, so a refusal tells of both."""
    faults = [*filter(None, (_cut_last_line(state, release, awards), _missing_rows(state, release, awards)))]
    return (
        Fault(faults[0].cause, " ".join(fault.message for fault in faults), {"rows": release.rows}) if faults else None
    )


def _truncated(sign: str, cause: str = "truncated") -> Fault:
    return Fault(cause, f"{sign}: it is probably truncated.")


def _cut_last_line(state: State, release: Release, awards: Lookups) -> Fault | None:
    """A file that is cut inside its last value is still a sound table. Only the missing line end shows it."""
    if state.feed.manifest or not awards.observed.open_rows:
        return None
    earlier, nearest = state.in_order(before=release.edition), neighbours(state, release.edition)
    ended = _last_with_line_end(state, earlier or nearest[:1], awards)
    for row in awards.observed.open_rows:
        if ended:
            sign = f"though {ended.edition} had one"
        elif row.is_short:
            sign = "and all values above it are longer"
        else:
            continue
        place = awards.last_seen.places[awards.observed.award_ids.index(row.id).as_py()]
        others = nearest if place == NEVER else [earlier[place], *nearest]
        if not any(awards.is_same_in(other, row.id) for other in others):
            problem = f"{row.last_value}, which may be cut short. The file ends there with no line end, {sign}"
            return _truncated(problem, "last-line")
    return None


def _last_with_line_end(state: State, releases: Sequence[Release], awards: Lookups) -> Release | None:
    """None if the operator has since accepted a file with none, as the source may have stopped writing it."""
    waived = {load.release.edition for load in state.loads.values() if load.event.truncation_reason}
    for release in reversed(releases):
        if awards.has_line_end(release):
            return release
        if release.edition in waived or release.has_line_end is None:  # an older format does not record it
            break
    return None


def _missing_rows(state: State, release: Release, awards: Lookups) -> Fault | None:
    source_count = (release.request or {}).get("count")
    if release.rows == state.feed.files.truncated_at and release.rows != source_count:
        return _truncated(f"It has exactly {release.rows:,} rows, where the source cuts a download")
    is_by_hand = state.feed.usaspending and not (state.feed.manifest or release.request)
    if is_by_hand and release.rows and release.rows % SEARCH_PAGE == 0:
        return _truncated(
            f"It has exactly {release.rows:,} rows, and a slow search stops at a multiple of {SEARCH_PAGE:,}"
        )
    former = state.last_accepted.get(release.edition)
    if former and (fault := _lacking(release, former, awards.count_lacking(former), "that this edition had")):
        return fault
    if state.feed.is_snapshot and (earlier := state.in_order(before=release.edition)):
        preceding = earlier[-1]
        if _lacks_last_part(release, preceding):
            return _truncated(f"It has fewer parts than {preceding.edition}, and its last one is still full")
        return _lacking(release, preceding, awards.left, f"of {preceding.edition}")
    return None


def _lacking(release: Release, other: Release, lacking_keys: int, whose: str) -> Fault | None:
    """Unmatched rows have no key to follow, so only the length of the list shows that they are missing."""
    shrinkage = other.rows - release.rows
    lacking = max(lacking_keys, shrinkage)
    if 2 * lacking <= other.rows:
        return None
    problem = f"It lacks {lacking:,} of the {counted(other.rows, 'award')} {whose}"
    if 2 * shrinkage > lacking:
        return _truncated(problem)
    cause = "the list has turned over, or its keys have changed"
    return Fault("turnover", f"{problem}, yet has {counted(release.rows, 'row')}: {cause}.")


def _lacks_last_part(release: Release, preceding: Release) -> bool:
    """A list that has only shrunk ends in a part that is smaller than it was."""
    new, old = ([file.bytes for file in each.files if file.role == "awards"] for each in (release, preceding))
    if len(new) >= len(old) or release.rows >= preceding.rows:
        return False
    return 0.95 < new[-1] / old[len(new) - 1] < 1.05


def _misdating(state: State, release: Release, awards: Lookups) -> Fault | None:
    """Only its name dates a file that is given by hand, and an old download under a later name would win."""
    if state.feed.manifest or release.request or not state.feed.columns.modified:
        return None
    before, after = awards.last_seen.modified, awards.modified  # ordinals of days, and 0 for none
    is_dated_update = awards.is_updated & (before > 0) & (after > 0)
    updates, went_back = int(is_dated_update.sum()), int((is_dated_update & (after < before)).sum())
    if went_back < _MISDATED_AWARDS or 2 * went_back <= updates:
        return None
    newest = date.fromordinal(int(after.max())).isoformat()
    return Fault(
        "misdated",
        f"{state.feed.columns.modified!r} goes back in {went_back:,} of its {updates:,} updates, and is never later "
        f"than {newest}: it is probably an older download under a later name.",
        {"updates": updates, "went_back": went_back},
        ({"newest_modification": newest},),
    )


def _check_is_next(state: State, edition: str) -> None:
    if edition in state.releases:
        raise Faulty(Fault("reissued", f"The history already has edition {edition}, with other bytes."))
    if edition in state.set_aside:
        raise Faulty(Fault("withdrawn", f"Edition {edition} was withdrawn, so bringing it back revises the history."))
    if (newest := state.newest) and edition < newest:
        raise Faulty(Fault("older", f"It is older than the newest edition, {newest}."))
