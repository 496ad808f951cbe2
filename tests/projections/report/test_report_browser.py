"""The report in headless Chromium, which may open files and nothing else."""

import re
import shutil
from decimal import Decimal

import pytest

from ledger import Ledger
from ledger.model.editions import day_after
from projections.cli.demo.tour import build_demo
from projections.report import listing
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
    assert lead.startswith("Aug 24 to Aug 29, 2026 The total rose by $36.29M")
    assert "New (215) +$37.02M Raised (7) +$315,737 Cut (16) -$1.05M" in lead
    assert "Cut from $1.07M to $748,974 on Aug 25." in lead
    assert not re.search("(?i)naive|checkpoint|edition|release|membership|observed|feed|ledger", lead)
    box = page.locator("#lead").bounding_box()
    assert box["y"] + box["height"] < 900


def test_nasas_new_awards_and_absences_are_listed(visit, samples, real_expected, tmp_path):
    feed = tmp_path / "feed.toml"
    feed.write_text(f"releases = 'snapshot'\n{NASA.read_text()}")
    ledger = Ledger.init(tmp_path / "ledger", feed)
    ledger.append(samples / "real" / "nasa")
    page = visit(report_of(ledger, tmp_path))
    assert "to $78,383,319.16" in page.inner_text("#net")
    for kind in ("left", "returned", "cut", "raised"):
        page.select_option("[name=kind]", kind)
        assert matching(page) == real_expected["nasa_as_snapshots"]["signals"][kind]
    page.click("#causes >> text=New")
    assert round(sum(Decimal(re.sub("[$,]", "", net)) for net in texts(page, ".n b")), -5) == 5_300_000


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
    assert (matching(page), texts(page, ".n b")[0]) == (16, "-$320,990.00")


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
    assert page.inner_text("#shown") == "Showing 20 of 11,000 changes."
    page.fill("[name=supplier]", "S0x")
    assert texts(page, ".n b") == ["+$1.00"]
    page.click("#clear")
    printed = page.evaluate("dispatchEvent(new Event('beforeprint')), document.getElementById('shown').textContent")
    assert printed.startswith("Showing 2,000 of 11,000 changes. To print the others")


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


def test_print_has_every_matching_row_in_readable_type(visit, demo):
    page = visit(demo, 690)
    page.select_option("[name=kind]", "added")
    page.evaluate("addEventListener('beforeprint', () => { printed = document.querySelectorAll('#rows li').length })")
    page.pdf()
    assert (page.evaluate("printed"), len(texts(page, "li"))) == (215, 20)
    page.emulate_media(media="print")
    assert [page.is_visible(each) for each in ("#money-chart", "#shown", "#more", "nav")] == [True, True, False, False]
    assert "Kind of change: New" in page.inner_text("#shown")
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
