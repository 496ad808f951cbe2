"""Projectors are independent, and a user's own is like ours."""

import os
import random
import sys

import pytest

from ledger import Ledger
from ledger.errors import Refused, WrongUsage
from projections.projector import Projector
from projections.projectors.registry import BUILT_IN
from projections.views import Views
from tests.support.command import parts_in, query, run
from tests.support.effort import slow
from tests.support.releases import PLAIN, award, plain_file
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
    edition = () if projector.name == "changelog" else ("--edition", "2026-03-02")
    out = run("rebuild", ledger, "--view", projector.name, "--checkpoint", 3, *edition).out
    assert out == f"{projector.name}: built\n"
    assert {name for name in parts_in(cache) if not name.startswith("_")} == (
        {projector.name} if getattr(projector, "step", None) else set()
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


BY_CITY = Projector(
    "by_city",
    1,
    step=lambda steps: f"SELECT city, sign AS awards, sign * obligated AS obligated FROM {steps.signed(city='City')}",
    merge=lambda _, rows: (
        f"""
        SELECT city, sum(awards)::BIGINT AS awards, sum(obligated) AS obligated FROM {rows}
        GROUP BY city HAVING sum(awards) > 0
    """
    ),
)
MOVES = Projector(
    "moves", 1, step=lambda steps: f"SELECT edition, award_id FROM {steps.view('field_changes')} WHERE field = 'City'"
)


@pytest.mark.parametrize("releases", [slow("window"), "snapshot"])
def test_an_incremental_projector_goes_on_through_appends_and_revisions(tmp_path, cache, releases):
    (tmp_path / "feed.toml").write_text(f'releases = "{releases}"\n{PLAIN.read_text()}')
    ledger, rng = Ledger.init(tmp_path / "ledger", tmp_path / "feed.toml"), random.Random(0)

    def check():
        with Views(ledger, projectors=[BY_CITY, MOVES]) as views:
            plainly = "SELECT City AS city, count(*) AS awards, sum(obligated) AS obligated FROM latest_observed"
            assert views.rows("FROM by_city ORDER BY ALL") == views.rows(f"{plainly} GROUP BY ALL ORDER BY ALL")
            moves = "SELECT edition, award_id FROM field_changes WHERE field = 'City' ORDER BY ALL"
            assert views.rows("FROM moves ORDER BY ALL") == views.rows(moves)

    for day in range(1, 6):
        rows = [award(key, f"{day}.00", City=rng.choice(["Ely", "Reno", ""])) for key in rng.sample("ABCDEF", 4)]
        ledger.append(plain_file(tmp_path, f"2026-01-0{day}", rows))
        check()
    assert parts_in(cache)["by_city"] == [(0, day) for day in range(1, 6)]
    assert (4, 5) in parts_in(cache)["moves"]
    ledger.withdraw("2026-01-03", reason="a test")
    check()


@pytest.mark.parametrize("view", ["memberships", "field_changes", "own"])
def test_a_step_that_reads_a_view_is_not_run_again(ledger, view):
    own = Projector("own", 1, step=lambda steps: f"SELECT edition FROM {steps.seen()}")
    reader = Projector("reader", 1, step=lambda steps: f"SELECT edition, uuid() AS value FROM {steps.view(view)}")

    def rows():
        with Views(ledger, projectors=[own, reader]) as views:
            return views.rows("FROM reader ORDER BY ALL")

    assert rows() == rows() != []


@pytest.mark.parametrize("name", ["label", "sign", "edition", "Obligated", "supplier_name", "note_before"])
def test_a_source_column_cannot_take_a_name_of_the_steps(ledger, name):
    own = Projector("own", 1, step=lambda steps: f"FROM {steps.signed(**{name: 'note'})}")
    with pytest.raises(WrongUsage, match=f"the name `{name}`"), Views(ledger, projectors=[own]) as views:
        views.relation("own")


def test_a_projector_is_made_again_when_one_that_it_reads_changes(ledger):
    reader = Projector("reader", 1, lambda scan: f"FROM {scan.view('own')}")
    for value in (1, 2):
        own = Projector("own", 1, lambda _, value=value: f"SELECT {value} AS value")
        with Views(ledger, projectors=[own, reader]) as views:
            assert views.rows("FROM reader") == [{"value": value}]


def test_a_step_is_told_what_it_cannot_do(ledger):
    projectors = [
        Projector("undated", 1, step=lambda steps: f"SELECT award_id FROM {steps.rows()}"),
        Projector("peeking", 1, step=lambda steps: f"FROM {steps.view('latest_observed')}"),
    ]
    with Views(ledger, projectors=projectors) as views:
        errors = views.rebuild(["undated", "peeking"])
    assert "need an `edition`" in str(errors["undated"])
    assert "Later editions change the rows of latest_observed" in str(errors["peeking"])


def test_a_projector_can_read_the_built_in_views(ledger):
    top = Projector("top", 1, lambda scan: f"SELECT max(awards) AS most FROM {scan.view('suppliers')}")
    for point, most in (({}, 7), ({"checkpoint": 1}, 3)):
        with Views(ledger, projectors=[top], **point) as views:
            assert views.rows("FROM top") == [{"most": most}]


def test_a_column_that_no_release_ever_had_is_an_error_unless_it_is_optional(tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    ledger.append(plain_file(tmp_path, "2026-01-01", [award("A")]))
    ledger.append(plain_file(tmp_path, "2026-01-02", [award("B", city="Ely")]), accept_schema="a test")

    def values(name, **options):
        own = Projector("own", 1, lambda scan: f"SELECT {scan.column(name, **options)} AS v FROM {scan.observations}")
        with Views(ledger, checkpoint=1, projectors=[own]) as views:
            return views.rows("FROM own")

    assert values("CITY") == values("a_typo", optional=True) == [{"v": None}]
    with pytest.raises(WrongUsage, match="No release of this ledger has the column 'a_typo'"):
        values("a_typo")
    typo = Projector("typo", 1, step=lambda steps: f"FROM {steps.seen(city='a_typo')}")
    with pytest.raises(WrongUsage, match="a_typo"), Views(ledger, projectors=[typo]) as views:
        views.relation("typo")
