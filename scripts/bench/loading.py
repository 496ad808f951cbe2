"""Loading, beside the floor and the peers."""

from scripts.bench.measure import median, ours, peer, report, require_same, warm
from scripts.bench.targets import compare_times
from scripts.bench.workbench import Workbench

_PEERS = {"the floor": "floor", "DuckDB tables, rare checkpoints": "duckdb_tables", "delta-rs MERGE": "delta_merge"}


def load(bench: Workbench) -> None:
    files, folder = bench.files(bench.year), bench.new_folder()
    warm(files)
    floor = report(f"Load {bench.year}: the floor", peer("floor", folder, *files), folder)
    compare_times("The verified load, against the floor", bench.loaded(bench.year).load, floor, most=1.32)
    report("`--help`, median of five", median([ours("--help") for _ in range(5)]))


def load_of_peers(bench: Workbench) -> None:
    answer = ours("summary", bench.loaded(bench.month).ledger, "--json").json
    files = bench.files(bench.month)
    warm(files)
    for name, work in _PEERS.items():
        folder = bench.new_folder()
        report(f"Load {bench.month}: {name}", peer(work, folder, *files), folder)
        if work != "floor":
            require_same(answer, peer("answer", folder).json)
