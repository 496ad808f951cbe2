"""Commands that make a new history version. Each prints its impact, and the way back."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from projections.cli import options
from projections.cli.load import FeedName

if TYPE_CHECKING:
    from ledger.api import Ledger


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
    """Add editions that the history lacks."""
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
    """Put a reissued release in place of its edition's."""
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
    """Take an edition out of the history."""
    with _revising(ledger, reason, dry_run, as_json) as target:
        target.withdraw(edition, reason=reason, quarantined=quarantined)


def restore(
    ledger: options.LedgerUrl,
    history_version: Annotated[int, Option(metavar="V", min=1, help="The version to go back to.")],
    reason: options.Reason,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Undo later revisions, and keep what was appended since."""
    with _revising(ledger, reason, dry_run, as_json) as target:
        target.restore(history_version=history_version, reason=reason)


def correct_feed(
    ledger: options.LedgerUrl,
    feed: FeedName,
    reason: options.Reason,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Change a ledger's roles, groups or manifest paths."""
    with _revising(ledger, reason, dry_run, as_json) as target:
        target.correct_feed(feed, reason=reason)


@contextmanager
def _revising(url: str, reason: str, dry_run: bool, as_json: bool) -> Iterator["Ledger"]:
    from msgspec.structs import asdict

    from ledger.api import Ledger
    from ledger.errors import LedgerError, Refused
    from projections.cli.impact_texts import impact_text
    from projections.cli.revised_texts import undo_command, undo_text
    from projections.cli.running import writing
    from projections.cli.terminal import say
    from projections.diff import impact

    with writing(as_json) as terminal:
        real = Ledger(url, observer=terminal)
        terminal.result = {"dry_run": dry_run, "impact": None, "undo": None}
        if dry_run and not as_json:
            say("Dry run: nothing is written. This is what would happen.")
        with real.dry_run() if dry_run else nullcontext(real) as target:
            refusal = None
            try:
                yield target
            except Refused as error:  # earlier releases of the same command may have been committed
                refusal = error
            undo = None
            try:
                if terminal.outcomes and not dry_run and (undo := target.way_back(terminal.outcomes, reason=reason)):
                    terminal.result["undo"] = {**asdict(undo), "command": undo_command(real.url, undo)}
                terminal.result["impact"] = impact(target, terminal.outcomes)
            except LedgerError as error:
                if dry_run:
                    raise
                terminal.warning(f"The revision is committed, but its impact cannot be shown: {error}")
            if (found := terminal.result["impact"]) and not as_json:
                say(f"\n{impact_text(found)}")
            if undo and not as_json:
                say(f"\n{undo_text(real.url, undo)}")
            if refusal:
                raise refusal
