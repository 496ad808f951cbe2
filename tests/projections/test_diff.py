"""`diff`: its filters, groups, formats, and the alert that the docs build on it."""

import csv
import io
import re

import pytest

from ledger.errors import WrongUsage
from ledger.model.feeds.measures import name_problems
from projections import Views
from tests.support.awards import FEED, WHY, Awards, full, march
from tests.support.command import run
from tests.support.effort import slow
from tests.support.releases import PLAIN, award

pytestmark = pytest.mark.warm

A, B = "CONT_AWD_A", "CONT_AWD_B"
BOLT = {"supplier": "uei:B7", "name": "Bolt & Sons 100%", "agency": "Army"}


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    """`away` leaves and comes back, `gone` leaves, and `sold` changes hands."""
    awards = Awards(tmp_path_factory.mktemp("lists"), "snapshot")
    awards.load(1, full("cut", "100"), full("away"), full("gone", "7", **BOLT), full("sold", **BOLT), full("still"))
    awards.load(8, full("cut", "60"), full("sold", **BOLT), full("still"))
    return awards.load(10, full("cut", "70"), full("away"), full("sold"), full("still"), full("new", "5", name="=1+1"))


def test_a_diff_shows_whose_award_it_is_and_its_signals(lists):
    assert lists.found(march(1)) == {
        "cut": ["raised", "cut"],
        "gone": ["left"],
        "new": ["added"],
        "sold": ["supplier_changed"],
    }
    text = lists.diff(march(1)).out
    assert re.search(r"gone +Bolt & Sons 100% +Army +left in 2026-03-08 +left +\$7.00", text)
    assert "--signal any lists them too" in text
    assert "label" not in text


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--signal", "left"], {"away", "gone"}),
        slow(["--signal", "Returned,added"], {"away", "new"}),
        slow(["--signal", "any"], {"away", "cut", "gone", "new", "sold"}),
        (["--supplier", "bolt &  SONS"], {"gone", "sold"}),
        slow(["--supplier", "b7"], {"gone", "sold"}),
        slow(["--supplier", "%"], {"gone", "sold"}),
        (["--award", "still"], set()),
        (["--agency", "ARM", "--signal", "left"], {"gone"}),
        (["--award", "away", "--award", "pcut", "--award", "still"], {"away", "cut"}),
    ],
)
def test_filters_match_any_change_in_the_span(lists, options, expected):
    result = lists.diff(march(1), *options, "--json", "--exit-code", expect=4 if expected else 0).json
    assert {row["award_id"] for row in result["awards"]} == expected
    assert (result["matching"]["awards"], result["added"], result["dropped"]) == (len(expected), 1, 1)


def test_filtered_figures_stand_apart_from_those_of_all_awards(lists):
    text = lists.diff(march(1), "--signal", "left").out
    assert re.search("Matching.*\ngone .*All awards, unfiltered: 1 added, 1 dropped, 2 altered", text, re.S)
    assert "Matching signal left: 2 awards (1 dropped, 1 the same at both ends)" in text
    assert "Their net change in obligations: -$7.00" in text


def test_a_length_counts_back_from_the_last_edition_and_may_pass_the_first(lists):
    starts = [lists.diff(length, "--json").json["before"]["edition"] for length in ("2d", "1w", "9d", "999999d")]
    assert starts == [march(8), march(1), march(1), None]
    assert lists.found("1d", "--to", march(8)) == {"cut": ["cut"], "away": ["left"], "gone": ["left"]}
    assert "such as 7d" in lists.diff("7 days", expect=2).err


def test_groups_add_up_to_the_net_change(lists):
    result = lists.diff(march(1), "--by", "agency", "--json").json
    assert [[*group.values()] for group in result["groups"]] == [
        ["Navy", 3, 1, 0, 2, "5.00", None, "-30.00", None, "-25.00"],
        ["Army", 1, 0, 1, 0, None, None, None, "-7.00", "-7.00"],
    ]
    assert result["totals"]["obligated"]["net_change"] == "-32.00"
    assert re.search(r"uei:B7 +Bolt & Sons 100% +1 +-\$7.00 +-\$7.00", lists.diff(march(1), "--by", "supplier").out)


@pytest.mark.slow
def test_a_cut_across_a_blank_or_an_absence_shows_what_it_was_compared_with(tmp_path):
    awards = Awards(tmp_path, feed='amount_name = "claimed savings"' + FEED.format(releases="snapshot"))
    awards.load(1, full("tbd", "100000"), full("away", "1000000")).load(2, full("tbd", "TBD"))
    awards.load(3, full("tbd", "1000"), full("away", "999000"))
    result = awards.diff("1d", "--signal", "cut", "--by", "agency", "--json").json
    assert [(row["award_id"], row["obligated_before"], row["obligated_moved"]) for row in result["awards"]] == [
        ("tbd", "100000.00", "-99000.00"),
        ("away", "1000000.00", "-1000.00"),
    ]
    assert [*result["groups"][0].values()][-5:] == ["1100000.00", None, "-100000.00", None, "1000000.00"]
    text = awards.diff("1d", "--signal", "cut").out
    assert "in claimed savings: +$1,000,000.00 (added +$1,100,000.00, falls -$100,000.00)" in text
    assert "Claimed savings before" in text
    assert not re.search("(?i)obligat|observed|edition", text)


def test_min_leaves_out_small_movements_of_money_and_nothing_else(tmp_path):
    awards = Awards(tmp_path, "snapshot").load(1, *map(full, ["small", "exact", "ended", "ceiling"]), full("gone", "0"))
    ended = full("ended", "9.99", end="2026-06-01")
    awards.load(2, full("small", "10.99"), full("exact", "9"), ended, full("ceiling", ceiling="98.50"))
    assert awards.found("1d", "--min", "1") == {"exact": ["cut"], "ended": ["ended_earlier"], "gone": ["left"]}
    assert awards.found("1d", "--min", "1", "--signal", "cut") == {"exact": ["cut"]}
    assert "--min takes an amount" in awards.diff("1d", "--min", "1k", expect=2).err


def test_awards_are_found_by_their_parent_and_grouped_by_any_column(tmp_path):
    awards = Awards(tmp_path, feed=FEED.format(releases="snapshot") + 'supplier_parent_name = "owner"')
    big, place = {"owner": "Big Corp"}, 'The "district"'
    awards.load(1, full("gone", **big, **{place: "X"}), full("cut", **big, **{place: "X"}))
    awards.load(2, full("cut", "4", **big, **{place: "Y"}), full("new", owner="Other", **{place: ""}))
    (tmp_path / "watch.csv").write_text("owner,why\nbig corp,ours\n")
    for only in (["--supplier", "big"], ["--watch", tmp_path / "watch.csv"]):
        assert awards.found("1d", *only) == {"gone": ["left"], "cut": ["cut"]}

    def groups(start, by):
        return {row[by]: row["obligated_net_change"] for row in awards.diff(start, "--by", by, "--json").json["groups"]}

    assert groups("1d", "parent") == {"Big Corp": "-16.00", "Other": "10.00"}
    assert groups("1d", place) == {"X": "-10.00", "Y": "-6.00", None: "10.00"}
    assert "columns include: owner" in awards.diff("1d", "--by", "ownr", expect=2).err
    awards.ledger.withdraw(march(2), **WHY)
    assert groups("checkpoint:2", "parent") == {"Big Corp": "16.00", "Other": "-10.00"}


def test_the_real_downloads_have_danahers_awards(samples, tmp_path):
    url = tmp_path / "ledger"
    run("init", url, "--feed", "usaspending")
    run("append", url, samples / "real" / "downloads")
    found = run("diff", url, "--from", "1d", "--supplier", "danaher", "--json").json["matching"]
    assert (found["awards"], found["obligated_net_change"]) == (58, "294089362.31")


@pytest.mark.slow
def test_unmatched_rows_are_found_by_their_key_and_neither_leave_nor_return(tmp_path):
    awards = Awards(tmp_path, feed=FEED.format(releases="snapshot") + '[keys]\nrepeated = "keep"')
    awards.load(1, full("K", "100")).load(2, full("K", "60"), full("K", "5"), full("T", "1"), full("T", "2"))
    awards.load(3, full("K", "50"))
    (tmp_path / "watch.txt").write_text("k\n")
    for only in (["--award", "K"], ["--watch", tmp_path / "watch.txt"]):
        assert [*awards.found(march(1), "--to", march(2), *only).values()] == [["unmatched"]] * 3
    assert awards.found("1d", "--signal", "cut") == {"K": ["unmatched", "cut"]}
    with Views(awards.ledger) as views:
        timeline = views.award("K")
        assert (sorted(row.obligated for row in timeline.unmatched_rows), timeline.absences) == ([5, 60], [])
        assert len(views.find_awards("T")) == 2
    texts = [awards.diff("1d", "--to", march(day)) for day in (2, 3)]
    texts += [run("award", awards.url, key) for key in ("K", "T", timeline.unmatched_rows[0].award_id)]
    assert not re.search("left|return", "".join(each.out for each in texts))
    assert "$60.00" in texts[2].out


def test_csv_has_a_row_for_each_award_and_no_formula(lists, tmp_path):
    rows = {row["award_id"]: row for row in csv.DictReader(io.StringIO(lists.diff("9d", "--format", "csv").out))}
    assert (rows["cut"]["signals"], rows["cut"]["obligated_net_change"]) == ("raised cut", "-30.00")
    assert (rows["new"]["supplier_name"], rows["new"]["url"]) == ("'=1+1", "https://a.example/new")
    lists.diff("9d", "--by", "agency", "--output", tmp_path / "out.csv", "--exit-code", expect=4)
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith('"Navy",3,')


def test_an_alert_lists_every_match(tmp_path):
    awards = Awards(tmp_path)
    for day, amount in ((1, "9"), (2, "4")):
        awards.load(day, *(full(f"A{n}", amount) for n in range(25)))
    assert awards.diff("1d").out.count("altered  cut") == 20
    assert awards.diff("1d", "--exit-code", expect=4).out.count("altered  cut") == 25


def test_a_watch_file_names_awards_and_suppliers_by_whole_words(lists, tmp_path):
    (tmp_path / "watch.txt").write_text("P-away\nbolt sons\nAcm\n")
    assert {*lists.found(march(1), "--watch", tmp_path / "watch.txt")} == {"away", "gone", "sold"}
    found = Views(lists.ledger).diff(march(1), watch=tmp_path / "watch.txt", signal="returned")
    assert found.awards()["award_id"].fetchall() == [("away",)]


def test_a_filter_that_could_never_match_is_refused_with_the_way_on(tmp_path):
    awards = Awards(tmp_path, feed=PLAIN.read_text()).load(1, award("A", agency="Navy")).load(2, award("A", "2"))
    assert "The signals are added, left" in awards.diff("1d", "--signal", "cuts", expect=2).err
    assert "--supplier was given no text" in awards.diff("1d", "--supplier", " ", expect=2).err
    assert 'releases = "snapshot"' in awards.diff("1d", "--signal", "left", expect=1).err
    assert "role `end_date`" in awards.diff("1d", "--signal", "extended", expect=1).err
    assert f"award-ledger transactions {awards.url}" in awards.diff("1d", "--signal", "terminated", expect=1).err
    assert "has none yet" in awards.diff("1d", "--signal", "cut,terminated").err
    for options in (["--agency", "navy"], ["--by", "parent"]):
        assert f"feed correct {awards.url} --feed feed.toml" in awards.diff("1d", *options, expect=1).err


@pytest.mark.slow
def test_an_agency_is_found_by_its_code_once_the_feed_names_that_column(tmp_path):
    feed = FEED.format(releases="window").replace('agency = "agency"', 'agency = "agency_name"')
    awards = Awards(tmp_path, feed=feed)
    for day, amount in ((1, "1"), (2, "2")):
        rows = {A: ("Navy", "097"), "other": ("Mint", "020")}
        awards.load(day, *(full(key, agency_name=n, code=code) | {"amount": amount} for key, (n, code) in rows.items()))
    assert "needs the role `agency_id`" in awards.diff("1d", "--agency", "097", expect=1).err
    (tmp_path / "coded.toml").write_text(feed.replace("agency = ", 'agency_id = "code"\nagency = '))
    run("feed", "correct", awards.url, "--feed", tmp_path / "coded.toml", "--reason", "a test")
    assert [row["award_id"] for row in awards.diff("1d", "--agency", "097", "--json").json["awards"]] == [A]
    run("report", awards.url, tmp_path / "report.html", "--agency", "097")


def test_looking_up_awards_leaves_no_tables_and_a_diff_closes_its_views(lists):
    with Views(lists.ledger) as views, views.diff("1d") as compared:
        counts = set()
        for key in ("cut", "P-gone", "sold"):
            views.award(key)
            counts.add(views.engine.connection.sql("SELECT count(*) FROM duckdb_tables()").fetchall()[0])
    assert len(counts) == 1
    with pytest.raises(WrongUsage, match="have been closed"):
        compared.awards()


def test_no_measure_can_be_named_as_a_column_of_changes_or_changelog(lists):
    with Views(lists.ledger) as views:
        ours = {*views.relation("changes").columns, *views.relation("changelog").columns} - {*full(A)}
        roles = views.history.feed.columns.__struct_fields__
    assert [name for name in ours if not [*name_problems([name], roles)]] == []


def test_output_leaves_out_what_the_feed_does_not_have(tmp_path):
    feed = '[files]\npattern = "awards_{YYYY}-{MM}-{DD}.csv"\n[columns]\naward_id = "id"\n'
    awards = Awards(tmp_path, feed=feed).load(1, award("A")).load(2, award("A", "2"), award("B"))
    outputs = [awards.diff("1d"), awards.diff("1d", "--format", "csv"), run("summary", awards.url)]
    for result in [*outputs, run("award", awards.url, "A")]:
        assert not re.search("(?i)supplier|agency|obligat|balance|disagree|publisher|link|url", result.out), result.out
    assert "names no supplier" in run("suppliers", awards.url).out


@pytest.mark.slow
def test_an_award_that_differs_by_a_column_that_came_back_is_found(tmp_path):
    without = {name: value for name, value in full("A").items() if name != "note"}
    awards = Awards(tmp_path).load(1, full("A", note="one")).load(2, without).load(3, full("A", note="two"))
    assert awards.found(march(1), "--supplier", "acme") == {"A": []}


@pytest.mark.slow
@pytest.mark.cold
def test_a_days_diff_opens_no_earlier_segment_once_its_fields_are_kept(tmp_path):
    awards = Awards(tmp_path).load(1, full(A), full(B)).load(2, full(B, "5")).store((B, "F", march(2)))
    earlier = [*(awards.url / "events").iterdir()]
    awards.load(3, full(A, "3", end="2026-06-01"))
    assert awards.found("1d") == {A: ["cut", "ended_earlier"]}
    for path in earlier:
        path.unlink()
    assert awards.found("1d") == awards.found("checkpoint:3") == {A: ["cut", "ended_earlier"]}


@pytest.mark.slow
def test_checkpoints_tell_each_signal_once_through_revisions_and_terminations(tmp_path):
    awards = Awards(tmp_path).load(1, full(A), full(B))

    def news():
        start = f"checkpoint:{awards.ledger.state().checkpoint - 1}"
        rows = awards.diff(start, "--signal", "cut,terminated", "--json").json["awards"]
        return {row["award_id"]: (row["signals"], row["retracted"]) for row in rows}

    awards.load(5, full(A, "4"))
    assert news() == {A: (["cut"], [])}
    awards.load(3, full(A, "4"), full(B, "9"), verb="backfill")  # the same cut of A, only earlier
    assert news() == {B: (["cut"], [])}
    awards.store((A, "F", march(2)), (B, "X", march(20)))
    assert news() == {A: (["terminated"], []), B: (["terminated"], [])}
    awards.load(21, full(A, "4"), full(B, "9"))
    assert news() == {}
    awards.store((A, "F", march(2)), (B, "C", march(20)))
    assert news() == {B: ([], ["terminated"])}
    awards.ledger.withdraw(march(21), **WHY)
    awards.ledger.withdraw(march(3), **WHY)
    assert news() == {B: ([], ["cut"])}


def test_a_summary_gives_both_totals_of_a_feed_that_does_not_say_and_names_truncations(tmp_path):
    awards = Awards(tmp_path, feed=PLAIN.read_text().replace("[files]", "[files]\ntruncated_at = 2"))
    awards.load(1, award("A", "1"), award("B", "2")).load(2, award("B", "4"))
    figures = run("summary", awards.url, "--json").json
    assert (figures["obligated_latest"], figures["obligated_newest"], figures["awards_newest"]) == ("5.00", "4.00", 1)
    assert figures["truncations"] == [{"edition": march(1), "reason": "day 1"}]
    text = run("summary", awards.url).out
    assert re.search(r"Every award ever seen.*\$5.00.*Newest list alone.*\$4.00.*may be cut short", text, re.S)
