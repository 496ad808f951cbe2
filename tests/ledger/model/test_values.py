"""Every reader of a ledger takes an amount or a date in the same way."""

import hashlib
import json
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from projections.views import Views
from tests.support.awards import Awards, full
from tests.support.command import query, run
from tests.support.effort import slow
from tests.support.releases import award, plain_file

READER = Path(__file__).parents[3] / "scripts" / "read_ledger.py"


@pytest.mark.parametrize(
    ("amount_format", "zeros", "others"),
    [
        slow("", [" $-   ", "£ -"], {"12.50": "12.50"}),
        ("$1,234.56", [" $-   ", "$-", "$ \N{EN DASH}"], {" $1,200.50 ": "1200.50", "$5.00-": "-5", "$-7": "-7"}),
        slow("1.234,56 €", [" -   € "], {"\N{MINUS SIGN}1.200,50 €": "-1200.50"}),
        slow("USD 1234.5600", ["USD -"], {"USD 2.5000": "2.50"}),
    ],
)
def test_an_accounting_zero_is_zero_and_a_bare_dash_is_unparsed(desk_for, amount_format, zeros, others):
    desk = desk_for(more=f'[values]\namount_format = "{amount_format}"' if amount_format else "")
    ledger, unparsed = desk.folder / "ledger", ["-", " -   ", "$", "$--"]
    expected = dict.fromkeys(zeros, Decimal()) | dict.fromkeys(unparsed) | {k: Decimal(v) for k, v in others.items()}
    rows = [award(f"A{at}", text) for at, text in enumerate(expected)]
    assert "4 unparsed amounts" in run("append", ledger, desk.file(rows)).out

    with Views(ledger) as views:
        assert {row["amount"]: row["obligated"] for row in views.rows("FROM latest_observed")} == expected
    run("publish", ledger)
    [published] = map(pq.read_table, ledger.glob("published/publications/*/latest_observed*/*.parquet"))
    assert {row["amount"]: row["obligated"] for row in published.to_pylist()} == expected
    plainly = json.loads(subprocess.run([sys.executable, READER, ledger], capture_output=True, check=True).stdout)
    assert Decimal(plainly["obligated_latest"]) == sum(map(Decimal, others.values()))


def test_an_accounting_zero_is_hashed_as_its_text(desk_for):
    desk = desk_for(more='[values]\namount_format = "$1,234.56"')
    desk.append([award("A", " $-   ")])
    [row] = query(desk.folder / "ledger", "SELECT content_hash FROM memberships")
    assert row["content_hash"] == hashlib.sha256(b" $-   \xffA\xff\xffS1").hexdigest()


def test_the_draft_takes_an_accounting_zero_for_an_amount(tmp_path):
    rows = [{"award_id": "A", "obligated": " $1,200.00 ", "outlay": " $-   "}]
    draft = run("feed", "draft", plain_file(tmp_path, "2026-01-01", rows)).out
    assert 'amount_format = "$1,234.56"\n' in draft
    assert '\noutlay = "outlay"' in draft


def test_the_last_day_of_9999_is_a_date(tmp_path):
    awards = Awards(tmp_path).load(1, full("A", end="9999-12-31")).load(2, full("A", end="2027-01-01"))
    with Views(awards.url) as views:
        [change] = views.rows("FROM changes WHERE edition = '2026-03-02'")
    assert change["end_date_before"] == date(9999, 12, 31)
    assert "ended_earlier" in change["signals"]
