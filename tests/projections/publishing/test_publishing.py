"""Publications, as their readers see them."""

import errno
import hashlib
import os
import re
import shutil
import subprocess
import sys
import time
from datetime import timedelta
from itertools import count
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from ledger.errors import Refused, Unavailable
from ledger.storage.local import LocalStore
from ledger.storage.opening import open_store
from projections.publishing.publish import publish
from projections.views import Views
from tests.support.command import files_in, run
from tests.support.docs import blocks, page, section
from tests.support.effort import slow
from tests.support.published import Reader, by_text, hooked, own_view, public_rows, small_ledger
from tests.support.releases import PLAIN, award, plain_file
from tests.support.transactions import action, download

pytestmark = pytest.mark.warm

REPORT_OF_EACH_ENGINE = """
for table in (in_pandas, in_polars.select("obligated").collect(), in_arrow.to_table(["obligated"]), in_duckdb):
    print("found", *connection.sql('SELECT count(*), sum(obligated) FROM "table"').fetchall()[0])
"""


@pytest.fixture
def ledger(tmp_path):
    return small_ledger(tmp_path / "ledger", tmp_path / "in")


def ours(ledger, view="latest_observed", **point):
    with Views(ledger, **point) as views:
        return by_text(views.table(view).to_pylist())


def backdate(folder, hours):
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - hours * 3600,) * 2)


def checkpoints(target):
    return sorted(int(path.name[:20]) for path in (target / "publications").iterdir())


def test_every_view_is_published_with_its_rows_and_types(url, tmp_path):
    small_ledger(url, tmp_path / "in")
    with Views(url) as views:
        views.publish(view=views.names)
        reader = Reader(f"{url}/published")
        for name in {*views.names} - {"changelog"}:
            found, expected = reader.table(reader.pointer()["views"][name]), views.table(name)
            assert found.column_names == expected.column_names
            assert by_text(found.to_pylist()) == public_rows(views, name)
    assert str(reader.table(reader.pointer()["views"]["suppliers"])["obligated"].type) == "decimal128(38, 2)"
    run("verify", f"{url}/published", "--against", url)
    assert run("verify", url, "--json").json["unreferenced"] == []


def test_by_default_no_published_view_repeats_an_award(ledger):
    assert [*run("publish", ledger, "--json").json["views"]] == ["latest_observed", "suppliers", "releases"]
    assert "several rows in memberships" in run("publish", ledger, "--view", "memberships").err


def test_the_receipt_follows_the_files_and_publishing_twice_writes_nothing(s3, tmp_path):
    small_ledger(s3.url, tmp_path / "in")
    s3.requests.clear()
    first = run("publish", s3.url, "--json").json
    puts = [request for request in s3.requests if request.method == "PUT" and request.key.startswith("published/")]
    assert [request.key for request in puts[-2:]] == [f"published/{first[name]}" for name in ("receipt", "pointer")]
    assert all(request.headers["if-none-match"] == "*" for request in puts)
    s3.requests.clear()
    assert run("publish", s3.url, "--json").json == first | {"status": "unchanged"}
    assert {request.method for request in s3.requests} == {"GET"}
    assert not [request for request in s3.requests if request.key.endswith(".parquet")]


def test_the_highest_pointer_wins_and_an_earlier_edition_gets_none(ledger):
    reader = Reader(ledger / "published")
    cut = run("publish", ledger, "--edition", "2026-01-02", "--json").json
    assert cut["pointer"] is reader.pointer() is None
    folder = cut["views"]["latest_observed"]["folder"]
    assert by_text(reader.table(folder).to_pylist()) == ours(ledger, edition="2026-01-02")
    run("publish", ledger)
    assert "follow a higher one" in run("publish", ledger, "--checkpoint", 1).out
    assert reader.rows() == ours(ledger)


def test_views_added_at_a_checkpoint_leave_the_earlier_ones_as_they_are(ledger):
    run("publish", ledger)
    before = files_in(ledger / "published")
    run("publish", ledger, "--view", "memberships", "--view", "suppliers")
    assert before.items() <= files_in(ledger / "published").items()
    reader = Reader(ledger / "published")
    assert [*reader.pointer()["views"]] == ["latest_observed", "suppliers", "releases", "memberships"]
    assert reader.rows("memberships") == ours(ledger, "memberships")


def served(target):
    return {*Reader(target).pointer()["views"]}


def test_a_later_checkpoint_brings_along_every_view_that_is_served(ledger):
    target = ledger / "published"
    run("publish", ledger, "--checkpoint", 1)
    run("publish", ledger, "--view", "memberships", "--keep", 1, "--min-age", 0)
    assert checkpoints(target) == [3]
    assert served(target) == {"latest_observed", "suppliers", "releases", "memberships"}
    assert Reader(target).rows() == ours(ledger)
    shutil.rmtree(target / "publications")
    run("publish", ledger)
    assert Reader(target).rows("memberships") == ours(ledger, "memberships")
    for point in (("--checkpoint", 2), ("--edition", "2026-01-02")):  # which readers do not follow
        assert [*run("publish", ledger, "--view", "releases", *point, "--json").json["views"]] == ["releases"]


@pytest.mark.parametrize("dropped_at", [slow(1), 2])
def test_a_view_goes_only_when_it_is_dropped_and_stays_gone(ledger, dropped_at):
    target = ledger / "published"
    run("publish", ledger, "--checkpoint", 1, "--view", "memberships", "--view", "releases")
    before, options = files_in(target), ("--checkpoint", dropped_at, "--view", "releases")
    run("publish", ledger, *options, "--drop", "memberships")
    assert before.items() <= files_in(target).items()
    for again in (("--drop", "memberships"), ()):
        assert run("publish", ledger, *options, *again, "--json").json["status"] == "unchanged"
    assert served(target) == {"releases"}
    run("publish", ledger, "--drop", "suppliers")
    assert served(target) == {"latest_observed", "releases"}
    run("publish", ledger, "--drop", "releases")
    run("withdraw", ledger, "2026-01-03", "--reason", "a test")
    run("publish", ledger)
    assert served(target) == {"latest_observed"}
    run("publish", ledger, "--view", "releases", "--view", "memberships")
    assert served(target) == {"latest_observed", "releases", "memberships"}
    assert run("verify", target, "--json").json["unreferenced"] == []


def test_a_served_view_whose_projector_is_gone_holds_the_pointer_back_until_it_is_dropped(ledger):
    with Views(ledger, checkpoint=1, projectors=[own_view(1)]) as views:
        views.publish(view=["own"])
    assert "--drop own" in run("publish", ledger, expect=1).err
    assert served(ledger / "published") == {"own"}
    for _ in range(2):
        run("publish", ledger, "--drop", "own")
    assert served(ledger / "published") == {"latest_observed", "suppliers", "releases"}


@pytest.mark.parametrize("moment", [slow("receipt-"), "pointers/"])
def test_a_view_that_a_rival_adds_at_an_earlier_checkpoint_is_brought_along(ledger, moment):
    target, rivals = ledger / "published", [["suppliers"]]

    def overtaken(key, write):
        if moment in key and rivals:
            with Views(ledger, checkpoint=2) as theirs:
                publish(theirs, names=rivals.pop())
        return write()

    with Views(ledger) as views:
        publish(views, to=hooked(LocalStore(target), overtaken), names=["releases"], keep=1, min_age=timedelta(0))
    assert Reader(target).rows("suppliers") == ours(ledger, "suppliers")


def publish_own(ledger, version, **options):
    with Views(ledger, projectors=[own_view(version, f"SELECT {version} AS answer")]) as views:
        return publish(views, **{"names": ["own"]} | options)


def test_a_raised_version_is_published_again_and_readers_under_way_keep_their_files(ledger):
    target = ledger / "published"
    publish_own(ledger, 1)
    before = files_in(target)
    assert publish_own(ledger, 2, names=["releases"]).views["own"].rows == 1
    assert [publish_own(ledger, version).status for version in (2, 1)] == ["unchanged"] * 2
    assert Reader(target).rows("own") == [{"answer": 2}]
    assert before.items() <= files_in(target).items()
    assert run("verify", target, "--json").json["unreferenced"] == []


def test_a_publisher_with_an_older_version_leaves_a_newer_ones_attempt_alone(ledger):
    def overtaken(key, write):
        if "receipt-001" in key:
            publish_own(ledger, 1)
        return write()

    publish_own(ledger, 2, to=hooked(LocalStore(ledger / "published"), overtaken))
    assert Reader(ledger / "published").rows("own") == [{"answer": 2}]
    run("verify", ledger / "published")


@pytest.mark.parametrize("lands", [slow(False), True])
def test_a_crash_at_any_write_shows_the_old_rows_or_the_new_and_a_rerun_leaves_one_copy(ledger, tmp_path, lands):
    old, new = ours(ledger, checkpoint=1), ours(ledger)
    with Views(ledger, checkpoint=1) as earlier, Views(ledger) as views:
        for fatal in count():
            target, calls = tmp_path / f"target-{fatal}", count()
            publish(earlier, to=target, names=["latest_observed"])

            def dying(key, write, calls=calls, fatal=fatal):
                if next(calls) != fatal:
                    return write()
                if lands:
                    write()
                raise Unavailable("gone")

            options = {"names": ["latest_observed"], "keep": 1, "min_age": timedelta(0)}
            try:
                publish(views, to=hooked(LocalStore(target), dying), **options)
                break
            except Unavailable:
                assert Reader(target).rows() in (old, new)
            run("verify", target)
            publish(views, to=target, **options)
            assert Reader(target).rows() == new
            assert Reader(target).table("publications/*3_*/latest_observed*").num_rows == len(new)
    assert fatal == 8  # four objects are written, and four pruned


def test_a_rerun_that_splits_files_differently_doubles_no_row(tmp_path):
    days = {f"2026-01-0{day}": [award(f"{day}-{n}", f"{n}.00") for n in range(5000)] for day in range(1, 5)}
    ledger, target = small_ledger(tmp_path / "ledger", tmp_path / "in", days), tmp_path / "target"

    def no_receipt(key, write):
        if "receipt" in key:
            raise Unavailable("gone")
        return write()

    with Views(ledger) as views:
        with pytest.raises(Unavailable):
            publish(views, to=hooked(LocalStore(target), no_receipt), names=["latest_observed"], file_bytes=50_000)
        parts = [*target.rglob("*.parquet")]
        assert len(parts) > 1
        assert sum(pq.read_metadata(part).num_rows for part in parts) == 20_000
        assert Reader(target).pointer() is None
        publish(views, to=target, names=["latest_observed"])
    (part,) = target.rglob("*.parquet")
    assert pq.read_metadata(part).num_rows == 20_000
    assert pq.read_metadata(part).row_group(0).column(0).statistics.has_min_max


@pytest.mark.parametrize("moment", [slow("part-"), "receipt-", slow("pointers/")])
def test_of_two_racing_publishers_each_view_is_kept_once(url, tmp_path, moment):
    small_ledger(url, tmp_path / "in")
    target, rivals = f"{url}/published", [["latest_observed", "releases"]]

    def overtaken(key, write):
        if moment in key and rivals:
            with Views(url) as theirs:
                publish(theirs, names=rivals.pop())
        return write()

    with Views(url) as views:
        publish(views, to=hooked(open_store(target), overtaken), names=["latest_observed", "suppliers"])
    reader = Reader(target)
    assert {*reader.pointer()["views"]} == {"latest_observed", "releases", "suppliers"}
    assert reader.rows() == ours(url)
    assert len([key for key in reader.paths() if key.endswith(".parquet")]) == 3
    assert run("verify", target, "--json").json["unreferenced"] == []


@pytest.mark.slow
def test_a_publisher_that_is_overtaken_in_the_middle_of_a_file_still_adds_its_views(ledger, monkeypatch):
    link, rivals = os.link, [["latest_observed"]]

    def overtaken(temporary, path):
        if path.name.startswith("part-") and rivals:
            with Views(ledger) as theirs:
                publish(theirs, names=rivals.pop())
        link(temporary, path)

    monkeypatch.setattr(os, "link", overtaken)
    assert [*run("publish", ledger, "--json").json["views"]] == ["latest_observed", "suppliers", "releases"]
    assert run("verify", ledger / "published", "--json").json["unreferenced"] == []


def test_a_target_serves_one_ledger_and_no_diverged_copy(ledger, tmp_path):
    target, copy = tmp_path / "target", shutil.copytree(ledger, tmp_path / "copy")
    run("withdraw", ledger, "2026-01-03", "--reason", "a test")
    run("publish", ledger, "--to", target)
    before = files_in(target)
    other = small_ledger(tmp_path / "other", tmp_path / "in")
    assert "belongs to another ledger" in run("publish", other, "--to", target, "--keep", 1, expect=1).err
    for edition in ("2026-01-01", "2026-01-02"):
        run("withdraw", copy, edition, "--reason", "a test")
        assert "not in the log" in run("publish", copy, "--to", target, "--keep", 1, expect=1).err
    assert files_in(target) == before


def test_a_store_that_ignores_conditional_writes_is_refused(ledger, tmp_path):
    with Views(ledger) as views, pytest.raises(Refused, match="If-None-Match"):
        publish(views, to=hooked(LocalStore(tmp_path / "target"), lambda key, write: write() or True))
    assert files_in(tmp_path / "target") == {}


@pytest.mark.parametrize("inside", ["", "/events", "/log/x", "/published/../raw"])
def test_nothing_is_published_among_the_ledgers_own_objects(url, tmp_path, inside):
    small_ledger(url, tmp_path / "in")
    assert "its own objects" in run("publish", url, "--to", url + inside, expect=2).err


@pytest.mark.parametrize(
    "options",
    [
        ("--view", "nothing"),
        ("--min-age", 1),
        ("--catalog", "c"),
        ("--iceberg", "n", "--keep", 1),
        ("--to", ""),
        ("--drop", "nothing"),
        ("--view", "releases", "--drop", "releases"),
        ("--drop", "releases", "--edition", "2026-01-01"),
    ],
)
def test_wrong_usage_writes_nothing(ledger, options):
    run("publish", ledger, *options, expect=2)
    assert {*files_in(ledger / "published")} <= ({"ledger.json"} if "--drop" in options else set())


def test_age_counts_from_when_a_publication_was_superseded(ledger):
    target = ledger / "published"
    run("publish", ledger, "--checkpoint", 1)
    backdate(target, hours=100)
    assert run("publish", ledger, "--checkpoint", 2, "--keep", 1, "--json").json["pruned"] == []
    backdate(target, hours=25)
    run("publish", ledger, "--keep", 1)
    assert checkpoints(target) == [2, 3]
    run("publish", ledger, "--keep", 1, "--min-age", 0)
    assert checkpoints(target) == [3]
    run("verify", target)


def test_pruning_spares_the_highest_the_one_just_published_and_what_is_not_ours(url, tmp_path):
    small_ledger(url, tmp_path / "in")
    store = open_store(url)
    first = run("publish", url, "--checkpoint", 1, "--json").json
    run("publish", url, "--checkpoint", 2, "--edition", "2026-01-01")
    run("publish", url)
    reader = Reader(url)
    theirs = ["publications/mine/part-00000.parquet", f"{Path(first['receipt']).parent}/notes.txt", "pointers/0.txt"]
    for key in theirs:
        reader.fs.makedirs(f"{reader.root}/published/{Path(key).parent}", exist_ok=True)
        reader.fs.pipe_file(f"{reader.root}/published/{key}", b"mine")
    before = {item.key for item in store.list("")}
    result = run("publish", url, "--checkpoint", 2, "--keep", 1, "--min-age", 0, "--json").json
    assert [Path(folder).name[19:] for folder in result["pruned"]] == ["1_2026-01-01"]
    gone = before - {item.key for item in store.list("")}
    assert len(gone) == 6
    assert all(re.match(r"published/(pointers|publications)/0{19}1", key) for key in gone)
    assert not gone & {f"published/{key}" for key in theirs}
    assert Reader(f"{url}/published").rows() == ours(url)


def test_a_publication_that_was_cut_at_an_edition_outlives_pruning_but_one_that_lost_its_pointer_does_not(ledger):
    target = ledger / "published"
    cut = run("publish", ledger, "--checkpoint", 2, "--edition", "2026-01-01", "--json").json
    whole = run("publish", ledger, "--checkpoint", 2, "--json").json
    (target / whole["pointer"]).unlink()
    run("publish", ledger)
    backdate(target, hours=100)
    assert run("publish", ledger, "--keep", 1, "--json").json["pruned"] == [str(Path(whole["receipt"]).parent)]
    kept = Reader(target).table(cut["views"]["latest_observed"]["folder"])
    assert by_text(kept.to_pylist()) == ours(ledger, edition="2026-01-01")
    run("verify", target)


@pytest.mark.slow
def test_a_publication_of_the_edition_that_was_then_the_newest_outlives_pruning(ledger):
    asked = run("publish", ledger, "--checkpoint", 1, "--edition", "2026-01-01", "--json").json
    routine = run("publish", ledger, "--checkpoint", 2, "--edition", "2026-01-02", "--keep", 5, "--json").json
    pruned = run("publish", ledger, "--keep", 1, "--min-age", 0, "--json").json["pruned"]
    assert pruned == [str(Path(routine["receipt"]).parent)]
    kept = Reader(ledger / "published").table(asked["views"]["latest_observed"]["folder"])
    assert by_text(kept.to_pylist()) == ours(ledger, edition="2026-01-01")
    assert run("verify", ledger / "published", "--json").json["unreferenced"] == []


@pytest.mark.cold
def test_a_full_cache_is_named_and_a_full_target_is_not_blamed_on_it(ledger, cache, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    run("summary", ledger)
    for name, is_cache in (("pathlib.Path.write_bytes", True), ("os.link", False)):
        with monkeypatch.context() as patch:
            patch.setattr(name, full)
            told = run("publish", ledger, expect=3).err
        assert ("No space left" in told, str(cache) in told) == (True, is_cache)


def test_an_unfinished_publication_is_pruned_only_after_a_day(ledger):
    target = ledger / "published"
    first = run("publish", ledger, "--checkpoint", 1, "--json").json
    for name in ("pointer", "receipt"):
        (target / first[name]).unlink()
    run("publish", ledger, "--keep", 1, "--min-age", 0)
    assert checkpoints(target) == [1, 3]
    backdate(target, hours=25)
    run("publish", ledger, "--keep", 1)
    assert checkpoints(target) == [3]


def test_a_damaged_publication_is_named_and_can_be_published_again(ledger):
    target = ledger / "published"
    result = run("publish", ledger, "--json").json
    folder, view = (target / result["receipt"]).parent, target / result["views"]["suppliers"]["folder"]
    shutil.copy(view / "part-00000.parquet", view / "copy.parquet")
    assert "copy.parquet is not in the receipt" in run("verify", folder, expect=1).out
    (view / "part-00000.parquet").unlink()
    assert "part-00000.parquet is missing" in run("verify", target, expect=1).out
    assert "Delete that folder" in run("publish", ledger, expect=1).err
    shutil.rmtree(folder)
    assert "leads to it" in run("verify", target, expect=1).out
    run("publish", ledger)
    assert Reader(target).rows() == ours(ledger)
    run("verify", target)
    run("verify", folder)


@pytest.mark.parametrize("checkpoint", [2, slow(3)])
def test_a_damaged_receipt_says_how_to_go_on(ledger, checkpoint):
    target, only = ledger / "published", ("--drop", "suppliers")
    first = run("publish", ledger, *only, "--checkpoint", checkpoint, "--json").json
    (target / first["receipt"]).write_text("damaged")
    assert "delete it, publish again with --drop" in run("publish", ledger, expect=1).err
    (target / first["receipt"]).unlink()
    assert [*run("publish", ledger, *only, "--json").json["views"]] == ["latest_observed", "releases"]
    if checkpoint == 2:
        assert first["pointer"] in run("verify", target, expect=1).out
        (target / first["pointer"]).unlink()
    run("verify", target)
    assert Reader(target).rows() == ours(ledger)


def test_an_emptied_receipt_is_damage_even_where_no_pointer_leads_to_it(ledger):
    earlier = ("publish", ledger, "--edition", "2026-01-02", "--json")
    (ledger / "published" / run(*earlier).json["receipt"]).write_bytes(b"")
    assert "is not a valid receipt" in run(*earlier, expect=1).err


@pytest.mark.slow
def test_pruning_spares_what_a_pointer_names_although_its_receipt_is_lost(ledger, tmp_path):
    target = ledger / "published"
    run("publish", ledger, "--view", "latest_observed")
    run("transactions", ledger, "--file", download(tmp_path, "2026-03-01", [action("A")]))  # changes no award
    (target / run("publish", ledger, "--view", "latest_observed", "--json").json["receipt"]).unlink()
    assert run("publish", ledger, "--view", "changelog", "--keep", 1, "--min-age", 0, "--json").json["pruned"]
    assert Reader(target).rows() == ours(ledger)


def test_a_pointer_that_was_edited_fails_verification(ledger):
    pointer = ledger / "published" / run("publish", ledger, "--json").json["pointer"]
    pointer.write_text(pointer.read_text().replace("/suppliers-", "/releases-"))
    assert "does not match publications/" in run("verify", ledger / "published", expect=1).out


@pytest.mark.parametrize("stray", ["pointers/latest.json", slow("{view}/.part-00000.parquet")])
def test_a_stray_file_that_would_mislead_readers_fails_verification(ledger, stray):
    stray = stray.format(view=run("publish", ledger, "--json").json["views"]["latest_observed"]["folder"])
    (ledger / "published" / stray).write_text("theirs")
    (problem,) = run("verify", ledger / "published", "--json", expect=1).json["problems"]
    assert problem["key"] == stray


def test_verify_shows_the_head_that_readers_follow(ledger):
    followed = run("publish", ledger, "--checkpoint", 2, "--json").json["head"]
    run("publish", ledger, "--edition", "2026-01-01")
    assert run("verify", ledger / "published", "--json").json["head"] == followed


@pytest.mark.parametrize("damaged", ["part-00000.parquet", slow("review_rows.csv")])
def test_a_pack_and_a_target_in_one_folder_are_both_verified(ledger, tmp_path, damaged):
    folder = tmp_path / "both"
    run("export", ledger, folder)
    run("publish", ledger, "--to", folder)
    assert run("verify", folder, "--json").json["unreferenced"] == []
    next(folder.rglob(damaged)).write_text("damaged")
    assert damaged in run("verify", folder, expect=1).out


def test_an_empty_history_publishes_views_with_columns_and_no_rows(tmp_path):
    run("init", tmp_path / "ledger", "--feed", PLAIN)
    run("publish", tmp_path / "ledger")
    reader = Reader(tmp_path / "ledger" / "published")
    table = reader.table(reader.pointer()["views"]["latest_observed"])
    assert (table.num_rows, str(table.schema.field("obligated").type)) == (0, "decimal128(38, 2)")


def test_times_and_odd_names_make_plain_paths_and_keep_their_columns(tmp_path):
    feed, ledger, target = tmp_path / "feed.toml", tmp_path / "ledger", tmp_path / "it's a=b [1]*"
    feed.write_text('editions = "time"\n[columns]\naward_id = "Award ID"\n')
    run("init", ledger, "--feed", feed)
    release = plain_file(tmp_path, "x", [{"Award ID": "A", 'a "b".c': "00501"}])
    run("append", ledger, release, "--edition", "2026-02-25T19:04:41")
    run("publish", ledger, "--to", target)
    assert all(re.fullmatch(r"[\w./-]+", key) for key in files_in(target))
    (part,) = target.rglob("latest_observed-*/*")
    (row,) = pq.ParquetFile(part).read().to_pylist()
    assert (row["edition"], row["Award ID"], row['a "b".c']) == ("2026-02-25T19:04:41", "A", "00501")
    run("verify", target)


def test_transactions_are_not_published_under_a_name_that_hides_their_cutoff(ledger):
    refused = run("publish", ledger, "--view", "transactions", "--edition", "2026-01-03", expect=2)
    assert "Leave out --edition" in refused.err
    run("publish", ledger, "--view", "transactions", "--edition", "2026-01-02")


def test_the_receipt_names_the_files_that_published_transactions_came_from(ledger, tmp_path):
    file = download(tmp_path, "2026-03-01", [action("A", day="2026-01-01"), action("A", "1", day="2026-01-03")])
    run("transactions", ledger, "--file", file)
    reader = Reader(ledger / "published")

    def published(*options):
        result = run("publish", ledger, *options, "--json").json
        return result["views"], reader.json(result["receipt"])["evidence"]["retrievals"]

    assert published()[1] == []
    assert published("--view", "transactions", "--edition", "2026-01-02")[0]["transactions"]["rows"] == 1
    published("--view", "transactions")
    views, (retrieval,) = published("--view", "memberships")
    assert views["transactions"]["rows"] == 2
    assert [each["sha256"] for each in retrieval["files"]] == [hashlib.sha256(file.read_bytes()).hexdigest()]
    shorter = download(tmp_path, "2026-03-02", [action("A", "1", day="2026-01-03")])
    run("transactions", ledger, "--file", shorter, "--accept-truncated", "deleted at source")
    assert [each["truncation_reason"] for each in published()[1]] == [None, "deleted at source"]


def test_the_segment_list_leaves_out_superseded_releases(ledger, tmp_path):
    reissue = plain_file(tmp_path / "fix", "2026-01-02", [award("E")])
    run("replace", ledger, reissue, "--reason", "a test", "--accept-truncated", "a test")
    run("withdraw", ledger, "2026-01-03", "--reason", "a test")
    listing = Reader(ledger / "published").json(run("publish", ledger, "--json").json["segments"])
    awards = [pq.read_table(ledger / each["key"])["award_id"].to_pylist() for each in listing["segments"]]
    assert awards == [["A", "B", "C"], ["E"]]
    assert len([*(ledger / "events").iterdir()]) == 4


def test_the_segment_list_says_how_to_read_every_measure(tmp_path):
    feed, ledger = tmp_path / "feed.toml", tmp_path / "ledger"
    feed.write_text(f'{PLAIN.read_text()}[measures]\nfee = "Paid"\n[values]\namount_format = "$1,234.56"\n')
    run("init", ledger, "--feed", feed)
    run("append", ledger, plain_file(tmp_path, "2026-01-01", [award("A", "$5.00", Paid="$1,200.50")]))
    listing = Reader(ledger / "published").json(run("publish", ledger, "--json").json["segments"])
    assert listing["measures"].items() >= {"obligated": "amount", "outlay": None, "fee": "Paid"}.items()
    fees = pq.read_table(ledger / listing["segments"][0]["key"])[listing["layouts"][0]["Paid"]]
    for pattern, replacement in listing["amount_rewrites"]:
        fees = pc.replace_substring_regex(fees.cast("string"), pattern, replacement)
    assert fees.to_pylist() == ["1200.50"]


@pytest.mark.slow
def test_four_engines_read_the_article_corpus_from_s3_with_the_documented_snippets(s3, article_ledger, tmp_path):
    target = f"s3://{s3.bucket}/awards"
    run("publish", article_ledger, "--to", target, "--checkpoint", 1, "--view", "latest_observed")
    with Views(article_ledger) as views:
        assert publish(views, to=target, file_bytes=4 * 2**20).views["latest_observed"].files > 1
    snippets = blocks(section(page("outputs"), "Whole tables in Parquet"), "python")
    script = "\n".join(snippets).replace("s3://bucket/awards", target) + REPORT_OF_EACH_ENGINE
    script += "import sys\nassert not {'ledger', 'projections'} & {*sys.modules}"
    # An engine that ignored the endpoint would meet the proxy, and go no further.
    settings = {"AWS_ALLOW_HTTP": "true", "AWS_REGION": "us-east-1", "HTTPS_PROXY": s3.endpoint, "HOME": str(tmp_path)}
    ran = subprocess.run([sys.executable, "-c", script], env=os.environ | settings, capture_output=True, text=True)
    assert (ran.returncode, re.findall(r"found (.*)", ran.stdout)) == (0, ["82743 173612813504.62"] * 4), ran.stderr
    assert not [*tmp_path.rglob("*.duckdb_extension")]
    assert run("verify", target, "--json").json["ok"]
