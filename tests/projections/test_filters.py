"""Watch files, and filters that fit nothing."""

import shutil

import pytest

from ledger.errors import Refused
from projections import Views
from tests.support.awards import WHY, Awards, full, march
from tests.support.command import run
from tests.support.effort import slow

pytestmark = pytest.mark.warm

OWN_NAMES = """
aliases = {{ "Ref" = "Deal" }}
supplier_ids = [{{ scheme = "name", column = "Payee" }}]
[files]
pattern = "awards_{{YYYY}}-{{MM}}-{{DD}}.csv"
[columns]
award_id = {key}
piid = "Order"
obligated = "Amount"
"""


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    """Nothing happens on day 5. By then `gone` has left, Old Name is renamed, and `oops` was withdrawn."""
    awards = Awards(tmp_path_factory.mktemp("lists"), "snapshot")
    gone = full("gone", supplier="uei:B7", name="Bolt", agency="Army")
    awards.load(1, full("A1", name="Old Name"), full("A2"), gone)
    awards.load(2, full("A1"), full("A2"), full("oops", supplier="S9", name="Mistake"))
    for day in (3, 4, 5):
        awards.load(day, full("A1"), full("A2"), full("late", supplier="S5", name="Latecomer"))
    awards.ledger.withdraw(march(2), **WHY)
    return awards


def watching(folder, data):
    (folder / "watch.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return "--watch", folder / "watch.csv"


def deals(folder, key):
    awards = Awards(folder, feed=OWN_NAMES.format(key=key))
    for day in (1, 2):
        rows = [("A-1", "1", "Acme"), ("B-2", "x|y", "Birch"), ("C-3", "1", "Cedar")]
        named = [{"Deal": deal, "Lot": lot, "Order": f"O{deal}", "Payee": payee} for deal, lot, payee in rows]
        awards.load(day, *(row | {"Amount": str(day)} for row in named))
    return awards


@pytest.mark.parametrize(
    ("kind", "text"),
    [("supplier", "Acmee"), ("supplier", "_"), ("supplier", "') OR true --"), ("agency", "Acme"), ("award", "A")],
)
def test_a_filter_that_fits_nothing_in_the_ledger_is_an_error(lists, tmp_path, kind, text):
    good = {"supplier": "acme", "agency": "navy", "award": "A1"}[kind]
    told = f'No award in this ledger fits --{kind} "{text}".'
    assert told in lists.diff("1d", f"--{kind}", text, "--exit-code", expect=1).err
    assert told in run("report", lists.url, tmp_path / "x.html", f"--{kind}", good, f"--{kind}", text, expect=1).err
    with Views(lists.ledger) as views:
        with pytest.raises(Refused, match="No award in this ledger fits"):
            views.diff("1d", **{kind: text})
        with pytest.raises(Refused, match="No award in this ledger fits"):
            views.report(tmp_path / "x.html", **{kind: text})
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    "options",
    [
        ["--award", "a1", "--award", "gone", "--award", "p gone", "--award", "oops"],
        ["--supplier", "bol", "--supplier", "b7", "--supplier", "old name", "--supplier", "mistake"],
        slow(["--agency", "army", "--supplier", "acme"]),
        slow(["--supplier", "latecomer", "--checkpoint", 1]),
    ],
)
def test_no_news_of_what_the_ledger_ever_held_is_no_error(lists, options):
    assert "No award" not in lists.diff("1d", *options, "--exit-code").err


def test_watch_entries_that_fit_nothing_are_named_and_are_an_error_if_all_do(lists, tmp_path):
    watch = watching(tmp_path, "P-gone\nLatecomr\nbolt\nAcm\n")
    result = lists.diff("4d", *watch, "--json", "--exit-code", expect=4)
    assert [row["award_id"] for row in result.json["awards"]] == ["gone"]
    assert result.json["matching"]["unknown_entries"] == ["Latecomr", "Acm"]
    assert "a watch list of 4, with 2 not in the ledger" in lists.diff("1d", *watch, "--exit-code").out
    for err in (result.err, run("report", lists.url, tmp_path / "x.html", *watch).err):
        assert 'fits these watch entries: "Latecomr", "Acm".' in err
    with Views(lists.ledger) as views:
        assert views.diff("1d", watch=watch[1]).matching().unknown_entries == ["Latecomr", "Acm"]
    err = lists.diff("4d", *watching(tmp_path, "Latecomr\nAcm\n"), expect=1).err
    assert f'fits any entry of the watch file {watch[1]}: "Latecomr", "Acm".' in err


def test_a_value_is_known_though_its_column_came_with_no_update(tmp_path):
    without = {name: value for name, value in full("A").items() if name not in ("piid", "agency")}
    awards = Awards(tmp_path).load(1, without).load(2, full("A"))
    assert awards.found("1d", "--award", "P-A", "--agency", "navy") == {}


def test_a_lists_daily_check_opens_no_old_segment_even_on_a_new_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("AWARD_LEDGER_CACHE", str(tmp_path / "cache"))
    awards = Awards(tmp_path, "snapshot").load(1, full("A"))
    earlier = [*(awards.url / "events").iterdir()]
    awards.load(2, full("B"))
    run("publish", awards.url)
    awards.load(3, full("C"))
    shutil.rmtree(tmp_path / "cache")
    for path in earlier:
        path.unlink()
    result = awards.diff("1d", *watching(tmp_path, "P-A\nP-C\nP-D\n"), "--json").json
    assert (result["matching"]["awards"], result["matching"]["unknown_entries"]) == (1, ["P-D"])


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ('"Deal"', "Deal,Name\nA-1,\n,Birch\n", {"A-1", "B-2"}),
        slow('"Deal"', "DEAL\nA-1\n", {"A-1"}),
        slow('"Deal"', "Ref;Amount\nA-1;5\n", {"A-1"}),
        slow('"Deal"', "Order,payee\nOA1,\n,Cedar\n", {"A-1", "C-3"}),
        slow('"Deal"', "Contract No.,Name\nA-1,\n,Birch\n", {"A-1", "B-2"}),
        ('["Deal", "Lot"]', "Lot,Name,Deal\nx|y,,B-2\n,Acme\n", {"A-1|1", r"B-2|x\|y"}),
    ],
)
def test_a_watch_file_may_have_the_ledgers_own_headings(tmp_path, key, text, expected):
    result = deals(tmp_path, key).diff("1d", *watching(tmp_path, text), "--json").json
    assert {row["award_id"] for row in result["awards"]} == expected
    assert result["matching"]["unknown_entries"] == []


def test_a_watch_file_with_only_part_of_the_key_is_refused(tmp_path):
    err = deals(tmp_path, '["Deal", "Lot"]').diff("1d", *watching(tmp_path, "Deal,Name\nA-1,Birch\n"), expect=1).err
    assert "'Deal', which is only part of this ledger's key. Give all of Deal, Lot" in err


@pytest.mark.parametrize(
    "text",
    [
        "Z1\nZeta, Inc.",
        '\ufeffAward ID\r\n\r\n "Z1" \r\n"Zeta, Inc."\r\n,,\r\n',
        "# ours\rZ1,,\rZ1\rZeta, Inc.\r",
        'award_id,why,supplier_name\nZ1,"ours,\nall of it",\n,theirs,"Zeta, Inc."\n',
        "PIID;Recipient\nZ1;Zeta, Inc.\n",
    ],
)
def test_a_watch_file_is_read_as_people_save_it(lists, tmp_path, text):
    assert 'watch.csv: "Z1", "Zeta, Inc.". ' in lists.diff("1d", *watching(tmp_path, text), expect=1).err


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"award_id\n\n", "names no award"),
        (b"A1\nA2,ours\n", "has several columns"),
        ("A1".encode("utf-16"), "not UTF-8"),
        (b"\n".join(b"A%d" % number for number in range(10_001)), "limit is 10,000"),
    ],
    ids=["empty", "columns", "utf-16", "long"],
)
def test_a_watch_file_that_would_watch_nothing_is_refused(lists, tmp_path, data, cause):
    assert cause in lists.diff("1d", *watching(tmp_path, data), expect=1).err
