"""The whole day, after a month of history and after a year, and the same day for the peers."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from scripts.bench import generate
from scripts.bench.measure import Run, empty, mean, ours, peer, report, require_same, size_of, times, together
from scripts.bench.workbench import Workbench

_DAYS = 4  # so that the mean has days on which runs merge
_GOAL = 2.5  # the most that the whole day may cost after a year, as a multiple of its cost after a month
_WHOLE_DAY = "the whole day"
_LOAD_AND_TOTAL = "`append` and `summary`"
_PEERS = {"DuckDB tables, rare checkpoints": "duckdb", "delta-rs MERGE with its change feed": "delta"}


@dataclass(frozen=True)
class Routine:
    """What a user runs each day, and where it goes."""

    bench: Workbench
    ledger: Path
    published: Path
    warehouse: Path

    def append(self, number: int) -> Run:
        return ours("append", self.ledger, self.bench.releases[number], *self.bench.pins)

    def serve(self, number: int) -> dict[str, Run]:
        """All that follows the append of a release. The changelog is first to need the earlier rows."""
        page, yesterday = self.bench.folder / "report.html", self.bench.releases[number - 1].name
        return {
            "`summary`": ours("summary", self.ledger),
            "the changelog": ours("publish", self.ledger, "--to", self.published, "--view", "changelog"),
            "`deliver`": ours("deliver", self.ledger, self.warehouse),
            "that day's `report`": ours("report", self.ledger, page, "--from", yesterday),
        }


def day(bench: Workbench) -> None:
    month = _days_after(bench, bench.month)
    year = _days_after(bench, bench.year)
    for work, run in year.items():
        report(f"After {bench.year} against {bench.month}: {work}", run, note=times(run, month[work], "as long"))
    growth = year[_WHOLE_DAY].seconds / month[_WHOLE_DAY].seconds
    outcome = "met" if growth <= _GOAL else "MISSED"
    verdict = f"{growth:.2f}x its cost after {bench.month}: the goal of at most {_GOAL}x is {outcome}"
    report(f"**The whole day after {bench.year}**", year[_WHOLE_DAY], note=verdict)
    window = bench.window_query()
    report("Window query for one total", window, note=times(window, year["`summary`"], "a day's `summary`"))


def _days_after(bench: Workbench, editions: int) -> dict[str, Run]:
    """The mean cost of each command over a few days. Nothing else touches the ledger or the cache between them."""
    folder = empty(bench.folder / "day")
    folder.mkdir()
    empty(bench.cache)
    routine = Routine(bench, bench.copy(editions), folder / "published", folder / "warehouse.duckdb")
    for work, run in routine.serve(editions - 1).items():
        report(f"The first time on {editions} editions, in this order: {work}", run)

    published, stored = size_of(routine.published), size_of(routine.ledger / "events")
    days = []
    for number in range(editions, editions + _DAYS):
        days.append({"`append`": routine.append(number)} | routine.serve(number))
    written = (size_of(routine.published) - published) / (size_of(routine.ledger / "events") - stored)
    notes = {"the changelog": f"with the earlier rows; writes {written:.2f}x the day's segment"}

    means = {work: mean([each[work] for each in days]) for work in days[0]}
    means[_WHOLE_DAY] = together(list(means.values()))
    means[_LOAD_AND_TOTAL] = together([means["`append`"], means["`summary`"]])
    for work, run in means.items():
        report(f"A day after {editions}: {work}", run, note=notes.get(work, ""))
    shutil.rmtree(folder)
    _another_day(routine, editions, means)
    return means


def _another_day(routine: Routine, editions: int, means: dict[str, Run]) -> None:
    """The peers start with the latest rows already in a table, and load the next release and give the total."""
    bench, ledger, number = routine.bench, routine.ledger, editions + _DAYS
    full = empty(bench.folder / "full")
    run = ours("publish", ledger, "--to", full, "--view", "latest_observed")
    report(f"After {editions}: `publish` of the full table", run, full)
    parts = size_of(ledger / "index" / "parts") / size_of(ledger / "events")
    report(f"After {editions}: `verify`", ours("verify", ledger), note=f"the parts are {parts:.0%} of `events/`")

    routine.append(number)
    answer = ours("summary", ledger, "--json").json
    report(f"Another day after {editions}: `suppliers`", ours("suppliers", ledger))
    run = ours("diff", ledger, "--from", bench.releases[number - 1].name)
    report(f"Another day after {editions}: `diff`", run, note="with the earlier rows")

    release = bench.releases[number] / generate.AWARD_FILE
    latest = sorted(full.glob("publications/*/latest_observed-*/*.parquet"))
    for name, work in _PEERS.items():
        folder = empty(bench.folder / work)
        peer(f"{work}_start", folder, release, *latest)
        before = size_of(folder)
        run = peer(f"{work}_day", folder, release)
        require_same(answer, run.json)
        notes = [times(run, means[job], job) for job in (_LOAD_AND_TOTAL, _WHOLE_DAY)]
        notes.append(f"grows by {(size_of(folder) - before) / 1e6:,.0f} MB")
        report(f"A day's load and total after {editions}: {name}", run, note="; ".join(notes))
        shutil.rmtree(folder)
    shutil.rmtree(full)
