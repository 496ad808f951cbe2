"""Histories of other shapes than the daily feed's."""

from pathlib import Path

from ledger.log.entry import entry_key
from ledger.model.feeds.toml import feed_text
from scripts.bench import generate
from scripts.bench.day import Routine
from scripts.bench.measure import empty, linked_copy, median, ours, report, times, together
from scripts.bench.workbench import Workbench


def small(bench: Workbench) -> None:
    """Ten years of commits, with as many rows in all as a year of the daily feed."""
    decade = Workbench(bench.folder, bench.year * 10, bench.rows // 10, None)
    editions = decade.year
    run = decade.load(editions)
    ledger = decade.ledger(editions)
    first, last = _seconds_a_commit(ledger, 1, bench.year), _seconds_a_commit(ledger, editions - bench.year, editions)
    note = f"{first * 1000:.0f} ms a commit in the first year, {last * 1000:.0f} ms in the last: {last / first:.2f}x"
    report(f"Load {editions:,} editions of {decade.rows:,} rows", run, ledger, note)

    empty(bench.cache)
    routine = Routine(decade, ledger, bench.folder / "published", bench.folder / "warehouse.duckdb")
    for work, run in routine.serve(editions - 1).items():
        report(f"... the first time, in this order: {work}", run)
    day = {"`append`": routine.append(editions)} | routine.serve(editions)
    for work, run in day.items():
        report(f"... one more day: {work}", run)
    report(f"**The whole day after {editions:,} editions**", together(list(day.values())))
    report("... `log`", ours("log", ledger))
    report("... `verify`", ours("verify", ledger))


def _seconds_a_commit(ledger: Path, first: int, last: int) -> float:
    """Between two entries, by their files, since the log's own times are whole seconds."""
    start, end = ((ledger / entry_key(number)).stat().st_mtime for number in (first, last))
    return (end - start) / (last - first)


def wide(bench: Workbench) -> None:
    """One very large download."""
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
    files = generate.wide_lists(bench.folder / f"wide-lists-{bench.year}", bench.year, 100)
    ledger = empty(bench.folder / "award")
    ours("init", ledger, "--feed", "usaspending")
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
