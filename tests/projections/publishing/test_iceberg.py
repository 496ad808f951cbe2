"""Iceberg tables, on pyiceberg's SQLite catalog, on Glue in moto and on a stand-in REST catalog."""

import os
import pickle
import subprocess
import sys
import uuid
from datetime import datetime
from decimal import Decimal

import boto3
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer
from pyiceberg.catalog import load_catalog

from ledger.errors import Refused, Unavailable, WrongUsage
from projections.views import Views
from tests.support.command import files_in, run
from tests.support.effort import slow
from tests.support.iceberg_rest import RestCatalog
from tests.support.published import by_text, own_view, public_rows, small_ledger
from tests.support.releases import PLAIN, award, plain_file
from tests.support.s3 import error

pytestmark = pytest.mark.warm

RETRIES = "commit.retry.num-retries"


def sqlite_settings(folder):
    return {"uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"file://{folder}/warehouse"}


@pytest.fixture
def sqlite(tmp_path):
    with load_catalog("tests", **sqlite_settings(tmp_path)) as catalog:
        yield catalog


@pytest.fixture
def glue(monkeypatch):
    """On a moto of its own, as the `s3` fixture's proxy serves only S3."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint, bucket = f"http://127.0.0.1:{server.get_host_and_port()[1]}", f"warehouse-{uuid.uuid4().hex}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket=bucket)
    # Without a region, pyiceberg would ask Amazon for the bucket's.
    settings = {"glue.endpoint": endpoint, "s3.endpoint": endpoint, "client.region": "us-east-1"}
    catalog = load_catalog("tests", type="glue", warehouse=f"s3://{bucket}", **settings)
    yield catalog
    catalog.glue.delete_database(Name="awards")
    server.stop()


@pytest.fixture
def rest(sqlite):
    with RestCatalog(sqlite) as server, load_catalog("tests", type="rest", uri=server.url) as catalog:
        yield catalog


def on_s3(server, folder):
    """Without a region, pyiceberg would ask Amazon for the bucket's."""
    settings = {
        "warehouse": f"s3://{server.bucket}/warehouse",
        "s3.endpoint": server.endpoint,
        "s3.region": "us-east-1",
    }
    return load_catalog("tests", **sqlite_settings(folder) | settings)


@pytest.fixture
def on_ceph(ceph, tmp_path):
    with on_s3(ceph, tmp_path) as catalog:
        yield catalog


@pytest.fixture(params=["sqlite", slow("glue"), slow("rest"), pytest.param("on_ceph", marks=pytest.mark.ceph)])
def catalog(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def ledger(tmp_path):
    return small_ledger(tmp_path / "ledger", tmp_path / "in")


def publish(ledger, catalog, name="latest_observed", **point):
    with Views(ledger, **point) as views:
        return views.publish_iceberg("awards", catalog=catalog, view=[name])[0]


def assert_equals_view(catalog, ledger, name="latest_observed", snapshot_id=None, **point):
    found = catalog.load_table(f"awards.{name}").scan(snapshot_id=snapshot_id).to_arrow()
    with Views(ledger, **point) as views:
        assert by_text(found.to_pylist()) == in_lower_case(public_rows(views, name))


def in_lower_case(rows):
    return by_text({name.lower(): value for name, value in row.items()} for row in rows)


def checkpoints(catalog):
    snapshots = catalog.load_table("awards.latest_observed").snapshots()
    return [int(snapshot.summary["award-ledger.checkpoint"]) for snapshot in snapshots]


def test_each_publication_is_one_snapshot_and_a_replay_is_none(ledger, catalog):
    results = [publish(ledger, catalog, checkpoint=checkpoint) for checkpoint in (1, 3, 3, 1)]
    assert [each.status for each in results] == ["published", "published", "unchanged", "unchanged"]
    assert_equals_view(catalog, ledger)
    assert_equals_view(catalog, ledger, snapshot_id=results[0].snapshot_id, checkpoint=1)
    for edition in ("2026-01-01", "2026-01-02", "2026-01-03"):  # down to no rows at all
        run("withdraw", ledger, edition, "--reason", "a test")
        publish(ledger, catalog)
        assert (
            len(catalog.load_table("awards.latest_observed").scan().to_arrow()) == {"1": 3, "2": 2, "3": 0}[edition[-1]]
        )
    assert checkpoints(catalog) == [1, 3, 4, 5, 6]


def test_every_view_becomes_a_table(ledger, sqlite):
    with Views(ledger) as views:
        views.publish_iceberg("awards", catalog=sqlite, view=views.names)
        for name in views.names:
            assert_equals_view(sqlite, ledger, name)


def test_the_ledgers_other_tables_come_along_until_they_are_dropped(ledger, catalog, monkeypatch):
    publish(ledger, catalog, checkpoint=1)
    with monkeypatch.context() as patch:
        patch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")  # another writer needs it on Ceph
        catalog.create_table("awards.releases", pa.schema({"mine": pa.int64()}))
    publish(ledger, catalog, "suppliers")
    assert_equals_view(catalog, ledger)
    with Views(ledger) as views:
        for expected in (["unchanged", "dropped"], ["unchanged"]):
            drop = ["latest_observed", "releases"]
            results = views.publish_iceberg("awards", catalog=catalog, view=["suppliers"], drop=drop)
            assert [each.status for each in results] == expected
        assert [each.table for each in views.publish_iceberg("awards", catalog=catalog)] == ["awards.suppliers"]
    assert sorted(name for _, name in catalog.list_tables("awards")) == ["releases", "suppliers"]


def test_a_raised_version_replaces_the_rows_at_the_same_checkpoint(ledger, sqlite):
    def published(version, value):
        with Views(ledger, projectors=[own_view(version, f"SELECT {value} AS answer, 0 AS other")]) as views:
            (result,) = views.publish_iceberg("awards", catalog=sqlite, view=["own"])
        return result.status, sqlite.load_table("awards.own").scan().to_arrow()["answer"].to_pylist()

    assert published(1, 1) == ("published", [1])
    assert published(2, 2) == ("published", [2])
    assert published(2, 2) == published(1, 1) == ("unchanged", [2])
    assert published(3, "'another type'") == ("published", ["another type"])
    sqlite.load_table("awards.own").transaction().remove_properties("award-ledger.view-version").commit_transaction()
    assert published(3, "'unrecorded'") == ("published", ["unrecorded"])


def test_no_table_is_put_among_a_ledgers_own_objects(ledger, tmp_path):
    before = files_in(ledger)
    settings = sqlite_settings(tmp_path) | {"warehouse": f"file://{ledger}/log"}
    with load_catalog("tests", **settings) as catalog, pytest.raises(WrongUsage, match="its own objects"):
        publish(ledger, catalog)
    assert files_in(ledger) == before


def test_new_columns_arrive_with_their_rows_and_stay_as_null_when_withdrawn(ledger, catalog, tmp_path):
    publish(ledger, catalog)
    wider = plain_file(tmp_path / "in", "2026-01-04", [award("E", **{"Award Type": "00501", "a.b's É": "x"})])
    run("append", ledger, wider, "--accept-schema", "a test")
    publish(ledger, catalog)
    assert_equals_view(catalog, ledger)
    run("withdraw", ledger, "2026-01-04", "--reason", "a test")
    publish(ledger, catalog)
    assert catalog.load_table("awards.latest_observed").scan().to_arrow()["award type"].to_pylist() == [None] * 4
    assert checkpoints(catalog) == [3, 4, 5]


def test_files_carry_the_tables_field_ids(ledger, sqlite):
    publish(ledger, sqlite, "releases")
    table = sqlite.load_table("awards.releases")
    (task,) = table.scan().plan_files()
    files = pq.read_schema(task.file.file_path.removeprefix("file://")).field("files")
    url = files.type.value_type.field("url")
    assert int(url.metadata[b"PARQUET:field_id"]) == table.schema().find_field("files.element.url").field_id


@pytest.mark.parametrize(
    ("catalog", "exists", "moment"),
    [
        slow("sqlite", False, "commit_table"),
        ("sqlite", True, "commit_table"),
        ("rest", False, "create_table"),
        slow("rest", False, "commit_table"),
    ],
    indirect=["catalog"],
)
@pytest.mark.parametrize(("loser", "winner"), [slow(2, 3), (3, 2), slow(3, 3)])
def test_racing_publishers_leave_the_later_checkpoints_rows_once(
    ledger, catalog, monkeypatch, exists, moment, loser, winner
):
    if exists:
        publish(ledger, catalog, checkpoint=1)
    call = getattr(catalog, moment)

    def overtaken(*arguments, **options):
        monkeypatch.setattr(catalog, moment, call)
        publish(ledger, catalog, checkpoint=winner)
        return call(*arguments, **options)

    monkeypatch.setattr(catalog, moment, overtaken)
    assert publish(ledger, catalog, checkpoint=loser).status == ("published" if loser > winner else "unchanged")
    assert_equals_view(catalog, ledger)


@pytest.mark.parametrize("catalog", [slow("sqlite"), "rest"], indirect=True)
def test_a_first_publication_that_fails_leaves_no_table_or_one_that_the_next_fills(ledger, catalog, monkeypatch):
    def unreachable(*_):
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(catalog, "commit_table", unreachable)
        with pytest.raises(Unavailable):
            publish(ledger, catalog)
    assert len(catalog.list_tables("awards")) == (catalog.properties.get("type") == "rest")
    assert publish(ledger, catalog).status == "published"
    assert_equals_view(catalog, ledger)


@pytest.mark.parametrize("catalog", [slow("sqlite"), "glue", slow("rest")], indirect=True)
def test_other_writers_of_a_table_keep_their_retries(ledger, catalog):
    for checkpoint in (1, 3):
        publish(ledger, catalog, checkpoint=checkpoint)
        assert RETRIES not in catalog.load_table("awards.latest_observed").properties


def test_a_commit_whose_reply_is_lost_is_not_repeated(ledger, sqlite, monkeypatch):
    commit = sqlite.commit_table

    def unanswered(*arguments):
        commit(*arguments)
        raise ConnectionError

    monkeypatch.setattr(sqlite, "commit_table", unanswered)
    with pytest.raises(Unavailable):
        publish(ledger, sqlite)
    assert publish(ledger, sqlite).status == "unchanged"
    assert checkpoints(sqlite) == [3]


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [
        (411, "MissingContentLength", Refused),
        slow(400, "EntityTooLarge", Refused),
        slow(403, "AccessDenied", Unavailable),
    ],
)
def test_a_failed_upload_is_told_in_the_stores_words(ledger, s3, tmp_path, status, code, kind):
    s3.intercept = lambda request: error(status, code) if request.method == "PUT" else s3.forward(request)
    with on_s3(s3, tmp_path) as catalog:
        with pytest.raises(kind, match=f"Could not publish awards.latest_observed.*{code}") as failure:
            publish(ledger, catalog)
        assert "cache" not in str(failure.value)
        s3.intercept = s3.forward  # which, like Ceph, needs each upload's length
        publish(ledger, catalog)
        assert_equals_view(catalog, ledger)
    assert "AWS_REQUEST_CHECKSUM_CALCULATION" not in os.environ


@pytest.mark.slow
def test_a_column_follows_the_view_when_a_measure_takes_its_name_or_gives_it_back(ledger, sqlite, tmp_path):
    run("append", ledger, plain_file(tmp_path / "in", "2026-01-04", [award("E", Fee="2.50")]), "--accept-schema", "x")
    (tmp_path / "feed.toml").write_text(f'{PLAIN.read_text()}[measures]\nfee = "Fee"\n')
    for feed, fee in ((PLAIN, "2.50"), (tmp_path / "feed.toml", Decimal("2.50")), (PLAIN, "2.50")):
        run("feed", "correct", ledger, "--feed", feed, "--reason", "a test")
        with Views(ledger) as views:
            views.publish_iceberg("awards", catalog=sqlite, view=["latest_observed", "memberships", "changelog"])
        for name in ("latest_observed", "memberships"):
            assert sqlite.load_table(f"awards.{name}").scan().to_arrow()["fee"].drop_null().to_pylist() == [fee]
        assert_equals_view(sqlite, ledger, "changelog")


def test_a_table_of_anyone_else_keeps_its_rows(ledger, sqlite, tmp_path):
    publish(small_ledger(tmp_path / "other", tmp_path / "in"), sqlite, checkpoint=1)
    rows = pa.table({"mine": [1]})
    sqlite.create_table("awards.suppliers", rows.schema).append(rows)
    for name in ("latest_observed", "suppliers"):
        with pytest.raises(Refused, match="not published from this ledger"):
            publish(ledger, sqlite, name)
    assert sqlite.load_table("awards.suppliers").scan().to_arrow() == rows
    with pytest.raises(WrongUsage, match="whole history"):
        publish(ledger, sqlite, edition="2026-01-01")


@pytest.mark.slow
def test_the_command_takes_its_catalog_from_pyicebergs_configuration(ledger, sqlite, tmp_path):
    settings = "".join(f"    {key}: {value}\n" for key, value in sqlite_settings(tmp_path).items())
    (tmp_path / ".pyiceberg.yaml").write_text(f"catalog:\n  tests:\n{settings}")

    def command(catalog):
        arguments = ["publish", ledger, "--iceberg", "awards", "--catalog", catalog, "--drop", "releases"]
        program = [sys.executable, "-c", "from projections.cli.main import main; main()", *arguments]
        return subprocess.run(program, env=os.environ | {"PYICEBERG_HOME": str(tmp_path)}, capture_output=True)

    publish(ledger, sqlite, "releases")
    assert b"Dropped awards.releases" in command("tests").stdout
    assert_equals_view(sqlite, ledger, "suppliers")
    unknown = command("unknown")
    assert (unknown.returncode, b".pyiceberg.yaml" in unknown.stderr) == (2, True)


@pytest.mark.slow
def test_the_article_corpus_on_glue_has_the_articles_total(article_ledger, glue):
    publish(article_ledger, glue)
    found = glue.load_table("awards.latest_observed").scan(selected_fields=("obligated",)).to_arrow()
    assert (len(found), pc.sum(found["obligated"]).as_py()) == (82_743, Decimal("173612813504.62"))


def operations(catalog, name):
    return [snapshot.summary.operation.value for snapshot in catalog.load_table(f"awards.{name}").snapshots()]


def test_the_changelog_is_only_appended_to(ledger, sqlite, tmp_path):
    publish(ledger, sqlite, "changelog", checkpoint=2)
    for day in (4, 5):  # the second changes nothing
        wider = plain_file(tmp_path / "in", f"2026-01-0{day}", [award("A", sign="theirs")])
        run("append", ledger, wider, "--accept-schema", f"day {day}")
        publish(ledger, sqlite, "changelog")
    run("withdraw", ledger, "2026-01-01", "--reason", "a test")
    publish(ledger, sqlite, "changelog")
    assert_equals_view(sqlite, ledger, "changelog")
    assert operations(sqlite, "changelog") == ["append"] * 4
    assert len([*sqlite.load_table("awards.changelog").scan().plan_files()]) == 3


@pytest.mark.slow
def test_a_view_is_appended_to_while_it_only_grows(ledger, sqlite, tmp_path):
    names = ["memberships", "releases", "running_totals", "latest_observed", "transactions"]

    def published(**point):
        with Views(ledger, **point) as views:
            views.publish_iceberg("awards", catalog=sqlite, view=names)
            for name in names:
                found = sqlite.load_table(f"awards.{name}").scan().to_arrow()
                assert by_text(found.to_pylist()) == public_rows(views, name)
        return [name for name in names if operations(sqlite, name)[-1] != "append"]

    published(checkpoint=2)
    assert published() == ["latest_observed"]
    run("append", ledger, plain_file(tmp_path / "in", "2026-01-04", [award("NEW")]))
    assert published() == []
    run("withdraw", ledger, "2026-01-01", "--reason", "a test")
    assert published() == names[:-1]


def test_a_table_whose_rows_someone_changed_is_written_whole(ledger, sqlite):
    publish(ledger, sqlite, "changelog", checkpoint=2)
    sqlite.load_table("awards.changelog").delete("award_id = 'A'")
    publish(ledger, sqlite, "changelog")
    assert_equals_view(sqlite, ledger, "changelog")


@pytest.mark.slow
@pytest.mark.parametrize(("loser", "winner"), [(4, 5), (5, 4)])
def test_racing_publishers_append_each_row_once(ledger, sqlite, tmp_path, monkeypatch, loser, winner):
    publish(ledger, sqlite, "changelog")
    for day, amount in ((4, "12.50"), (5, "1.00")):  # the first changes nothing
        run("append", ledger, plain_file(tmp_path / "in", f"2026-01-0{day}", [award("A", amount)]))
    commit = sqlite.commit_table

    def overtaken(*arguments):
        monkeypatch.setattr(sqlite, "commit_table", commit)
        publish(ledger, sqlite, "changelog", checkpoint=winner)
        return commit(*arguments)

    monkeypatch.setattr(sqlite, "commit_table", overtaken)
    assert publish(ledger, sqlite, "changelog", checkpoint=loser).checkpoint == 5
    assert_equals_view(sqlite, ledger, "changelog")


def read_by_clickhouse(catalog, *queries):
    """Each query is a table's name and a SETTINGS clause. Its own process shows that pyiceberg takes no part."""
    script = (
        "import chdb, pickle, sys\n"
        "rows = [chdb.query(query, 'ArrowTable').to_pylist() for query in sys.argv[1:]]\n"
        "assert 'pyiceberg' not in sys.modules\n"
        "pickle.dump(rows, sys.stdout.buffer)"
    )
    folders = [catalog.load_table(f"awards.{name}").location().removeprefix("file://") for name, _ in queries]
    selects = [
        f"SELECT * FROM icebergLocal('{folder}') {query[1]}" for folder, query in zip(folders, queries, strict=True)
    ]
    ran = subprocess.run(
        [sys.executable, "-c", script, *selects],
        cwd=os.path.commonpath(folders),
        env=os.environ | {"TZ": "UTC"},
        capture_output=True,
    )
    assert ran.returncode == 0, ran.stderr.decode()
    tables = pickle.loads(ran.stdout)
    return [by_text({name: without_zone(value) for name, value in row.items()} for row in rows) for rows in tables]


def without_zone(value):
    """ClickHouse gives every time a zone."""
    return value.replace(tzinfo=None) if isinstance(value, datetime) else value


@pytest.mark.clickhouse
def test_clickhouse_reads_every_table_after_appends_and_replacements_and_an_old_snapshot(ledger, sqlite, tmp_path):
    def published():
        with Views(ledger) as views:
            views.publish_iceberg("awards", catalog=sqlite, view=views.names)
            return {name: in_lower_case(public_rows(views, name)) for name in views.names}

    before, snapshot = published(), sqlite.load_table("awards.latest_observed").metadata.current_snapshot_id
    wider = plain_file(tmp_path / "in", "2026-01-04", [award("A", "0.07", **{"Award Type": "00501"})])
    run("append", ledger, wider, "--accept-schema", "a test")
    after = published()
    earlier = ("latest_observed", f"SETTINGS iceberg_snapshot_id = {snapshot}")
    old, *found = read_by_clickhouse(sqlite, earlier, *((name, "") for name in after))
    assert old == before["latest_observed"]
    assert dict(zip(after, found, strict=True)) == after
