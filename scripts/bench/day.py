"""The whole day, after a month of history, a year and ten years, and the same day for the peers."""

from pathlib import Path

from ledger.log.entry import entry_key
from scripts.bench import generate
from scripts.bench.measure import Run, mean, ours, peer, report, require_same, size_of, together
from scripts.bench.targets import compare_times
from scripts.bench.workbench import DAYS, Workbench, publish_changelog, use_cache

_CHANGELOG = "the changelog"
_WHOLE_DAY = "**the whole day**"
_PEERS = {"DuckDB tables, rare checkpoints": "duckdb", "delta-rs MERGE with its change feed": "delta"}


def day(bench: Workbench) -> None:
    month, year = _days_after(bench, bench.month), _days_after(bench, bench.year)
    after = f"after {bench.year} editions, against {bench.month}"
    compare_times(f"A day's changelog {after}", year[_CHANGELOG], month[_CHANGELOG], most=1.4)
    compare_times(f"The whole day {after}", year[_WHOLE_DAY], month[_WHOLE_DAY], most=1.3)


def decade(bench: Workbench) -> None:
    """Ten years of commits, with as many rows in all as a year of the daily feed."""
    small = Workbench(bench.folder, bench.year * 10, bench.rows // 10, None)
    editions, ledger = small.year, small.loaded(small.year).ledger
    first, last = _seconds_a_commit(ledger, 1, bench.year), _seconds_a_commit(ledger, editions - bench.year, editions)
    note = f"a commit took {first * 1000:.0f} ms in the first year, and {last * 1000:.0f} ms in the last"
    report(f"After {editions:,} editions of {small.rows:,} rows: `log`", ours("log", ledger), note=note)
    report("... `verify`", ours("verify", ledger))
    _days_after(small, editions)


def day_of_peers(bench: Workbench) -> None:
    """The peers start with the latest rows already in a table, and load the next release and give the total."""
    for editions in (bench.month, bench.year):
        ledger, full = bench.copy(bench.published(editions).ledger), bench.new_folder()
        bench.use_empty_cache()
        run = ours("publish", ledger, "--to", full, "--view", "latest_observed")
        report(f"After {editions}: `publish` of the whole `latest_observed`", run, full)
        bench.append(ledger, editions)
        answer = ours("summary", ledger, "--json").json

        release = bench.releases[editions] / generate.AWARD_FILE
        latest = sorted(full.glob("publications/*/latest_observed-*/*.parquet"))
        for name, work in _PEERS.items():
            folder = bench.new_folder()
            peer(f"{work}_start", folder, release, *latest)
            before = size_of(folder)
            run = peer(f"{work}_day", folder, release)
            require_same(answer, run.json)
            note = f"grows by {(size_of(folder) - before) / 1e6:,.0f} MB"
            report(f"A day's load and total after {editions}: {name}", run, note=note)


def _days_after(bench: Workbench, editions: int) -> dict[str, Run]:
    """The mean cost of each command over a few days. Nothing else touches the ledger or the cache between them."""
    published, folder = bench.published(editions), bench.new_folder()
    ledger = bench.copy(published.ledger)
    use_cache(published.cache)

    def deliver() -> Run:
        return ours("deliver", ledger, folder / "warehouse.duckdb")

    def report_on(number: int) -> Run:
        return ours("report", ledger, folder / "report.html", "--from", bench.releases[number - 1].name)

    report(f"After {editions:,}: the first `deliver`", deliver(), folder)
    report(f"After {editions:,}: the first `report` of a day", report_on(editions - 1))
    days = [
        {
            "`append`": bench.append(ledger, number),
            "`summary`": ours("summary", ledger),
            _CHANGELOG: publish_changelog(ledger),
            "`deliver`": deliver(),
            "that day's `report`": report_on(number),
        }
        for number in range(editions, editions + DAYS)
    ]
    for runs in days:
        runs[_WHOLE_DAY] = together(list(runs.values()))
        runs["`append` and `summary`"] = together([runs["`append`"], runs["`summary`"]])

    means = {}
    for work in days[0]:
        each_day = [runs[work] for runs in days]
        note = "the mean of " + ", ".join(f"{run.seconds:.2f}" for run in each_day)
        means[work] = report(f"A day after {editions:,}: {work}", mean(each_day), note=note)
    return means


def _seconds_a_commit(ledger: Path, first: int, last: int) -> float:
    """Between two entries, by their files, since the log's own times are whole seconds."""
    start, end = ((ledger / entry_key(number)).stat().st_mtime for number in (first, last))
    return (end - start) / (last - first)
