"""Commands that make a new history version. Each prints its impact, and the way back."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated

from msgspec.structs import asdict
from typer import Argument, Option

from ledger.errors import LedgerError, Refused
from projections.cli import options
from projections.cli.running import open_ledger, writing

if TYPE_CHECKING:
    from ledger import Ledger
    from projections.cli.observer import Terminal


def backfill(
    ledger: options.LedgerUrl,
    releases: options.Releases,
    reason: options.Reason,
    closes_gap: Annotated[bool, Option("--closes-gap", help="With these, nothing is missing from the gap.")] = False,
    dry_run: options.DryRun = False,
    *,
    loading: options.Loading,
    as_json: options.Json = False,
) -> None:
    """Add earlier editions that the history lacks.

    Examples:
        award-ledger backfill my-ledger old/2026-08-30.csv --reason "found in the archive"
    """
    with _revising(ledger, reason, dry_run, as_json) as target:
        target.backfill(*releases, reason=reason, closes_gap=closes_gap, **loading)


def replace(
    ledger: options.LedgerUrl,
    release: Annotated[list[str], Argument(metavar="RELEASE", help="One release; it may be in several parts.")],
    reason: options.Reason,
    dry_run: options.DryRun = False,
    *,
    loading: options.Loading,
    as_json: options.Json = False,
) -> None:
    """Put a corrected release in place of an edition's.

    The old release stays stored, so what was reported from it can still be read.

    Examples:
        award-ledger replace my-ledger fixed/2026-09-01.csv --reason "reissued" --dry-run
    """
    with _revising(ledger, reason, dry_run, as_json) as target:
        target.replace(*release, reason=reason, **loading)


def withdraw(
    ledger: options.LedgerUrl,
    edition: Annotated[str, Argument(metavar="EDITION", help="An exact edition, accepted or in quarantine.")],
    reason: options.Reason,
    quarantined: Annotated[
        bool, Option("--quarantined", help="Only what is in quarantine; keep what was accepted.")
    ] = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Take an edition out of the history.

    Nothing is deleted, and `restore` brings it back.

    Examples:
        award-ledger withdraw my-ledger 2026-09-01 --reason "a test file" --dry-run
    """
    with _revising(ledger, reason, dry_run, as_json) as target:
        target.withdraw(edition, reason=reason, quarantined=quarantined)


def restore(
    ledger: options.LedgerUrl,
    history_version: Annotated[int, Option(metavar="V", min=1, help="The version to go back to, as `log` shows it.")],
    reason: options.Reason,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Undo corrections, and keep what was appended since.

    Examples:
        award-ledger restore my-ledger --history-version 1 --reason "the first file was right"
    """
    with _revising(ledger, reason, dry_run, as_json) as target:
        target.restore(history_version=history_version, reason=reason)


def correct_feed(
    ledger: options.LedgerUrl,
    feed: options.FeedName,
    reason: options.Reason,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Change a ledger's feed.

    `feed show` prints the one that it has now.

    Examples:
        award-ledger feed correct my-ledger --feed feed.toml --reason "name the agency column"
    """
    with _revising(ledger, reason, dry_run, as_json) as target:
        target.correct_feed(feed, reason=reason)


@contextmanager
def _revising(url: str, reason: str, dry_run: bool, as_json: bool) -> Iterator["Ledger"]:
    """The ledger to revise, which in a dry run is a stand-in."""
    with writing(as_json) as terminal:
        real = open_ledger(url, terminal)
        terminal.json = {"dry_run": dry_run, "impact": None, "undo": None}
        if dry_run:
            terminal.say("Dry run: nothing is written. This is what would happen.")
        with real.dry_run() if dry_run else nullcontext(real) as target:
            refusal = None
            try:
                yield target
            except Refused as error:  # earlier releases of the same command may have been committed
                refusal = error
            if terminal.outcomes and dry_run:
                _show_impact(target, terminal)
            elif terminal.outcomes:
                _show_impact_and_way_back(target, terminal, reason)
            if refusal:
                raise refusal


def _show_impact(ledger: "Ledger", terminal: "Terminal") -> None:
    from projections import Views
    from projections.cli.texts.impact import impact_text

    with Views(ledger) as views:
        found = views.impact(terminal.outcomes)
    if found:
        terminal.json["impact"] = found
        terminal.say(f"\n{impact_text(found)}")


def _show_impact_and_way_back(ledger: "Ledger", terminal: "Terminal", reason: str) -> None:
    """The revision is committed, so a failure here is only a warning."""
    from projections.cli.texts.revisions import undo_command, undo_text

    undo = None
    try:
        undo = ledger.way_back(terminal.outcomes, reason=reason)
        if undo:
            terminal.json["undo"] = {**asdict(undo), "command": undo_command(ledger.url, undo)}
        _show_impact(ledger, terminal)
    except LedgerError as error:
        terminal.warning(f"The revision is committed, but its impact cannot be shown: {error}")
    if undo:
        terminal.say(f"\n{undo_text(ledger.url, undo)}")
