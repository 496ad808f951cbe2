"""Run award-ledger, the floor and the peers on the same releases, and print a Markdown table."""

import argparse
import os
import platform
import shutil
from importlib.metadata import version
from pathlib import Path

import pyarrow.parquet as pq

from ledger.api import pin
from scripts.bench import generate
from scripts.bench.measure import Run, empty, linked_copy, median, ours, peer, python, report, require_same, size_of
from tests.support.s3 import S3Server

PARTS = ("load", "peers", "append", "reads", "serve", "replace", "small", "wide", "s3")
_PEERS = {
    "DuckDB tables": "duckdb_tables",
    "DuckDB tables, rare checkpoints": "duckdb_tuned",
    "delta-rs MERGE": "delta_merge",
}
_EXTRA = 10  # editions kept back, to be appended one by one
_SUMMARY = """
import sys, time
from projections.summary import summary
from projections.views import Views
started = time.perf_counter()
summary(Views(sys.argv[1], edition=sys.argv[2]))
print(time.perf_counter() - started)
"""


class Benchmark:
    def __init__(self, work: Path, editions: int, rows: int, releases: Path | None) -> None:
        self.work, self.year, self.rows = work, editions, rows
        self.cache = work / "cache"
        os.environ["AWARD_LEDGER_CACHE"] = str(self.cache)
        self.releases = (
            sorted(path for path in releases.iterdir() if path.is_dir())
            if releases
            else generate.daily(work / f"daily-{editions}-{rows}", editions + _EXTRA, rows)
        )
        self.pins = ("--pins", self.releases[0].parent / "pins.toml")

    def load(self) -> None:
        for editions in (4, self.year // 10, self.year):
            files = self._files(editions)
            floor = self._peer(f"Load {editions}: the floor", "floor", files)
            run = self._load(editions)
            report(f"Load {editions}: award-ledger", run, self._ledger(editions), _times(run, floor, "the floor"))
            shutil.rmtree(self.work / "floor")
        self._peer(f"Load {self.year}: plain Parquet, unchecked", "plain_parquet", self._files(self.year))

    def peers(self) -> None:
        editions = min(120, self.year)
        floor = self._peer(f"Load {editions}: the floor", "floor", self._files(editions))
        shutil.rmtree(self.work / "floor")
        run = self._load(editions)
        report(f"Load {editions}: award-ledger", run, self._ledger(editions), _times(run, floor, "the floor"))
        answer = ours("summary", self._ledger(editions), "--json").json
        for name, work in _PEERS.items():
            theirs = peer(work, empty(self.work / work), *self._files(editions))
            report(f"Load {editions}: {name}", theirs, self.work / work, _times(theirs, run, "award-ledger"))
            require_same(answer, peer("answer", self.work / work).json)
            shutil.rmtree(self.work / work)

    def append(self) -> None:
        short = report("One more edition after 4, median of ten", self._appends(4))
        long = self._appends(self.year)
        report(f"One more edition after {self.year}, median of ten", long, note=_times(long, short, "after 4"))
        report("`--help`, median of ten", median([ours("--help") for _ in range(10)]))

    def reads(self) -> None:
        ledger, plain, out = self._ledger(self.year), self.work / "plain_parquet", self.work / "out"
        if not plain.exists():
            peer("plain_parquet", plain, *self._files(self.year))
        window = median([peer("answer", plain) for _ in range(3)])
        report("Window query: latest total", window, note=f"{window.json['seconds']:.2f} s without start-up")
        require_same(window.json, self._cold("summary", "--json").json)
        editions = [release.name for release in self.releases[: self.year : max(1, self.year // 9)]]
        warm = max(float(python("-c", _SUMMARY, ledger, edition).out) for edition in editions)
        note = f"{warm:.2f} s without start-up, at worst; {window.json['seconds'] / warm:.1f}x faster"
        report("`summary`, warm", ours("summary", ledger), note=note)
        self._cold("suppliers")
        self._cold("award", pq.read_table(next(plain.iterdir()), columns=["award_id"])[0][0].as_py())
        self._cold("verify")
        self._cold("report", self.work / "report.html")
        report("`report`, warm", ours("report", ledger, self.work / "report.html"))

        empty(out).mkdir()
        copy = report("Window query: all columns to Parquet", peer("window_copy", plain, out / "latest.parquet"), out)
        empty(self.cache)
        run = ours("publish", ledger, "--to", empty(out), "--view", "latest_observed")
        report("`publish` of `latest_observed`, cold", run, out, _times(run, copy, "the window query"))

    def serve(self) -> None:
        out = self.work / "out"
        self._cold("export", empty(out))
        self._cold("deliver", empty(out).with_suffix(".duckdb"))
        out.with_suffix(".duckdb").unlink()

    def replace(self) -> None:
        reissue = generate.reissue(self.releases[9], empty(self.work / "reissued"))
        pin(reissue, pins=reissue.parent / "pins.toml")
        append = self._appends(self.year)
        for state in ("cold", "warm"):
            ledger = linked_copy(self._ledger(self.year), self.work / "copy")
            empty(self.cache)
            if state == "warm":
                ours("summary", ledger)
            run = ours("replace", ledger, reissue, "--pins", reissue.parent / "pins.toml", "--reason", "a benchmark")
            written = len([*(ledger / "events").iterdir()]) - len([*(self._ledger(self.year) / "events").iterdir()])
            report(
                f"Replace edition 10, with its impact, {state}",
                run,
                note=f"{_times(run, append, 'one append')}; {written} segment written",
            )

    def small(self) -> None:
        releases, ledger = self._small_releases(), empty(self.work / "small")
        pins, editions = releases[0].parent / "pins.toml", len(releases) - 1
        ours("init", ledger, "--feed", "webtruffle")
        report(f"Load {editions:,} editions of 50 rows", ours("append", ledger, *releases[:-1], "--pins", pins), ledger)
        report("... one more", ours("append", linked_copy(ledger, self.work / "copy"), releases[-1], "--pins", pins))
        empty(self.cache)
        for state in ("cold", "warm"):
            report(f"... `summary`, {state}", ours("summary", ledger))

    def wide(self) -> None:
        rows = self.rows * 25
        file, ledger = generate.wide(self.work / f"wide-{rows}", rows), empty(self.work / "wide")
        ours("init", ledger, "--feed", "usaspending")
        run = ours("append", ledger, file, "--accept-truncated", "a benchmark")
        report(f"Load one release of {rows:,} x 286 ({file.stat().st_size / 1e9:.1f} GB)", run, ledger)
        for verb, *options in (["summary"], ["verify", "--deep"], ["publish", "--to", str(empty(self.work / "out"))]):
            report(f"... `{verb}`" + " with `--deep`" * (verb == "verify"), ours(verb, ledger, *options))

    def s3(self) -> None:
        with S3Server() as s3:
            os.environ.update(AWS_ENDPOINT_URL=s3.endpoint, AWS_ACCESS_KEY_ID="none", AWS_SECRET_ACCESS_KEY="none")
            os.environ.update(AWS_DEFAULT_REGION="us-east-1", AWS_EC2_METADATA_DISABLED="true")
            for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3", "AWS_SESSION_TOKEN"):
                os.environ.pop(name, None)

            def cold(work: str, verb: str, *arguments: object, of: int = 0) -> None:
                empty(self.cache)
                s3.requests, s3.delay = [], 0.03
                run = ours(verb, s3.url, *arguments)
                read = sum(request.reply_bytes for request in s3.requests)
                segments = sum(each.method == "GET" and each.key.startswith("events/") for each in s3.requests)
                share = f" ({read / of:.0%} of `events/`)" if of else ""
                report(
                    f"S3: {work}",
                    run,
                    note=f"{len(s3.requests)} requests, {read / 1e6:,.1f} MB read{share}, {segments} segments read",
                )

            s3.start_afresh("load")
            ours("init", s3.url, "--feed", "webtruffle")
            cold(f"load {self.year // 10}", "append", *self.releases[: self.year // 10], *self.pins)
            s3.start_afresh("year")
            s3.upload(ledger := self._ledger(self.year), "log", "index", "events")
            cold(
                f"one more edition after {self.year}, cold",
                "append",
                self.releases[self.year],
                *self.pins,
                of=size_of(ledger / "events"),
            )
            cold("`summary`, cold", "summary")
            if not (self.work / "small").exists():
                self.small()
            s3.start_afresh("small")
            s3.upload(self.work / "small", "log", "index")
            cold(f"`log` of {self.year * 10:,} editions, cold", "log")

    def _files(self, editions: int) -> list[Path]:
        return [release / generate.AWARD_FILE for release in self.releases[:editions]]

    def _small_releases(self) -> list[Path]:
        return generate.daily(self.work / f"daily-{self.year * 10}-50", self.year * 10 + 1, 50)

    def _ledger(self, editions: int) -> Path:
        if not (self.work / f"ledger-{editions}").exists():
            self._load(editions)
        return self.work / f"ledger-{editions}"

    def _load(self, editions: int) -> Run:
        ledger = empty(self.work / f"ledger-{editions}")
        ours("init", ledger, "--feed", "webtruffle")
        return ours("append", ledger, *self.releases[:editions], *self.pins)

    def _peer(self, name: str, work: str, files: list[Path]) -> Run:
        for file in files:  # whoever runs first should not be the one to warm the page cache
            file.read_bytes()
        return report(name, peer(work, empty(self.work / work), *files), self.work / work)

    def _appends(self, editions: int) -> Run:
        ledger = linked_copy(self._ledger(editions), self.work / "copy")
        return median([ours("append", ledger, release, *self.pins) for release in self.releases[editions:][:_EXTRA]])

    def _cold(self, verb: str, *arguments: object) -> Run:
        empty(self.cache)
        return report(f"`{verb}`, cold", ours(verb, self._ledger(self.year), *arguments))


def _times(run: Run, other: Run, name: str) -> str:
    return f"{run.seconds / other.seconds:.2f}x {name}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "work", type=Path, help="a folder of its own, with 40 GB free; generated releases are kept there"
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
    benchmark = Benchmark(work, options.editions, options.rows, options.releases)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("pyarrow", "duckdb", "deltalake"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}\n")
    print("| Work | Time | Peak memory | Stored | Note |\n| --- | --: | --: | --: | --- |")
    for part in options.only:
        getattr(benchmark, part)()


if __name__ == "__main__":
    main()
