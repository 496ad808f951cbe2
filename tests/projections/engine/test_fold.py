"""What the fold reads and writes. That its views are right is the model test's to show."""

import random
import shutil

import pyarrow.parquet as pq
import pytest

from ledger import Ledger
from ledger.model.editions import day_after
from ledger.storage.local import LocalStore
from projections.diff import Diff
from projections.engine import parts, wide_rows
from projections.summary import summary, top_suppliers
from projections.timeline import timeline
from projections.verifying import verify
from projections.views import Views
from tests.support.command import all_views, files_in, parts_in, run, sealed_again
from tests.support.faults import FaultyStore, flipped
from tests.support.releases import PLAIN, award, plain_file

DAYS, ROWS = 12, 600


def edition(day):
    return day_after("2026-01-01", day)


@pytest.fixture(autouse=True, scope="module")
def _runs_of_four():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "_BATCH_WEIGHT", 4 * (ROWS + parts._RELEASE_WEIGHT))
        yield


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Wide rows, of which a tenth update awards from all over the history."""
    folder, rng, awards, paths = tmp_path_factory.mktemp("files"), random.Random(0), {}, []
    for day in range(DAYS + 6):
        updated = rng.sample(sorted(awards), ROWS // 10 if awards else 0)
        new = [f"A{day}-{number}" for number in range(ROWS - len(updated))]
        awards |= {key: award(key, "1.00", f"S{rng.randrange(9)}", rng.randbytes(300).hex()) for key in new}
        awards |= {key: awards[key] | {"amount": f"{day + 1}.00"} for key in updated}
        paths.append(plain_file(folder, edition(day), [awards[key] for key in new + updated]))
    return paths


@pytest.fixture(scope="module")
def stored(files, tmp_path_factory):
    """A ledger with its narrow parts in it."""
    folder = tmp_path_factory.mktemp("stored")
    ledger = Ledger.init(folder / "ledger", PLAIN, cache=folder / "cache")
    ledger.append(*files[:DAYS])
    with Views(ledger) as views:
        views.store_parts()
    return folder / "ledger"


@pytest.fixture
def folder(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "ledger")


def segments(ledger, *days):
    return {segment.key for day in days for segment in Ledger(ledger).history().releases[day].segments}


def fetched(s3, folder):
    return [request for request in s3.requests if request.method == "GET" and request.key.startswith(folder)]


def size(folder):
    return sum(map(len, files_in(folder).values()))


def test_with_no_cache_a_reader_takes_the_stored_parts_and_no_segment(s3, stored, tmp_path):
    s3.upload(stored, "")
    for number, command in enumerate([["summary"], ["suppliers"], ["summary", "--edition", edition(5)]]):
        s3.requests.clear()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AWARD_LEDGER_CACHE", str(tmp_path / str(number)))
            found = run(command[0], s3.url, *command[1:]).out
        assert found == run(command[0], stored, *command[1:]).out
        assert {request.method for request in s3.requests} == {"GET"}
        assert fetched(s3, "events/") == []
        assert len(s3.requests) <= 12
        assert sum(request.reply_bytes for request in s3.requests) <= size(stored / "events") * 0.02


def test_an_award_is_read_from_the_segments_that_hold_it(s3, stored):
    s3.upload(stored, "")
    with Views(stored) as views:
        (row,) = views.rows("FROM memberships WHERE previous_edition IS NOT NULL ORDER BY edition, award_id LIMIT 1")
    with Views(s3.url) as views:
        seen = {each.edition for each in timeline(views, row["award_id"]).observations}
    days = [day for day in range(DAYS) if edition(day) in seen]
    assert {request.key for request in fetched(s3, "events/")} == segments(stored, *days)


def test_a_day_with_no_cache_reads_the_parts_and_its_own_segment(s3, stored, files):
    s3.upload(stored, "")
    ledger = Ledger(s3.url)
    ledger.append(files[DAYS])
    with Views(ledger) as views:
        assert summary(views)["awards"] == ROWS + DAYS * ROWS * 9 // 10
        views.store_parts()
    assert {request.key for request in fetched(s3, "events/")} == segments(s3.url, DAYS)
    assert len(s3.requests) <= 70
    assert sum(request.reply_bytes for request in s3.requests) <= size(stored / "events") * 0.3


def test_a_day_with_a_cache_opens_only_its_own_segment_until_fields_are_asked_for(folder, files, tmp_path):
    run("deliver", folder, tmp_path / "warehouse.duckdb")
    ledger = Ledger(folder)
    ledger.append(files[DAYS])
    kept = {key: (folder / key).rename(tmp_path / key.replace("/", "-")) for key in segments(folder, *range(DAYS))}

    with Views(ledger) as views:
        assert sum(row["awards"] for row in top_suppliers(views)) == summary(views)["awards"]
    assert "60 changed" in run("deliver", folder, tmp_path / "warehouse.duckdb").out

    for key, path in kept.items():
        path.rename(folder / key)
    first = Diff.between(ledger, edition(DAYS - 1)).difference()
    assert first.fields == [{"field": "amount", "field_group": "financial", "awards": 60}]
    for key in kept:
        (folder / key).unlink()
    assert Diff.between(ledger, edition(DAYS - 1)).difference() == first  # the earlier rows were fetched once


def test_after_a_revision_the_fold_goes_on_from_the_runs_before_it(folder, tmp_path):
    ledger = Ledger(folder)
    ledger.withdraw(edition(9), reason="a test")
    early = {key: (folder / key).read_bytes() for key in segments(folder, *range(8))}
    for key in early:
        (folder / key).unlink()
    with Views(ledger) as views:
        found = summary(views), top_suppliers(views)
    for key, data in early.items():
        (folder / key).write_bytes(data)
    with Views(ledger) as views:
        assert not any(views.rebuild(["running_totals", "suppliers"]).values())
        assert (summary(views), top_suppliers(views)) == found


def test_a_restore_and_a_setting_that_the_fold_does_not_read_find_the_old_parts(folder, cache, tmp_path):
    ledger = Ledger(folder)
    run("summary", folder)
    ledger.withdraw(edition(3), reason="a test")
    run("summary", folder)
    before = files_in(cache)
    ledger.restore(history_version=1, reason="a test")
    (tmp_path / "feed.toml").write_text(
        PLAIN.read_text().replace("[groups]", 'url = "note"\n[groups]\ntiming = ["id"]')
    )
    ledger.correct_feed(tmp_path / "feed.toml", reason="a test")
    run("summary", folder)
    assert files_in(cache) == before


def test_deep_verification_covers_the_parts_that_a_revision_left_in_use(folder):
    (path,) = (folder / "index" / "parts").glob("running_totals-*-8-12-*")
    pq.write_table(pq.read_table(path).sort_by("edition").slice(1), path)
    forged = sealed_again(path)
    ledger = Ledger(folder)
    ledger.withdraw(edition(11), reason="a test")
    assert [problem.key for problem in verify(ledger, deep=True).problems] == [forged]


def test_old_parts_are_pruned_so_that_they_stay_under_half_of_the_segments(folder, files):
    ledger = Ledger(folder)
    for file in files[DAYS:]:
        ledger.append(file)
        with Views(ledger) as views:
            views.relation("field_changes")
            views.store_parts()
        assert size(folder / "index" / "parts") < size(folder / "events") / 2
    runs = [(0, 4), (4, 8), (8, 12), (12, 16), (16, 18)]
    assert [parts_in(folder)[name] for name in ("_last_seen", "_links", "_differences", "running_totals")] == [runs] * 4
    assert parts_in(folder)["suppliers"] == [(0, stop) for _, stop in runs]


def test_what_would_take_more_than_half_stays_in_the_cache(tmp_path):
    ledger, rng = Ledger.init(tmp_path / "ledger", PLAIN), random.Random(0)
    for day in range(2):
        ledger.append(
            plain_file(tmp_path, edition(day), [award(f"A{n}", note=rng.randbytes(9000).hex()) for n in range(150)])
        )
    run("rebuild", ledger.url)
    assert "_last_seen" in parts_in(tmp_path / "ledger")
    assert "_differences" not in parts_in(tmp_path / "ledger")


def test_a_series_that_cannot_be_built_stops_neither_a_publication_nor_the_other_parts(tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    ledger.append(plain_file(tmp_path, edition(0), [award(key, "9" * 36) for key in "AB"]))
    run("publish", ledger.url, "--to", tmp_path / "out", "--view", "memberships")
    assert "running_totals" not in parts_in(tmp_path / "ledger")
    assert "_last_seen" in parts_in(tmp_path / "ledger")


def test_only_publish_and_rebuild_at_the_head_write_to_the_ledger(folder, files, tmp_path):
    Ledger(folder).append(files[DAYS])
    store = FaultyStore(LocalStore(folder))
    all_views(Ledger(store))
    with Views(Ledger(store), checkpoint=DAYS - 1) as views:
        views.store_parts()
    assert {verb for verb, _ in store.calls} <= {"read", "list"}
    run("publish", folder, "--to", tmp_path / "out", "--view", "suppliers")
    assert parts_in(folder)["running_totals"][-1] == (DAYS, DAYS + 1)


@pytest.mark.parametrize("batch_bytes", [50_000, 200_000], ids=["all dealt", "some read directly"])
def test_earlier_rows_are_the_same_in_many_batches_as_in_one(stored, tmp_path, monkeypatch, batch_bytes):
    def field_changes(cache):
        with Views(Ledger(stored, cache=tmp_path / cache)) as views:
            return views.rows("FROM field_changes ORDER BY ALL")

    at_once = field_changes("one")
    monkeypatch.setattr(wide_rows, "BATCH_BYTES", batch_bytes)
    assert len(at_once) == (DAYS - 1) * ROWS // 10
    assert field_changes("many") == at_once


def test_parts_made_day_by_day_equal_those_made_at_once(tmp_path):
    """A supplier whose amounts have all gone has a sum of nothing one way, and of zero the other."""
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    for day, row in enumerate([award("A", "5"), award("A", "5", "S2"), award("A", ""), award("B", "1", "S3")]):
        ledger.append(plain_file(tmp_path, edition(day), [row]))
        with Views(ledger) as views:
            views.store_parts()
    run("verify", ledger.url, "--deep")


def test_damaged_digests_of_a_whole_list_cost_only_time(tmp_path):
    feed = tmp_path / "feed.toml"
    feed.write_text('releases = "snapshot"\n' + PLAIN.read_text())
    ledger = Ledger.init(tmp_path / "ledger", feed)

    def rewritten_on(day, note):
        ledger.append(plain_file(tmp_path, edition(day), [award("A", note=note), award("B")]))
        with Views(Ledger(ledger.url, cache=tmp_path / str(day))) as views:
            rows = views.rows("""SELECT "after" FROM unhashed_changes ORDER BY edition""")
            views.store_parts()
        return [row["after"] for row in rows]

    rewritten_on(0, "a b")
    assert rewritten_on(1, "a  b") == ["a  b"]
    assert rewritten_on(2, "a  b") == ["a  b"]
    run("verify", ledger.url, "--deep")
    stored = sorted((tmp_path / "ledger" / "index" / "parts").glob("_row_digests-*"))
    assert sum(pq.read_metadata(path).num_rows for path in stored) == 6
    for path in stored:
        path.write_bytes(flipped(path.read_bytes(), 80))
    assert {problem.key for problem in verify(ledger).problems} == {f"index/parts/{path.name}" for path in stored}
    assert rewritten_on(3, "a b") == ["a  b", "a b"]
