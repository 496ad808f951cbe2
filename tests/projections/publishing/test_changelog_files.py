"""The published changelog: its files under faults and races, what a day costs, and `verify`."""

import shutil
import tracemalloc
from contextlib import suppress
from datetime import timedelta
from functools import partial

import pytest

from ledger import Ledger
from ledger.errors import LedgerError, Refused
from ledger.storage.local import LocalStore
from ledger.storage.opening import open_store
from projections.evidence.checking import verify_receipts
from projections.publishing import changelog, changelog_layout
from projections.publishing.changelog_layout import BLANK, is_sealed, seal_file
from projections.publishing.publish import publish
from projections.results.formats import record_batches
from projections.views import Views
from tests.support.changelog import filled, published_rows, published_tables
from tests.support.command import files_in, run
from tests.support.effort import slow, slow_except
from tests.support.faults import FAULTS, Died, FaultyStore, flipped
from tests.support.published import by_text, hooked, small_ledger
from tests.support.releases import PLAIN, award, plain_file

pytestmark = pytest.mark.warm

ONLY = ("--view", "changelog")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Checkpoint 4 changes nothing, and 5 is a revision."""
    folder = tmp_path_factory.mktemp("changelog")
    ledger = small_ledger(folder / "ledger", folder / "in")
    run("append", ledger, plain_file(folder / "in", "2026-01-04", [award("A", "12.50")]))
    run("withdraw", ledger, "2026-01-01", "--reason", "a test")
    return ledger


@pytest.fixture
def ledger(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@pytest.fixture
def _no_parts(monkeypatch):
    monkeypatch.setattr(Views, "store_parts", lambda _: None)


def add(ledger, target, **point):
    with Views(ledger, **point) as views:
        return publish(views, to=target, names=["changelog"])


def found_in(target):
    return by_text(map(filled, published_rows(target)))


def expected(ledger):
    with Views(ledger) as views:
        return by_text(map(filled, views.rows("FROM changelog")))


def file(checkpoint):
    return f"changelog/{checkpoint:020d}.parquet"


def test_each_checkpoint_that_changed_something_is_one_file_and_no_pointer_is_made(ledger, url):
    assert "Added 2 files" in run("publish", ledger, *ONLY, "--to", url, "--checkpoint", 2).out
    result = run("publish", ledger, *ONLY, "--to", url, "--json").json
    assert (result["changelog_files"], result["pointer"]) == ([file(3), file(5)], None)
    assert [result["views"]["changelog"][name] for name in ("folder", "files", "rows")] == ["changelog", 4, 9]
    assert found_in(url) == expected(ledger)
    before = open_store(url).list("")
    assert {item.key.partition("/")[0] for item in before} == {"ledger.json", "changelog", "changelog-receipts"}
    for point in ((), ("--checkpoint", 1)):
        assert run("publish", ledger, *ONLY, "--to", url, *point, "--json").json["status"] == "unchanged"
    assert open_store(url).list("") == before
    checked = run("verify", url, "--against", ledger, "--head", result["head"], "--json").json
    assert (checked["files"], checked["checkpoint"], checked["unreferenced"]) == (4, 5, [])


def test_it_stands_beside_the_pointers_and_is_never_pruned(ledger):
    target = ledger / "published"
    both = run("publish", ledger, *ONLY, "--view", "releases", "--checkpoint", 1, "--json").json
    assert [*both["views"]] == ["releases", "changelog"]
    pointers = files_in(target / "pointers")
    run("publish", ledger, *ONLY, "--checkpoint", 3)
    assert files_in(target / "pointers") == pointers
    with Views(ledger) as views:
        assert publish(views, keep=1, min_age=timedelta(0)).pruned
    assert [*published_tables(target)] == [1, 2, 3, 5]
    run("verify", target)


@pytest.mark.parametrize("options", [(), slow(("--view", "suppliers")), slow(("--edition", "2026-01-04"))])
def test_whatever_moves_the_pointer_brings_the_changelog_along(ledger, options):
    target = ledger / "published"
    run("publish", ledger, *ONLY, "--checkpoint", 1)
    assert run("publish", ledger, "--edition", "2026-01-02", "--json").json["changelog_files"] == []
    assert run("publish", ledger, *options, "--json").json["changelog_files"] == [file(2), file(3), file(5)]
    assert found_in(target) == expected(ledger)


def test_a_plain_publish_repairs_a_changelog_but_starts_none(ledger):
    target = ledger / "published"
    run("publish", ledger, *ONLY, "--checkpoint", 1)
    shutil.rmtree(target / "changelog-receipts")
    run("publish", ledger)
    assert found_in(target) == expected(ledger)
    for folder in ("changelog", "changelog-receipts"):
        shutil.rmtree(target / folder)
    (target / "changelog").mkdir()
    (target / "changelog" / "notes.txt").write_text("mine")
    assert "changelog" not in run("publish", ledger, "--json").json["views"]


def test_the_changelog_alone_says_which_views_it_leaves_behind(ledger):
    assert "stay at" not in run("publish", ledger, *ONLY, "--checkpoint", 1).err
    run("publish", ledger, "--view", "suppliers", "--checkpoint", 2)
    assert "stay at" not in run("publish", ledger, *ONLY, "--checkpoint", 2).err
    result = run("publish", ledger, *ONLY, "--json")
    assert "stay at checkpoint 2: suppliers. Publish without --view" in result.err
    assert result.json["left_behind"] == ["suppliers"]


@pytest.mark.parametrize("options", [(*ONLY, "--edition", "2026-01-04"), ("--drop", "changelog")])
def test_wrong_usage_writes_nothing(ledger, options):
    assert "changelog" in run("publish", ledger, *options, expect=2).err
    assert not (ledger / "published").exists()


def test_a_file_of_many_batches_is_whole(ledger, tmp_path, monkeypatch):
    monkeypatch.setattr(changelog, "record_batches", partial(record_batches, most=1))
    add(ledger, tmp_path / "target")
    assert found_in(tmp_path / "target") == expected(ledger)


def test_a_write_that_fails_while_a_large_result_is_open_can_be_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(changelog, "record_batches", partial(record_batches, most=1000))
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    ledger.append(
        plain_file(tmp_path, "2026-01-01", [award("A")]),
        plain_file(tmp_path, "2026-01-02", [award(f"A{number}") for number in range(5000)]),
    )

    def refuse(key, write):
        if key == file(1):
            raise Refused("An injected fault.")
        return write()

    with Views(ledger) as views:
        with pytest.raises(Refused) as failure:  # which keeps the traceback, as a notebook does
            publish(views, to=hooked(LocalStore(tmp_path / "target"), refuse), names=["changelog"])
        publish(views, to=tmp_path / "target", names=["changelog"])
    assert "injected" in str(failure.value)
    assert [len(table) for table in published_tables(tmp_path / "target").values()] == [1, 5000]


def test_a_ledger_with_no_rows_has_no_file(tmp_path):
    add(Ledger.init(tmp_path / "ledger", PLAIN), tmp_path / "target")
    assert published_tables(tmp_path / "target") == {}


def test_a_file_is_sealed_without_a_copy_in_memory(tmp_path):
    path = tmp_path / "large"
    path.write_bytes(bytes(2**22) + BLANK.encode() + b"footer")
    tracemalloc.start()
    seal_file(path, "head")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**20
    assert is_sealed(path.read_bytes(), "head")


@pytest.mark.slow
def test_a_day_on_a_new_machine_reads_one_segment_and_one_receipt(s3, tmp_path, monkeypatch):
    monkeypatch.setattr(changelog_layout, "_RECENT", 2)
    small_ledger(s3.url, tmp_path / "in")
    add(s3.url, None)
    Ledger(s3.url).append(plain_file(tmp_path / "in", "2026-01-04", [award("D", "3.00"), award("E")]))
    run("rebuild", s3.url, "--view", "field_changes")
    s3.requests.clear()
    add(Ledger(s3.url, cache=tmp_path / "new machine"), None)
    requests = [*s3.requests]
    read = [request.key for request in requests if request.method == "GET"]
    assert [key for key in read if key.startswith("events/")] == [Ledger(s3.url).history().segments[-1].key]
    assert [key for key in read if "changelog" in key] == [f"published/{changelog_layout.receipt_key(3)}"]
    (listing,) = (request.path for request in requests if "changelog" in request.path and not request.key)
    assert "start-after" in listing
    assert found_in(f"{s3.url}/published") == expected(s3.url)


@pytest.mark.usefixtures("_no_parts")
@pytest.mark.parametrize("fault", slow_except(FAULTS, "fails after", "process dies"))
def test_whichever_call_fails_readers_have_whole_files_in_order(original, tmp_path, sweep, fault):
    add(original, tmp_path / "start", checkpoint=2)
    right = expected(original)
    with Views(original) as views:

        def attempt(name, *how):
            folder = shutil.copytree(tmp_path / "start", tmp_path / name)
            store = FaultyStore(LocalStore(folder), *how)
            with suppress(LedgerError, Died):
                publish(views, to=store, names=["changelog"])
            return folder, store

        for at, call in sweep(enumerate(attempt("clean")[1].calls), 2):
            folder, store = attempt(str(at), at, fault, at % 3 > 0)
            assert [*published_tables(folder)] in ([1, 2], [1, 2, 3], [1, 2, 3, 5]), call
            assert verify_receipts(folder).ok, call
            if at % 2:
                store.settle()  # a late write lands before the rerun, or after it
            before = files_in(folder)
            publish(views, to=folder, names=["changelog"])
            store.settle()
            assert before.items() <= files_in(folder).items(), call
            assert (found_in(folder), verify_receipts(folder).ok) == (right, True), call


@pytest.mark.usefixtures("_no_parts")
@pytest.mark.slow
def test_runs_that_each_die_after_one_write_to_s3_finish_the_job(original, s3):
    def dying(key, write):
        if write() and key.startswith("changelog"):
            raise Died
        return False

    add(original, s3.url, checkpoint=2)
    for files in (2, 3, 3, 3, 4, 4):  # a claim, a file and a receipt, twice
        with pytest.raises(Died):
            add(original, hooked(open_store(s3.url), dying))
        assert len(published_tables(s3.url)) == verify_receipts(s3.url).files == files
    assert (found_in(s3.url), verify_receipts(s3.url).ok) == (expected(original), True)


@pytest.mark.usefixtures("_no_parts")
@pytest.mark.parametrize("moment", ["2-next.json", "3.parquet", "3.json"])
def test_racing_publishers_add_each_file_once(original, url, moment):
    rivals = [4]

    def overtaken(key, write):
        if key.endswith(moment) and rivals:
            add(original, url, checkpoint=rivals.pop())
        return write()

    assert add(original, hooked(open_store(url), overtaken)).views["changelog"].files == 4
    assert (rivals, found_in(url)) == ([], expected(original))
    assert verify_receipts(url).ok


@pytest.mark.slow
@pytest.mark.usefixtures("_no_parts")
def test_a_fork_of_the_log_is_refused_even_in_a_race_for_another_checkpoint(ledger, tmp_path):
    fork, target = shutil.copytree(ledger, tmp_path / "fork"), tmp_path / "target"
    add(ledger, target)
    run("append", ledger, plain_file(tmp_path / "in", "2026-01-05", [award("A", "12.50")]))  # no rows
    for each in (ledger, fork):
        run("withdraw", each, "2026-01-03", "--reason", "a test")

    def overtaken(_, write):
        add(fork, target)
        return write()

    with pytest.raises(Refused, match="not in the log"):
        add(ledger, hooked(LocalStore(target), overtaken))
    for options in (ONLY, ()):
        assert "not in the log" in run("publish", ledger, "--to", target, *options, expect=1).err
    assert found_in(target) == expected(fork)
    assert "not entry 6" in run("verify", target, "--against", ledger, expect=1).out
    run("publish", fork, "--to", tmp_path / "pointers only", "--view", "releases")
    assert "not in the log" in run("publish", ledger, "--to", tmp_path / "pointers only", *ONLY, expect=1).err


@pytest.mark.usefixtures("_no_parts")
def test_verify_names_a_missing_altered_foreign_or_extra_file_and_publishing_repairs_it(original, tmp_path, sweep):
    good, other, right = tmp_path / "good", tmp_path / "other", expected(original)
    add(original, good)
    add(small_ledger(tmp_path / "another ledger", tmp_path / "in"), other)
    claim, receipt = changelog_layout.claim_key(2), changelog_layout.receipt_key(5)
    cases = [
        *((key, None) for key in (file(1), file(3), file(5), claim)),
        *((key, flipped((good / key).read_bytes())) for key in (file(5), claim, receipt)),
        (file(2), (other / file(2)).read_bytes()),
        *((key, (good / file(3)).read_bytes()) for key in (file(2), file(4), file(6), "changelog/.copy.parquet")),
    ]
    for number, (key, data) in enumerate(sweep(cases, 4)):
        target = shutil.copytree(good, tmp_path / str(number))
        (target / key).write_bytes(data) if data else (target / key).unlink()
        assert [each.key for each in verify_receipts(target).problems] == [key]
        shutil.rmtree(target / "changelog-receipts")
        if data and key in (file(2), file(5)):
            with pytest.raises(Refused, match="is damaged, or is not of this log"):
                add(original, target)
        (target / key).unlink(missing_ok=True)
        add(original, target)
        assert (found_in(target), verify_receipts(target).ok) == (right, True)
    (good / "changelog" / ".0123456789abcdef.tmp").write_text("left by a kill")
    assert run("verify", good, "--json").json["unreferenced"] == ["changelog/.0123456789abcdef.tmp"]
