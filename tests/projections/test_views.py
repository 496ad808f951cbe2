"""`Views` as a notebook uses it. What its methods compute is tested with their commands."""

import pickle
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ledger import Ledger
from ledger.errors import Refused, WrongUsage
from projections import Views
from projections.cli.main import build
from tests.support.command import files_in
from tests.support.effort import slow
from tests.support.releases import PLAIN, award, plain_file

pytestmark = pytest.mark.warm

MARKUP = "<b>S2</b> $1 and $2"
DAYS = {
    "2026-09-01": [award("A", "10.00"), award("B", "20.00", MARKUP)],
    "2026-09-02": [award("A", "7.50"), award("C", "1.00")],
    "2026-09-03": [award("B", "25.00", MARKUP), award("C", "n/a")],
}
RESULTS = {
    "summary": lambda views: views.summary(),
    "suppliers": lambda views: views.suppliers(),
    "diff": lambda views: views.diff(1),
    "empty diff": lambda views: views.diff(3),
    "award": lambda views: views.award("B"),
    "find_awards": lambda views: views.find_awards("S1"),
    "log": lambda views: views.log(),
    "reconcile": lambda views: views.reconcile("A", cutoff=date(2026, 9, 3), tolerance=Decimal("0.01")),
    "publish": lambda views: views.publish(f"{views.ledger.url}-published"),
    "export": lambda views: views.export(f"{views.ledger.url}-pack"),
    "deliver": lambda views: views.deliver(f"{views.ledger.url}.duckdb", accept_malformed="a test"),
}


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    opened = Ledger.init(folder / "ledger", PLAIN)
    opened.append(*(plain_file(folder / "in", edition, rows) for edition, rows in DAYS.items()))
    return opened


@pytest.fixture
def views(ledger):
    with Views(ledger) as opened:
        yield opened


def test_every_command_has_a_method():
    elsewhere = {"demo", "transactions"}  # one is no job, and the other is three methods
    commands = {each.name or each.callback.__name__ for each in build().registered_commands} - elsewhere
    assert len(commands) > 15
    assert [name for name in commands if not hasattr(Ledger, name) and not hasattr(Views, name)] == []


@pytest.mark.parametrize(
    ("at", "checkpoint"),
    [
        (date(2026, 9, 2), 3),
        slow(datetime(2026, 9, 2, 17), 3),
        slow(pd.Timestamp("2026-09-02"), 3),
        ("2026-09-02", 3),
        slow(np.datetime64("2026-09-02", "ns"), 3),
        (2, 2),
        slow(np.int64(2), 2),
        ("checkpoint:2", 2),
    ],
)
def test_a_date_is_an_edition_and_an_integer_a_checkpoint(ledger, views, at, checkpoint):
    with Views(ledger, at) as then:
        assert (then.history.edition, then.history.checkpoint) == ("2026-09-02", checkpoint)
    assert views.diff(at).pl()["award_id"].to_list() == ["B", "C"]


def test_a_diff_ends_at_the_views_or_where_it_is_told(ledger, views):
    def moves(diff):
        return {row["award_id"]: row["obligated_net_change"] for row in diff.to_arrow_table().to_pylist()}

    second_day = {"A": Decimal("-2.50"), "C": Decimal("1.00")}
    assert moves(views.diff(date(2026, 9, 1), date(2026, 9, 2))) == second_day
    assert moves(Views(ledger, edition=date(2026, 9, 2)).diff(timedelta(days=1))) == second_day
    assert moves(Views(ledger, 2).diff(1)) == second_day
    assert moves(views.diff("2d", signal="cut")) == {"A": Decimal("-2.50")}
    assert not views.diff("1d", award=pd.Series(["A"]))


def test_closing_a_diff_leaves_the_views_open(views):
    with views.diff(1) as diff:
        assert len(diff) == 3
    assert views.summary()["awards"] == 3


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_a_result_displays_and_converts_after_its_views_are_closed(ledger, make):
    with Views(ledger) as views:
        result = make(views)
    table = result.to_arrow_table()
    assert result.df().shape == result.pl().shape == table.shape
    assert pa.RecordBatchReader.from_stream(result).read_all() == table
    assert not any(pa.types.is_null(kind) for kind in table.schema.types)
    shown = result._repr_mimebundle_(include=None, exclude=None)
    assert result.caption() in repr(result)
    assert result.caption() in shown["text/plain"]
    assert "<table" in shown["text/html"]
    assert "<b>" not in shown["text/html"]


def test_results_have_the_figures(views):
    assert views.summary()["obligated_latest"] == Decimal("32.50")
    assert "32.50, without 1 unparsed" in repr(views.summary())
    assert views.suppliers(1).pl()["obligated"].to_list() == [Decimal("25.00")]
    assert views.award("A").pl().select("obligated", "obligated_net_change", "signals").rows() == [
        (Decimal("10.00"), None, ["added"]),
        (Decimal("7.50"), Decimal("-2.50"), ["cut"]),
    ]
    assert [row["action"] for row in views.log()] == ["init", "append", "append", "append"]
    assert views.reconcile("A").pl()["status"].to_list() == ["not-retrieved"]
    with pytest.raises(Refused, match="fits 2 awards: A, C"):
        views.award("S1")


def test_the_summaries_of_several_points_stack(ledger):
    stacked = pl.concat(Views(ledger, checkpoint).summary().pl() for checkpoint in range(3))
    assert stacked["obligated_latest"].to_list() == [None, Decimal("30.00"), Decimal("28.50")]


def test_results_can_be_passed_between_tasks(views):
    for result in (views.summary(), views.suppliers(), views.award("A"), views.log()):
        copied = pickle.loads(pickle.dumps(result))
        assert copied.to_arrow_table() == result.to_arrow_table()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_query_joins_a_frame(views, frame):
    select = "SELECT team, obligated FROM latest_observed JOIN mine USING (award_id) WHERE obligated > ?"
    first = views.query(select, [1], mine=frame({"award_id": ["A"], "team": ["north"]}))
    second = views.query(select, [1], mine=frame({"award_id": ["B"], "team": ["south"]}))
    assert first.fetchall() == [("north", Decimal("7.50"))]
    assert second.fetchall() == [("south", Decimal("25.00"))]
    with pytest.raises(WrongUsage, match="mine does not exist"):
        views.query("FROM mine")


def test_a_query_joins_another_result(views):
    cuts = views.query("FROM changes WHERE obligated_change < -2")
    select = "SELECT award_id FROM cuts SEMI JOIN found USING (award_id)"
    assert views.rows(select, cuts=cuts, found=views.find_awards("S1")) == [{"award_id": "A"}]


def test_the_outputs(views, tmp_path):
    assert "A title" in views.report(tmp_path / "page.html", title="A title", start=1, signal=["cut"]).read_text()

    assert list(views.publish(tmp_path / "out", view="suppliers").views) == ["suppliers"]
    assert views.export(tmp_path / "pack").status == "exported"
    assert views.verify_receipts(tmp_path / "out").ok
    assert views.verify_receipts(tmp_path / "pack").ok
    assert views.verify(deep=True).ok

    assert views.deliver(tmp_path / "warehouse.duckdb", table="ours", accept_malformed="known").status == "applied"
    with duckdb.connect(tmp_path / "warehouse.duckdb") as warehouse:
        assert warehouse.sql("SELECT sum(obligated) FROM ours").fetchall() == [(Decimal("32.50"),)]


def test_the_impact_of_a_dry_run(ledger):
    with ledger.dry_run() as rehearsal:
        outcomes = rehearsal.withdraw(date(2026, 9, 3), reason="a trial")
        impact = Views(rehearsal).impact(outcomes)
    assert impact.totals["obligated"].net_change == Decimal("-4.00")
    assert impact.pl().select("edition", "obligated_after").rows() == [("2026-09-03", Decimal("28.50"))]
    assert "Editions revised: 2026-09-03" in repr(impact)


def test_a_dry_run_reaches_no_output(ledger, tmp_path):
    before = files_in(ledger.url)
    with ledger.dry_run() as rehearsal:
        rehearsal.withdraw("2026-09-03", reason="a trial")
        views = Views(rehearsal)
        for write in (
            views.publish,
            lambda: views.publish_iceberg("awards"),
            lambda: views.export(tmp_path / "pack"),
            lambda: views.deliver(tmp_path / "warehouse.duckdb"),
            lambda: rehearsal.pin(tmp_path, pins=tmp_path / "pins.toml"),
        ):
            with pytest.raises(WrongUsage, match="A dry run writes nothing"):
                write()
    assert (files_in(ledger.url), files_in(tmp_path)) == (before, {})


def test_a_summary_says_that_its_edition_was_revised(ledger):
    with ledger.dry_run() as revised:
        revised.withdraw("2026-09-01", reason="a trial")
        assert "was revised after checkpoint 2 first reported it" in repr(Views(revised, "2026-09-02").summary())
        assert "has been revised since. Checkpoint 4" in repr(Views(revised, 2).summary())
    assert "revised" not in repr(Views(ledger, 2).summary())


def test_a_date_that_went_through_pandas_covers_its_day_in_a_feed_of_times(tmp_path):
    (tmp_path / "feed.toml").write_text('editions = "time"\n' + PLAIN.read_text())
    ledger = Ledger.init(tmp_path / "ledger", tmp_path / "feed.toml")
    for hour in (0, 9):
        ledger.append(plain_file(tmp_path, "any", [award(f"A{hour}")]), edition=datetime(2026, 9, 2, hour))
    day = Views(ledger).query("SELECT edition_date FROM releases").df()["edition_date"][0]
    assert Views(ledger, day).history.edition == Views(ledger, edition=day).history.edition == "2026-09-02T09:00:00"
    assert Views(ledger, datetime(2026, 9, 2, tzinfo=UTC)).history.edition == "2026-09-02T00:00:00"


def test_values_from_a_frame_serve_as_they_are(views):
    mine = pd.DataFrame({"n": [3, 1, 2]}).sort_values("n")
    assert views.rows("FROM mine WHERE n = ?", [mine["n"][0]], mine=mine) == [{"n": 3}]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda views: Views(views.ledger, editon="2026-09-01"), "Did you mean `edition`?"),
        (lambda views: Views(views.ledger, edition=2), "must be text or a date, not int"),
        (lambda views: Views(views.ledger, checkpoint="2"), "must be an integer, not str"),
        (lambda views: Views(views.ledger, 2, edition="2026-09-01"), "either as `at` or by keywords"),
        (lambda views: Views(views.ledger, -1), "cannot be negative"),
        (lambda views: views.diff(1.5), "must be text, a date, an integer or a timedelta"),
        (lambda views: views.diff(timedelta(hours=36)), "whole days"),
        (lambda views: views.diff(1, signals="cut"), "Did you mean `signal`?"),
        (lambda views: views.diff(1).groups("vendor"), "takes agency, supplier, parent or a source column"),
        (lambda views: views.suppliers(0), "at least 1"),
        (lambda views: views.publish(min_age=timedelta(1)), "needs `keep=`"),
        (lambda views: views.query("FROM changes", params=[1]), "go in `parameters`"),
        (lambda views: views.query("FROM changes", Changes=pa.table({"a": [1]})), "is the name of a view"),
        (lambda views: views.query("FROM mine", mine=pd.DataFrame({"a": [1, "b"]})), "`mine` cannot be read"),
        (lambda views: views.query("FROM mine", mine=pd.Series([1])), "a table with named columns"),
        (lambda views: views.diff(1, award=[]), "`award=` was given an empty list"),
        (lambda views: views.diff(1, watch=""), "Cannot read the watch file"),
        (lambda views: views.diff(1, award=pd.DataFrame({"award_id": ["A"]})), "Give one column"),
        (lambda views: views.diff(1).difference(-1), "cannot be negative"),
        (lambda views: views.reconcile([]), "an empty list"),
        (lambda views: views.publish(view=[]), "an empty list"),
        (lambda views: views.publish(keep=1, min_age=timedelta(-1)), "cannot be negative"),
        (lambda views: views.rows(3), "`text` of Views.rows()"),
    ],
)
def test_a_wrong_call_is_named(views, call, message):
    with pytest.raises(WrongUsage) as raised:
        call(views)
    assert message in str(raised.value)


def test_closed_views_say_so(views):
    views.close()
    for call in (
        views.summary,
        views.suppliers,
        lambda: views.table("changes"),
        lambda: views.query("SELECT 1"),
        views.publish,
    ):
        with pytest.raises(WrongUsage, match="have been closed"):
            call()
