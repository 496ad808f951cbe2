"""The exact command that would resolve a quarantine."""

import shlex

from ledger.intake.finding.delivery import Delivery
from ledger.log.state import State
from ledger.rules.request import Request

_WAIVERS = {
    "schema": ("If the change is real, record it", "--accept-schema"),
    "spelling": (
        "Load this file as it was downloaded, or `replace` the other edition with its download. "
        "If the source has changed, record it",
        "--accept-schema",
    ),
    "unexplained-labels": ("Load the missing editions first, or carry on without them", "--accept-gap"),
    "truncated": ("Download it in smaller windows, or if it is known to be whole", "--accept-truncated"),
}
_REVISIONS = {
    "reissued": ("To make this the edition's release", "replace"),
    "older": ("To add it in its place", "backfill"),
    "withdrawn": ("To load it", "backfill"),
}


def remedy(cause: str, ledger: str, state: State, request: Request, delivery: Delivery) -> str:
    if cause not in _WAIVERS and cause not in _REVISIONS:
        return _giving_up(cause, ledger, delivery.edition, state)

    options = {
        "--pins": request.pins,
        "--edition": request.edition,
        "--accept-gap": request.accept_gap,
        "--accept-schema": request.accept_schema,
        "--accept-truncated": request.accept_truncated,
        "--reason": request.reason,
    }
    if cause in _WAIVERS:
        (lead, option), command = _WAIVERS[cause], str(request.action)
    else:
        (lead, command), option = _REVISIONS[cause], "--reason"
    words = ["award-ledger", command, ledger, *map(str, delivery.locations)]
    words += [str(word) for name, value in (options | {option: "WHY"}).items() if value for word in (name, value)]
    return f"{lead}:\n  {shlex.join(words + ['--closes-gap'] * request.closes_gap)}"


def _giving_up(cause: str, ledger: str, edition: str, state: State) -> str:
    """No option can help: the release must come again, or be given up."""
    words = ["award-ledger", "withdraw", ledger, edition, *["--quarantined"] * (edition in state.releases)]
    renamed = "If the source has renamed the column, add the new name to the feed's `aliases` with `feed correct`.\n"
    return (
        f"{renamed if cause == 'missing-role' else ''}Load a sound copy, or carry on without this release:\n"
        f"  {shlex.join([*words, '--reason', 'WHY'])}"
    )
