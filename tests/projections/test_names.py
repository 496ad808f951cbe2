"""A user's names stay names: no measure or source column changes what our SQL means."""

import re
from decimal import Decimal

import duckdb
import msgspec
import pytest

from projections import Views
from tests.support.awards import FEED, Awards, full, march

RESERVED = ["order", "select", "group", "from", "table", "window", "end", "all", "null", "desc", "default", "case"]
IN_OUR_SQL = ["files", "tag", "action", "trust", "day", "name", "text", "word", "phrase", "evidence", "step", "ended"]
SOURCE_COLUMNS = ["label", "balance", "counts", "is_update", "_previous", "seen", "sign", "field", "kind", "moved"]
A, B, C = "CONT_AWD_A", "CONT_AWD_B", "CONT_AWD_C"
VARYING = re.compile(r"hash|release_id|_at$|^(head|files|sources)$")  # with the files' bytes, or the time


def results(folder, measures=(), columns=()):
    """Of every view and question. Each measure has the column of `potential_value`."""
    feed = FEED.format(releases="snapshot") + "[measures]\n" + "".join(f'{name} = "ceiling"\n' for name in measures)
    awards = Awards(folder, feed=feed)

    def row(key, amount, ceiling, **changed):
        return dict.fromkeys(columns, "true") | full(key, amount, ceiling=ceiling, **changed)

    awards.load(1, row(A, "10", "99"), row(B, "5", "50"))
    awards.load(2, row(A, "4", "70"), row(C, "1", "n/a"))
    awards.load(3, row(A, "4", ""), row(B, "6", "60", supplier="S2"), row(C, "1", "3"))
    awards.load(2, row(A, "3", "80"), row(C, "1", "n/a"), verb="replace").store((A, "F", march(2)))
    (folder / "watch.txt").write_text("acme\n")
    with Views(awards.ledger) as views:
        steady = "COLUMNS(lambda name: name NOT LIKE '%hash%')"  # so that both ledgers' rows are in one order
        found = {name: views.rows(f"SELECT {steady} FROM {name} ORDER BY ALL") for name in views.names}
        found |= {
            "summary": dict(views.summary()),
            "top": list(views.suppliers()),
            "diff": views.diff(march(1)).difference(),
            "filtered": views.diff(2, watch=folder / "watch.txt", supplier="acm").difference(),
            "award": views.award(f"P-{B}"),
            "reconcile": views.reconcile(),
            "moved": views.moved_awards(),
        }
    return msgspec.to_builtins(found)


def assert_agree(found, plain, measures, place=""):
    """`found` has all that `plain` has, and each measure has the figures of `potential_value`."""
    if isinstance(plain, dict):
        for key in (key for key in plain if not VARYING.search(key) and key not in measures):
            assert_agree(found[key], plain[key], measures, f"{place}/{key}")
            for name in measures if key.startswith("potential_value") else ():
                if (twin := key.replace("potential_value", name)) in found:
                    assert found[twin] == plain[key], f"{place}/{twin}"
    elif isinstance(plain, list | tuple):
        for one, other in zip(found, plain, strict=True):
            assert_agree(one, other, measures, place)
    else:
        assert found == plain, place


def hand_on(folder, measures):
    warehouse = folder / "warehouse.duckdb"
    with Views(folder / "ledger", 1) as views:
        views.deliver(warehouse)
    with Views(folder / "ledger") as views:
        for filters in ({}, {"supplier": "acm"}):
            assert f"{measures[0].capitalize()}: -$19.00" in views.report(folder / "page.html", **filters).read_text()
        views.publish(folder / "published", view=views.names)
        views.export(folder / "pack")
        assert views.verify_receipts(folder / "published").ok
        assert views.verify_receipts(folder / "pack").ok
        views.deliver(warehouse, verify=True)
    with duckdb.connect(warehouse) as connection:
        totals = ", ".join(f'sum("{name}")' for name in measures)
        assert set(connection.sql(f"SELECT {totals} FROM awards").fetchall()[0]) == {Decimal(63)}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return results(tmp_path_factory.mktemp("plain"))


@pytest.mark.slow
@pytest.mark.parametrize("measures", [RESERVED, IN_OUR_SQL])
def test_everything_reads_the_same_whatever_the_names(tmp_path, plain, measures):
    found = results(tmp_path, measures, SOURCE_COLUMNS)
    assert_agree(found, plain, measures)
    assert {found["summary"][f"{name}_latest"] for name in measures} == {"63.00"}
    hand_on(tmp_path, measures)
