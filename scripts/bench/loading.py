"""Loading, beside the floor and the peers."""

import shutil

from scripts.bench.measure import empty, median, ours, peer, report, require_same, size_of, times
from scripts.bench.workbench import Workbench

_PEERS = {
    "DuckDB tables": "duckdb_tables",
    "DuckDB tables, rare checkpoints": "duckdb_tuned",
    "delta-rs MERGE": "delta_merge",
}


def load(bench: Workbench) -> None:
    for editions in (4, bench.month, bench.year):
        floor = bench.peer_load(f"Load {editions}: the floor", "floor", editions)
        shutil.rmtree(bench.folder / "floor")
        run = bench.load(editions)
        report(f"Load {editions}: award-ledger", run, bench.ledger(editions), times(run, floor, "the floor"))
    bench.peer_load(f"Load {bench.year}: plain Parquet, unchecked", "plain_parquet", bench.year)
    report("`--help`, median of ten", median([ours("--help") for _ in range(10)]))


def peers(bench: Workbench) -> None:
    editions = min(120, bench.year)
    run = report(f"Load {editions}: award-ledger", bench.load(editions), bench.ledger(editions))
    answer = ours("summary", bench.ledger(editions), "--json").json
    for name, work in _PEERS.items():
        folder = empty(bench.folder / work)
        theirs = peer(work, folder, *bench.files(editions))
        report(f"Load {editions}: {name}", theirs, folder, times(theirs, run, "award-ledger"))
        require_same(answer, peer("answer", folder).json)
        shutil.rmtree(folder)


def groups(bench: Workbench) -> None:
    """What segments with small row groups would cost, and save in fetching a day's earlier rows."""
    segments = sorted((bench.ledger(bench.month) / "events").iterdir())
    sizes = []
    for name, work in (("one row group", "one_group"), ("row groups of 1,000", "small_groups")):
        folder = empty(bench.folder / work)
        writing = peer(work, folder, *segments)
        sizes.append(size_of(folder))
        reading = peer("few_rows", folder).json
        note = (
            f"{writing.json['seconds'] / len(segments) * 1000:.0f} ms to write one; "
            f"{sizes[-1] / sizes[0]:.2f}x the size; "
            f"{reading['seconds'] / len(segments) * 1000:.0f} ms and {reading['bytes'] / sizes[0]:.0%} of the bytes "
            "to read four rows"
        )
        report(f"{len(segments)} segments with {name}", writing, folder, note)
        shutil.rmtree(folder)
