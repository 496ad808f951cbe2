"""Requests and bytes on S3, from a machine with no cache. The store is moto, with 30 ms added to each request."""

import os
from collections import Counter
from pathlib import Path

from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends

from scripts.bench.measure import Run, ours, report, size_of, together
from scripts.bench.reading import some_award
from scripts.bench.targets import compare_sizes
from scripts.bench.workbench import DAYS, Workbench, publish_changelog
from tests.support.s3 import S3Server

_ROW_FILES, _OLD_SEGMENTS = "index/rows", "old segments"


def s3(bench: Workbench) -> None:
    ledger = bench.published(bench.year).ledger
    with S3Server() as server:
        os.environ.update(AWS_ENDPOINT_URL=server.endpoint, AWS_ACCESS_KEY_ID="none", AWS_SECRET_ACCESS_KEY="none")
        os.environ.update(AWS_DEFAULT_REGION="us-east-1", AWS_EC2_METADATA_DISABLED="true")
        for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3", "AWS_SESSION_TOKEN"):
            os.environ.pop(name, None)
        try:
            server.start_afresh("year")
            server.upload(ledger, "log", "index", "events", "published")  # nothing here reads raw/
            server.delay = 0.03
            _daily_job(bench, server, ledger)
            for verb, *arguments in (["summary"], ["suppliers"], ["award", some_award(ledger)]):
                bench.use_empty_cache()
                _report_requests(f"`{verb}`", ours(verb, server.url, *arguments), server)
        finally:
            s3_backends[DEFAULT_ACCOUNT_ID]["aws"].reset()  # its objects are in memory, which later parts need


def _daily_job(bench: Workbench, server: S3Server, ledger: Path) -> None:
    """The job of docs/operations.md, on a new runner each day."""
    read: Counter[str] = Counter()
    for number in range(bench.year, bench.year + DAYS):
        bench.use_empty_cache()
        append, publish = bench.append(server.url, number), publish_changelog(server.url)
        work = f"the daily job of edition {number + 1}, with {append.seconds:.1f} s to append"
        read += _report_requests(work, together([append, publish]), server)

    events, earlier = size_of(ledger / "events"), read[_ROW_FILES] + read[_OLD_SEGMENTS]
    compare_sizes("The daily job's reads on S3 with no cache, against `events/`", read.total() / DAYS, events, 1 / 3)
    compare_sizes("... those for earlier rows: row files and old segments", earlier / DAYS, events, most=0.05)


def _report_requests(work: str, run: Run, server: S3Server) -> Counter[str]:
    """The bytes that were read from each folder since the last report."""
    writes = [request for request in server.requests if request.method == "PUT"]
    new_keys = {request.key for request in writes}
    read: Counter[str] = Counter()
    for request in server.requests:
        is_old_segment = request.key.startswith("events/") and request.key not in new_keys
        read[_OLD_SEGMENTS if is_old_segment else request.key.rpartition("/")[0] or "other"] += request.reply_bytes
    written = sum(int(request.headers["content-length"]) for request in writes)
    folders = ", ".join(f"{name} {size / 1e6:,.1f}" for name, size in read.most_common() if size >= 1e5)
    sizes = f"reads {read.total() / 1e6:,.1f} MB ({folders}); writes {written / 1e6:,.1f} MB"
    report(f"S3: {work}", run, note=f"{len(server.requests):,} requests; {sizes}")
    server.requests.clear()
    return read
