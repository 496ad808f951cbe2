"""Commands that set a ledger up and add to it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from projections.cli import options

FeedName = Annotated[
    str,
    Option("--feed", metavar="FEED", help="webtruffle, usaspending, usaspending-assistance, or your own FILE.toml."),
]


def init(
    ledger: options.LedgerUrl,
    feed: FeedName,
    agency: Annotated[
        str | None, Option(metavar="NAME", help="Sync only this awarding agency, named in full as on USAspending.")
    ] = None,
    recipient: Annotated[
        str | None, Option(metavar="NAME", help="Sync only this recipient and its subsidiaries: a name or a UEI.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Create a ledger for one feed."""
    from ledger.api import Ledger
    from ledger.sync.narrowing import narrowed
    from projections.cli.running import writing

    with writing(as_json) as terminal:
        is_whole = agency is None and recipient is None
        Ledger.init(ledger, feed if is_whole else narrowed(feed, agency=agency, recipient=recipient), observer=terminal)


def show_feed(
    name: Annotated[str, Argument(metavar="NAME", help="A built-in feed, a feed file, or a ledger.")],
    checkpoint: options.AtCheckpoint = None,
    history_version: options.AtVersion = None,
    as_of: options.AtTime = None,
) -> None:
    """Print a feed's TOML, to read or to copy and change."""
    from ledger.api import Ledger, is_ledger
    from ledger.model.feeds.feed import feed_text, load_feed
    from ledger.model.feeds.toml import feed_toml
    from projections.cli.running import Terminal

    if is_ledger(name):
        opened = Ledger(name, observer=Terminal())
        state = opened.state(checkpoint=checkpoint, history_version=history_version, as_of=as_of)
        print(feed_toml(state.feed), end="")
    else:
        load_feed(name)
        print(feed_text(name), end="")


def pin(
    releases: options.Releases,
    pins: Annotated[Path, Option(metavar="FILE", help="The pins file to create or add to.")],
    feed: Annotated[
        str, Option("--feed", metavar="FEED", help="The feed or ledger that names the manifest file.")
    ] = "webtruffle",
    as_json: options.Json = False,
) -> None:
    """Record the size and digest of each release's manifest."""
    from ledger import api
    from projections.cli.running import watching
    from projections.cli.terminal import say, say_json

    with watching() as terminal:
        pinned = api.pin(*releases, pins=pins, feed=feed, observer=terminal)
    if as_json:
        say_json(
            [{"tag": each.tag, "bytes": each.bytes, "sha256": each.sha256, "new": new} for each, new in pinned.items()]
        )
        return
    for each, new in pinned.items():
        say(f"{'Pinned' if new else 'Already pinned'} {each.tag}: {each.bytes:,} bytes, SHA-256 {each.sha256}")


def append(
    ledger: options.LedgerUrl,
    releases: options.Releases,
    dry_run: Annotated[bool, Option("--dry-run", help="Tell the faults of every release, and write nothing.")] = False,
    *,
    loading: options.Loading,
    as_json: options.Json = False,
) -> None:
    """Verify releases and add them, in edition order."""
    from ledger.api import Ledger
    from projections.cli.running import writing
    from projections.cli.terminal import say

    with writing(as_json) as terminal:
        terminal.result["dry_run"] = dry_run
        if dry_run and not as_json:
            say("Dry run: nothing is written. Each release is judged as if the faults before it had been settled.")
        Ledger(ledger, observer=terminal).append(*releases, dry_run=dry_run, **loading)
