"""Commands that come before a ledger's first release."""

from typing import Annotated, Literal

from typer import Argument, Option

from ledger.errors import WrongUsage
from projections.cli import options
from projections.cli.running import observing, writing
from projections.cli.terminal import say_bytes, say_json, warn


def demo(
    folder: Annotated[
        str, Argument(metavar="DIR", help="A new or empty folder. By default, award-ledger-demo.")
    ] = "award-ledger-demo",
) -> None:
    """Take a short tour, on a ledger of made-up awards.

    It needs no network, and leaves a ledger on which to try the other commands.

    Examples:
        award-ledger demo
    """
    from projections.cli.demo.tour import run_demo

    run_demo(folder)


def init(
    ledger: options.LedgerUrl,
    feed: options.FeedName,
    agency: Annotated[
        str | None, Option(metavar="NAME", help="Sync only this awarding agency, named in full as on USAspending.")
    ] = None,
    recipient: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Sync only recipients with this UEI, or with this text anywhere in their name. A parent's counts too.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Create an empty ledger for one source.

    The feed describes the source: its files, and what its columns mean. `feed draft` writes one from your own files.

    Examples:
        award-ledger init my-ledger --feed feed.toml
        award-ledger init my-ledger --feed usaspending --agency "Department of Energy"
    """
    from ledger import Ledger

    with writing(as_json) as terminal:
        Ledger.init(ledger, feed, agency=agency, recipient=recipient, observer=terminal)


def draft_feed(
    release: Annotated[
        str,
        Argument(metavar="RELEASE", help="A CSV or JSON file, a zip, a manifest or its folder, or a folder of these."),
    ],
    git: options.Git = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=COLUMN",
            help="Give a role its column, as in award_id=URL. Repeat it for other roles, or a longer key.",
        ),
    ] = None,
    award_file: Annotated[str | None, Option(metavar="NAME", help="Which of several files holds the awards.")] = None,
    suppliers_by_name: Annotated[
        bool, Option("--suppliers-by-name", help="Let names identify suppliers whose id is blank.")
    ] = False,
    releases: Annotated[
        Literal["snapshot", "window"] | None, Option(help="Whether each file is the whole list, or only some awards.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a feed file from samples of your own releases.

    It prints the file, and then what it could not settle. Review it, and give it to `init`.

    Examples:
        award-ledger feed draft downloads > feed.toml
    """
    from ledger import Ledger

    draft = Ledger.draft_feed(
        release,
        git=git,
        columns=_columns_by_role(column or []),
        award_file=award_file,
        suppliers_by_name=suppliers_by_name,
        releases=releases,
    )
    if as_json:
        say_json(draft)
        return
    say_bytes(draft.text.encode())
    for fault in draft.passed_over:
        warn(f"Passed over a file: {fault}")
    for point in draft.open_points:
        setting = f"{point.setting} = {point.value!r}" if point.is_filled else point.setting
        warn(f"{point.status.upper().replace('-', ' ')} {setting}: {point.note}")


def show_feed(
    name: Annotated[str, Argument(metavar="NAME", help="A built-in feed, a feed file, or a ledger.")],
    checkpoint: options.AtCheckpoint = None,
    history_version: options.AtVersion = None,
    as_of: options.AtTime = None,
) -> None:
    """Print a feed as TOML, to read or to copy and change.

    Examples:
        award-ledger feed show usaspending
        award-ledger feed show my-ledger > feed.toml
    """
    import ledger

    with observing() as terminal:
        text = ledger.show_feed(
            name, checkpoint=checkpoint, history_version=history_version, as_of=as_of, observer=terminal
        )
    say_bytes(text.encode())


def _columns_by_role(pairs: list[str]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for pair in pairs:
        role, equals, column = pair.partition("=")
        if not equals:
            raise WrongUsage(f"--column takes ROLE=COLUMN, as in award_id=URL, not {pair!r}.")
        columns.setdefault(role, []).append(column)
    return columns
