"""Commands that make a new history version. Each prints its impact, and how to undo it."""

from typing import TYPE_CHECKING, Annotated, TypedDict

from msgspec.structs import asdict
from typer import Argument, Option

from ledger.errors import Call, LedgerError
from projections.cli import options
from projections.cli.running import open_ledger, writing

if TYPE_CHECKING:
    from ledger import Ledger
    from projections.cli.observer import Terminal


class Revising(TypedDict):
    """How any revision is committed."""

    dry_run: Annotated[bool | None, Option("--dry-run", help="Show what would change, and write nothing.")]
    if_checkpoint: Annotated[int | None, Option(metavar="N", min=0, help="Refuse unless this is the last checkpoint.")]


def backfill(
    ledger: options.LedgerUrl,
    releases: options.Releases,
    reason: options.Reason,
    closes_gap: Annotated[bool, Option("--closes-gap", help="With these, nothing is missing from the gap.")] = False,
    *,
    revising: Revising,
    loading: options.Loading,
    as_json: options.Json = False,
) -> None:
    """Add earlier editions that the history lacks.

    They come in together, or not at all.

    Examples:
        award-ledger backfill my-ledger old/2026-08-30.csv --reason "found in the archive"
    """
    _revise(
        Call("backfill", ledger, releases, {"reason": reason, "closes_gap": closes_gap, **loading}), revising, as_json
    )


def replace(
    ledger: options.LedgerUrl,
    releases: options.Releases,
    reason: options.Reason,
    *,
    revising: Revising,
    loading: options.Loading,
    as_json: options.Json = False,
) -> None:
    """Put corrected releases in place of the old ones.

    All come in, or none. The old ones stay stored, so what was reported from them can still be read.

    Examples:
        award-ledger replace my-ledger fixed/2026-09-01.csv --reason "reissued" --dry-run
    """
    _revise(Call("replace", ledger, releases, {"reason": reason, **loading}), revising, as_json)


def withdraw(
    ledger: options.LedgerUrl,
    editions: Annotated[list[str], Argument(metavar="EDITION", help="Exact editions, accepted or in quarantine.")],
    reason: options.Reason,
    quarantined: Annotated[
        bool, Option("--quarantined", help="Only what is in quarantine; keep what was accepted.")
    ] = False,
    *,
    revising: Revising,
    as_json: options.Json = False,
) -> None:
    """Take editions out of the history.

    Nothing is erased, and `restore` brings them back.

    Examples:
        award-ledger withdraw my-ledger 2026-09-01 --reason "a test file" --dry-run
    """
    _revise(Call("withdraw", ledger, editions, {"reason": reason, "quarantined": quarantined}), revising, as_json)


def restore(
    ledger: options.LedgerUrl,
    reason: options.Reason,
    undo: Annotated[int | None, Option(metavar="CHECKPOINT", min=1, help="Undo only this revision.")] = None,
    history_version: Annotated[int | None, Option(metavar="V", min=1, help="Undo all since this version.")] = None,
    *,
    revising: Revising,
    as_json: options.Json = False,
) -> None:
    """Undo corrections, and keep what was appended since.

    `log` shows each revision's checkpoint and history version.

    Examples:
        award-ledger restore my-ledger --undo 7 --reason "the first file was right"
    """
    given = {"undo": undo, "history_version": history_version, "reason": reason}
    _revise(Call("restore", ledger, options=given), revising, as_json)


def correct_feed(
    ledger: options.LedgerUrl,
    feed: options.FeedName,
    reason: options.Reason,
    *,
    revising: Revising,
    as_json: options.Json = False,
) -> None:
    """Change a ledger's feed.

    `feed show` prints the one that it has now. Stored files are read again where the change alters their rows.

    Examples:
        award-ledger feed correct my-ledger --feed feed.toml --reason "the key is the PIID" --dry-run
    """
    _revise(Call("correct_feed", ledger, options={"feed": feed, "reason": reason}), revising, as_json)


def _revise(call: Call, revising: Revising, as_json: bool) -> None:
    """A command is one call of the library, which a dry run makes on a stand-in and then prints."""
    from projections.cli.texts.revisions import commit_command

    def make(target: "Ledger") -> None:
        getattr(target, call.verb)(*call.arguments, **call.options, if_checkpoint=revising["if_checkpoint"])

    with writing(as_json) as terminal:
        ledger = open_ledger(str(call.ledger), terminal)
        terminal.json = {"dry_run": bool(revising["dry_run"]), "impact": None, "undo": None, "commit": None}
        if not revising["dry_run"]:
            make(ledger)
            _show_impact_and_undo(ledger, terminal, str(call.options["reason"]))
            return
        terminal.say("Dry run: nothing is written. This is what would happen.")
        with ledger.dry_run() as rehearsal:
            make(rehearsal)
            _show_impact(rehearsal, terminal)
        if commits := [outcome.checkpoint for outcome in terminal.outcomes if outcome.status == "committed"]:
            terminal.json["commit"] = commit_command(call, commits[0] - 1)
            terminal.say(f"\nTo commit this, unless the ledger has moved:\n  {terminal.json['commit']}")


def _show_impact(ledger: "Ledger", terminal: "Terminal") -> None:
    from projections import Views
    from projections.cli.texts.impact import impact_text

    with Views(ledger) as views:
        found = views.impact(terminal.outcomes)
    if found:
        terminal.json["impact"] = found
        terminal.say(f"\n{impact_text(found)}")


def _show_impact_and_undo(ledger: "Ledger", terminal: "Terminal", reason: str) -> None:
    """The revision is committed, so a failure here is only a warning."""
    from projections.cli.texts.revisions import undo_command

    undo = None
    try:
        undo = ledger.way_back(terminal.outcomes, reason=reason)
        if undo:
            terminal.json["undo"] = {**asdict(undo), "command": undo_command(ledger.url, undo)}
        _show_impact(ledger, terminal)
    except LedgerError as error:
        terminal.warning(f"The revision is committed, but its impact cannot be shown: {error}")
    if undo:
        terminal.say(f"\nTo undo this, and keep whatever comes after it:\n  {undo_command(ledger.url, undo)}")
