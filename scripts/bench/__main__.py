"""Run award-ledger, the floor and the peers on the same releases, and print Markdown tables."""

import argparse
import os
import platform
import signal
import sys
import time
import traceback
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from scripts.bench import day, loading, reading, remote, shapes, targets, versions
from scripts.bench.measure import PEAKS, remove
from scripts.bench.workbench import Workbench

# Those with targets come first, in case a run is cut short.
_PARTS: list[Callable[[Workbench], None]] = [
    loading.load,
    reading.replay,
    reading.changelog,
    day.day,
    shapes.whole_list,
    remote.s3,
    reading.award_versions,
    reading.reads,
    reading.revise,
    day.day_of_peers,
    loading.load_of_peers,
    shapes.wide,
    versions.git,
    day.decade,
]
PARTS = {part.__name__: part for part in _PARTS}
_MOST_MEMORY = 1.4e9  # the highest peak of 0.2.0


def main() -> None:
    options = _parse_options()
    bench = Workbench(options.work.resolve(), options.editions, options.rows, options.releases)
    remove(bench.shared, bench.scratch)  # of a run that was cut short
    libraries = ", ".join(f"{name} {version(name)}" for name in ("pyarrow", "duckdb", "deltalake"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}\n")
    print("| Work | Time | Peak memory | Stored | Note |\n| --- | --: | --: | --: | --- |", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        failed = [name for name in options.only if not _run(name, bench)]
    finally:  # even if the run is stopped
        _print_targets()
    remove(bench.shared)
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}")


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("work", type=Path, help="a folder of its own, with 50 GB free; generated inputs are kept there")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--editions", type=int, default=365, help="of a year; at least 20")
    parser.add_argument("--rows", type=int, default=20_000, help="of an edition; the other shapes scale with it")
    parser.add_argument("--releases", type=Path, help="pinned webtruffle releases to use, ten more than --editions")
    options = parser.parse_args()
    work = options.work
    if work.exists() and any(work.iterdir()) and not (work / "benchmark").exists():
        parser.error(f"{work} is in use, and the benchmark deletes in its folder")
    work.mkdir(parents=True, exist_ok=True)
    (work / "benchmark").touch()
    return options


def _run(name: str, bench: Workbench) -> bool:
    """Whether the part succeeded. One that fails does not cost the others their turn."""
    started, succeeded = time.perf_counter(), True
    try:
        bench.use_empty_cache()
        PARTS[name](bench)
    except Exception:
        traceback.print_exc()
        succeeded = False
    remove(bench.scratch)
    minutes = (time.perf_counter() - started) / 60
    print(f"The part {name} {'took' if succeeded else 'FAILED after'} {minutes:.1f} minutes.", file=sys.stderr)
    return succeeded


def _print_targets() -> None:
    if PEAKS:
        peak, command = max(PEAKS)
        targets.compare_sizes(f"The highest peak memory, in `{command}`, against 0.2.0's", peak, _MOST_MEMORY, most=1)
    print("", targets.HEADER, *targets.ROWS, sep="\n", flush=True)


if __name__ == "__main__":
    main()
