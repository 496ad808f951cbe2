"""Histories of other shapes than the daily feed's."""

from pathlib import Path

from ledger.model.feeds.feed import feed_text
from scripts.bench import generate
from scripts.bench.measure import empty, linked_copy, median, ours, report, times
from scripts.bench.workbench import Workbench


def small(bench: Workbench) -> None:
    """Ten years of commits."""
    editions, rows = bench.year * 10, bench.rows // 10
    releases = generate.daily(bench.folder / f"daily-{editions}-{rows}", editions + 1, rows)
    ledger, pins = empty(bench.folder / "small"), ("--pins", releases[0].parent / "pins.toml")
    ours("init", ledger, "--feed", "webtruffle")
    report(f"Load {editions:,} editions of {rows:,} rows", ours("append", ledger, *releases[:-1], *pins), ledger)
    bench.cold("summary", ledger)
    copy = linked_copy(ledger, bench.folder / "copy")
    report("... one more", ours("append", copy, releases[-1], *pins))
    report("... the first `summary` after it", ours("summary", copy))


def wide(bench: Workbench) -> None:
    rows = bench.rows * 25
    file, ledger = generate.wide(bench.folder / f"wide-{rows}", rows), empty(bench.folder / "wide")
    ours("init", ledger, "--feed", "usaspending")
    run = ours("append", ledger, file, "--accept-truncated", "a benchmark")
    report(f"Load one release of {rows:,} x 286 ({file.stat().st_size / 1e9:.1f} GB)", run, ledger)
    report("... `summary`", ours("summary", ledger))
    report("... `publish`", ours("publish", ledger, "--to", empty(bench.folder / "out")))


def lists(bench: Workbench) -> None:
    """Whole lists of the same awards."""
    releases = generate.daily(bench.folder / f"lists-{bench.year}-{bench.rows}", bench.year + 3, bench.rows, whole=True)
    feed, ledger = bench.folder / "lists.toml", empty(bench.folder / "lists")
    feed.write_text(feed_text("webtruffle").replace('releases = "window"', 'releases = "snapshot"'))
    pins = ("--pins", releases[0].parent / "pins.toml")
    ours("init", ledger, "--feed", feed)
    diffs = []
    for editions in (bench.month, bench.year):
        ours("append", ledger, *releases[:editions], *pins)
        report(f"{editions} whole lists: `summary`, from the last one read", ours("summary", ledger))
        ours("diff", ledger, "--from", releases[editions - 2].name)
        copy, runs = linked_copy(ledger, bench.folder / "copy"), []
        for number in range(editions, editions + 3):
            ours("append", copy, releases[number], *pins)
            runs.append(ours("diff", copy, "--from", releases[number - 1].name))
        diffs.append(median(runs))
        report("... `diff` of a day just appended", diffs[-1], note=times(diffs[-1], diffs[0], f"after {bench.month}"))


def award(bench: Workbench) -> None:
    """One award that is in every one of many short, wide lists."""
    files, ledger = (
        generate.wide_lists(bench.folder / f"wide-lists-{bench.year}", bench.year, 100),
        bench.folder / "award",
    )
    ours("init", empty(ledger), "--feed", "usaspending")
    for editions in (bench.month, bench.year):
        ours("append", ledger, *files[:editions])
        report(f"`award` on {editions} lists of 100 x 286", ours("award", ledger, _first_award(ledger)))


def long(bench: Workbench) -> None:
    """Two editions of long rows, all updated."""
    rows = bench.rows * 16 // 5
    feed, *files = generate.long_rows(bench.folder / f"long-{rows}", rows)
    ledger = empty(bench.folder / "long")
    ours("init", ledger, "--feed", feed)
    ours("append", ledger, *files)
    report(
        f"`diff` of two editions of {rows:,} rows of 4 KiB, all updated", ours("diff", ledger, "--from", files[0].stem)
    )


def _first_award(ledger: Path) -> str:
    return str(ours("query", ledger, "SELECT min(award_id) AS id FROM award_suppliers", "--json").json[0]["id"])
