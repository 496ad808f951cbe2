"""Loading, beside the floor and the peers."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ledger.index.runs import RUNS
from ledger.model.editions import day_after
from scripts.bench import generate
from scripts.bench.measure import Run, empty, median, ours, peer, python, report, require_same, times
from scripts.bench.workbench import Workbench

_PEERS = {
    "DuckDB tables": "duckdb_tables",
    "DuckDB tables, rare checkpoints": "duckdb_tuned",
    "delta-rs MERGE": "delta_merge",
}
_GOAL = 1.25  # the most that a year's load may take, as a multiple of the floor
_CORRECTING_GOAL = 1.3  # the same for reading it all again, as a multiple of the load
_CORRECT = """
import sys
from msgspec.structs import replace
from ledger import Ledger
ledger = Ledger(sys.argv[1])
feed = ledger.state().feed
key = (*feed.key_columns, feed.columns.piid)
ledger.correct_feed(replace(feed, columns=replace(feed.columns, award_id=key)), reason="the benchmark")
"""

# Sizes of releases, in days of 20,000 rows. Each pair of the first fills a run of the index. Each of the second is just
# too small to merge with the one before it, so that one more day merges them all.
_FULL_RUNS = [36] * 12
_ABOUT_TO_MERGE = [30, 17.5, 10, 6, 3.5, 2, 1.25]


def load(bench: Workbench) -> None:
    for editions in (4, bench.month, bench.year):
        floor = bench.peer_load(f"Load {editions}: the floor", "floor", editions)
        shutil.rmtree(bench.folder / "floor")
        run = bench.load(editions)
        note = times(run, floor, "the floor")
        if editions == bench.year:
            outcome = "met" if run.seconds <= _GOAL * floor.seconds else "MISSED"
            note += f": the goal of at most {_GOAL}x is {outcome}"
        report(f"Load {editions}: award-ledger", run, bench.ledger(editions), note)
    bench.peer_load(f"Load {bench.year}: plain Parquet, unchecked", "plain_parquet", bench.year)
    report("`--help`, median of ten", median([ours("--help") for _ in range(10)]))


def correct(bench: Workbench) -> None:
    """A new key, which changes every award's id. The library makes the correction, as the command adds its impact."""
    first = report(f"Load {bench.year}: award-ledger", bench.load(bench.year), bench.ledger(bench.year))
    ledger = bench.copy(bench.year)
    run = python("-c", _CORRECT, ledger)
    is_met = run.seconds <= _CORRECTING_GOAL * first.seconds
    goal = f"the goal of at most {_CORRECTING_GOAL}x is {'met' if is_met else 'MISSED'}"
    note = f"{times(run, first, 'the load')}: {goal}; {run.peak_bytes / first.peak_bytes:.2f}x its memory"
    report(f"`feed correct` that reads all {bench.year} again, before its impact", run, ledger, note)
    require_same(*(ours("summary", each, "--json").json for each in (bench.ledger(bench.year), ledger)))


def peers(bench: Workbench) -> None:
    editions = bench.month
    run = report(f"Load {editions}: award-ledger", bench.load(editions), bench.ledger(editions))
    answer = ours("summary", bench.ledger(editions), "--json").json
    for name, work in _PEERS.items():
        folder = empty(bench.folder / work)
        theirs = peer(work, folder, *bench.files(editions))
        report(f"Load {editions}: {name}", theirs, folder, times(theirs, run, "award-ledger"))
        require_same(answer, peer("answer", folder).json)
        shutil.rmtree(folder)


def memory(bench: Workbench) -> None:
    """What one append needs as the awards grow. Its rows are narrow, so that many awards are quickly loaded."""
    ledger = bench.folder / "memory"
    feed = bench.folder / "memory.toml"
    feed.write_text('files.pattern = "{YYYY}-{MM}-{DD}.csv"\ncolumns = { award_id = "id", obligated = "amount" }\n')
    ours("init", ledger, "--feed", feed)
    awards, editions = 0, 0

    def append(*sizes: float) -> Run:
        """Releases of new awards. Each size is a multiple of a day's rows."""
        nonlocal awards, editions
        folder = empty(bench.folder / "narrow")
        folder.mkdir()
        for size in sizes:
            rows = int(size * bench.rows)
            table = pa.table({"id": np.arange(awards, awards + rows), "amount": np.arange(rows)})
            pyarrow.csv.write_csv(table, folder / f"{day_after(generate.FIRST_EDITION, editions)}.csv")
            awards, editions = awards + rows, editions + 1
        return ours("append", ledger, folder)

    def measure(what: str = "") -> None:
        work = f"`append` of {bench.rows:,} narrow rows to {awards:,} awards{what}"
        before = _runs(ledger)
        run = append(1)
        largest = max(size for name, size in _runs(ledger).items() if name not in before)
        report(work, run, ledger / RUNS.ledger_folder, f"writes a run of {largest / 1e6:,.1f} MB")

    append(1)
    measure()
    append(*_FULL_RUNS, *_ABOUT_TO_MERGE)
    measure(", on which the big runs merge")
    measure()


def _runs(ledger: Path) -> dict[str, int]:
    """The size of each run of the index."""
    return {path.name: path.stat().st_size for path in (ledger / RUNS.ledger_folder).iterdir()}
