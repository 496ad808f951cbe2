"""Projectors are independent, and a user's own is like ours."""

import os
import sys

import pytest

from ledger.errors import Refused, WrongUsage
from projections.projector import Projector
from projections.projectors.registry import BUILT_IN
from projections.views import Views
from tests.support.command import parts_in, query, run
from tests.support.scenario import Scenario

PLUGIN = """
from projections.projector import Projector
SIZES = Projector("sizes", 1, lambda scan: f"SELECT count(*) AS n FROM {scan.observations}")
"""


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    return Scenario(tmp_path_factory.mktemp("scenario")).ledger


@pytest.mark.parametrize("projector", BUILT_IN, ids=lambda each: each.name)
def test_each_projector_is_built_alone_at_any_point(ledger, cache, projector):
    out = run("rebuild", ledger, "--view", projector.name, "--checkpoint", 3, "--edition", "2026-03-02").out
    assert out == f"{projector.name}: built\n"
    assert {name for name in parts_in(cache) if not name.startswith("_")} == (
        {projector.name} if projector.step else set()
    )


def test_one_projector_failing_stops_no_other(ledger):
    broken = [Projector("bad_sql", 1, lambda scan: "SELECT nothing"), Projector("bad_code", 1, lambda scan: 1 / 0)]
    with Views(ledger, projectors=broken) as views:
        errors = views.rebuild(["bad_sql", "bad_code", "suppliers"])
        assert [type(error) for error in errors.values()] == [Refused, Refused, type(None)]
        assert len(views.table("latest_observed")) == 7


def test_a_projectors_rows_are_kept_until_its_version_or_sql_changes(ledger):
    def value(version, select="SELECT uuid() AS value"):
        with Views(ledger, projectors=[Projector("own", version, lambda scan: select)]) as views:
            return views.rows("FROM own")

    assert value(1) == value(1)
    assert value(2) != value(1) != value(1, "SELECT uuid() AS value LIMIT 1")


def test_a_projector_cannot_take_the_name_of_another(ledger):
    with pytest.raises(WrongUsage, match="already a projector"):
        Views(ledger, projectors=[Projector("suppliers", 1, lambda scan: "SELECT 1")])


def test_an_installed_projector_is_a_view_of_the_command(ledger, tmp_path, monkeypatch):
    (tmp_path / "own_views.py").write_text(PLUGIN)
    (tmp_path / "own-1.dist-info").mkdir()
    (tmp_path / "own-1.dist-info" / "METADATA").write_text("Name: own\nVersion: 1\n")
    points = "[award_ledger.projectors]\nsizes = own_views:SIZES\nbroken = no_such_module:VIEW\n"
    (tmp_path / "own-1.dist-info" / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "own_views", raising=False)
    assert query(ledger, "FROM sizes") == [{"n": 15}]
    assert "suppliers" in run("query", ledger, "SHOW TABLES").out
    errors = run("rebuild", ledger, "--json", expect=1).json
    assert [name for name, error in errors.items() if error] == ["broken"]


def test_what_has_not_been_used_for_a_week_leaves_the_cache(ledger, cache):
    run("summary", ledger)
    run("suppliers", ledger)
    (cache / "not ours").touch()
    for path in (*cache.glob("*/views/*"), cache / "not ours"):
        os.utime(path, (0, 0))
    run("summary", ledger)
    run("rebuild", ledger, "--view", "releases")
    assert {name for name in parts_in(cache) if not name.startswith("_")} == {"running_totals", "releases"}
    assert (cache / "not ours").exists()
