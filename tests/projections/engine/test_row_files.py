"""A day's earlier rows come from row files, which are derived: they change what a day costs, and never its answer."""

import random
import shutil

import pytest

from ledger import Ledger
from ledger.model.editions import day_after
from projections import Views
from projections.engine import row_files
from tests.support.command import files_in, run
from tests.support.effort import SEED, slow_except
from tests.support.releases import PLAIN, award, plain_file
from tests.survival.test_damage import DAMAGE

DAYS, ROWS, UPDATES = 12, 400, 12


@pytest.fixture(autouse=True, scope="module")
def _scaled_down():
    """As many blocks for each update as a year of 20,000-row editions has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(row_files, "_LEAST_HISTORY_BYTES", 0)
        patch.setattr(row_files, "_BLOCK_ROWS", 8)
        yield


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A ledger whose changelog is published, and which has taken one more day since. That day has another column."""
    folder, rng, awards = tmp_path_factory.mktemp("published"), random.Random(0), {}
    ledger = Ledger.init(folder / "ledger", PLAIN, cache=folder / "cache")
    for day in range(DAYS + 1):
        updated = rng.sample(sorted(awards), UPDATES if awards else 0)
        new = [f"A{day}-{number}" for number in range(ROWS - len(updated))]
        awards |= {key: award(key, "1.00", rng.choice(["S", "", "é\n"]), rng.randbytes(500).hex()) for key in new}
        awards |= {key: awards[key] | {"amount": f"{day + 1}.00", "supplier": "T"} for key in updated}
        if day == DAYS:
            run("publish", ledger.url, "--view", "changelog")
        rows = [awards[key] | ({"filename": "x"} if day == DAYS else {}) for key in new + updated]
        ledger.append(plain_file(folder, day_after("2026-01-01", day), rows), accept_schema="a test")
    return folder / "ledger"


def last_days_changelog(ledger, cache):
    with Views(Ledger(ledger, cache=cache)) as views:
        views.publish(view="changelog")
        return views.rows(f"FROM '{ledger}/published/changelog/{DAYS + 1:020d}.parquet' ORDER BY ALL")


@pytest.fixture(scope="module")
def right(published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("right")
    shutil.copytree(published, folder / "ledger", ignore=shutil.ignore_patterns("rows"))
    return last_days_changelog(folder / "ledger", folder / "cache")


def test_a_day_on_s3_with_no_cache_reads_only_its_own_segment(published, s3):
    s3.upload(published, "")
    run("publish", s3.url, "--view", "changelog")
    segments = sum(map(len, files_in(published / "events").values()))

    def read(folder):
        return [each.reply_bytes for each in s3.requests if each.method == "GET" and each.key.startswith(folder)]

    assert len(read("events/")) == 1
    assert 0 < len(read("index/rows/")) <= 4 * UPDATES  # the new column makes the fold read them too
    assert sum(read("index/rows/")) <= 0.05 * segments
    assert sum(read("")) <= segments / 3
    assert len(s3.requests) <= 120


@pytest.mark.parametrize("damage", slow_except(DAMAGE, "swapped"))
def test_a_damaged_row_file_costs_only_time(published, right, tmp_path, damage):
    ledger = shutil.copytree(published, tmp_path / "ledger")
    files, rng = sorted((ledger / "index" / "rows").iterdir()), random.Random(SEED)
    assert len(files) == DAYS
    damaged = files[1:]
    for path in damaged:
        DAMAGE[damage](path, files[0], rng)
    named = {problem.key for problem in Views(ledger).verify().problems}
    assert named == {f"index/rows/{path.name}" for path in damaged if path.exists()}
    assert last_days_changelog(ledger, tmp_path / "cache") == right
    assert sum(row["sign"] < 0 for row in right) == UPDATES
    run("rebuild", ledger, "--view", "field_changes")
    assert Views(ledger).verify(deep=True)


def test_deep_verification_finds_a_sealed_row_file_with_wrong_rows(published, tmp_path):
    ledger = shutil.copytree(published, tmp_path / "ledger")
    first, second = Ledger(ledger).history().releases[:2]
    key = row_files.key_of(first.segments[0])
    (ledger / key).write_bytes(row_files.encode(first, first.segments[0], ledger / second.segments[0].key))
    assert Views(ledger).verify()
    assert [problem.key for problem in Views(ledger).verify(deep=True).problems] == [key]


def test_row_files_are_kept_only_for_this_history_and_for_those_who_need_earlier_rows(published, tmp_path):
    ledger = shutil.copytree(published, tmp_path / "ledger")
    Ledger(ledger).withdraw("2026-01-02", reason="a test")
    run("publish", ledger, "--to", tmp_path / "out", "--view", "suppliers")
    assert len(files_in(ledger / "index" / "rows")) == DAYS - 1
