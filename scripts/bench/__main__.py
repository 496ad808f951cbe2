"""Run award-ledger, the floor and the peers on the same releases, and print a Markdown table."""

import argparse
import os
import platform
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from scripts.bench import day, loading, reading, remote, shapes
from scripts.bench.workbench import Workbench

_PARTS: list[Callable[[Workbench], None]] = [
    *(loading.load, day.day, reading.reads, reading.replace, remote.s3),
    *(shapes.lists, shapes.award, shapes.long, shapes.small, shapes.wide),
    *(loading.groups, reading.serve, loading.peers),
]
PARTS = {part.__name__: part for part in _PARTS}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "work", type=Path, help="a folder of its own, with 60 GB free; generated releases are kept there"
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
    print("| Work | Time | Peak memory | Stored | Note |\n| --- | --: | --: | --: | --- |")
    for part in options.only:
        PARTS[part](benchmark)


if __name__ == "__main__":
    main()
