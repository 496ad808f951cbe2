"""Requests and bytes, which unlike times are the same on every machine."""

import shutil

import pytest

from ledger.api import Ledger
from ledger.index import awards
from ledger.log import snapshot
from ledger.model.editions import day_after
from ledger.model.events import GapClosed
from ledger.storage.local import LocalStore
from tests.support.command import run
from tests.support.faults import FaultyStore
from tests.support.releases import MANIFESTED, Publisher, award

EDITIONS, ROWS = 100, 100


@pytest.fixture(autouse=True, scope="module")
def _scaled_down():
    """As many runs for this history as a year of 20,000-row editions has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(awards, "_RUN_AWARDS", 1_500)
        yield


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    publisher = Publisher(folder / "releases")
    releases = [
        publisher.publish(day_after("2026-01-01", day), *(award(f"A{day * 80 + row}") for row in range(ROWS)))
        for day in range(EDITIONS + snapshot.EVERY)
    ]
    Ledger.init(folder / "ledger", MANIFESTED).append(*releases[:EDITIONS], pins=publisher.pins)
    return folder / "ledger", releases, publisher.pins


def read_from(s3, folder):
    return [request for request in s3.requests if request.method == "GET" and request.key.startswith(folder)]


@pytest.mark.slow
def test_a_cold_append_on_s3_takes_few_requests_and_reads_no_segment(s3, history, tmp_path):
    ledger, releases, pins = history
    s3.upload(ledger, "")
    for release in releases[EDITIONS:]:  # through a whole cycle of the log's snapshot
        s3.requests.clear()
        Ledger(s3.url, cache=tmp_path / release.name).append(release, pins=pins)
        assert len(s3.requests) <= 40
        assert read_from(s3, "events/") == []
        assert sum(request.reply_bytes for request in read_from(s3, "index/awards/")) <= 30 * ROWS * len(releases)


def test_a_warm_append_reads_no_index_and_a_warm_summary_no_segment(s3, history):
    ledger, releases, pins = history
    s3.upload(ledger, "")
    run("append", s3.url, releases[EDITIONS], "--pins", pins)
    run("summary", s3.url)
    s3.requests.clear()
    run("summary", s3.url, "--edition", releases[50].name)
    run("append", s3.url, releases[EDITIONS + 1], "--pins", pins)
    assert read_from(s3, "index/awards/") + read_from(s3, "events/") == []


def test_a_log_of_3650_entries_opens_in_twelve_requests(s3, tmp_path):
    log = Ledger.init(tmp_path, MANIFESTED).core.log
    while len(log.chain) < 3650:
        log.commit(GapClosed(reason="filler", edition="2026-01-01", before="2026-01-02"))
        if len(log.chain) == 3650 - (snapshot.EVERY - 1):  # as stale as writers let it get
            log.save_snapshot()
    s3.upload(tmp_path, "")
    assert Ledger(s3.url).state().checkpoint == 3649
    assert len(s3.requests) <= 12


def test_a_replacement_writes_one_releases_segments_and_rebuilds_only_nearby_runs(history, tmp_path):
    ledger, releases, _ = history
    store = FaultyStore(LocalStore(shutil.copytree(ledger, tmp_path / "ledger")))
    reissuer = Publisher(tmp_path / "reissued")
    Ledger(store).replace(
        reissuer.publish(releases[9].name, award("NEW")), pins=reissuer.pins, reason="a test", accept_truncated="a test"
    )
    verbs = [verb for verb, key in store.calls if key.startswith("events/")]
    assert verbs.count("create") == 1
    assert verbs.count("read") <= 10  # its own edition, and those before it, to check its labels
