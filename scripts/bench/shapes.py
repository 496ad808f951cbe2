"""Histories of other shapes than the daily feed's."""

from pathlib import Path

from ledger.model.feeds.toml import feed_text
from scripts.bench import generate
from scripts.bench.measure import Run, mean, ours, report, warm
from scripts.bench.targets import compare_times
from scripts.bench.workbench import DAYS, Workbench, publish_changelog


def whole_list(bench: Workbench) -> None:
    """The daily job on a wide list of the same awards, 1% of which change each day."""
    rows, folder = bench.rows * 3, bench.new_folder()
    files = generate.wide_lists(bench.folder / f"wide-lists-{rows}", 2 + DAYS, rows)
    feed, ledger = folder / "feed.toml", folder / "ledger"
    feed.write_text(feed_text("usaspending").replace('releases = "window"', 'releases = "snapshot"'))
    warm(files)
    ours("init", ledger, "--feed", feed)

    def append(file: Path) -> Run:
        # A download with a round number of rows looks truncated, and each needs a reason of its own.
        return ours("append", ledger, file, "--accept-truncated", file.name)

    for file in files[:2]:
        append(file)
    publish_changelog(ledger)

    shape, appends, changelogs = f"list of {rows:,} rows by {generate.LIST_COLUMNS} columns", [], []
    for file in files[2:]:
        appends.append(report(f"A {shape}: `append`", append(file)))
        changelogs.append(report("... its changelog", publish_changelog(ledger)))
    updated = ours("summary", ledger, "--json").json["updated"] / (len(files) - 1) / rows
    work = f"A day's changelog on a {shape} with {updated:.1%} changed, against its append"
    compare_times(work, mean(changelogs), mean(appends), most=0.4)


def wide(bench: Workbench) -> None:
    """One very large download."""
    rows = bench.rows * 25
    file, ledger = generate.wide(bench.folder / f"wide-{rows}", rows), bench.new_folder() / "ledger"
    warm([file])
    ours("init", ledger, "--feed", "usaspending")
    run = ours("append", ledger, file, "--accept-truncated", "a benchmark")
    report(f"Load one release of {rows:,} x 286 ({file.stat().st_size / 1e9:.1f} GB)", run, ledger)
    report("... `summary`", ours("summary", ledger))
