"""Several writers at once. Whatever the schedule, the log is one that some serial order would give."""

import multiprocessing
import os
import random
import traceback

import pytest

from ledger.api import Ledger
from ledger.errors import Quarantined, Refused
from ledger.model import events
from ledger.model.events import Accepted, Revised
from ledger.storage.local import LocalStore
from projections.views import Views
from tests.support.effort import EFFORT, SEED, slow
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, plain_file
from tests.support.scenario import outline, with_key

ROWS = 40
# Forked from a clean server that has the libraries loaded, so that eight start quickly.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["ledger.api", "s3fs", __name__])


def work(environment, barrier, results, url, verb, arguments, options):
    os.environ.update(environment)
    try:
        ledger = Ledger(url)
        ledger.state()
        barrier.wait(120)
        results.put(getattr(ledger, verb)(*arguments, **options)[0].status)
    except Refused:
        results.put("refused")
    except BaseException:
        results.put(traceback.format_exc())


def race(url, jobs, meanwhile=lambda: None):
    barrier, results = PROCESSES.Barrier(len(jobs) + 1), PROCESSES.Queue()
    workers = [PROCESSES.Process(target=work, args=(dict(os.environ), barrier, results, url, *job)) for job in jobs]
    for worker in workers:
        worker.start()
    barrier.wait(120)
    while any(worker.is_alive() for worker in workers):
        meanwhile()
        workers[0].join(0.01)
    return sorted(results.get(timeout=5) for _ in workers)


def release(folder, day, amount):
    return plain_file(folder, f"2026-03-{day:02d}", [award(f"A{number}", amount) for number in range(ROWS)])


@pytest.mark.parametrize("round", range(EFFORT))
def test_eight_processes_with_one_release_make_one_entry(url, tmp_path, round):
    ledger = Ledger.init(url, PLAIN)
    assert race(url, [("append", [release(tmp_path, 1, "1")], {})] * 8) == ["committed", *["unchanged"] * 7]
    assert ledger.state().checkpoint == 1
    assert ledger.verify(deep=True).ok


@pytest.mark.parametrize("url", ["disk", slow("s3"), pytest.param("ceph", marks=pytest.mark.ceph)], indirect=True)
@pytest.mark.parametrize("round", range(EFFORT))
def test_eight_different_writes_equal_a_serial_order_and_a_reader_sees_whole_releases(url, tmp_path, round):
    first = [release(tmp_path / "first", day, "1") for day in (1, 3, 4)]
    ledger, why = Ledger.init(url, PLAIN), {"reason": "a test"}
    ledger.append(*first)
    jobs = [
        *(("append", [release(tmp_path / "next", day, str(day))], {}) for day in (5, 6, 7)),
        ("backfill", [release(tmp_path / "next", 2, "2")], why),
        *(("replace", [release(tmp_path / name, 3, name)], why) for name in ("30", "31")),
        ("withdraw", ["2026-03-04"], why),
        ("restore", [], {"history_version": 1, **why}),
    ]
    random.Random(SEED + round).shuffle(jobs)
    seen = []

    def read():
        with Views(ledger) as views:
            sizes = views.rows("SELECT count(*) AS n FROM award_suppliers GROUP BY edition")
            assert sizes == [{"n": ROWS}] * len(views.history.releases)
            seen.append(views.history.checkpoint)

    statuses = race(url, jobs, read)
    read()
    assert {*statuses} <= {"committed", "unchanged", "refused"}
    assert seen == sorted(seen)
    assert seen[-1] == 3 + statuses.count("committed") + statuses.count("refused")

    serial = Ledger.init(tmp_path / "serial", PLAIN)
    serial.append(*first)
    for entry in ledger.entries()[4:]:
        match event := entry.event:
            case Accepted():
                (outcome,) = serial.append(event.release.files[0].url)
                assert outcome.labels == event.labels
            case Revised(action="backfill" | "replace"):
                outcomes = getattr(serial, event.action)(*(each.files[0].url for each in event.releases), **why)
                assert [each.labels for each in outcomes] == [each.labels for each in event.accepted]
            case events.Quarantined():
                with pytest.raises(Quarantined):
                    serial.append(event.files[0].url)
            case Revised(action="withdraw"):
                serial.withdraw(*event.editions, **why)
            case _:
                serial.restore(history_version=1, **why)
    assert outline(serial) == outline(ledger)
    assert ledger.verify(deep=True).ok


class Overtaken(LocalStore):
    """Another writer gets in just before this one's first commit."""

    def __init__(self, root, rival):
        super().__init__(root)
        self._rivals = [rival]
        self.files_read = []

    def read(self, key):
        if key.startswith("raw/"):
            self.files_read.append(key)
        return super().read(key)

    def create(self, key, data, digest):
        if key.startswith("log/") and self._rivals:
            self._rivals.pop()()
        return super().create(key, data, digest)


def test_the_loser_of_a_race_checks_its_labels_again(tmp_path):
    rival = Ledger.init(tmp_path / "ledger", MANIFESTED)
    # 1. Two releases each call the same award new. 2. The earlier one commits first. 3. The later one is now wrong.
    earlier, later = (Publisher(tmp_path).publish(day, award("A")) for day in ("2026-03-01", "2026-03-02"))
    store = Overtaken(tmp_path / "ledger", lambda: rival.append(earlier, pins=tmp_path / "pins.toml"))
    with pytest.raises(Quarantined, match="labelled new but is unchanged"):
        Ledger(store).append(later, pins=tmp_path / "pins.toml")


def test_the_loser_of_a_race_hashes_by_the_winners_recipe(tmp_path):
    rival = Ledger.init(tmp_path / "ledger", PLAIN)
    # 1. Both take themselves for the first release. 2. The narrow one wins. 3. The wide one must not hash `extra`.
    narrow = plain_file(tmp_path, "2026-03-01", [award("A")])
    wide = plain_file(tmp_path, "2026-03-02", [award("A", extra="x")])
    (outcome,) = Ledger(Overtaken(tmp_path / "ledger", lambda: rival.append(narrow))).append(
        wide, accept_schema="a test"
    )
    assert (outcome.labels.unchanged, outcome.labels.updated) == (1, 0)


@pytest.fixture
def rival(tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    ledger.append(*(release(tmp_path, day, "1") for day in (1, 2)))
    return ledger


def ids(ledger):
    with Views(ledger) as views:
        return views.rows(
            "SELECT count(DISTINCT award_id) AS awards, bool_and('|' IN award_id) AS new FROM memberships"
        )


def test_a_correction_that_loses_to_an_append_reads_only_the_new_release_again(rival, tmp_path):
    store = Overtaken(tmp_path / "ledger", lambda: rival.append(release(tmp_path, 3, "3")))
    rival.replace(release(tmp_path / "again", 2, "2"), reason="so that each file has other bytes")
    Ledger(store).correct_feed(with_key(rival.state().feed, "id", "supplier"), reason="a test")
    assert sorted(store.files_read) == sorted(each.files[0].raw.key for each in rival.history().releases)
    assert ids(rival) == [{"awards": ROWS, "new": True}]


@pytest.mark.parametrize(("verb", "days"), [("append", [3]), ("replace", [1, 2])])
def test_a_load_that_loses_to_a_correction_reads_its_files_under_the_new_feed(rival, tmp_path, verb, days):
    feed = with_key(rival.state().feed, "id", "supplier")
    loser = Ledger(Overtaken(tmp_path / "ledger", lambda: rival.correct_feed(feed, reason="a test")))
    options = {} if verb == "append" else {"reason": "a test"}
    outcomes = getattr(loser, verb)(*(release(tmp_path / "next", day, "2") for day in days), **options)
    assert [each.checkpoint for each in outcomes] == [4] * len(days)
    assert ids(rival) == [{"awards": ROWS, "new": True}]
    assert rival.verify(deep=True).ok


@pytest.mark.parametrize("verb", ["replace", "withdraw"])
def test_a_revision_that_was_reviewed_at_a_checkpoint_does_not_follow_the_winner(rival, tmp_path, verb):
    loser = Ledger(Overtaken(tmp_path / "ledger", lambda: rival.append(release(tmp_path, 3, "3"))))
    argument = release(tmp_path / "again", 1, "2") if verb == "replace" else "2026-03-01"
    with pytest.raises(Refused, match="at checkpoint 3, not at 2"):
        getattr(loser, verb)(argument, reason="a test", if_checkpoint=2)
    assert rival.revisions() == []


def test_the_loser_of_a_race_to_init_does_not_get_anothers_feed(tmp_path):
    with pytest.raises(Refused, match="for another feed"):
        Ledger.init(Overtaken(tmp_path, lambda: Ledger.init(tmp_path, MANIFESTED)), PLAIN)
