"""Requests and bytes on S3, from a machine with no cache. The store is moto, with 30 ms added to each request."""

import os
from pathlib import Path

from scripts.bench.measure import Run, empty, ours, python, report, size_of, together
from scripts.bench.reading import some_award
from scripts.bench.workbench import Workbench
from tests.support.s3 import S3Server

_STORE_PARTS = "import sys; from projections.views import Views; Views(sys.argv[1]).store_parts()"


def s3(bench: Workbench) -> None:
    ledger = bench.copy(bench.year)
    python("-c", _STORE_PARTS, ledger)
    with S3Server() as server:
        os.environ.update(AWS_ENDPOINT_URL=server.endpoint, AWS_ACCESS_KEY_ID="none", AWS_SECRET_ACCESS_KEY="none")
        os.environ.update(AWS_DEFAULT_REGION="us-east-1", AWS_EC2_METADATA_DISABLED="true")
        for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3", "AWS_SESSION_TOKEN"):
            os.environ.pop(name, None)
        server.start_afresh("year")
        server.upload(ledger, "log", "index", "events")
        server.delay = 0.03
        _measure(bench, server, ledger)


def _measure(bench: Workbench, server: S3Server, ledger: Path) -> None:
    events, url = size_of(ledger / "events"), server.url

    def tell(work: str, run: Run) -> None:
        read = sum(request.reply_bytes for request in server.requests)
        segments = sum(each.method == "GET" and each.key.startswith("events/") for each in server.requests)
        share = f"{read / 1e6:,.1f} MB ({read / events:.1%} of `events/`)"
        note = f"{len(server.requests)} requests, {share}, {segments} segments"
        report(f"S3: {work}", run, note=note)
        server.requests.clear()
        empty(bench.cache)

    server.requests.clear()
    empty(bench.cache)
    tell("`summary`", ours("summary", url))
    tell("`summary` at an earlier edition", ours("summary", url, "--edition", bench.releases[bench.year // 3].name))
    tell("`suppliers`", ours("suppliers", url))
    tell("`award`", ours("award", url, some_award(bench)))
    appended = ours("append", url, bench.releases[bench.year], *bench.pins)
    tell("`append`, then storing the narrow parts", together([appended, python("-c", _STORE_PARTS, url)]))
    tell("`diff` of that day, with its earlier rows", ours("diff", url, "--from", bench.releases[bench.year - 1].name))
    tell("`append` alone", ours("append", url, bench.releases[bench.year + 1], *bench.pins))
