"""The recipes of docs/outputs.md for the changelog, run from its text."""

import os
import subprocess
from decimal import Decimal

import duckdb
import pytest
from msgspec.structs import replace

from ledger import Ledger
from ledger.model.feeds.feed import load_feed
from projections.publishing.publish import publish
from projections.views import Views
from tests.support.changelog import content, filled
from tests.support.command import run
from tests.support.docs import blocks, page
from tests.support.releases import PLAIN, award, plain_file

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
        publish(views, to=target, names=["changelog"])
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


@pytest.mark.dbt
def test_the_dbt_model_follows_the_changelog(ledger, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "awards.sql").write_text(*blocks(page("outputs"), "sql"))
    (tmp_path / "profiles.yml").write_text(DBT_PROFILE)
    (tmp_path / "dbt_project.yml").write_text(
        "name: awards\nprofile: awards\nflags: {send_anonymous_usage_stats: false}"
    )
    command = ["dbt", "run", "--vars", "{target_url: published}"]
    for checkpoint in (1, 3, 4):
        expected = published(ledger, tmp_path / "published", checkpoint)
        settings = {"DO_NOT_TRACK": "1", "HOME": str(tmp_path)}
        ran = subprocess.run(command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        with duckdb.connect(tmp_path / "awards.duckdb") as connection:
            found = connection.sql("SELECT * EXCLUDE (checkpoint, sign) FROM awards WHERE sign = 1").to_arrow_table()
        assert (by_award(found), len(found)) == (expected, len(expected))


@pytest.mark.slow
def test_one_sum_over_the_glob_gives_the_articles_total(article_ledger, tmp_path):
    run("publish", article_ledger, "--view", "changelog", "--to", tmp_path)
    found = duckdb.connect().sql(f"SELECT sum(sign), sum(sign * obligated) FROM '{tmp_path}/changelog/*.parquet'")
    assert found.fetchall() == [(82_743, Decimal("173612813504.62"))]
