"""Commands that add new releases."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ledger.errors import listed
from projections.cli import options
from projections.cli.commands.checking import freshness_json
from projections.cli.running import observing, open_ledger, writing
from projections.cli.terminal import say, say_json


def append(
    ledger: options.LedgerUrl,
    releases: options.Releases,
    dry_run: Annotated[bool, Option("--dry-run", help="List the faults of every release, and write nothing.")] = False,
    *,
    loading: options.Loading,
    as_json: options.Json = False,
) -> None:
    """Check releases that you have, and add them.

    They are added oldest first. One that is already in the ledger is passed over, so the same folder can be given
    every day.

    Examples:
        award-ledger append my-ledger downloads
        award-ledger append my-ledger awards.csv --edition 2026-09-01
        award-ledger append my-ledger data/awards.json --git their-clone
    """
    with writing(as_json) as terminal:
        terminal.json["dry_run"] = dry_run
        if dry_run:
            terminal.say(
                "Dry run: nothing is written. Each release is judged as if the faults before it had been settled."
            )
        open_ledger(ledger, terminal).append(*releases, dry_run=dry_run, **loading)


def sync(
    ledger: options.LedgerUrl,
    since: Annotated[str | None, Option(metavar="DATE", help="The first edition or day to fetch.")] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="The last one. By default, the newest.")] = None,
    max_age: Annotated[str | None, options.MAX_AGE] = None,
    pin_new: Annotated[
        bool, Option("--pin-new", help="Trust a manifest that has no pin when it is first seen.")
    ] = False,
    *,
    accepting: options.Accepting,
    as_json: options.Json = False,
) -> None:
    """Fetch what is new at the feed's source, and add it.

    The source is USAspending or a repository's releases on GitHub. It is safe to run on a schedule, and to run again.

    Examples:
        award-ledger sync my-ledger --since 2026-09-01
        award-ledger sync my-ledger --max-age 2d
    """
    with writing(as_json) as terminal:
        target = open_ledger(ledger, terminal)
        if max_age is not None:
            target.fresh(max_age)  # a wrong age is refused before any fetch
        terminal.json |= dict.fromkeys(("pending", "forgone", "edition", "checkpoint", "head", "freshness"))
        report = target.sync(pin_new=pin_new, since=since, until=until, check=False, **accepting)
        history = target.history()
        found = None if max_age is None else target.fresh(max_age)
        terminal.json |= {
            "pending": [{"edition": each.edition, "cause": each.cause} for each in report.pending],
            "forgone": report.forgone,
            "edition": history.edition,
            "checkpoint": history.checkpoint,
            "head": history.head,
            "freshness": None if found is None else freshness_json(found),
        }
        staleness = [] if found is None else found.errors
        report.check(*staleness)
        if not report.loaded:
            newest = f"The newest edition is {history.edition}" if history.edition else "The ledger has no edition"
            terminal.say(f"Nothing new. {newest}.")
        first = history.releases[0].edition if history.releases else ""
        in_gaps = [edition for edition in report.forgone if edition > first]
        if in_gaps:
            terminal.say(
                f"The source has releases in a recorded gap, which `backfill` takes by URL: {listed(in_gaps, 3)}."
            )


def pin(
    releases: options.Releases,
    pins: Annotated[Path, Option(metavar="FILE", help="The pins file to create or add to.")],
    feed: Annotated[
        str, Option("--feed", metavar="FEED", help="The feed or ledger that names the manifest file.")
    ] = "webtruffle",
    as_json: options.Json = False,
) -> None:
    """Record releases' manifests, for sources that have them.

    A pin is a manifest's size and SHA-256. With --pins, `append` and `sync` refuse a release that has changed since.

    Examples:
        award-ledger pin releases --pins pins.toml
    """
    import ledger

    with observing() as terminal:
        pinned = ledger.pin(*releases, pins=pins, feed=feed, observer=terminal)
    if as_json:
        say_json(
            [{"tag": each.tag, "bytes": each.bytes, "sha256": each.sha256, "new": new} for each, new in pinned.items()]
        )
        return
    for each, new in pinned.items():
        say(f"{'Pinned' if new else 'Already pinned'} {each.tag}: {each.bytes:,} bytes, SHA-256 {each.sha256}")
