"""Reading and revising a year of history."""

import pyarrow.parquet as pq

from ledger.api import pin
from scripts.bench import generate
from scripts.bench.measure import empty, ours, peer, report, require_same, together
from scripts.bench.workbench import Workbench

_NARROW_VIEWS = (
    "running_totals",
    "suppliers",
    "releases",
    "supplier_history",
    "memberships",
    "content_states",
    "latest_observed",
)


def some_award(bench: Workbench) -> str:
    segment = min((bench.ledger(bench.year) / "events").iterdir())
    return str(pq.ParquetFile(segment).read(["award_id"])[0][0])


def reads(bench: Workbench) -> None:
    ledger = bench.ledger(bench.year)
    require_same(bench.window_query().json, bench.cold("summary", ledger, "--json").json)
    report(
        "`summary` again, at an earlier edition",
        ours("summary", ledger, "--edition", bench.releases[99 % bench.year].name),
    )
    empty(bench.cache)
    built = [ours("query", ledger, f"FROM {name} LIMIT 0") for name in _NARROW_VIEWS]
    report("All narrow views, from nothing", together(built))
    for state in ("first", "later"):
        report(f"`award`, the {state} time", ours("award", ledger, some_award(bench)))

    out = empty(bench.folder / "out")
    out.mkdir()
    theirs = peer("window_copy", bench.folder / "plain_parquet", out / "latest.parquet")
    report("Window query: all columns to Parquet", theirs, out)
    empty(out)


def serve(bench: Workbench) -> None:
    ledger, out = bench.ledger(bench.year), empty(bench.folder / "out")
    bench.cold("report", ledger, bench.folder / "report.html")
    report("`export`, after that", ours("export", ledger, out), out)
    empty(out)


def replace(bench: Workbench) -> None:
    """With the parts of the history before it in the cache."""
    ours("summary", bench.ledger(bench.year))
    for number in (min(10, bench.year), max(bench.year - 21, 1)):
        reissue = generate.reissue(bench.releases[number - 1], empty(bench.folder / "reissued"))
        pins = reissue.parent / "pins.toml"
        pin(reissue, pins=pins)
        run = ours("replace", bench.copy(bench.year), reissue, "--pins", pins, "--reason", "a benchmark")
        report(f"Replace edition {number}, with its impact", run)
