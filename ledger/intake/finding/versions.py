"""Which committed versions of a file are releases, and their editions. The log says where the last run ended."""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from ledger.errors import Refused, WrongUsage, counted, listed
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.git import Ancestry, GitFile, Version
from ledger.intake.finding.names import Warn
from ledger.log.state import State
from ledger.model.editions import edition_at, now, parse_edition, parse_moment
from ledger.model.events import Commit
from ledger.rules.acceptance import is_future
from ledger.rules.request import Request

_SECOND = timedelta(seconds=1)


class Logged(NamedTuple):
    """A version that was accepted or quarantined. It keeps its edition, whatever a clone shows of those before it."""

    edition: str
    release_id: str
    commit: Commit


def committed_versions(file: GitFile, state: State, request: Request, warn: Warn) -> list[Delivery]:
    if state.feed.manifest or state.feed.editions != "time":
        raise WrongUsage(
            'With `git=` an edition is a commit\'s time, so the feed needs `editions = "time"` and no manifest. '
            "A feed that is drafted with `git=` has that."
        )
    ancestry, logged = file.ancestry(), _logged(state)
    last = next((logged[each.commit.id] for each in reversed(state.in_order()) if each.commit), None)
    ancestry = _checked(file, ancestry, logged, last, state, warn) if last else ancestry
    if ancestry.deleted_by:
        warn(f"Commit {ancestry.deleted_by[:12]} deleted {file.path}. If it was renamed, give the new path next.")
    editions = _editions(ancestry, logged, last)
    found = []
    for commit in ancestry.versions:
        known = logged.get(commit.id)
        identity = known.release_id if known and known.commit.blob == commit.blob else None
        version = Version(file, commit)
        found.append(Delivery(edition=editions[commit.id], locations=(version,), commit=commit, release_id=identity))
    if request.edition:
        return [_chosen(found, parse_edition(request.edition, "time"), file)]
    if request.action != "append":
        return found
    # A ledger that was rebuilt from `extract` has editions without their commits, some of them with other files.
    earlier = {each.edition for each in found if not each.release_id and each.edition < (state.newest or "")}
    if lacking := earlier - state.releases.keys():
        warn(f"Passed over {counted(len(lacking), 'version')} from before the newest edition, which `backfill` adds.")
    return [each for each in found if each.edition not in earlier]


def _logged(state: State) -> dict[str, Logged]:
    """By their commits' ids."""
    refused = ((each.event.edition, each.event.release_id, each.event.commit) for each in state.quarantines)
    accepted = ((each.release.edition, each.release.id, each.release.commit) for each in state.loads.values())
    return {
        commit.id: Logged(edition, identity, commit) for edition, identity, commit in (*refused, *accepted) if commit
    }


def _chosen(found: list[Delivery], edition: str, file: GitFile) -> Delivery:
    for delivery in found:
        if delivery.edition == edition:
            return delivery
    editions = listed(each.edition for each in reversed(found))
    raise Refused(f"No version of {file.path} has the edition {edition}. The newest have: {editions}.")


def _checked(
    file: GitFile, ancestry: Ancestry, logged: dict[str, Logged], last: Logged, state: State, warn: Warn
) -> Ancestry:
    """Refuse commits that do not go on from the last one loaded. A shallow clone may have moved past that one."""
    oldest = ancestry.commits[0]
    shown = [logged[commit] for commit in ancestry.commits if commit in logged]
    parent = None if oldest in logged else file.parent_of(oldest)  # only a shallow clone's oldest commit has one
    first_known = logged.get(parent or "") or next(iter(shown), None)
    if last.commit.id not in ancestry.commits:
        if first_known.edition < last.edition if first_known else parent is None:
            raise _rewritten(file, ancestry, last, state)
        if not first_known and ancestry.since < last.commit.time:
            raise Refused(
                f"The shallow clone {file.repository} lacks commit {last.commit.id[:12]}, which gave {last.edition}, "
                "and starts earlier. It is behind, or its history was rewritten. Fetch more of it."
            )
    if parent is None or ancestry.versions[0].id != oldest:
        return ancestry
    # Git shows a shallow clone's oldest commit as adding the file, even if it left the file alone.
    before = [each for each in logged.values() if not shown or each.edition < shown[0].edition]
    if before and max(before, key=lambda each: each.edition).commit.blob == ancestry.versions[0].blob:
        return ancestry._replace(versions=ancestry.versions[1:])
    if not first_known:
        warn(f"This shallow clone does not reach back to {last.edition}, so versions since then may be missing.")
    return ancestry


def _rewritten(file: GitFile, ancestry: Ancestry, last: Logged, state: State) -> Refused:
    commits = set(ancestry.commits)
    kept = max((each.edition for each in state.in_order() if each.commit and each.commit.id in commits), default="")
    lost = [each.edition for each in state.in_order() if each.commit and each.edition > kept]
    return Refused(
        f"The history of {file.repository} was rewritten, or this is an older clone, another branch or another "
        f"repository: commit {last.commit.id[:12]}, which gave {last.edition}, is not among HEAD's first parents. "
        f"Nothing was loaded. To follow this history, start a new ledger, or `withdraw` what it lacks: {listed(lost)}."
    )


def _editions(ancestry: Ancestry, logged: dict[str, Logged], last: Logged | None) -> dict[str, str]:
    """Each commit's time, moved by as few seconds as keep the versions in order."""
    versions = {commit.id: commit for commit in ancestry.versions}
    in_order = [commit for commit in ancestry.commits if commit in versions or commit in logged]
    taken = {parse_moment(each.edition) for each in logged.values()}
    moments: dict[str, datetime] = {}
    previous = parse_moment(last.edition) if last and last.commit.id not in ancestry.commits else None
    for commit in in_order:
        if commit in logged:
            moment = parse_moment(logged[commit].edition)
        else:
            moment = versions[commit].time
            if is_future(moment.isoformat(), now()):  # a wrong clock must not carry all later versions with it
                moment = previous or min(now(), *(each.time - _SECOND for each in ancestry.versions))
            moment = max(moment, previous + _SECOND) if previous else moment
            while moment in taken:
                moment += _SECOND
        previous = moments[commit] = moment
    # A clone that was deepened has versions before those that are logged.
    for later, commit in pairwise(reversed(in_order)):
        if moments[commit] >= moments[later]:
            if commit in logged:
                raise Refused(
                    f"No second is free for commit {later[:12]} between the editions around it. Start a new ledger."
                )
            moments[commit] = moments[later] - _SECOND
    return {commit: edition_at(moment, "time") for commit, moment in moments.items()}
