"""Running one process, and reporting what it cost."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

PEAKS: list[tuple[int, str]] = []  # the peak memory of each command of ours so far, with its verb


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    out: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)


def python(*arguments: object) -> Run:
    return program(sys.executable, *arguments)


def program(path: str, *arguments: object) -> Run:
    os.sync()  # so that no run pays for the one before it
    with tempfile.TemporaryFile("w+") as out, tempfile.NamedTemporaryFile("r") as peak:
        # A child's peak memory starts at its parent's, so it is measured from a small process in between.
        between = [sys.executable, "-S", "-c", _MEASURE, peak.name, path, *map(str, arguments)]
        subprocess.run(between, stdout=out, check=True)
        out.seek(0)
        seconds, largest = peak.read().split()
        return Run(float(seconds), int(largest) * (1 if sys.platform == "darwin" else 1024), out.read())


_MEASURE = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - started, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def ours(verb: str, *arguments: object) -> Run:
    """The whole command, start-up included."""
    run = python("-c", "from projections.cli.main import main; main()", verb, *arguments)
    PEAKS.append((run.peak_bytes, verb))
    return run


def peer(work: str, folder: Path, *files: Path) -> Run:
    return python("-m", "scripts.bench.peers", work, folder, *files)


def warm(files: Iterable[Path]) -> None:
    """Whoever runs first should not be the one to fill the page cache."""
    for file in files:
        file.read_bytes()


def remove(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def linked_copy(source: Path, target: Path) -> Path:
    """Safe for a ledger, which never writes into a file."""
    return shutil.copytree(source, target, copy_function=os.link)


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def report(work: str, run: Run, stored: Path | None = None, note: str = "") -> Run:
    size = f"{size_of(stored) / 1e6:,.0f} MB" if stored else ""
    print(f"| {work} | {run.seconds:.2f} s | {run.peak_bytes / 1e6:,.0f} MB | {size} | {note} |", flush=True)
    return run


def median(runs: list[Run]) -> Run:
    """The upper one, of an even number."""
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def mean(runs: list[Run]) -> Run:
    """With the highest peak."""
    return replace(together(runs), seconds=sum(run.seconds for run in runs) / len(runs))


def together(runs: list[Run]) -> Run:
    """One after the other."""
    return Run(sum(run.seconds for run in runs), max(run.peak_bytes for run in runs), "")


def require_same(*answers: dict[str, Any]) -> None:
    found = {(answer["awards"], answer["obligated_latest"]) for answer in answers}
    if len(found) != 1:
        raise ValueError(f"The answers differ: {found}")
