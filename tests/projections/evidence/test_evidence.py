"""The evidence pack, its receipt, and checking one against the other."""

import csv
import hashlib
import json
import shutil
from collections import Counter

import pytest

from ledger.errors import Refused
from projections.evidence import pack, sorting
from projections.views import Views
from tests.support.command import files_in, run
from tests.support.published import Reader, small_ledger
from tests.support.releases import PLAIN, award, plain_file


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evidence")
    run("export", small_ledger(folder / "ledger", folder / "in"), folder / "pack")
    return folder


@pytest.fixture
def ledger(original, tmp_path):
    shutil.copytree(original / "in", tmp_path / "in")
    return shutil.copytree(original / "ledger", tmp_path / "ledger")


@pytest.fixture
def exported(original, tmp_path):
    return shutil.copytree(original / "pack", tmp_path / "pack")


def table(folder, name, *columns):
    with (folder / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


def receipt(folder):
    return json.loads((folder / "receipt.json").read_bytes())


def digest(value):
    return hashlib.sha256(json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()).hexdigest()


def test_the_tables_say_what_happened(exported):
    assert table(exported, "release_checks", "rows_in_log", "rows_counted", "updated", "published_new") == [
        ("3", "3", "0", ""),
        ("2", "2", "1", ""),
        ("2", "2", "1", ""),
    ]
    assert table(exported, "release_overlap", "previous_edition", "releases_skipped", "unchanged", "updated") == [
        ("2026-01-01", "0", "0", "1"),
        ("2026-01-01", "1", "0", "1"),
        ("2026-01-02", "0", "1", "0"),
    ]
    amounts = table(exported, "amount_checks", "measure", "total", "rows", "nonblank", "parsed", "repeated_balance")
    assert amounts[-6:-4] == [
        ("obligated", "41.00", "7", "6", "5", "27.50"),
        ("obligated", "13.50", "4", "3", "2", "0.00"),
    ]
    assert amounts[-1] == ("potential_value", "", "4", "0", "0", "")
    assert table(exported, "field_change_counts", "field", "updates") == [("amount", "2"), ("note", "1")]
    assert table(exported, "review_rows", "award_id", "obligated_net_change", "fields") == [
        ("B", "-4.00", "amount; note"),
        ("A", "2.50", "amount"),
    ]
    assert table(exported, "latest_observed", "award_id", "obligated", "note")[1] == ("B", "1.00", 'zwölf,\n"x"')


def test_the_receipt_can_be_checked_with_none_of_our_code(exported, ledger, tmp_path):
    found = receipt(exported)
    evidence = found["evidence"]
    assert found["evidence_sha256"] == digest(evidence)
    assert evidence["head"] == hashlib.sha256(max((ledger / "log").iterdir()).read_bytes()).hexdigest()
    assert evidence["inputs"][0]["header_sha256"] == digest(["id", "amount", "supplier", "note"])
    source = (tmp_path / "in" / "awards_2026-01-01.csv").read_bytes()
    assert evidence["inputs"][0]["files"][0]["sha256"] == hashlib.sha256(source).hexdigest()
    files = files_in(exported)
    assert {*files} == {"receipt.json", *(each["path"] for each in evidence["outputs"])}
    for each in evidence["outputs"]:
        assert each["sha256"] == hashlib.sha256(files[each["path"]]).hexdigest()
        assert each["rows"] == len(table(exported, each["path"].removesuffix(".csv")))


@pytest.mark.slow
def test_a_checkpoint_gives_the_same_evidence_whatever_the_cache_threads_or_later_commits(tmp_path, cache):
    days = {  # every update moves the obligation by as much, so the review rows are all ties
        f"2026-01-0{day}": [award(f"A{n * 7919 % 25_000}", f"{day}.00", f"S{n % 9}") for n in range(day, 25_000, day)]
        for day in (1, 2, 3)
    }
    ledger = small_ledger(tmp_path / "ledger", tmp_path / "in", days)
    for threads in (4, 1):
        with Views(ledger, checkpoint=3, edition="2026-01-02") as views:
            views.engine.connection.execute(f"SET threads = {threads}")
            views.export(tmp_path / str(threads), review_limit=50)
        run("withdraw", ledger, "2026-01-02", "--reason", "a test")
        shutil.rmtree(cache)
        run("summary", ledger, "--checkpoint", 3)  # a cut history then takes its totals from the whole one's
    assert files_in(tmp_path / "1") | {"receipt.json": 0} == files_in(tmp_path / "4") | {"receipt.json": 0}
    assert receipt(tmp_path / "1") | {"run": 0} == receipt(tmp_path / "4") | {"run": 0}
    assert len(table(tmp_path / "1", "review_rows")) == receipt(tmp_path / "1")["evidence"]["policies"]["review_limit"]


def test_awards_are_in_order_however_many_buckets_they_are_sorted_in(tmp_path, monkeypatch):
    ids = [f"{start}{n}" for n in range(40) for start in ("a", "Z", "é", "\uffee", "\U0001f600")]
    days = {f"2026-01-0{day + 1}": [award(each) for each in ids[day::3]] for day in range(3)}
    ledger = small_ledger(tmp_path / "ledger", tmp_path / "in", days)
    run("export", ledger, tmp_path / "pack")
    assert table(tmp_path / "pack", "latest_observed", "award_id") == [(each,) for each in sorted(ids)]
    monkeypatch.setattr(sorting, "BUCKET_CELLS", 120)
    assert "Nothing changed" in run("export", ledger, tmp_path / "pack").out


def test_a_formula_is_escaped(ledger, tmp_path):
    run("export", ledger, tmp_path / "pack", "--edition", "2026-01-01")
    assert table(tmp_path / "pack", "latest_observed", "note")[1] == ("'=1+1",)


def test_an_empty_history_has_a_pack(tmp_path):
    run("init", tmp_path / "ledger", "--feed", PLAIN)
    outputs = run("export", tmp_path / "ledger", tmp_path / "pack", "--json").json["receipt"]["evidence"]["outputs"]
    assert [each["rows"] for each in outputs] == [0] * 7


def test_evidence_is_never_overwritten(exported, ledger, tmp_path):
    before = files_in(exported)
    assert "Nothing changed" in run("export", ledger, exported).out
    assert "another pack" in run("export", ledger, exported, "--checkpoint", 1, expect=1).err
    (exported / "review_rows.csv").unlink()
    run("export", ledger, exported)
    assert files_in(exported) == before
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "review_rows.csv").write_text("my notes")
    assert "other content" in run("export", ledger, tmp_path / "mine", expect=1).err
    assert files_in(tmp_path / "mine") == {"review_rows.csv": b"my notes"}


def test_an_accepted_truncation_is_in_the_receipts_and_the_release_checks(tmp_path):
    ledger, reason = tmp_path / "ledger", "it's all there is"
    (tmp_path / "feed.toml").write_text(PLAIN.read_text().replace("[files]", "[files]\ntruncated_at = 2"))
    run("init", ledger, "--feed", tmp_path / "feed.toml")
    run("append", ledger, plain_file(tmp_path, "2026-01-01", [award("A")]))
    run("append", ledger, plain_file(tmp_path, "2026-01-02", [award("A"), award("B")]), "--accept-truncated", reason)
    run("export", ledger, tmp_path / "pack")
    assert table(tmp_path / "pack", "release_checks", "truncation_reason") == [("",), (reason,)]
    published = Reader(ledger / "published").json(run("publish", ledger, "--json").json["receipt"])
    for each in (receipt(tmp_path / "pack"), published):
        assert [release["truncation_reason"] for release in each["evidence"]["inputs"]] == [None, reason]


def test_a_pack_goes_to_a_local_folder_outside_the_ledger(ledger, tmp_path, s3):
    for place in (s3.url, ledger, ledger / "events", tmp_path / "in" / "awards_2026-01-01.csv"):
        run("export", ledger, place, expect=2)


def test_figures_that_do_not_reconcile_get_no_receipt(ledger, tmp_path, monkeypatch):
    summary = pack.summary
    monkeypatch.setattr(pack, "summary", lambda views: summary(views) | {"awards": 5})
    with Views(ledger) as views, pytest.raises(Refused, match="`awards = new` gives 5 and 4"):
        views.export(tmp_path / "pack")
    assert files_in(tmp_path / "pack") == {}


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("review_rows.csv", lambda data: data.replace(b"-4.00", b"-5.00"), "does not match its SHA-256"),
        ("review_rows.csv", lambda data: data[:-1], "where the receipt says"),
        ("receipt.json", lambda data: data.replace(b'"13.50"', b'"14.50"'), "its own evidence_sha256"),
        ("receipt.json", lambda data: data[:100], "not a valid receipt"),
        ("receipt.json", lambda data: data.replace(b'"review_rows.csv"', b'"../x.csv"'), "not a valid receipt"),
    ],
)
def test_verify_names_the_damaged_file(exported, name, damage, words):
    (exported / name).write_bytes(damage((exported / name).read_bytes()))
    (problem,) = run("verify", exported, "--json", expect=1).json["problems"]
    assert problem["key"] == name
    assert words in problem["problem"]


def test_verify_ties_a_pack_to_its_ledger_wherever_it_is_copied(exported, ledger, tmp_path, s3):
    head = receipt(exported)["evidence"]["head"]
    Reader(s3.url).fs.put(f"{exported}/", s3.url, recursive=True)
    assert run("verify", s3.url, "--against", ledger, "--head", head, "--json").json["files"] == 7
    run("verify", exported, "--head", "0" * 64, expect=1)
    other = small_ledger(tmp_path / "other", tmp_path / "in")
    assert "is not entry 3 of" in run("verify", exported, "--against", other, expect=1).out
    (exported / "receipt.json").unlink()
    assert "no receipt" in run("verify", exported, "--against", ledger, expect=1).err


@pytest.mark.slow
def test_the_article_pack_has_the_articles_figures(article, article_ledger, tmp_path):
    folder = tmp_path / "pack"
    run("export", article_ledger, folder)
    expected = json.loads((article / "expected.json").read_text())
    assert receipt(folder)["evidence"]["figures"].items() >= expected["2026-08-29"].items()
    names = ("memberships", "content_states", "awards", "updates_absent_from_previous_release")
    assert table(folder, "state_reconciliation", *names) == [
        tuple(str(figures[name]) for name in names) for figures in expected.values()
    ]
    assert ("29232497414.24",) in table(folder, "amount_checks", "repeated_balance")
    overlap = table(folder, "release_overlap", "releases_skipped", "updated")
    assert [updated for skipped, updated in overlap if skipped == "0"] == ["81", "166", "284"]
    assert ("total_obligated_amount_usd", str(864 - 541)) in table(folder, "field_change_counts", "field", "updates")
    assert Counter(table(folder, "review_rows", "obligated_net_change"))["0.00",] == 541
    assert len({*table(folder, "latest_observed", "award_id")}) == 82_743
