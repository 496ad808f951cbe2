"""One award's timeline."""

import hashlib
from decimal import Decimal

import pytest

from ledger import Ledger
from ledger.errors import Refused
from projections import Views
from tests.support.awards import Awards, full, march
from tests.support.command import parts_in, query, run
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, plain_file

RELEASES = [
    [award("A'1", "10.00", piid="W9-1"), award("B", piid="0001"), award("C", piid="0001")],
    [award("A'1", "25.50", piid="W9-1")],
    [award("B", "n/a", piid="0001", note="\x1b[2J")],
    [award("A'1", "10.00", piid="W9-1")],
    [award("A'1", "10", piid="W9-1")],
]


@pytest.fixture
def ledger(tmp_path):
    feed = tmp_path / "feed.toml"
    feed.write_text(PLAIN.read_text().replace("[columns]", '[columns]\npiid = "piid"'))
    files = [plain_file(tmp_path, f"2026-01-0{day}", rows) for day, rows in enumerate(RELEASES, 1)]
    Ledger.init(tmp_path / "ledger", feed).append(*files)
    return tmp_path / "ledger"


def test_a_timeline_has_states_net_changes_and_sources(ledger, tmp_path):
    seen = run("award", ledger, "A'1", "--json").json["observations"]
    assert [
        (each["edition"], each["reconstructed_change"], each["state"], each["balances"]["obligated"]["net_change"])
        for each in seen
    ] == [
        ("2026-01-01", "new", 1, None),
        ("2026-01-02", "updated", 2, "15.50"),
        ("2026-01-04", "updated", 1, "-15.50"),
        ("2026-01-05", "unchanged", 1, "0.00"),
    ]
    assert [len(each["fields"]) for each in seen] == [0, 1, 1, 0]
    assert seen[2]["fields"] == [{"field": "amount", "field_group": "financial", "before": "25.50", "after": "10.00"}]
    for each in seen:
        path = tmp_path / f"awards_{each['edition']}.csv"
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        assert [(source["name"], source["sha256"]) for source in each["sources"]] == [(path.name, digest)]
        assert f"{path.name}  {digest[:12]}" in run("award", ledger, "A'1").out


def test_an_unparsed_amount_is_shown_and_makes_no_net_change(ledger):
    (_, last) = run("award", ledger, "B", "--json").json["observations"]
    assert last["balances"] == {"obligated": {"text": "n/a", "amount": None, "net_change": None}}
    text = run("award", ledger, "B").out
    assert "n/a (unparsed)" in text
    assert "\\x1b[2J" in text


@pytest.mark.parametrize("piid", ["W9-1", "w91"])
def test_a_piid_finds_its_award(ledger, piid):
    assert run("award", ledger, piid).out == run("award", ledger, "A'1").out


def test_a_piid_that_fits_several_awards_lists_them(ledger):
    matches = run("award", ledger, "0001", "--json").json["matches"]
    assert [(each["award_id"], each["obligated"]) for each in matches] == [("B", None), ("C", "1.00")]
    assert "fits 2 awards" in run("award", ledger, "0001").out
    with Views(ledger) as views, pytest.raises(Refused, match="fits 2 awards"):
        views.award("0001")


def test_an_unknown_award_is_refused(ledger):
    assert "No award has the id or PIID 'A%'" in run("award", ledger, "A%", expect=1).err
    assert "through no edition" in run("award", ledger, "B", "--checkpoint", 0, expect=1).err


def test_a_timeline_stops_at_its_point(ledger):
    run("withdraw", ledger, "2026-01-02", "--reason", "a test")
    with Views(ledger) as views:
        assert [each.state for each in views.award("A'1").observations] == [1, 1, 1]
    with Views(ledger, history_version=1, edition="2026-01-03") as views:
        assert views.award("A'1").award.obligated == Decimal("25.50")


def test_a_timeline_builds_no_view_of_the_whole_history(ledger, cache):
    with Views(ledger) as views:
        views.award("W9-1")
    assert [*parts_in(cache)] == ["_sightings"]


def test_what_the_hash_missed_and_a_label_in_dispute_are_shown(tmp_path):
    publisher, ledger = Publisher(tmp_path / "releases"), Ledger.init(tmp_path / "ledger", MANIFESTED)
    for day, city in enumerate(["Ely", "Reno", "Elko"], 1):
        publisher.publish(f"2026-01-0{day}", award("A", city=city))
    ledger.append(publisher.folder, pins=publisher.pins)
    ledger.withdraw("2026-01-01", reason="a test")
    text = run("award", ledger.url, "A").out
    assert "new (published: unchanged)" in text
    assert "(the hash stayed the same): 1 field\n  other  city  Reno  ->  Elko" in text


def test_transactions_are_listed_apart_from_balances(samples, tmp_path):
    key, folder = "CONT_AWD_NNJ05HB73C_8000_-NONE-_-NONE-", samples / "real" / "transactions"
    run("init", tmp_path, "--feed", "usaspending")
    run("append", tmp_path, *folder.glob("*Summaries*"))
    before = run("award", tmp_path, key, "--json").json
    run("transactions", tmp_path, "--file", *folder.glob("*Transactions*"))
    after = run("award", tmp_path, key, "--json").json
    assert (before["transactions"], before["observations"]) == ([], after["observations"])
    assert (
        Decimal(after["award"]["obligated"]) - sum(Decimal(each["amount"]) for each in after["transactions"]) == 1243213
    )
    (row,) = query(tmp_path, f"SELECT count(*) AS n FROM transactions WHERE award_id = '{key}'")
    assert f"{row['n']} transaction" in run("award", tmp_path, key).out


def test_a_supplier_finds_its_awards_and_a_timeline_shows_signals_and_the_link(tmp_path):
    key, bolt = "CONT_AWD_A", {"supplier": "uei:B7", "name": "Bolt"}
    awards = Awards(tmp_path).load(1, full(key, **bolt), full("B", "1"), full("C", "2"))
    awards.load(2, full(key, "4", **bolt)).store((key, "F", march(2)))
    assert [each["award_id"] for each in run("award", awards.url, "ACME", "--json").json["matches"]] == ["C", "B"]
    text = run("award", awards.url, "bol").out
    assert text == run("award", awards.url, "B7").out == run("award", awards.url, key).out
    for shown in ("Navy", f"https://a.example/{key}", "cut, terminated", "on 2026-03-02, by a stored transaction"):
        assert shown in text
