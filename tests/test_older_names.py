"""The functions that the manual used to name still work where they were, with the keywords that they had."""

import inspect
import pkgutil
from datetime import timedelta
from decimal import Decimal

import pytest

from ledger.api import Ledger
from ledger.drafting.draft import draft_feed
from ledger.errors import WrongUsage
from ledger.sync.api import sync
from ledger.sync.freshness import freshness
from ledger.transactions.retrieving import fetch_transactions, load_transactions
from projections.diff import Diff, impact
from projections.evidence.checking import verify_receipts
from projections.evidence.pack import export
from projections.filters import Filters
from projections.publishing.publish import publish
from projections.reconciliation import Terms, comparison, moved_awards, reconcile
from projections.report.page import write_report
from projections.revised import since_checkpoint, since_first_reported
from projections.story import story
from projections.summary import summary, top_suppliers
from projections.timeline import find_awards, timeline
from projections.verifying import verify
from projections.views import Views
from projections.warehouse.delivering import deliver
from tests.support.releases import PLAIN, award, plain_file
from tests.support.transactions import action, download

A = "CONT_AWD_A"
POINT = "edition checkpoint history_version as_of"
PARAMETERS = {
    "ledger.api:Ledger": "url",
    "ledger.api:pin": "releases pins feed observer",
    "ledger.drafting.draft:draft_feed": "release columns award_file suppliers_by_name releases storage_options",
    "ledger.sync.api:sync": "ledger pins pin_new since until accept_gap accept_schema accept_truncated token check",
    "ledger.sync.freshness:freshness": "ledger max_age",
    "ledger.transactions.retrieving:load_transactions": "ledger files retrieved_at accept_truncated",
    "ledger.transactions.retrieving:fetch_transactions": "ledger award_ids",
    "projections.views:Views": f"ledger at {POINT} projectors",
    "projections.projector:Projector": "name version project step merge present only_grows",
    "projections.summary:summary": "views",
    "projections.summary:top_suppliers": "views top",
    "projections.diff:Diff": "span filters",
    "projections.diff:impact": "ledger outcomes limit",
    "projections.filters:Filters": "signals suppliers agencies awards watched",
    "projections.timeline:timeline": "views award",
    "projections.timeline:find_awards": "views key",
    "projections.story:story": f"ledger {POINT}",
    "projections.revised:since_first_reported": "views",
    "projections.revised:since_checkpoint": "views",
    "projections.reconciliation:reconcile": "views award_ids terms limit",
    "projections.reconciliation:comparison": "views award_ids terms",
    "projections.reconciliation:moved_awards": "views most",
    "projections.reconciliation:Terms": "cutoff tolerance",
    "projections.report.page:write_report": "views path title start filters",
    "projections.publishing.publish:publish": "views to names drop keep min_age file_bytes",
    "projections.publishing.iceberg:publish_iceberg": "views namespace catalog names drop",
    "projections.evidence.pack:export": "views folder review_limit",
    "projections.evidence.checking:verify_receipts": "place head ledger observer storage_options",
    "projections.verifying:verify": "ledger head deep projectors",
    "projections.warehouse.delivering:deliver": "views target table accept_malformed repair verify",
}


def test_each_has_its_parameters_in_their_order():
    for name, parameters in PARAMETERS.items():
        had = parameters.split()
        assert [each for each in inspect.signature(pkgutil.resolve_name(name)).parameters if each in had] == had, name


def test_they_take_the_public_classes(tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    for day, amount in (("2026-03-01", "10"), ("2026-03-02", "4")):
        ledger.append(plain_file(tmp_path / "in", day, [award(A, amount)]))
    assert 'award_id = "id"' in draft_feed(tmp_path / "in", columns={"award_id": "id"}).text
    assert not freshness(ledger, max_age=timedelta(1))
    with pytest.raises(WrongUsage, match="feed"):
        sync(ledger)
    with pytest.raises(WrongUsage, match="names no API"):
        fetch_transactions(ledger, [A])
    load_transactions(ledger, download(tmp_path / "actions", "2026-06-01", [action(A, amount="3", day="2026-03-01")]))
    outcomes = ledger.replace(plain_file(tmp_path / "fixed", "2026-03-02", [award(A, "3")]), reason="a typo")
    assert impact(ledger, outcomes).altered == 1
    assert [entry.action for entry in story(ledger)][-2:] == ["transactions", "replace"]
    with Diff.between(ledger, "1d", filters=Filters.of(signal="cut")) as compared:
        assert len(compared) == 1

    with Views(ledger) as views:
        assert summary(views)["obligated_latest"] == top_suppliers(views)[0]["obligated"] == Decimal(3)
        assert len(timeline(views, find_awards(views, A)[0]).observations) == 2
        assert (since_first_reported(views).checkpoint, since_checkpoint(views)) == (2, None)
        assert reconcile(views, terms=Terms()).reconciled == len(comparison(views)) == 1
        assert moved_awards(views, most=1).award_ids == [A]
        assert write_report(views, tmp_path / "page.html") == (tmp_path / "page.html").stat().st_size
        assert list(publish(views, to=tmp_path / "out", names=["suppliers"]).views) == ["suppliers"]
        assert export(views, tmp_path / "pack").status == "exported"
        assert deliver(views, tmp_path / "warehouse.duckdb").status == "applied"
    assert verify_receipts(tmp_path / "pack", ledger=ledger).ok
    assert verify(ledger).ok


def test_results_keep_the_order_of_their_columns(tmp_path):
    with Views(Ledger.init(tmp_path / "ledger", PLAIN)) as views:
        assert list(views.log().df().columns) == [
            *("checkpoint", "history_version", "time", "actor", "action", "edition"),
            *("message", "reason", "notes", "resolved_by", "digest"),
        ]
        assert list(views.publish(view="changelog").df().columns) == ["view", "rows", "files", "bytes", "folder"]
