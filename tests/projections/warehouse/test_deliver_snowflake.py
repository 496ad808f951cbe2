"""What real Snowflake needs of a delivery, which fakesnow would let pass."""

import re
import sys
import traceback

import pytest

from ledger.api import Ledger
from ledger.errors import Unavailable
from projections.views import Views
from projections.warehouse import snowflake as ours
from tests.support.command import run
from tests.support.effort import slow
from tests.support.releases import PLAIN, award, plain_file
from tests.support.warehouses import fake_snowflake

pytestmark = pytest.mark.warm

ONE, TWO, THREE = "2026-09-01", "2026-09-02", "2026-09-03"
SECRET = "hunter2"


@pytest.fixture
def account(tmp_path):
    with fake_snowflake(tmp_path) as account:
        yield account


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snowflake")
    ledger = Ledger.init(folder / "ledger", PLAIN)
    ledger.append(plain_file(folder, ONE, [award("A"), award("B")]), plain_file(folder, TWO, [award("A", "2")]))
    ledger.append(plain_file(folder, THREE, [award("C", extra="x")]), accept_schema="a test")
    return ledger.url


@pytest.fixture
def wire(account, monkeypatch):
    """Every statement that reaches the connector. `wire.after` hears of each once it has run."""
    from fakesnow.cursor import FakeSnowflakeCursor

    class Wire(list):
        def after(self, statement, run_also):
            pass

    statements, execute = Wire(), FakeSnowflakeCursor.execute

    def tapped(cursor, statement, *values):
        statements.append(" ".join(statement.split()))
        execute(cursor, statement, *values)
        statements.after(statements[-1], lambda other: execute(cursor, other))
        return cursor

    monkeypatch.setattr(FakeSnowflakeCursor, "execute", tapped)
    return statements


def test_the_statements_follow_snowflakes_rules(account, ledger, wire):
    account.deliver(ledger, "--edition", ONE)
    account.deliver(ledger)
    verbs = " ".join(each.split()[0] for each in wire)
    assert "ALTER" in verbs
    lookups = [each.partition("WHERE")[2] for each in wire if "information_schema.columns" in each]
    assert lookups
    assert all("AND table_name IN ('" in each for each in lookups)  # by the bare column, which is quick
    transactions = re.findall("BEGIN (.*?) COMMIT", verbs)
    assert sum("MERGE" in each for each in transactions) == 2
    for inside in transactions:  # the lock first, the record last, and no DDL, which would commit
        assert re.fullmatch("UPDATE ((SELECT )+MERGE (SELECT )+)?INSERT", inside)
    assert not {"INSERT", "UPDATE", "DELETE", "MERGE"} & {*re.sub("BEGIN .*? COMMIT", "", verbs).split()}

    puts, copies = ([each for each in wire if each.startswith(verb)] for verb in ("PUT", "COPY"))
    assert len({each.split()[2] for each in copies}) == len(puts) == 2  # a fresh table has no load history
    for put, copy in zip(puts, copies, strict=True):
        stage = re.fullmatch(r"PUT 'file:///.*\.parquet' @(\w+) AUTO_COMPRESS = FALSE", put)[1]
        assert f"CREATE TEMPORARY STAGE {stage}" in wire
        assert f"FROM @{stage})" in copy
        assert '$1:"obligated"::DECIMAL(38,2), ' in copy  # with no scale, the cents would go
        assert "FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE)" in copy
        assert copy.endswith("ON_ERROR = ABORT_STATEMENT")

    text = "\n".join(wire)
    for is_field, name in re.findall(r'(\$1:)?"(.*?)"', text):  # letter case counts there, in both
        assert name.islower() if is_field else name.isupper()
    assert "PRIMARY KEY" not in text  # fakesnow would enforce one, and so hide a duplicate
    assert text.count('"AWARD_ID" VARCHAR NOT NULL') == 3
    assert text.count('"OBLIGATED" DECIMAL(38,2)') == 3


def test_the_session_is_set_up_whatever_the_connections_file_says(account, ledger):
    account.deliver(ledger)
    assert account.connect.call_args.kwargs == {
        "connection_name": "sandbox",
        "database": "db",
        "schema": "main_schema",
        "autocommit": True,
        "paramstyle": "qmark",
    }


@pytest.mark.parametrize(
    ("verb", "mishap", "message"),
    [
        slow("PUT", "SELECT 'SKIPPED' AS \"status\"", "answered PUT with ['SKIPPED']"),
        slow("COPY", "SELECT 'Copy executed with 0 files processed.' AS \"status\"", "answered COPY with"),
        slow("COPY", "DELETE FROM {0} WHERE award_id = 'A'; {1}", "2 rows were sent"),
        slow("COPY", "INSERT INTO {0} SELECT * FROM {0}; {1}", "repeat keys, such as A, C"),
        ("COPY", "UPDATE {0} SET edition_date = NULL; {1}", "altered: "),
    ],
)
def test_a_load_that_goes_wrong_without_an_error_delivers_nothing(account, ledger, wire, verb, mishap, message):
    def spoil(statement, run_also):
        if statement.startswith(verb):
            for each in mishap.format(statement.split()[2], "SELECT 'LOADED' AS \"status\"").split("; "):
                run_also(each)

    account.deliver(ledger, "--edition", ONE)
    wire.after = spoil
    result = run("deliver", ledger, account.url, expect=None)
    assert result.code
    assert message in result.err
    assert wire.count("BEGIN TRANSACTION") == wire.count("COMMIT") + wire.count("ROLLBACK")
    assert account.column("edition") == {"A": ONE, "B": ONE}


@pytest.mark.parametrize(
    ("ours", "theirs", "moment", "status", "editions"),
    [
        slow(TWO, TWO, "BEGIN", "replayed", [ONE, TWO]),
        slow(TWO, THREE, "BEGIN", "older", [ONE, THREE]),
        (THREE, TWO, "BEGIN", "applied", [ONE, TWO, THREE]),
        slow(ONE, TWO, "SELECT LEFT(MD5", "older", [ONE, TWO]),
    ],
)
def test_a_loader_that_is_overtaken_decides_again(account, ledger, ours, theirs, moment, status, editions):
    rivals = [theirs]

    def overtake(statement, send):
        if statement.startswith(moment) and rivals:
            account.deliver(ledger, "--edition", rivals.pop())
        return send()

    account.deliver(ledger, "--edition", ONE)
    with account.intercepting(overtake):
        assert account.deliver(ledger, "--edition", ours)["status"] == status
    assert [each["point"]["edition"] for each in account.receipts()] == editions
    account.assert_equals(ledger, edition=editions[-1])


def test_no_credential_reaches_a_message(account, ledger, wire):
    from snowflake.connector.errors import OperationalError

    def fail_upload(statement, _):
        if statement.startswith("PUT"):
            raise OperationalError(f"403 for url: https://127.0.0.1/stage?signature={SECRET}")

    wire.after = fail_upload
    messages = [account.deliver(ledger, expect=3)]
    for target in (f"snowflake://me:{SECRET}@acme/db/x", f"snowflake://a?password={SECRET}", f"x://me:{SECRET}@a"):
        messages.append(run("deliver", ledger, target, expect=2).err)
    account.connect.side_effect = ValueError(f"Cannot parse: password = {SECRET}")
    with Views(ledger) as views, pytest.raises(Unavailable, match=r"Check \[sandbox\]") as raised:
        views.deliver(account.url)
    messages += traceback.format_exception(raised.value)
    assert "403 for url" in messages[0]
    assert SECRET not in "".join(messages)


def test_a_connection_with_no_schema_says_how_to_name_one(account, ledger, wire):
    wire.after = lambda statement, run_also: statement == "SELECT CURRENT_SCHEMA()" and run_also("SELECT NULL")
    assert "CONNECTION/DATABASE/SCHEMA" in account.deliver(ledger, expect=1)


def test_without_the_extra_the_message_names_it(account, ledger, monkeypatch):
    monkeypatch.setitem(sys.modules, "snowflake", None)
    assert 'pip install ".[snowflake]"' in account.deliver(ledger, expect=2)


def test_a_path_stays_text_in_a_put():
    assert ours._text("file:///it's\\") == r"'file:///it''s\\'"
