"""What the report says. `test_report_browser.py` has how it behaves."""

import html
import re
from decimal import Decimal

import pytest

from ledger.api import Ledger
from ledger.model.editions import day_after
from projections.report import changes, charts
from projections.views import Views
from tests.support.command import files_in, run
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, plain_file

MARKUP = '"><img src=x onerror=alert(1)></script>'


def loaded(folder, *releases, feed=PLAIN):
    ledger = Ledger.init(folder / "ledger", feed)
    for day, rows in enumerate(releases, 1):
        ledger.append(plain_file(folder, f"2026-01-0{day}", rows))
    return ledger


def page_of(ledger, folder, *options):
    run("report", ledger.url, folder / "report.html", *options)
    return (folder / "report.html").read_text(encoding="utf-8")


def text_of(page):
    return " ".join(html.unescape(re.sub(r"(?s)<(style|script)>.*?</\1>|<[^>]*>", " ", page)).split())


def test_the_right_sum_stands_beside_the_naive_one_with_coverage(tmp_path):
    ledger = loaded(tmp_path, [award("A", "100"), award("B", ""), award("C", "n/a")], [award("A", "80")])
    text = text_of(page_of(ledger, tmp_path))
    assert "$80.00 as latest observed 3 awards: 2 nonblank, 1 parsed" in text
    assert "$180.00 is 2.2 times as much 4 rows: 3 nonblank, 2 parsed" in text
    assert "These figures may be incomplete. 1 unparsed amount." in text
    assert "1 deobligation, -$20.00 in all" in text


def test_each_change_has_every_reason_that_fits(tmp_path):
    first = [award(key, "5") for key in "ABCDEF"]
    second = [award("A", "9"), award("B", "2", "S2"), award("C", ""), award("D", "5", note="x"), award("E", "5.0")]
    with Views(loaded(tmp_path, first, second)) as views:
        found = changes.changes(views)
    assert [(each.award_id, each.reasons, each.net_change) for each in found.queue] == [
        ("A", ["Rise"], 4),
        ("B", ["Supplier changed", "Deobligation"], -3),
        ("D", ["Other fields"], 0),
        ("C", ["Amount missing"], None),
    ]
    assert (found.rises.total, found.deobligations.total) == (4, -3)
    assert [(each.name, each.updates) for each in found.groups] == [("financial", 3), ("other", 2)]


def test_a_full_queue_says_so_and_keeps_changes_that_move_no_money(tmp_path):
    def release(day):
        wide = {f"column_{number}": f"{day}" * 300 for number in range(8)}
        return [award(f"A{number}", f"{number * day + day}", **wide) for number in range(1200)] + [
            award("QUIET", **wide)
        ]

    page = page_of(loaded(tmp_path, release(1), release(2)), tmp_path)
    assert "1,000 of 1,201 changes" in text_of(page)
    assert [f">{key}<" in page for key in ("QUIET", "A1199", "A201", "A200")] == [True, True, True, False]
    assert len(page.encode()) < 5_000_000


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
    assert page.count("</script>") == 1
    assert str(tmp_path) not in page
    for words in (
        f"Withdrew 2026-01-04. Reason: Because {MARKUP}",
        "1 edition in quarantine",
        "occurs twice",
        f"Mind {MARKUP}",
        "Fields changed in 1 row whose hash did not",
    ):
        assert words in text_of(page)


def test_a_checkpoint_always_gives_the_same_page(tmp_path):
    ledger = loaded(tmp_path, [award("A")], [award("A", "2")])
    page = page_of(ledger, tmp_path)
    ledger.withdraw("2026-01-02", reason="a test")
    assert page_of(ledger, tmp_path) != page
    assert page_of(ledger, tmp_path, "--checkpoint", 2) == page
    assert "1 edition of the plain feed" in text_of(
        page_of(ledger, tmp_path, "--checkpoint", 2, "--edition", "2026-01-01")
    )


def test_an_empty_ledger_and_an_empty_release_have_reports(tmp_path):
    assert "No editions yet" in page_of(loaded(tmp_path), tmp_path)
    assert "0 awards: 0 nonblank, 0 parsed" in page_of(loaded(tmp_path, []), tmp_path)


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


@pytest.mark.parametrize(("count", "bars", "each"), [(1, 1, 1), (6, 6, 1), (365, 53, 7), (3650, 131, 28)])
def test_bars_stay_few_and_true_to_scale(count, bars, each):
    editions = [
        {"edition": day_after("2026-01-01", n), "new": 30, "unchanged": 60, "updated": 10} for n in range(count)
    ]
    chart = charts.label_bars(editions)
    assert (len(chart.bars), chart.editions_each) == (bars, each)
    assert chart.y_ticks[-1] == charts.Tick(0, "100")
    assert all(bar.parts == [("unchanged", 0, 60), ("new", 60, 30), ("updated", 90, 10)] for bar in chart.bars)
    assert 1 <= len(chart.x_ticks) <= 8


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
    assert f"changes it: {MARKUP} (29). 27 updates changed nothing else." in text


def test_money_stays_in_the_bars_however_often_it_changes(tmp_path):
    releases = ([award(f"A{number}", amount) for number in range(30)] for amount in "12")
    with Views(loaded(tmp_path, *releases)) as views:
        found = changes.changes(views)
    assert ([(each.name, each.updates) for each in found.groups], found.routine) == ([("financial", 30)], None)
