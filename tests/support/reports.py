"""Small ledgers to report on, and ways to read a report."""

import html
import re

from ledger.api import Ledger
from tests.support.command import run
from tests.support.releases import PLAIN, plain_file

MARKUP = '"><img src=x onerror=alert(1)></script><!--'


def feed_of(folder, releases="window", roles="", more=""):
    """The plain feed, with further roles and tables."""
    text = PLAIN.read_text().replace("[columns]", f"[columns]\n{roles}")
    (folder / "feed.toml").write_text(f"releases = '{releases}'\n{text}\n{more}")
    return folder / "feed.toml"


def loaded(folder, *releases, feed=None):
    ledger = Ledger.init(folder / "ledger", feed or feed_of(folder))
    for day, rows in enumerate(releases, 1):
        ledger.append(plain_file(folder, f"2026-01-0{day}", rows))
    return ledger


def report_of(ledger, folder, *options):
    run("report", ledger.url, folder / "report.html", *options)
    return folder / "report.html"


def page_of(ledger, folder, *options):
    return report_of(ledger, folder, *options).read_text(encoding="utf-8")


def text_of(page):
    text = html.unescape(re.sub(r"(?s)<(style|script)\b.*?</\1>|<[^>]*>", " ", page))
    return " ".join(text.split()).replace(" .", ".").replace(" ,", ",")
