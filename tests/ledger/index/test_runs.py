"""Runs of the index against a dict, and the memory that an append needs for them."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ledger.api import Ledger
from ledger.index import awards, runs
from ledger.index.fingerprints import DAY, KEY, NEVER, STATE, Fingerprints
from ledger.index.observations import Observations
from ledger.index.readings import stored_readings
from ledger.index.runs import RUNS, Run, look_up, run_stem
from ledger.model.editions import day_after
from ledger.storage.cache import Cache
from ledger.storage.derived import DerivedFiles, stem_of
from ledger.storage.local import LocalStore
from ledger.storage.store import sha256
from tests.support.releases import PLAIN, award, plain_file

FOLDER = RUNS.ledger_folder


def daily_files(folder, days, rows):
    return [plain_file(folder, day_after("2026-01-01", day), rows) for day in range(days)]


def readings_of(ledger):
    history = ledger.history()
    return stored_readings(history.releases, history.feed)


@pytest.fixture(scope="module")
def readings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    ledger = Ledger.init(folder / "ledger", PLAIN, cache=folder / "cache")
    ledger.append(*daily_files(folder, 4, [award("A")]))
    return readings_of(ledger)


@pytest.mark.parametrize("seed", range(10))
def test_merged_runs_and_their_tails_give_each_awards_last_observation(readings, monkeypatch, tmp_path, seed):
    monkeypatch.setattr(runs, "_BLOCK_AWARDS", 7)
    monkeypatch.setattr(runs, "IN_MEMORY_BYTES", 512)
    rng = random.Random(seed)
    # Few first halves, and zeros at the end, which numpy drops from a key that it hands out.
    halves = [bytes(8), b"\xff" * 8, *(rng.randbytes(rng.randint(1, 8)).ljust(8, b"\0") for _ in range(8))]
    keys = sorted({first + second for first in halves for second in halves})
    releases = [
        {key: (rng.getrandbits(64), rng.randrange(9999)) for key in sorted(rng.sample(keys, rng.choice([0, 5, 60])))}
        for _ in readings
    ]
    dated = [reading._replace(modified=("day", ())) for reading in readings]
    singles = []
    for reading, release in zip(dated, releases, strict=True):
        states = np.array([state for state, _ in release.values()], STATE)
        days = np.array([day for _, day in release.values()], DAY)
        singles.append(Run.of(reading, Observations.of(Fingerprints(np.array(list(release), KEY), states), days)))
    merged = singles[0].followed_by(singles[1]).followed_by(singles[2].followed_by(singles[3]))
    files = DerivedFiles(RUNS, LocalStore(tmp_path / "ledger"), Cache(tmp_path / "cache"))
    files.put("run", merged.to_bytes())
    with files.private_copy("run") as file:
        stored = Run(merged.readings, file)
    (path,) = (tmp_path / "ledger" / FOLDER).iterdir()
    with path.open("r+b") as file:  # damage that comes after the check must not reach the answers
        file.write(bytes(path.stat().st_size))

    rng.shuffle(keys)
    for start in range(len(readings)):
        last = {key: (place, *seen) for place, release in enumerate(releases[start:]) for key, seen in release.items()}
        assert stored.tail(start).awards == len(last)
        for covering in (singles[start:], [stored.tail(start)]):
            found = zip(*(field.tolist() for field in look_up(covering, np.array(keys, KEY))), strict=True)
            assert list(found) == [last.get(key, (NEVER, 0, 0)) for key in keys]


def test_a_seal_covers_every_byte_and_the_runs_name(tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    ledger.append(*daily_files(tmp_path, 1, [award("A")]))
    (path,) = (tmp_path / "ledger" / FOLDER).iterdir()
    data = path.read_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            path.write_bytes(damaged)
            assert [each.key for each in ledger.verify().problems] == [f"{FOLDER}/{path.name}"]
    path.unlink()
    path.with_name(RUNS.file_name("another-run", sha256(data)).replace("another-run", stem_of(path.name))).write_bytes(
        data
    )
    assert not ledger.verify()


def test_an_earlier_versions_index_is_no_damage_and_the_next_append_removes_it(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "frozen" / "format-2" / "downloads", tmp_path / "ledger")
    (old,) = (folder / FOLDER).iterdir()
    assert Ledger(folder).verify(deep=True)

    ledger = Ledger.init(tmp_path / "plain", PLAIN)
    first, second = daily_files(tmp_path, 2, [award("A")])
    ledger.append(first)
    planted = Path(shutil.copy(old, tmp_path / "plain" / FOLDER))
    ledger.append(second)
    assert [path.suffix for path in planted.parent.iterdir()] == [".run"]


def test_an_append_needs_no_cache(tmp_path, url):
    (tmp_path / "file").touch()
    ledger = Ledger.init(url, PLAIN, cache=tmp_path / "file" / "cache")
    outcomes = [ledger.append(file)[0] for file in daily_files(tmp_path, 3, [award("A")])]
    assert [each.labels.unchanged for each in outcomes] == [0, 1, 1]


def test_lists_that_are_each_as_long_as_a_run_still_merge(tmp_path, monkeypatch):
    monkeypatch.setattr(awards, "_RUN_AWARDS", 10)
    Ledger.init(tmp_path / "ledger", PLAIN).append(*daily_files(tmp_path, 5, [award(f"A{n}") for n in range(10)]))
    assert len(list((tmp_path / "ledger" / FOLDER).iterdir())) == 1


def padded_run(reading, size):
    """A run of made-up awards, spread over all keys."""
    keys = np.zeros((size, 2), ">u8")
    keys[:, 0] = np.arange(size, dtype=np.uint64) * np.uint64((2**64 - 1) // size)
    keys[:, 1] = int(reading.release.id[:8], 16)
    fingerprints = Fingerprints(keys.view(KEY).ravel(), np.zeros(size, STATE))
    return Run.of(reading, Observations.of(fingerprints, np.zeros(size, DAY)))


_APPEND = """
import resource, sys
from ledger.api import Ledger
Ledger(sys.argv[1]).append(sys.argv[2])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def peak_bytes_of_append(folder, file):
    # A process starts with its parent's peak, so a small one stands in between.
    between = ["sh", "-c", '"$@"; exit $?', "sh"]
    return int(subprocess.check_output([*between, sys.executable, "-c", _APPEND, folder, file]))


def test_an_append_does_not_hold_the_index_in_memory(tmp_path):
    sizes = [1_400_000] * 5 + [700_000] * 2  # the last two merge
    files = daily_files(tmp_path, len(sizes), [award("A")])
    last = plain_file(tmp_path, day_after("2026-01-01", len(sizes)), [award(f"A{n}") for n in range(3000)])
    few = Ledger.init(tmp_path / "few", PLAIN)
    few.append(*files)
    many = shutil.copytree(tmp_path / "few", tmp_path / "many", ignore=shutil.ignore_patterns("awards"))
    stored_files = DerivedFiles(RUNS, LocalStore(many), Cache())
    for reading, size in zip(readings_of(few), sizes, strict=True):
        stored_files.put(run_stem((reading,)), padded_run(reading, size).to_bytes())

    growth = peak_bytes_of_append(many, last) - peak_bytes_of_append(tmp_path / "few", last)
    stored = sorted(path.stat().st_size // 28 for path in (many / FOLDER).iterdir())
    shutil.rmtree(many)
    assert stored == [3000] + [1_400_000] * 6
    assert growth < 2 * 28 * awards._RUN_AWARDS  # of an index of 235 MB
