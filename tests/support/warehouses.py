"""A DuckDB file and a fake Snowflake account, behind one face."""

import json
import warnings
from contextlib import contextmanager

import duckdb
import pytest

from projections.views import Views
from projections.warehouse.duckdb_file import DuckDbFile
from projections.warehouse.snowflake import Snowflake
from tests.support.command import run


class Target:
    def deliver(self, ledger, *options, expect=0):
        result = run("deliver", ledger, self.url, "--json", *options, expect=expect)
        return result.err if expect else result.json

    def rows(self, statement):
        with self.cursor() as cursor:
            cursor.execute(statement)
            names = [column[0].lower() for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def execute(self, statement):
        with self.cursor() as cursor:
            cursor.execute(statement)

    def column(self, name):
        return {row["award_id"]: row[name] for row in self.rows("SELECT * FROM awards")}

    def names(self):
        return {row["source_column"]: row["column_name"] for row in self.rows("SELECT * FROM awards_columns")}

    def receipts(self):
        return [json.loads(row["receipt"]) for row in self.rows("SELECT receipt FROM awards_batches ORDER BY batch_id")]

    def contents(self):
        return self.rows("SELECT * FROM awards ORDER BY award_id"), self.receipts()

    def assert_equals(self, ledger, **point):
        """Value by value, with none of the delivery's own comparison."""
        names = self.names()
        with Views(ledger, **point) as views:
            in_view = {views.engine.scan.source_columns.get(name.lower()): safe for name, safe in names.items()}
            constant = {"source": views.history.feed.source} | dict.fromkeys(names.values())
            expected = [
                constant | {in_view.get(name, name): value for name, value in row.items()}
                for row in views.rows("FROM latest_observed ORDER BY award_id")
            ]
        found = self.rows("SELECT * EXCLUDE (batch_id) FROM awards ORDER BY award_id")
        assert found == expected

    @contextmanager
    def intercepting(self, intercept):
        """`intercept(statement, send)` stands between the delivery and the warehouse."""
        execute = self.kind.execute
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                self.kind,
                "execute",
                lambda own, text, values=(): intercept(text.strip(), lambda sent=text: execute(own, sent, values)),
            )
            yield


class DuckDbTarget(Target):
    kind = DuckDbFile

    def __init__(self, path):
        self.url = path

    def cursor(self):
        return duckdb.connect(self.url)


class SnowflakeTarget(Target):
    kind = Snowflake
    url = "snowflake://sandbox/db/main_schema"

    def __init__(self, connect):
        self.connect = connect

    @contextmanager
    def cursor(self):
        with self.connect(database="db", schema="main_schema") as connection:
            yield connection.cursor()


@contextmanager
def fake_snowflake(folder):
    """No real connection can be made: from version 5 the connector's sockets are native, unseen by our guard."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SNOWFLAKE_HOME", str(folder))
        import fakesnow
        import snowflake.connector

        def forbidden(*_, **__):
            pytest.fail("A test tried to make a real Snowflake connection")

        patch.setattr(snowflake.connector.SnowflakeConnection, "__init__", forbidden)
        patch.setattr(fakesnow.transforms.stage, "LOCAL_BUCKET_PATH", str(folder / "stages"))
        # fakesnow notes a comment for its MERGE's helper table in a second database, which no open transaction allows.
        patch.setattr(fakesnow.info_schema, "insert_table_comment_sql", lambda *_: "SELECT 1")
        with fakesnow.patch(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="fakesnow")
            yield SnowflakeTarget(snowflake.connector.connect)
