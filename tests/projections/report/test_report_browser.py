"""The report in headless Chromium, which may open files and nothing else."""

import csv
import random
import re
import shutil
from decimal import Decimal

import pytest

from ledger import Ledger
from ledger.model.editions import day_after
from projections.cli.demo.tour import build_demo
from projections.report import listing
from tests.support.effort import SEED
from tests.support.releases import NASA, PLAIN, award
from tests.support.reports import MARKUP, feed_of, loaded, report_of

pytestmark = pytest.mark.browser

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
CROWDED_LABELS = """() => [...document.querySelectorAll(".plot")].filter((plot) => {
    const boxes = [...plot.querySelectorAll(".x")].map((x) => x.getBoundingClientRect()).filter((box) => box.width);
    return !boxes.length || boxes.some((box, n) => n && box.left < boxes[n - 1].right);
}).length"""
CUT_OFF = """() => [...document.querySelectorAll("main *")].filter((each) => {
    const [box, card] = [each, each.parentElement.closest(".card, main")].map((one) => one.getBoundingClientRect());
    return box.width && (box.right > card.right + 1 || box.left < card.left - 1);
}).map((each) => each.outerHTML.slice(0, 80))"""
SMALLEST_TYPE = """() => Math.min(...[...document.querySelectorAll("body *")]
    .filter((each) => each.checkVisibility()).map((each) => parseFloat(getComputedStyle(each).fontSize)))"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    assert shutil.which("chromium"), "These tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a report. Any dialog, error or request for anything else fails the test."""
    events, contexts = [], []

    def open_report(path, width=1200, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, **options))
        page = contexts[-1].new_page()
        page.route(lambda url: not url.startswith("file:"), lambda route: route.abort())
        page.on("request", lambda request: request.url.partition("#")[0] == path.as_uri() or events.append(request.url))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error))
        page.goto(path.as_uri())
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert events == []


@pytest.fixture(scope="module")
def demo_ledger(tmp_path_factory):
    return build_demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="module")
def demo(demo_ledger, tmp_path_factory):
    return report_of(demo_ledger, tmp_path_factory.mktemp("report"))


def texts(page, selector):
    return page.locator(f"#rows {selector}").all_inner_texts()


def matching(page):
    return int(re.search(r"Showing [\d,]+ of ([\d,]+)", page.inner_text("#shown"))[1].replace(",", ""))


def total(page):
    return Decimal(re.sub("[$,]", "", re.search(r"Total of .*?: (\S+)\.", page.inner_text("#shown"))[1]))


def assert_figures_are_their_rows(page):
    """Each amount of the first screen, against the list that its link leads to."""
    for each in page.locator("a.cause, #lead .ranking li").all():
        exact = each.locator(".n").evaluate("(n) => n.querySelector('b')?.title ?? '0'")
        each.locator("b").first.click()
        assert total(page) == Decimal(re.sub("[$,]", "", exact)), each.inner_text()


def show_all(page):
    while page.is_visible("#more"):
        page.click("#more")


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate(CROWDED_LABELS) == 0


def test_the_first_screen_says_what_changed_and_has_none_of_our_terms(visit, demo):
    page = visit(demo)
    lead = " ".join(page.inner_text("#lead").split())
    assert lead.startswith("The “webtruffle” data: Aug 24 to Aug 29, 2026 Known awards fell by $732,801")
    assert "Raised overall (6) +$295,275 Cut overall (15) -$1.03M First seen (215) +$37.02M" in lead
    largest_cuts = ["-$320,990", "-$179,741", "-$139,989", "-$130,303", "-$61,446"]
    assert page.locator("#decreases .n").all_inner_texts() == largest_cuts
    assert "Cut from $1.07M to $748,974 on Aug 25." in lead
    assert not re.search("(?i)naive|checkpoint|edition|release|membership|observed|feed|ledger", lead)
    box = page.locator("#lead").bounding_box()
    assert box["y"] + box["height"] < 900


def test_nasas_flicker_is_listed_and_stays_off_the_first_screen(visit, samples, real_expected, tmp_path):
    feed = tmp_path / "feed.toml"
    feed.write_text(f"releases = 'snapshot'\n{NASA.read_text()}")
    ledger = Ledger.init(tmp_path / "ledger", feed)
    ledger.append(samples / "real" / "nasa")
    page = visit(report_of(ledger, tmp_path))
    assert "to $78,383,319.16" in page.inner_text("#net")
    for kind in ("left", "returned", "cut", "raised"):
        page.select_option("[name=kind]", kind)
        assert matching(page) == real_expected["nasa_as_snapshots"]["signals"][kind]
    lead = " ".join(page.inner_text("#lead").split())
    assert "Raised overall (3) +$826,909 Left the list (19) -$200.28M Came and went (6) $0" in lead
    assert "Paid so far up $2.29M" in lead
    assert_figures_are_their_rows(page)


def test_downloads_with_no_update_are_told_as_wider_coverage(visit, samples, tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", "usaspending")
    ledger.append(samples / "real" / "downloads")
    page = visit(report_of(ledger, tmp_path))
    assert page.inner_text("#lead h2") == "No known award changed"
    assert "Coverage widened by 1,023 awards not seen before, worth $147.06M" in page.inner_text("#net")


@pytest.mark.parametrize("options", [[], ["--signal", "cut,left"], ["--lasted", 1]])
def test_in_a_random_history_every_figure_is_the_sum_of_its_rows(visit, tmp_path, options):
    chance, amounts = random.Random(SEED), ["100", "100", "100", "70", "250", "TBD"]
    days = [[award(n, chance.choice(amounts)) for n in range(60) if chance.random() < 0.75] for _ in range(6)]
    page = visit(report_of(loaded(tmp_path, *days, feed=feed_of(tmp_path, "snapshot")), tmp_path, *options))
    assert page.locator("p.cause").count() == 0  # nothing is unexplained
    assert_figures_are_their_rows(page)
    if not options:
        first, last = ({row["id"]: row["amount"] for row in days[at]} for at in (0, -1))
        gone = [first[key] for key in first.keys() - last.keys()]
        page.click(f"#causes >> text=Left the list ({len(gone)})")
        assert total(page) == -sum(int(each) for each in gone if each != "TBD")


def test_an_award_that_returns_lower_is_a_cut_of_the_difference(visit, tmp_path):
    days = [
        [award("A", "1000000"), award("B", "9000")],
        [award("B", "4000")],
        [award("A", "999000"), award("B", "4000")],
    ]
    page = visit(report_of(loaded(tmp_path, *days, feed=feed_of(tmp_path, "snapshot")), tmp_path))
    page.select_option("[name=kind]", "cut")
    page.select_option("[name=order]", "largest")
    assert (texts(page, ".n b"), total(page)) == (["-$5,000.00", "-$1,000.00"], -6000)


def test_the_csv_has_all_matching_rows_and_their_text_stays_text(visit, tmp_path):
    names = {"0012": "=1+1", "12E3": 'Café, "Z"\nInc', "1234567890123456789": "@x", "3-4": "-2", "77": "Plain"}
    names |= {f"A{n}": "S" for n in range(25)}
    days = (
        [*(award(key, amount, name) for key, name in names.items()), award("UP", up)] for amount, up in ("91", "12")
    )
    page = visit(report_of(loaded(tmp_path, *days), tmp_path))
    page.select_option("[name=kind]", "cut")
    with page.expect_download() as download:
        page.click("#csv")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert sum(Decimal(row["Change"]) for row in rows) == total(page) == -8 * 30
    assert {row["Award"]: row["Supplier id"] for row in rows[:5]} == {
        "'0012": "'=1+1",
        "'12E3": 'Café, "Z"\nInc',
        "'1234567890123456789": "'@x",
        "'3-4": "'-2",
        "77": "Plain",
    }


def test_search_ignores_punctuation_and_finds_an_amount_as_it_is_shown(visit, tmp_path):
    days = (
        [award("80-NS-1", amount, "A.B.C., Inc."), award("B", other)]
        for amount, other in (("1069964", 1), ("748974.4", 2))
    )
    page = visit(report_of(loaded(tmp_path, *days), tmp_path))
    amounts = ("$1.07M", "$748,974", "$748,974.40", "-$320,989.60", "320,990")
    for name, text in (("supplier", "abc inc"), ("award", "80ns 1"), *(("text", each) for each in amounts)):
        page.fill(f"[name={name}]", text)
        assert texts(page, ".award") == ["80-NS-1"], text
        page.fill(f"[name={name}]", "")
    page.fill("[name=text]", "$748,975")
    assert texts(page, ".award") == []


def test_no_link_leads_to_an_empty_list(visit, tmp_path):
    days = ([award("A", amount), award("B", "99", "Quiet")] for amount in "112")
    page = visit(report_of(loaded(tmp_path, *days), tmp_path))
    assert page.locator("[data-filters]:not([href])").count() == 3  # the quiet supplier, and the quiet day's two bars
    for link in page.locator("[data-filters][href]").all():
        link.click()
        assert matching(page) == 1


def test_the_address_keeps_the_filters_and_says_which_it_does_not_know(visit, demo):
    page = visit(demo, permissions=["clipboard-read", "clipboard-write"])
    page.select_option("[name=kind]", "cut")
    page.click("nav >> text=Totals")
    page.reload()
    assert (matching(page), page.url.partition("#")[2]) == (16, "totals?kind=cut")
    assert abs(page.locator("#totals").bounding_box()["y"]) < 50
    page.click("#copy")
    page.locator("#copied", has_text="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == f"{demo.as_uri()}#changes?kind=cut"
    assert not page.is_visible("#unknown")
    page.goto(f"{demo.as_uri()}#changes?kind=left&colour=red&award=DEMO0032")
    page.locator("#unknown", has_text="no such filter as kind=left or colour=red").wait_for()
    assert {*texts(page, ".award")} == {"DEMO0032"}


def test_the_keyboards_focus_follows_a_link_and_show_more(visit, demo):
    page = visit(demo)
    page.press("a.cause >> nth=2", "Enter")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.name") == "supplier"
    page.press("#more", "Enter")
    assert page.locator("#rows li:nth-child(21):focus").count() == 1
    page.press("#clear", "Enter")
    assert page.evaluate("document.activeElement.id") == "changes"


def test_on_a_phone_a_rows_two_amounts_are_told_apart(visit, demo):
    page = visit(demo, 390)
    page.select_option("[name=kind]", "other")
    assert re.fullmatch(r"No money moved\nStood at \$[\d,.]+ afterwards", texts(page, ".n")[0])


def test_two_totals_have_equal_weight_where_the_feed_does_not_say(visit, tmp_path):
    page = visit(report_of(loaded(tmp_path, [award("A", "5")], [award("B", "3")], feed=PLAIN), tmp_path))
    ever, newest = (page.locator(f"#{name} .big") for name in ("ever-seen", "newest-alone"))
    assert (ever.inner_text(), newest.inner_text()) == ("$8", "$3")
    assert page.inner_text("#lead h2") == "The total rose by $3 or fell by $2"
    assert [ever.bounding_box()[key] for key in ("y", "width", "height")] == [
        newest.bounding_box()[key] for key in ("y", "width", "height")
    ]
    assert ever.bounding_box()["y"] < 900


def test_bars_agencies_suppliers_and_the_largest_lead_to_their_rows(visit, demo):
    page = visit(demo)
    page.click("#count-chart a >> nth=1")
    show_all(page)
    assert texts(page, "time") == ["Aug 26, 2026"] * 51
    assert page.locator("#changes").bounding_box()["y"] < 50
    for ranking, line in (("#by-supplier", 0), ("#by-agency", 1)):
        name, count = (page.inner_text(f"{ranking} li {part}") for part in ("a", ".count"))
        page.click(f"{ranking} a")
        show_all(page)
        assert texts(page, "li > div:first-child .sub")[line::2] == [name] * int(count.split()[0])
    page.click("#decreases a")
    assert {*texts(page, ".award")} == {"DEMO0032"}
    page.click("#groups >> text=Financial")
    assert matching(page) == 23
    page.click("#causes >> text=Cut")
    assert (matching(page), texts(page, ".n b")[0]) == (15, "-$320,990.00")


def test_back_reload_and_clear_keep_the_filters_and_the_list_in_step(visit, demo):
    page = visit(demo)

    def assert_state(kind, supplier, count):
        page.locator("#shown", has_text=f" of {count} change").wait_for(timeout=5000)
        assert [page.input_value(f"[name={name}]") for name in ("kind", "supplier")] == [kind, supplier]

    page.select_option("[name=kind]", "cut")
    page.type("[name=supplier]", "example forestry")
    both = matching(page)
    assert 0 < both < 16
    page.reload()
    assert_state("cut", "example forestry", both)
    page.goto("about:blank")
    page.go_back()
    assert_state("cut", "example forestry", both)
    page.click("#clear")
    assert_state("", "", 276)
    for state in (("cut", "example forestry", both), ("cut", "", 16), ("", "", 276)):
        page.go_back()
        assert_state(*state)
    assert not page.is_visible("#clear")


def test_a_supplier_search_gives_only_that_supplier(visit, tmp_path):
    first = [award("A", "1", "Acme"), award("B", "1", "Acme Two"), award("C", "1", "Gone"), award("D", "1", "Bolt")]
    second = [award("A", "9", "Acme"), award("B", "2", "Acme Two"), award("C", "1", "Bolt")]
    page = visit(report_of(loaded(tmp_path, first, [*second, award("D", "1", "Bolt", "for Acme")]), tmp_path))
    page.fill("[name=supplier]", "acme")
    assert texts(page, ".award") == ["A", "B"]
    page.click("#by-supplier a")
    assert texts(page, ".award") == ["A"]
    page.fill("[name=supplier]", "gone")
    assert "1 change of supplier also had that name" in page.inner_text("#shown")
    page.fill("[name=supplier]", "nobody")
    assert page.inner_text("#shown") == "No change in this report matches (Supplier: nobody)."


def test_a_supplier_search_finds_what_the_option_does_by_a_parent(visit, tmp_path):
    def rows(amount):
        return [award("A", amount, owner="Big Corp", uei="P1"), award("B", amount, "S2", owner="", uei="")]

    feed = feed_of(tmp_path, roles="supplier_parent_name = 'owner'\nsupplier_parent_uei = 'uei'")
    page = visit(report_of(loaded(tmp_path, rows("1"), rows("2"), feed=feed), tmp_path))
    for text in ("big corp", "p1"):
        page.fill("[name=supplier]", text)
        assert texts(page, ".award") == ["A"]


@pytest.mark.parametrize("has_scripts", [True, False])
def test_only_web_addresses_are_links_and_markup_stays_text(visit, tmp_path, has_scripts):
    urls = ["https://example.com/A0?a=1&b=A0", "HTTP://example.com/", "javascript:alert(1)//https://x", "//example.com"]
    rows = [award(f"A{n}", 9 - n, MARKUP, url=url) for n, url in enumerate([*urls, "file:///x", ""])]
    ledger = loaded(tmp_path, rows, feed=feed_of(tmp_path, roles="url = 'url'"))
    page = visit(report_of(ledger, tmp_path), java_script_enabled=has_scripts)
    assert [link.get_attribute("href") for link in page.locator("#rows a").all()] == urls[:2]
    assert {link.get_attribute("href") for link in page.locator("a:not([href^='#'])").all()} == {*urls[:2]}
    assert texts(page, "li > div:first-child .sub") == [MARKUP] * 6


def test_a_long_value_shows_all_that_differs_and_every_field_can_be_opened(visit, tmp_path):
    def release(day):
        note = f"{'same ' * 60}first{day} {'middle ' * 40}last{day}{' same' * 60}"
        return [award("A", note=note, **{f"z{number}": day for number in range(8)})]

    page = visit(report_of(loaded(tmp_path, release(1), release(2)), tmp_path))
    assert [texts(page, tag)[0].strip() for tag in ("del", "ins")] == [
        f"first{n} {'middle ' * 40}last{n}" for n in "12"
    ]
    assert texts(page, ".value")[0].count("same") < 20
    page.click("text=Show all the text")
    assert texts(page, ".value")[0].count("same") == 120
    assert not page.is_visible("#rows >> text=z7")
    page.click("text=5 more details")
    assert page.is_visible("#rows >> text=z7")
    page.select_option("[name=field]", label="z7")
    assert texts(page, ".field:visible")[0] == "z7"


def test_rows_that_were_left_out_are_never_said_not_to_match(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MOST_CHANGES", 3)
    monkeypatch.setattr(listing, "MOST_OF_A_KIND", (2,))
    releases = ([*(award(n, n * day, f"S{n}") for n in range(1, 5)), award("C", -day, "X")] for day in (1, 2))
    page = visit(report_of(loaded(tmp_path, *releases), tmp_path))
    page.fill("[name=supplier]", "S1")
    assert page.inner_text("#shown") == (
        "None of those listed (Supplier: S1). Another 2 changes did not fit in this file, and may match."
    )
    page.select_option("[name=kind]", "cut")  # of which none was left out
    assert page.inner_text("#shown").startswith("No change in this report matches")


def test_eleven_thousand_updates_fit_and_print_says_where_it_stops(visit, tmp_path):
    releases = ([award(f"A{n}", n * day + day, f"S{n}x") for n in range(11_000)] for day in (1, 2))
    page = visit(report_of(loaded(tmp_path, *releases), tmp_path))
    assert page.inner_text("#shown") == "Showing 20 of 11,000 changes. Total of all that match: +$60,505,500.00."
    page.fill("[name=supplier]", "S0x")
    assert texts(page, ".n b") == ["+$1.00"]
    page.click("#clear")
    printed = page.evaluate("dispatchEvent(new Event('beforeprint')), document.getElementById('shown').textContent")
    assert re.match("Showing 100 of 11,000 changes.* For the others, download the CSV", printed)


def test_sorting_tells_apart_amounts_that_a_float_cannot(visit, tmp_path):
    amounts = {"A": "900719925474099300.01", "B": "900719925474099300.02", "C": "-1234.5", "D": ""}
    ledger = loaded(tmp_path, [award(key, "0") for key in amounts], [award(*each) for each in amounts.items()])
    page = visit(report_of(ledger, tmp_path))
    for order, awards in (("rise", "BADC"), ("largest", "BACD"), ("fall", "CDAB")):
        page.select_option("[name=order]", order)
        assert "".join(texts(page, ".award")) == awards
    assert texts(page, ".n b")[:2] == ["-$1,234.50", "+$900,719,925,474,099,300.01"]


def test_without_scripts_the_list_has_the_same_rows(visit, demo):
    plain, scripted = visit(demo, java_script_enabled=False), visit(demo)
    scripted.select_option("[name=order]", "largest")
    show_all(scripted)
    assert not plain.is_visible("#controls")
    assert len(texts(plain, "li")) == 276
    for part in (".award", ".sub", ".tag", "time", ".n"):
        assert texts(plain, part) == texts(scripted, part)


def test_print_is_short_and_readable_and_has_the_caveats_first(visit, demo):
    page = visit(demo, 690)
    page.select_option("[name=kind]", "added")
    page.evaluate("addEventListener('beforeprint', () => { printed = document.querySelectorAll('#rows li').length })")
    page.pdf()
    assert (page.evaluate("printed"), len(texts(page, "li"))) == (100, 20)
    page.emulate_media(media="print")
    assert [page.is_visible(each) for each in ("#money-chart", "#shown", "#more", "nav")] == [True, True, False, False]
    assert "Kind of change: First seen" in page.inner_text("#shown")
    tops = [page.locator(f"#{name}").bounding_box()["y"] for name in ("lead", "caveats", "days", "totals", "changes")]
    assert tops == sorted(tops)
    assert page.evaluate(SMALLEST_TYPE) * 72 / 96 >= 9
    assert_fits(page)


@pytest.mark.parametrize("width", [320, 390, 830])
def test_nothing_is_cut_off_on_a_small_screen(visit, demo, width):
    page = visit(demo, width)
    page.click("#editions summary")
    assert_fits(page)


@pytest.mark.parametrize("width", [360, 1200])
def test_the_edge_corpus_script_tag_is_shown_as_text(visit, edge, tmp_path, width):
    ledger = Ledger.init(tmp_path / "ledger", "webtruffle")
    ledger.append(edge / "good", pins=edge / "good" / "pins.toml")
    page = visit(report_of(ledger, tmp_path, "--from", "99d"), width)
    show_all(page)
    assert '=HYPERLINK("x") <script>alert(1)</script>' in page.inner_text("#rows")
    assert page.locator("script").count() == 2
    assert_fits(page)


@pytest.mark.parametrize("editions", [4, 365, 3650])
def test_the_page_fits_any_screen_with_few_editions_or_many(visit, tmp_path, monkeypatch, editions):
    ledger = loaded(tmp_path, *([award("A" * 200, amount, "S" * 200)] for amount in "12"))
    # Loading ten years would take minutes, so the figures of each edition are made up.
    figures = {"increase": Decimal(10**6), "added": Decimal(900)}
    made_up = {day_after("2026-01-01", number): figures for number in range(editions)}
    monkeypatch.setattr("projections.report.period._by_edition", lambda *_: made_up)
    page = visit(report_of(ledger, tmp_path))
    for width in (320, 520, 830, 1200):
        page.set_viewport_size({"width": width, "height": 900})
        assert_fits(page)
    page.click(f"#count-chart a >> nth={1 if editions == 4 else 0}")  # the bar that holds the second day
    assert page.input_value("[name=date]").startswith("2026-01-0")
    assert matching(page) == 1
