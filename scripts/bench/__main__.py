"""Run award-ledger, the floor and the peers on the same releases, and print a Markdown table."""

import argparse
import os
import platform
import sys
import time
import traceback
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from scripts.bench import day, loading, reading, remote, shapes, versions
from scripts.bench.workbench import Workbench

# The most telling first, in case a run is cut short. Later parts use the ledgers that `load` makes.
_PARTS: list[Callable[[Workbench], None]] = [
    loading.load,
    day.day,
    loading.memory,
    shapes.small,
    reading.reads,
    reading.replace,
    loading.correct,
    remote.s3,
    loading.peers,
    reading.serve,
    shapes.wide,
    shapes.long,
    shapes.award,
    shapes.lists,
    versions.git,
]
PARTS = {part.__name__: part for part in _PARTS}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "work", type=Path, help="a folder of its own, with 40 GB free; the daily releases are kept there"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--editions", type=int, default=365)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--releases", type=Path, help="pinned webtruffle releases to use, ten more than --editions")
    options = parser.parse_args()
    work = options.work.resolve()
    if work.exists() and any(work.iterdir()) and not (work / "benchmark").exists():
        parser.error(f"{work} is in use, and the benchmark deletes in its folder")
    work.mkdir(parents=True, exist_ok=True)
    (work / "benchmark").touch()
    benchmark = Workbench(work, options.editions, options.rows, options.releases)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("pyarrow", "duckdb", "deltalake"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}\n")
    print("| Work | Time | Peak memory | Stored | Note |\n| --- | --: | --: | --: | --- |", flush=True)
    failed = [name for name in options.only if not _run(name, benchmark)]
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}")


def _run(name: str, benchmark: Workbench) -> bool:
    """Whether the part succeeded. One that fails does not cost the others their turn."""
    started = time.perf_counter()
    try:
        with benchmark.tidying():
            PARTS[name](benchmark)
    except Exception:
        traceback.print_exc()
        return False
    print(f"The part {name} took {(time.perf_counter() - started) / 60:.1f} minutes.", file=sys.stderr)
    return True


if __name__ == "__main__":
    main()
