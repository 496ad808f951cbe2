"""Reading and revising a year of history."""

from pathlib import Path

import pyarrow.parquet as pq

from ledger.api import pin
from scripts.bench import generate
from scripts.bench.measure import median, ours, peer, python, report, require_same, size_of, together
from scripts.bench.targets import compare_sizes, compare_times
from scripts.bench.workbench import Workbench, use_cache

_EACH_EDITION = """
    SELECT edition, releases.new, releases.updated, obligated_latest::VARCHAR AS total
    FROM releases JOIN running_totals USING (edition) ORDER BY edition
"""
# A new key, which changes every award's id. The library makes the correction, as the command adds its impact.
_CORRECT = """
import sys
from msgspec.structs import replace
from ledger import Ledger
ledger = Ledger(sys.argv[1])
feed = ledger.state().feed
key = (*feed.key_columns, feed.columns.piid)
ledger.correct_feed(replace(feed, columns=replace(feed.columns, award_id=key)), reason="the benchmark")
"""


def some_award(ledger: Path) -> str:
    segment = min((ledger / "events").iterdir())
    return str(pq.ParquetFile(segment).read(["award_id"])[0][0])


def replay(bench: Workbench) -> None:
    """The first read, beside one query that works out each edition's figures. They run by turns."""
    ledger, plain = bench.loaded(bench.year).ledger, bench.plain_parquet
    summaries, queries = [], []
    for _ in range(3):
        bench.use_empty_cache()
        summaries.append(report("`summary`, from nothing", ours("summary", ledger)))
        queries.append(report("The window query", peer("each_edition", plain)))
    if ours("query", ledger, _EACH_EDITION, "--json").json != queries[0].json:
        raise ValueError("The window query's figures differ from ours")
    work = "`summary` from nothing, against one window query; medians of three"
    compare_times(work, median(summaries), median(queries), most=3.5)
    earlier = bench.releases[bench.year // 4].name
    report("`summary` again, at an earlier edition", ours("summary", ledger, "--edition", earlier))


def changelog(bench: Workbench) -> None:
    """What it takes to start the daily job on a year of history, and what the job stores."""
    load, published = bench.loaded(bench.year).load, bench.published(bench.year)
    compare_times("The first changelog after `summary`, against the load", published.changelog, load, most=1.2)
    compare_times("... with that `summary`", together([published.summary, published.changelog]), load)
    events = size_of(published.ledger / "events")
    for name, folder in {"row files": "index/rows", "parts": "index/parts", "changelog": "published"}.items():
        compare_sizes(f"The daily job's stored {name}, against `events/`", size_of(published.ledger / folder), events)


def award_versions(bench: Workbench) -> None:
    """On the daily job's ledger, with an empty cache."""
    ledger, target = bench.copy(bench.published(bench.year).ledger), bench.new_folder()
    load = bench.loaded(bench.year).load
    bench.use_empty_cache()
    count = "SELECT count(*) AS versions FROM award_versions"
    build = ours("query", ledger, count, "--json")
    report("Build `award_versions`", build, note=f"{build.json[0]['versions']:,} versions")
    publish = report("... `publish` it", ours("publish", ledger, "--view", "award_versions", "--to", target), target)
    theirs = report("... its total, in DuckDB alone", peer("current_versions", target))
    require_same(ours("summary", ledger, "--json").json, theirs.json)
    compare_times("Building `award_versions`, against the load", build, load)
    compare_times("Publishing it, against the load", publish, load)
    bench.append(ledger, bench.year)
    report("... build one more day", ours("query", ledger, count))


def reads(bench: Workbench) -> None:
    ledger = bench.loaded(bench.year).ledger
    report("`report` of the whole year, from nothing", ours("report", ledger, bench.new_folder() / "report.html"))
    for turn in ("first", "second"):
        report(f"`award` after that, the {turn} time", ours("award", ledger, some_award(ledger)))
    report("`verify`", ours("verify", ledger))


def revise(bench: Workbench) -> None:
    """On the daily job's ledger, with its cache."""
    published = bench.published(bench.year)
    use_cache(published.cache)
    for number in (max(bench.year - 21, 1), 10):
        reissue = generate.reissue(bench.releases[number - 1], bench.new_folder())
        pins = reissue.parent / "pins.toml"
        pin(reissue, pins=pins)
        run = ours("replace", bench.copy(published.ledger), reissue, "--pins", pins, "--reason", "a benchmark")
        report(f"Replace edition {number}, with its impact", run)

    month = bench.loaded(bench.month).ledger
    corrected = bench.copy(month)
    report(f"`feed correct` that reads {bench.month} again, before its impact", python("-c", _CORRECT, corrected))
    require_same(*(ours("summary", each, "--json").json for each in (month, corrected)))
