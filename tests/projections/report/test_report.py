"""What the report says. `test_report_browser.py` has how it behaves."""

import re
from decimal import Decimal

import pytest

from ledger import Ledger
from ledger.model.editions import day_after
from projections.report import charts, listing, wording
from projections.report.log import redacted
from projections.scanning.scan import Scan
from tests.support.awards import FEED, Awards, full, march
from tests.support.command import files_in, query, run
from tests.support.effort import slow
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, plain_file
from tests.support.reports import MARKUP, feed_of, loaded, page_of, text_of
from tests.support.transactions import action, download


def test_the_causes_add_up_to_the_net_change(tmp_path):
    first = [award("UP", "10"), award("DOWN", "50"), award("GONE", "200"), award("BACK", "30"), award("BLANK", "")]
    second = [award("UP", "17"), award("DOWN", "45"), award("BLANK", "1"), award("NEW", "60")]
    ledger = loaded(tmp_path, first, second, [*second, award("BACK", "20")], feed=feed_of(tmp_path, "snapshot"))
    text = text_of(page_of(ledger, tmp_path))
    assert "The “plain” list: Jan 1 to Jan 3, 2026 The total fell by $147" in text
    assert "went from $290.00 to $143.00. Awards joining or leaving the list made -$140.00 of that" in text
    assert (
        "Raised overall (1) +$7 Cut overall (2) -$15 First seen (1) +$60 Left the list (1) -$200 "
        "Amount removed or filled in (1) +$1 "
    ) in text
    assert "That leaves out 2 changes that cancelled out." in text
    assert "Cut from $30 to $20 on Jan 3. BACK -$10" in text
    assert "amount 30 → 20 +$20.00 Came back: +$30.00 Cut: -$10.00 Stood at $20.00 afterwards" in text

    def told(signal):
        return text_of(page_of(ledger, tmp_path, "--signal", signal))

    assert "These changes took off $15 " in told("cut")
    assert "These changes took off $200 " in told("left")


@pytest.mark.slow
def test_a_report_of_one_kind_counts_no_award_that_came_and_went(tmp_path):
    days = [award("A", "10"), award("GONE", "7")], [award("A", "9"), award("BRIEF", "500")], [award("A", "30")]
    ledger = loaded(tmp_path, *days, feed=feed_of(tmp_path, "snapshot"))
    text = text_of(page_of(ledger, tmp_path, "--signal", "left,cut"))
    assert "These changes took off $8 " in text
    assert "Raised overall (1) -$1 Left the list (1) -$7 Awards are counted by where each began and ended, but" in text


@pytest.mark.slow
def test_a_cut_is_not_set_off_against_a_first_sighting_or_a_blank(tmp_path):
    days = [award("A", "100000")], [award("A", "TBD"), award("B", "900")], [award("A", "1000"), award("B", "400")]
    text = text_of(page_of(loaded(tmp_path, *days), tmp_path))
    assert "Known awards fell by $99,500 " in text
    assert "Coverage widened by 1 award not seen before, worth $900." in text
    assert "Cut from $100,000 to $1,000 on Jan 3. A -$99,000 S1 Cut from $900 to $400 on Jan 3. B -$500" in text
    assert "Largest increases" not in text


def test_rows_with_no_id_are_a_cause_and_the_amount_has_the_feeds_name(tmp_path):
    feed = feed_of(tmp_path, "snapshot", more="[keys]\nrepeated = 'keep'")
    feed.write_text(f"amount_name = 'claimed savings'\n{feed.read_text()}")
    last = [award("A", "10"), award("A", "4"), award("", "3")]
    ledger = loaded(tmp_path, last[:1], [*last, award("", "9")], last, feed=feed)
    text = text_of(page_of(ledger, tmp_path))
    assert "the claimed savings went from $10.00 to $17.00" in text
    assert "Rows with no id of their own (5) +$7 " in text
    assert not re.search(
        "(?i)obligat|committed|Left the list|Leaving the list does|Came and went|Largest decreases", text
    )


def test_only_what_lasted_and_was_large_enough_is_told_with_its_fields(tmp_path):
    days = ([award("A", a), award("B", b), award("C", c)] for a, b, c in ("999", "999", "528", "598"))
    ledger = loaded(tmp_path, *days)
    text = text_of(page_of(ledger, tmp_path, "--from", "1d", "--lasted", 1, "--min", 2))
    assert "These changes took off $4 " in text
    assert "Showing 1 of 1 change, largest first. Clear" in text
    assert "A S1 Jan 3, 2026 Cut amount 9 → 5 -$4.00" in text
    assert "First seen" not in page_of(ledger, tmp_path, "--lasted", 1).partition("<script")[0]


def test_a_small_change_to_a_large_award_is_not_rounded_away(tmp_path):
    ledger = loaded(tmp_path, [award("A", "10000000")], [award("A", "10000123")])
    assert "Raised by $123 to $10M on Jan 2." in text_of(page_of(ledger, tmp_path))


def test_a_start_and_filters_narrow_every_figure(tmp_path):
    def release(amount):
        return [award("A", amount, "Acme", agency="Navy"), award("B", f"{amount}0", "Bolt", agency="Army")]

    ledger = loaded(tmp_path, *map(release, "974"), feed=feed_of(tmp_path, roles="agency = 'agency'"))
    page = page_of(ledger, tmp_path, "--from", "1d", "--agency", "navy", "--signal", "cut")
    assert 'Jan 2 to Jan 3, 2026 Only the kind “Cut”; agency "navy" These changes took off $3 ' in text_of(page)
    assert "Showing 1 of 1 change" in text_of(page)
    assert "Army" not in page
    assert "No change matches" in text_of(page_of(ledger, tmp_path, "--signal", "raised"))
    assert "Since Jan 3, 2026 Nothing changed" in text_of(page_of(ledger, tmp_path, "--from", "2026-01-03"))
    assert "end_date" in run("report", ledger.url, tmp_path / "x.html", "--signal", "extended", expect=1).err


def eventful(folder, releases, other, amount, count):
    """Acme's award always has the same history. The arguments vary the other awards, and all that is said of them."""

    def rows(day):
        theirs = {"supplier": other, "name": other, "agency": other, "note": f"{other}{day}"}
        others = [full(f"{other}{n}", amount * day, **theirs) for n in range(count + day)]
        return [full("A", f"{9 - day}0"), *others, *(full(f"{other}?{n}", "TBD", **theirs) for n in range(count))]

    awards = Awards(folder, feed=FEED.format(releases=releases).replace('releases = ""', ""))
    ledger, why = awards.ledger, f"{other} had {amount}"
    for day in (1, 2, 4, 5):
        ledger.append(plain_file(folder, march(day), rows(day)))
    ledger.append(plain_file(folder, march(6), rows(6)[:1]), accept_truncated=why)
    ledger.replace(plain_file(folder / "again", march(6), rows(7)[:2]), reason=why, accept_truncated=why)
    ledger.backfill(plain_file(folder, march(3), rows(3)), reason=why)
    ledger.withdraw(march(4), reason=why)
    for day in (7, 8):
        twice = [*rows(day), full(f"{other}0", "1")]
        assert other in run("append", ledger.url, plain_file(folder, march(day), twice), expect=1).err
        if day == 7:
            ledger.withdraw(march(day), reason=why)
    return ledger


@pytest.mark.parametrize(
    ("releases", "filters"),
    [
        ("snapshot", ["--agency navy --from checkpoint:5", "--watch watch.txt --signal raised"]),
        slow("", ["--supplier acme", "--award A --from 99d"]),
        slow("window", ["--agency navy --from checkpoint:5"]),
    ],
)
def test_a_filtered_report_is_the_same_whatever_the_other_awards_are(tmp_path, monkeypatch, releases, filters):
    monkeypatch.chdir(tmp_path)
    one, two = eventful(tmp_path / "1", releases, "Bolt", "7", 1), eventful(tmp_path / "2", releases, "Cog", "3", 2)
    (tmp_path / "watch.txt").write_text("P-A\n")
    assert "Bolt had 7" in page_of(one, tmp_path)
    for options in map(str.split, [*filters, "--signal cut"]):
        pages = [page_of(each, tmp_path, *options).replace(each.history().head, "") for each in (one, two)]
        assert pages[0] == pages[1], options
    text = text_of(pages[0])
    assert "These changes took off $60" in text
    for words in ("Mar 6, 2026 was replaced", "Mar 4, 2026 was withdrawn", "Mar 8, 2026, Mar 7, 2026 failed a check"):
        assert words in text


@pytest.mark.slow
def test_the_signal_any_leaves_nothing_out(tmp_path):
    ledger = loaded(tmp_path, [award("A")], [award("A", "2")])
    assert page_of(ledger, tmp_path, "--signal", "any") == page_of(ledger, tmp_path)


def test_a_supplier_spelt_two_ways_has_the_name_that_the_suppliers_view_gives_it(tmp_path):
    def release(amount):
        return [award("A", amount, name="Zeta"), award("B", amount, name="Acme")]

    ledger = loaded(tmp_path, *map(release, "15"), feed=feed_of(tmp_path, roles="supplier_name = 'name'"))
    assert query(ledger.url, "SELECT supplier_name FROM suppliers") == [{"supplier_name": "Acme"}]
    assert "Acme 2 changes +$8" in text_of(page_of(ledger, tmp_path))


def test_a_period_across_a_revision_has_the_true_net_change(tmp_path):
    ledger = loaded(tmp_path, [award("A", "10")], [award("A", "15")])
    ledger.withdraw("2026-01-02", reason="a test")
    text = text_of(page_of(ledger, tmp_path, "--from", "checkpoint:2"))
    assert "went from $15.00 to $10.00. Corrections took back 1 change reported earlier." in text
    ledger.append(plain_file(tmp_path, "2026-01-03", [award("B", "7")]))
    text = text_of(page_of(ledger, tmp_path, "--from", "checkpoint:2"))
    assert "went from $15.00 to $17.00" in text
    assert "First seen (1) +$7 Corrections -$5" in text


@pytest.mark.slow
def test_a_period_may_start_before_a_measure_was_added(tmp_path):
    ledger = loaded(tmp_path, [award("A", "7")])
    run("feed", "correct", ledger.url, "--feed", feed_of(tmp_path, more='[measures]\nloan = "amount"'), "--reason", "x")
    assert "files are read was corrected" in text_of(page_of(ledger, tmp_path, "--from", "checkpoint:1"))


def test_corrections_are_told_by_their_days_with_what_they_did_to_the_figures(tmp_path):
    ledger = loaded(tmp_path, *([award("A", amount), award("B", amount, "Bolt")] for amount in ("10", "30", "15")))

    def told(*options):
        lead = page_of(ledger, tmp_path, *options).partition('id="corrected"')[2].partition("</div>")[0]
        assert not re.search("checkpoint|edition|version|--", lead)
        return text_of(lead)

    assert told() == ""
    ledger.withdraw("2026-01-02", reason="a test file")
    assert "Jan 2, 2026 was withdrawn. That moved the total for Jan 2, 2026 from $60.00 to $20.00. Reason: a" in told()
    assert re.search("is the same as first reported on .* The closing total has not changed.", told())
    reissue = plain_file(tmp_path / "again", "2026-01-03", [award("A", "12"), award("B", "14", "Bolt")])
    ledger.replace(reissue, reason="a typo")
    assert re.search(
        r"Jan 3, 2026 was replaced.* was \+\$10.00 when .* now \+\$6.00.* first reported as \$30.00", told()
    )
    assert re.findall(r"\$[\d.]+\d", told("--supplier", "bolt")) == ["$5.00", "$4.00"]
    for day in "45":
        ledger.append(plain_file(tmp_path, f"2026-01-0{day}", [award("A", day)]))
    assert "Jan 2, 2026 was withdrawn" in told()
    assert told("--from", "1d") == ""


def test_a_termination_is_news_when_its_transaction_is_stored(tmp_path):
    ledger = loaded(tmp_path, [award("CONT_AWD_A")], [award("CONT_AWD_A", "5"), award("B", supplier="")])
    ended = action("CONT_AWD_A", day="2026-01-02", action_type_code="F")
    run("transactions", ledger.url, "--file", download(tmp_path, "2026-01-05", [ended]))
    text = text_of(page_of(ledger, tmp_path, "--from", "checkpoint:2"))
    assert "The total stayed the same" in text
    assert "Raised" not in text
    assert "Jan 2, 2026 Terminated A transaction terminated it on Jan 2, 2026." in text
    assert "S1 1 change +$4 None given 1 change +$1" in text_of(page_of(ledger, tmp_path))


def test_a_day_reads_only_that_days_segment_once_its_field_changes_exist(tmp_path, monkeypatch):
    ledger = loaded(tmp_path, *([award("A", day), award(f"N{day}")] for day in "1234"))
    page, read = page_of(ledger, tmp_path, "--from", "1d"), set()

    def spying(real):
        return lambda scan, releases, *rest: read.update(releases) or real(scan, releases, *rest)

    for name in ("narrow", "wide"):
        monkeypatch.setattr(Scan, name, spying(getattr(Scan, name)))
    assert page_of(ledger, tmp_path, "--from", "1d") == page
    assert read == {3}


def test_the_right_sum_and_the_naive_one_have_their_coverage(tmp_path):
    ledger = loaded(tmp_path, [award("A", "100"), award("B", ""), award("C", "n/a")], [award("A", "80")])
    text = text_of(page_of(ledger, tmp_path))
    assert "$80.00 in 3 awards: 1 with an amount, 1 blank, 1 unreadable." in text
    assert "$180.00, which is 2.2 times as much. That is 4 rows: 2 with an amount, 1 blank, 1 unreadable." in text
    assert "These figures may be incomplete. 1 amount could not be read." in text
    assert "newest edition alone" not in text


def test_a_further_measure_is_shown_and_a_missing_one_is_not(tmp_path):
    feed = feed_of(tmp_path, more="[measures]\nloan_face_value = 'loan'")
    ledger = loaded(
        tmp_path, [award("A", "0", loan="5")], [award("A", "0", loan="3"), award("B", "0", loan="700")], feed=feed
    )
    text = text_of(page_of(ledger, tmp_path))
    assert "Also reported for known awards: Loan face value revised down $2 " in text
    assert "First seen Loan face value: +$700.00" in text
    assert "Loan face value 2 awards, each with an amount $703.00" in text
    assert not re.search("Paid so far|Ceiling|Current value|(?i:agency)|Left|Came back", text)


@pytest.mark.parametrize("name", ["moved", slow("net")])
def test_a_measure_may_have_a_name_that_the_ranking_uses_too(tmp_path, name):
    feed = feed_of(tmp_path, more=f"[measures]\n{name} = 'other'")
    ledger = loaded(tmp_path, [award("A", "10", other="1")], [award("A", "17", other="900")], feed=feed)
    assert "Raised from $10 to $17 on Jan 2. A +$7" in text_of(page_of(ledger, tmp_path))


def test_an_accepted_truncation_is_on_the_first_screen(tmp_path):
    ledger = loaded(tmp_path, [award(key) for key in "ABC"], feed=feed_of(tmp_path, "snapshot"))
    run("append", ledger.url, plain_file(tmp_path, "2026-01-02", [award("A")]), "--accept-truncated", "two closed")
    text = text_of(page_of(ledger, tmp_path))
    assert text.index("The data for Jan 2, 2026 seemed cut short") < text.index("Largest decreases")
    assert (
        "The edition of Jan 2, 2026 seemed cut short, and was used all the same. The reason given: two closed" in text
    )


@pytest.mark.parametrize(("limit", "value"), [("MOST_CHANGES", 6), slow("MOST_CHARACTERS", 70)])
def test_a_full_list_says_so_and_keeps_the_largest_of_each_kind(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(listing, limit, value)
    monkeypatch.setattr(listing, "MOST_OF_A_KIND", (2,))
    releases = ([*(award(f"A{n}", n * day) for n in range(1, 7)), award("QUIET", note=day)] for day in (1, 2))
    text = text_of(page_of(loaded(tmp_path, *releases), tmp_path))
    assert "Raised overall (6) +$21" in text
    assert "This list has 3 of the 7 changes: the 2 largest of each kind." in text
    assert re.findall(r"(\w+) S1 Jan 2", text) == ["A6", "A5", "QUIET"]


def test_versions_quarantines_and_caveats_are_told_and_all_text_is_escaped(tmp_path):
    feed = tmp_path / "feed.toml"
    feed.write_text(f"caveats = ['Mind {MARKUP}']\n{MANIFESTED.read_text()}")
    publisher, ledger = Publisher(tmp_path / "releases"), Ledger.init(tmp_path / "ledger", feed)
    for day, amount in enumerate("1223", 1):
        publisher.publish(f"2026-01-0{day}", award(MARKUP, amount, MARKUP, MARKUP, **{MARKUP: MARKUP * day}))
    publisher.publish("2026-01-05", *[award(MARKUP, **{MARKUP: ""})] * 2)
    run("append", ledger.url, publisher.folder, "--pins", publisher.pins, expect=1)
    ledger.withdraw("2026-01-04", reason=f"Because {MARKUP}")
    page = page_of(ledger, tmp_path, "--title", MARKUP)
    assert "<img" not in page
    assert page.count("</script>") == 2
    assert "<!--" not in page
    assert str(tmp_path) not in page
    for words in (
        f"Jan 4, 2026 was withdrawn. Reason: Because {MARKUP}",
        "Data sent for Jan 5, 2026 failed a check and was refused",
        "occurs twice",
        f"Mind {MARKUP}",
        "In 1 row that the source's own fingerprint calls unchanged, details differ",
    ):
        assert words in text_of(page)


def test_no_reason_gives_away_a_path_or_an_operator(tmp_path, monkeypatch):
    monkeypatch.setenv("AWARD_LEDGER_ACTOR", "nightly-loader")
    ledger = loaded(tmp_path, [award("A")], [award("A", "2")])
    ledger.withdraw("2026-01-02", reason=f"nightly-loader put a bad file in {ledger.url}, it seems")
    run("append", ledger.url, plain_file(tmp_path, "2026-01-03", b"id,amount\n\xff,1,2\n"), expect=1)
    page = page_of(ledger, tmp_path)
    assert "[an operator] put a bad file in [a path], it seems" in page
    assert "Files that failed a check Jan 3, 2026 Refused, and not yet settled" in text_of(page)
    assert not re.search(f"nightly-loader|{tmp_path.name}", page)


@pytest.mark.parametrize(
    ("reason", "told"),
    [
        ("see /srv/data/a.csv.", "see [a path]."),
        ("from ~/My Files/a.csv again", "from [a path] again"),
        (r"in C:\Users\x\a.csv", "in [a path]"),
        ("(s3://bucket/ledger)", "([a path])"),
        ("'/srv/a b c d e.csv' was bad", "'[a path]' was bad"),
        ("and/or 3/20/2026, 1 / 2, https://example.com/notice/1", None),
    ],
)
def test_paths_are_told_from_other_slashes(reason, told):
    assert redacted(reason, []) == (told or reason)


def test_a_checkpoint_always_gives_the_same_page(tmp_path):
    ledger = loaded(tmp_path, [award("A")], [award("A", "2")])
    page = page_of(ledger, tmp_path)
    ledger.withdraw("2026-01-02", reason="a test")
    assert page_of(ledger, tmp_path) != page
    assert page_of(ledger, tmp_path, "--checkpoint", 2) == page
    assert "Everything up to Jan 1, 2026 The total is $1" in text_of(
        page_of(ledger, tmp_path, "--checkpoint", 2, "--edition", "2026-01-01")
    )


def test_an_empty_ledger_and_an_empty_release_have_reports(tmp_path):
    assert "No editions yet" in page_of(loaded(tmp_path), tmp_path)
    assert "Nothing changed" in page_of(loaded(tmp_path, []), tmp_path)


def test_a_feed_with_only_a_key_has_no_word_of_money_or_suppliers(tmp_path):
    feed = tmp_path / "feed.toml"
    feed.write_text(PLAIN.read_text().partition("obligated")[0])
    text = text_of(page_of(loaded(tmp_path, [award("A")], [award("A", note="x")], feed=feed), tmp_path))
    assert "note blank → x" in text
    assert not re.search(r"(?i)\$|obligat|supplier", text)


@pytest.mark.parametrize("name", ["awards_2026-01-01.csv", "missing/report.html"])
def test_a_file_that_cannot_be_a_report_is_left_alone(tmp_path, name):
    ledger = loaded(tmp_path, [award("A")])
    files = files_in(tmp_path)
    run("report", ledger.url, tmp_path / name, expect=2)
    assert files_in(tmp_path) == files


@pytest.mark.parametrize(("count", "bars", "each"), [(1, 1, 1), (6, 6, 1), (364, 52, 7), (3640, 130, 28)])
def test_bars_stay_few_and_true_to_scale(count, bars, each):
    figures = {"increase": Decimal(60), "decrease": Decimal(-20)}
    chart = charts.money_bars({day_after("2026-01-01", n): figures for n in range(count)})
    assert (len(chart.bars), chart.editions_each) == (bars, each)
    (_, down_top, down), (_, up_top, up) = chart.bars[-1].blocks
    assert (up, up_top + up) == pytest.approx((3 * down, down_top), abs=0.05)
    assert chart.bars[0].key.split("/")[-1] == day_after("2026-01-01", each - 1)
    assert 1 <= len(chart.x_ticks) <= 8


def test_amounts_at_a_glance():
    amounts = ["0.25", "12", "-48200.49", "999999.99", "6123456", "999999999"]
    told = ["$0.25", "$12", "-$48,200", "$1,000,000", "$6.12M", "$1B"]
    assert [wording.about(Decimal(each)) for each in amounts] == told


def test_the_total_is_drawn_against_time_and_may_be_negative():
    chart = charts.total_line({"2026-01-01": Decimal(-1000), "2026-01-02": Decimal(0), "2026-01-05": Decimal(1500)})
    assert chart.stroke == "M4.0 100.0H27.0V60.0H96.0V0.0"
    assert [tick.text for tick in chart.y_ticks] == ["-$1K", "-$500", "$0", "$500", "$1K", "$1.5K"]


def test_a_field_that_nearly_always_changes_does_not_fill_its_groups_bar(tmp_path):
    def release(day):
        stamps = [{MARKUP: f"{day if number else 0}"} for number in range(30)]
        return [award(f"A{n}", note=f"{day if n < 3 else 0}", **stamp) for n, stamp in enumerate(stamps)]

    ledger = loaded(tmp_path, release(1), release(2))
    text = text_of(page_of(ledger, tmp_path))
    assert "Other 3 note (3) Left out of the bars" in text
    assert f"has it: {MARKUP} (29). 27 changes had nothing else." in text


def test_money_stays_in_the_bars_however_often_it_changes(tmp_path):
    releases = ([award(f"A{number}", amount) for number in range(30)] for amount in "12")
    text = text_of(page_of(loaded(tmp_path, *releases), tmp_path))
    assert "Financial 30 amount (30)" in text
    assert "Left out of the bars" not in text
