"""The recipes of docs/outputs.md for the changelog, run from its text."""

import os
import shutil
import subprocess
from decimal import Decimal

import duckdb
import pytest
from msgspec.structs import replace
from pyiceberg.catalog import load_catalog

from ledger import Ledger
from ledger.errors import Refused
from ledger.model.feeds.toml import load_feed
from projections.views import Views
from tests.support.changelog import content, filled, netted, published_rows
from tests.support.command import run
from tests.support.docs import blocks, page
from tests.support.effort import slow
from tests.support.published import Reader, by_text
from tests.support.releases import PLAIN, award, plain_file
from tests.support.warehouses import DuckDbTarget

pytestmark = pytest.mark.warm

AGENCY = "awarding_agency_name"
DBT_PROFILE = """
awards:
  target: local
  outputs:
    local:
      type: duckdb
      path: awards.duckdb
      config_options: {autoinstall_known_extensions: false, autoload_known_extensions: false}
"""


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    """Whole lists. Columns come at checkpoint 2, an award leaves at 3, and a revision brings it back."""
    folder = tmp_path_factory.mktemp("recipes")
    ledger = Ledger.init(folder / "ledger", replace(load_feed(PLAIN), releases="snapshot"))

    def wider(key, amount, agency):
        return award(key, amount, **{AGENCY: agency, 'a "b"': key})

    days = [
        [award("A", "10.01"), award("B", "5.00")],
        [wider("A", "12.51", "Navy"), wider("B", "5.00", "Army"), wider("C", "1.00", "Navy")],
        [wider("A", "99999999999999999.99", "Navy"), wider("C", "1.00", "NASA")],
    ]
    for day, rows in enumerate(days, start=1):
        ledger.append(plain_file(folder / "in", f"2026-01-0{day}", rows), accept_schema=f"day {day}")
    ledger.withdraw("2026-01-03", reason="a test")
    return ledger.url


def published(ledger, target, checkpoint):
    with Views(ledger, checkpoint=checkpoint) as views:
        views.publish(to=target, view=["changelog"])
        return content(views)


def by_award(table):
    return {row["award_id"]: filled(row) for row in table.to_pylist()}


def test_the_python_recipes_give_the_latest_view_and_its_totals(ledger, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    # An engine that ignored the endpoint would meet this proxy, and go no further.
    monkeypatch.setenv("HTTPS_PROXY", os.environ["AWS_ENDPOINT_URL"])
    consumer, check, in_polars, *_ = blocks(page("outputs").replace("s3://bucket/awards", url), "python")
    for checkpoint in (1, 3, 4, 4):
        rows, names = published(ledger, url, checkpoint), {}
        exec(consumer + check + in_polars, names)
        with names["connection"] as connection:
            table = connection.table("awards").to_arrow_table()
        assert (by_award(table), len(table)) == (rows, len(rows))
        assert names["totals"].rows() == [(len(rows), sum(row["obligated"] for row in rows.values()))]


@pytest.fixture
def restored(ledger, tmp_path):
    """From a backup at checkpoint 2. Its checkpoints 3 to 5 are other entries, with other rows."""
    folder = tmp_path / "restored"
    for name in ("log", "events", "raw"):
        shutil.copytree(f"{ledger}/{name}", folder / name)
    for entry in sorted((folder / "log").glob("*.json"))[3:]:
        entry.unlink()
    for day in (4, 5, 6):
        rows = [award(key, f"{day}.00", **{AGENCY: "Navy", 'a "b"': key}) for key in "ABCD"]
        run("append", folder, plain_file(tmp_path / "in", f"2026-01-0{day}", rows))
    return folder


def consume(target):
    """The awards that the documented script then holds."""
    consumer = blocks(page("outputs").replace("s3://bucket/awards", str(target)), "python")[0]
    names = {}
    try:
        exec(consumer, names)
        return by_award(names["connection"].table("awards").to_arrow_table())
    finally:
        names["connection"].close()


@pytest.mark.parametrize("checkpoint", [slow(2), 4, slow(5)])
def test_the_script_stops_at_another_history_until_its_tables_are_dropped(
    ledger, restored, tmp_path, monkeypatch, checkpoint
):
    monkeypatch.chdir(tmp_path)
    before, after = published(ledger, tmp_path / "old", 4), published(restored, tmp_path / "new", checkpoint)
    assert consume(tmp_path / "old") == before
    with pytest.raises(SystemExit, match="another history"):
        consume(tmp_path / "new")
    assert consume(tmp_path / "old") == before
    with duckdb.connect("warehouse.duckdb") as connection:
        connection.execute("DROP TABLE awards; DROP TABLE applied")
    assert consume(tmp_path / "new") == after


@pytest.mark.slow
def test_the_script_goes_on_in_another_place_that_has_all_it_applied(ledger, restored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert published(ledger, tmp_path / "old", 2) == consume(tmp_path / "old")
    assert published(restored, tmp_path / "new", 5) == consume(tmp_path / "new")


@pytest.mark.parametrize("lost", [slow(1), 3])
def test_the_script_stops_at_a_missing_file_until_the_target_is_repaired(ledger, tmp_path, monkeypatch, lost):
    monkeypatch.chdir(tmp_path)
    target = tmp_path / "target"
    published(ledger, target, 4)
    (target / "changelog" / f"{lost:020d}.parquet").unlink()
    with pytest.raises(SystemExit, match=f"lacks the file of checkpoint {lost}"):
        consume(target)
    shutil.rmtree(target / "changelog-receipts")
    assert published(ledger, target, 4) == consume(target)


@pytest.mark.slow
def test_after_a_restore_each_output_is_refused_until_its_documented_step(ledger, restored, tmp_path):
    old, new, warehouse = tmp_path / "old", tmp_path / "new", tmp_path / "awards.duckdb"
    settings = {"uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": f"file://{tmp_path}/iceberg"}
    with Views(ledger) as lost, Views(restored) as views, load_catalog("tests", **settings) as catalog:
        lost.publish(old, view=["latest_observed", "changelog"])
        lost.publish_iceberg("awards", catalog=catalog)
        lost.deliver(warehouse)
        for output in (
            lambda: views.publish(old),
            lambda: views.publish(old, view="changelog"),
            lambda: views.publish_iceberg("awards", catalog=catalog),
            lambda: views.deliver(warehouse),
        ):
            with pytest.raises(Refused, match=r"docs/operations\.md"):
                output()
        assert lost.verify_receipts(old).ok

        views.publish(new)
        views.publish(new, view="changelog")
        for table in catalog.list_tables("awards"):
            catalog.drop_table(table)
        views.publish_iceberg("awards", catalog=catalog)
        with duckdb.connect(warehouse) as connection:
            for suffix in ("", "_batches", "_columns", "_lock"):
                connection.execute(f"DROP TABLE awards{suffix}")
        views.deliver(warehouse)

        right = by_text(views.rows("FROM latest_observed"))
        assert Reader(new).rows() == right
        assert netted(published_rows(new), 5) == content(views)
        assert by_text(catalog.load_table("awards.latest_observed").scan().to_arrow().to_pylist()) == right
    DuckDbTarget(warehouse).assert_equals(restored)


@pytest.mark.dbt
def test_the_dbt_model_follows_the_changelog_and_stops_at_another_history(ledger, restored, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "awards.sql").write_text(*blocks(page("outputs"), "sql"))
    (tmp_path / "profiles.yml").write_text(DBT_PROFILE)
    (tmp_path / "dbt_project.yml").write_text(
        "name: awards\nprofile: awards\nflags: {send_anonymous_usage_stats: false}"
    )

    def dbt(target, *options, expect=0):
        command = ["dbt", "run", "--vars", f"{{target_url: {target}}}", *options]
        settings = {"DO_NOT_TRACK": "1", "HOME": str(tmp_path)}
        ran = subprocess.run(command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True)
        assert (ran.returncode, "another history" in ran.stdout) == (expect, bool(expect)), ran.stdout + ran.stderr
        with duckdb.connect(tmp_path / "awards.duckdb") as connection:
            rows = connection.sql("SELECT * EXCLUDE (checkpoint, sign, ledger_head) FROM awards WHERE sign = 1")
            found = rows.to_arrow_table()
        assert len(by_award(found)) == len(found)
        return by_award(found)

    for checkpoint in (1, 3, 4):
        before = published(ledger, tmp_path / "old", checkpoint)
        assert dbt("old") == before
    for checkpoint in (2, 5):
        after = published(restored, tmp_path / "new", checkpoint)
        assert dbt("new", expect=1) == before
    assert dbt("new", "--full-refresh") == after


@pytest.mark.slow
def test_one_sum_over_the_glob_gives_the_articles_total(article_ledger, tmp_path):
    run("publish", article_ledger, "--view", "changelog", "--to", tmp_path)
    found = duckdb.connect().sql(f"SELECT sum(sign), sum(sign * obligated) FROM '{tmp_path}/changelog/*.parquet'")
    assert found.fetchall() == [(82_743, Decimal("173612813504.62"))]
