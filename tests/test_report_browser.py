"""The report in headless Chromium, which may open files and nothing else."""

import shutil
from decimal import Decimal

import pytest

from ledger.api import Ledger
from projections.cli.demo import build_demo
from projections.report.page import write_report
from projections.views import Views
from tests.support.releases import PLAIN, award, plain_file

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
        page.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error))
        page.goto(path.as_uri())
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert events == []


def report_of(ledger, folder, **point):
    with Views(ledger, **point) as views:
        write_report(views, folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return report_of(build_demo(folder), folder)


def column(page, name):
    return page.locator("#queue tbody tr").evaluate_all("(rows, name) => rows.map((row) => row.dataset[name])", name)


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate(CROWDED_LABELS) == 0


@pytest.mark.parametrize("width", [360, 1200])
def test_the_edge_corpus_script_tag_is_shown_as_text(visit, edge, tmp_path, width):
    ledger = Ledger.init(tmp_path / "ledger", "webtruffle")
    ledger.append(edge / "good", pins=edge / "good" / "pins.toml")
    page = visit(report_of(ledger, tmp_path), width)
    assert page.get_by_text('=HYPERLINK("x") <script>alert(1)</script>').is_visible()
    assert page.locator("script").count() == 1
    assert_fits(page)


def test_the_queue_can_be_filtered(visit, demo):
    page = visit(demo)
    assert page.inner_text("#shown") == "Showing 10 of 61."
    page.select_option("#field", label="Any financial field")
    assert page.inner_text("#shown") == "Showing 10 of 23."
    page.select_option("#reason", "Deobligation")
    assert {Decimal(net) < 0 for net in column(page, "net")} == {True}
    page.fill("#search", "awd_demo0001 55000")
    assert column(page, "net") == ["-27500.00"]
    page.fill("#search", "nothing like this")
    assert page.inner_text("#shown") == "No change matches."


def test_the_queue_can_be_sorted_and_shown_in_full(visit, demo):
    page = visit(demo)
    for order, name, kind, descending in [
        ("rise", "net", Decimal, True),
        ("fall", "net", Decimal, False),
        ("balance", "balance", Decimal, True),
        ("oldest", "edition", str, False),
    ]:
        page.select_option("#order", order)
        while page.is_visible("#more"):
            page.click("#more")
        values = [*map(kind, column(page, name))]
        assert len(values) == 61
        assert values == sorted(values, reverse=descending)


def test_sorting_tells_apart_amounts_that_a_float_cannot(visit, tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    amounts = {"A": "900719925474099300.01", "B": "900719925474099300.02", "C": ""}
    ledger.append(plain_file(tmp_path, "2026-01-01", [award(key, "0") for key in amounts]))
    ledger.append(plain_file(tmp_path, "2026-01-02", [award(*each) for each in amounts.items()]))
    page = visit(report_of(ledger, tmp_path))
    page.select_option("#order", "fall")
    assert column(page, "net") == [*amounts.values()]


def test_without_scripts_the_whole_queue_is_there(visit, demo):
    page = visit(demo, java_script_enabled=False)
    assert page.locator("#queue tbody tr:visible").count() == 61
    assert not page.is_visible("#controls")


def test_print_keeps_the_charts_and_says_how_much_of_the_queue_it_has(visit, demo):
    page = visit(demo, 700)
    page.emulate_media(media="print")
    assert [page.is_visible(each) for each in ("#labels-chart", "#shown", "#more", "nav")] == [True, True, False, False]
    assert_fits(page)


@pytest.mark.parametrize("editions", [1, 4, 6, 365, 3650])
def test_the_page_fits_any_screen_with_few_editions_or_many(visit, tmp_path, monkeypatch, editions):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    ledger.append(*(plain_file(tmp_path, f"2026-01-0{n}", [award("A" * 200, n, "S" * 200)]) for n in "12"))
    # Loading ten years would take minutes, so the figures of each edition are made up.
    figures = f"""
        SELECT ('2026-01-01'::DATE + n::INTEGER)::VARCHAR AS edition, (n * 1000000)::DECIMAL(38,2) AS obligated_latest,
               n * 900 AS awards, 1000 + n AS memberships, 900 AS new, n AS unchanged, 100 AS updated
        FROM range({editions}) AS days(n)
    """
    monkeypatch.setattr("projections.report.page._EDITIONS", figures)
    page = visit(report_of(ledger, tmp_path))
    for width in (320, 520, 768, 1200):
        page.set_viewport_size({"width": width, "height": 900})
        assert_fits(page)
