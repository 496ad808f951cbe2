"""The Spark job against our own views, in local mode on loopback."""

import re
import runpy
from decimal import Decimal

import pytest

from ledger import Ledger
from projections import Views
from projections.scanning import sql
from tests.support.command import assert_figures, run
from tests.support.paths import SCRIPTS
from tests.support.published import small_ledger
from tests.support.releases import PLAIN, award, plain_file

pytestmark = pytest.mark.spark

JOB = SCRIPTS / "spark_views.py"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # jobs this short do not repay more compiling
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "America/Denver",  # the job must not depend on it
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session


def run_job(ledger, output):
    listing = run("publish", ledger, "--view", "releases", "--json").json["segments"]
    runpy.run_path(str(JOB))["main"]([str(ledger), f"{ledger}/published/{listing}", str(output)])


def assert_job_gives_our_views(ledger, output):
    run_job(ledger, output)
    with Views(ledger) as views:
        for name in ("memberships", "content_states", "latest_observed"):
            theirs = f"FROM {sql.parquet((output / name).glob('*.parquet'))}"
            assert views.rows(f"DESCRIBE {theirs}") == views.rows(f"DESCRIBE FROM {name}")
            assert views.rows(f"({theirs} EXCEPT ALL FROM {name}) UNION ALL (FROM {name} EXCEPT ALL {theirs})") == []


def test_the_job_imports_none_of_our_code():
    assert not re.search(r"^\s*(from|import) (ledger|projections)", JOB.read_text(), re.M)


@pytest.mark.slow
def test_the_article_corpus_gives_the_articles_total(spark, article_ledger, tmp_path):
    ledger = article_ledger
    assert_job_gives_our_views(ledger, tmp_path / "out")
    published = ledger / "published" / run("publish", ledger, "--json").json["views"]["latest_observed"]["folder"]
    for folder in (tmp_path / "out" / "latest_observed", published):
        figures = spark.read.parquet(str(folder)).selectExpr("count(*)", "sum(obligated)").first()
        assert tuple(figures) == (82_743, Decimal("173612813504.62"))


def test_revisions_new_columns_and_odd_values_give_our_views(spark, tmp_path):
    ledger = small_ledger(tmp_path / "a=b [1]", tmp_path / "in")
    amounts = ["1e3", "+007.5", "-0.01", "1.00\n", " 1", "8" * 36 + ".99", "9" * 37, "0" * 50 + "1"]
    odd = {"a.b `c`": "x", "Edition": "theirs", "obligated": "theirs too"}
    rows = [award(f"N{n}", amount, **odd) for n, amount in enumerate(amounts)] + [award("A", "10.00", **odd)]
    run("append", ledger, plain_file(tmp_path / "in", "2026-01-04", rows), "--accept-schema", "a test")
    run("withdraw", ledger, "2026-01-03", "--reason", "a test")
    assert_job_gives_our_views(ledger, tmp_path / "out")


def test_real_downloads_give_our_views(spark, samples, tmp_path):
    run("init", tmp_path / "ledger", "--feed", "usaspending")
    run("append", tmp_path / "ledger", samples / "real" / "downloads")
    assert_job_gives_our_views(tmp_path / "ledger", tmp_path / "out")


def test_whole_lists_changing_headers_and_formatted_amounts_give_our_views(spark, tmp_path):
    settings = '[measures]\nsavings = "note"\n[values]\namount_format = "$1,234.56"\n'
    (tmp_path / "feed.toml").write_text(f'releases = "snapshot"\n{PLAIN.read_text()}\n{settings}')
    ledger = Ledger.init(tmp_path / "ledger", tmp_path / "feed.toml")
    lists = [
        [award("A", "$1,000"), award("B", "($2.50)"), award("C", " $-   ", note="$7")],
        [award("A", "1000.00", city="Reno"), award("B", "$3", city="Elko")],
        [award("A", "$1,000", city="Ely"), award("C", "$0", note="$7", city="Ely")],
    ]
    for day, rows in enumerate(lists, start=1):
        ledger.append(plain_file(tmp_path / "in", f"2026-01-0{day}", rows), accept_schema=f"day {day}")
    assert_figures(ledger.url, {"awards": 2, "unchanged": 1, "updated": 3, "savings_latest": "7.00"})
    assert_job_gives_our_views(tmp_path / "ledger", tmp_path / "out")


def test_unmatched_rows_and_other_spellings_give_our_views(spark, tmp_path):
    start = 'releases = "snapshot"\nsupplier_ids = [{ scheme = "name", column = "supplier", normalise = true }]'
    feed = PLAIN.read_text().replace('supplier_id = "supplier"\n', "")
    (tmp_path / "feed.toml").write_text(f'{start}\n{feed}\n[keys]\nrepeated = "keep"\n')
    ledger = Ledger.init(tmp_path / "ledger", tmp_path / "feed.toml")
    first = [award("A", "1", "Acme, Inc.", "a b"), award("B", "2", "É 1", "12"), award("C", "3", "-"), award("D", "4")]
    second = [award("A", "1", "Acme,Inc.", "a\u00a0b"), award("B", "2", "É 1", "12.0"), first[2], award("C", "5")]
    ledger.append(plain_file(tmp_path / "in", "2026-01-01", first))
    ledger.append(
        plain_file(tmp_path / "in", "2026-01-02", [row | {"city": "Ely"} for row in second]), accept_schema="a"
    )
    assert_figures(ledger.url, {"awards": 4, "unchanged": 2, "updated": 0, "unmatched": 2})
    assert_job_gives_our_views(tmp_path / "ledger", tmp_path / "out")
