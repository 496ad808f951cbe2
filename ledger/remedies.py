"""The exact command that would resolve a quarantine."""

import shlex

from ledger.intake.delivery import Delivery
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
    # Where no option can help, the release must come again, or the edition be given up.
    if cause not in _WAIVERS and cause not in _REVISIONS:
        if delivery.edition in state.releases or delivery.edition in state.set_aside:
            return "The history is as it was. Load a sound copy."
        withdraw = shlex.join(["award-ledger", "withdraw", ledger, delivery.edition, "--reason", "WHY"])
        return f"Load a sound copy, or carry on without this edition:\n  {withdraw}"

    options = {
        "--pins": request.pins,
        "--edition": request.edition or (delivery.edition if delivery.request else None),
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
