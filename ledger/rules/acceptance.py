"""Whether a release, sound in itself, may join the history."""

from collections.abc import Callable, Iterable

from ledger.errors import Refused
from ledger.faults import Unfit
from ledger.log.state import State
from ledger.model.events import Accepted, Gap, GapClosed, LabelCounts, Recipe, Release, SchemaChange
from ledger.rules.request import Request
from ledger.rules.schemas import schema_difference
from ledger.rules.spellings import spelling_difference


def replay(state: State, request: Request, edition: str, release_id: str) -> str | None:
    """Why there is nothing to do for this release, if so."""
    standing = state.releases.get(edition)
    if standing and standing.id == release_id:
        return f"{edition} is already in the history."
    if request.action != "append":
        return None
    if release_id in state.loads and standing:
        return f"{edition} was accepted before and has since been replaced; `replace` would go back to it."
    if release_id in state.loads or any(
        each.event.release_id == release_id and each.is_given_up for each in state.quarantines
    ):
        verb = "replace" if standing else "backfill"
        return f"This release of {edition} was seen before and has since been withdrawn; `{verb}` would load it."
    return None


def require_place(state: State, request: Request, edition: str) -> None:
    """A revision that names the wrong command is the operator's slip, not a fault of the release."""
    if request.action == "backfill" and edition in state.releases:
        raise Refused(f"The history already has {edition}, with other bytes. Use `replace` to change an edition.")
    if request.action == "replace" and edition not in state.releases:
        raise Refused(f"The history has no edition {edition} to replace. Use `backfill` to add one.")


def accept(
    state: State,
    request: Request,
    release: Release,
    recipe: Recipe | None,
    classify: Callable[[Iterable[Gap]], LabelCounts],
) -> Accepted:
    """The event that accepts a release. `classify` checks its labels, given the gaps that will be open."""
    edition = release.edition
    if request.action == "append":
        _check_is_next(state, edition)
    is_at_cap = release.rows == state.feed.files.truncated_at
    if is_at_cap and not request.accept_truncated:
        raise Unfit(
            "truncated",
            f"It has exactly {release.rows:,} rows, where the source cuts a download: it is probably truncated.",
        )
    difference = _check_schema(state, request, release)

    closed = _gap_to_close(state, edition) if request.closes_gap else None
    opened = gap_before(state, edition, request.accept_gap) if request.accept_gap else None
    gaps = [gap for gap in (*state.gaps.values(), opened) if gap and gap is not closed]
    return Accepted(
        action=request.action,
        reason=request.reason,
        release=release,
        labels=classify(gaps),
        recipe=None if state.recipe else recipe,
        gap=opened,
        closes_gap=closed.before if closed else None,
        schema_change=SchemaChange(reason=str(request.accept_schema), difference=difference) if difference else None,
        truncation_reason=request.accept_truncated if is_at_cap else None,
    )


def close_gap_late(state: State, request: Request, edition: str) -> GapClosed | None:
    """`--closes-gap` on a release that was backfilled without it. An edition closes one gap at most."""
    if request.closes_gap and edition not in state.gap_fillers:
        return GapClosed(reason=str(request.reason), edition=edition, before=_gap_to_close(state, edition).before)
    return None


def gap_before(state: State, edition: str, reason: str, *, skipped: bool = False) -> Gap:
    after = max((each for each in state.releases if each < edition), default=None)
    return Gap(after=after, before=edition, reason=reason, skipped=skipped)


def _gap_to_close(state: State, edition: str) -> Gap:
    """The next one: labels may reveal a missed edition only some editions later."""
    later = [gap for gap in state.gaps.values() if gap.before > edition or (gap.skipped and gap.before == edition)]
    if not later:
        raise Refused(f"No gap is open at or after {edition}. Leave out --closes-gap.")
    return min(later, key=lambda gap: gap.before)


def _check_schema(state: State, request: Request, release: Release) -> str | None:
    """The change to record. One option accepts both kinds, so a refusal tells of both."""
    schema, spelling = schema_difference(state, release), spelling_difference(state, release)
    problems = []
    if schema:
        problems.append(f"Its schema or header differs from the ledger's: {schema}.")
    if spelling:
        problems.append(
            f"It spells its values in another way, so its awards would show as updated: {spelling}. "
            "Either a spreadsheet or R has rewritten one of the two files, or the source has changed."
        )
    if problems and not request.accept_schema:
        raise Unfit("spelling" if spelling else "schema", " ".join(problems))
    return "; ".join(filter(None, (schema, spelling))) or None


def _check_is_next(state: State, edition: str) -> None:
    if edition in state.releases:
        raise Unfit("reissued", f"The history already has edition {edition}, with other bytes.")
    if edition in state.set_aside:
        raise Unfit("withdrawn", f"Edition {edition} was withdrawn, so bringing it back revises the history.")
    if (newest := state.newest) and edition < newest:
        raise Unfit("older", f"It is older than the newest edition, {newest}.")
