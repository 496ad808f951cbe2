"""Commands for a scheduler and its monitor."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from projections.cli import options

if TYPE_CHECKING:
    from ledger.sync.freshness import Freshness

_MAX_AGE = Option(metavar="AGE", help="Fail if the newest edition is older than this, as in 2d or 36h.")


def sync(
    ledger: options.LedgerUrl,
    pin_new: Annotated[bool, Option("--pin-new", help="Trust a new tag's manifest on first sight.")] = False,
    since: Annotated[str | None, Option(metavar="DATE", help="The first edition or day that is wanted.")] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="The last one; by default, the newest.")] = None,
    max_age: Annotated[str | None, _MAX_AGE] = None,
    *,
    accepting: options.Accepting,
    as_json: options.Json = False,
) -> None:
    """Load what is new at the feed's source."""
    from ledger.api import Ledger
    from ledger.errors import listed
    from ledger.sync import api
    from ledger.sync.freshness import freshness, parse_age
    from projections.cli.running import writing
    from projections.cli.terminal import say

    with writing(as_json) as terminal:
        limit = None if max_age is None else parse_age(max_age)
        target = Ledger(ledger, observer=terminal)
        terminal.result |= dict.fromkeys(("pending", "forgone", "edition", "checkpoint", "head", "freshness"))
        report = api.sync(target, pin_new=pin_new, since=since, until=until, check=False, **accepting)
        history = target.history()
        found = None if limit is None else freshness(target, max_age=limit)
        terminal.result |= {
            "pending": [{"edition": each.edition, "cause": each.cause} for each in report.pending],
            "forgone": report.forgone,
            "edition": history.edition,
            "checkpoint": history.checkpoint,
            "head": history.head,
            "freshness": None if found is None else _as_json(found),
        }
        report.check(*(() if found is None else found.errors))
        if not (as_json or report.loaded):
            newest = f"The newest edition is {history.edition}" if history.edition else "The ledger has no edition"
            say(f"Nothing new. {newest}.")
        first = history.releases[0].edition if history.releases else ""
        if not as_json and (in_gaps := [each for each in report.forgone if each > first]):
            say(f"The source has releases in a recorded gap, which `backfill` takes by URL: {listed(in_gaps, 3)}.")


def fresh(ledger: options.LedgerUrl, max_age: Annotated[str, _MAX_AGE], as_json: options.Json = False) -> None:
    """Fail if the newest edition is too old. It only reads the log."""
    from ledger.api import Ledger
    from ledger.sync.freshness import freshness, parse_age
    from projections.cli.terminal import say, say_json

    found = freshness(Ledger(ledger), max_age=parse_age(max_age))
    if as_json:
        say_json(_as_json(found))
    if found.errors:
        raise found.errors[0]
    if not as_json:
        say(str(found))


def _as_json(found: "Freshness") -> dict[str, object]:
    return {
        "fresh": found.is_fresh,
        "edition": found.edition,
        "age_seconds": None if found.age is None else int(found.age.total_seconds()),
        "max_age_seconds": int(found.max_age.total_seconds()),
    }
