"""One more day, after a month of history and after a year, and the same day for the peers."""

import shutil
from collections import defaultdict
from pathlib import Path

from scripts.bench import generate
from scripts.bench.measure import Run, empty, mean, ours, peer, python, report, require_same, size_of, times, together
from scripts.bench.workbench import Workbench

_DAYS = 4  # so that the mean has days on which runs merge
_EARLIER_ROWS = """
import sys
from projections.views import Views
with Views(sys.argv[1]) as views:
    views.projecting.steps(views.scan.releases[-1:]).differences
"""
_JOBS = {
    "append, summary, suppliers, diff and deliver": ("append", "summary", "suppliers", "diff", "deliver"),
    "append and summary": ("append", "summary"),
    "the whole day": ("append", "summary", "earlier rows", "changelog", "deliver", "report"),
}


def day(bench: Workbench) -> None:
    month, year = _days(bench, bench.month), _days(bench, bench.year)
    for name in month:
        report(f"A day after {bench.month}: {name}", month[name])
        report(
            f"A day after {bench.year}: {name}", year[name], note=times(year[name], month[name], f"after {bench.month}")
        )
    window = bench.window_query()
    report("Window query for one total", window, note=times(year["summary"], window, "that for the first `summary`"))
    report("... earlier rows", year["earlier rows"], note=times(year["earlier rows"], year["append"], "an append"))

    ledger, out = bench.folder / "copy", empty(bench.folder / "full")
    full = ours("publish", ledger, "--to", out, "--view", "latest_observed")
    report("`publish` of the full table", full, out, times(full, year["changelog"], "a day's changelog"))
    parts = size_of(ledger / "index" / "parts") / size_of(ledger / "events")
    report("`verify`, parts too", ours("verify", ledger), note=f"the parts are {parts:.0%} of `events/`")
    _peers(bench, ledger, out)


def _days(bench: Workbench, editions: int) -> dict[str, Run]:
    """The mean of each command, on a machine that has run them all before."""
    ledger, target = bench.copy(editions), empty(bench.folder / "published")
    warehouse = bench.folder / "warehouse.duckdb"
    warehouse.unlink(missing_ok=True)
    empty(bench.cache)
    changelog = ("publish", ledger, "--to", target, "--view", "changelog")
    report(f"First `publish` of the changelog of {editions}, from nothing", ours(*changelog), target)
    report(f"First `deliver` of {editions}", ours("deliver", ledger, warehouse))

    runs: dict[str, list[Run]] = defaultdict(list)
    sizes = size_of(target), size_of(ledger / "events")
    for number in range(editions, editions + _DAYS):
        yesterday = bench.releases[number - 1].name
        runs["append"].append(ours("append", ledger, bench.releases[number], *bench.pins))
        runs["summary"].append(ours("summary", ledger))
        runs["suppliers"].append(ours("suppliers", ledger))
        runs["earlier rows"].append(python("-c", _EARLIER_ROWS, ledger))
        runs["diff"].append(ours("diff", ledger, "--from", yesterday))
        runs["deliver"].append(ours("deliver", ledger, warehouse))
        runs["changelog"].append(ours(*changelog))
        runs["report"].append(ours("report", ledger, bench.folder / "report.html", "--from", yesterday))
    written = (size_of(target) - sizes[0]) / (size_of(ledger / "events") - sizes[1])
    report(
        f"A day's changelog after {editions}", mean(runs["changelog"]), note=f"writes {written:.2f}x the day's segment"
    )
    warehouse.unlink()
    shutil.rmtree(target)
    means = {name: mean(each) for name, each in runs.items()}
    return means | {job: together([means[name] for name in names]) for job, names in _JOBS.items()}


def _peers(bench: Workbench, ledger: Path, published: Path) -> None:
    """Each starts with the latest rows already in its table, and loads the next day and gives the total."""
    latest = sorted(published.glob("publications/*/latest_observed-*/*.parquet"))
    release = bench.releases[bench.year + _DAYS]
    ours("append", ledger, release, *bench.pins)
    answer = ours("summary", ledger, "--json").json
    for name, work in (("DuckDB tables, rare checkpoints", "duckdb"), ("delta-rs MERGE with its change feed", "delta")):
        folder = empty(bench.folder / work)
        peer(f"{work}_start", folder, release / generate.AWARD_FILE, *latest)
        before = size_of(folder)
        run = peer(f"{work}_day", folder, release / generate.AWARD_FILE)
        require_same(answer, run.json)
        report(f"A day's load and total: {name}", run, note=f"grows by {(size_of(folder) - before) / 1e6:,.0f} MB")
        shutil.rmtree(folder)
    shutil.rmtree(published)
