"""Faults below our code, through real s3fs and botocore, whose own retries we never see."""

import asyncio

import pytest

from ledger.api import Ledger
from ledger.errors import OutcomeUnknown
from ledger.storage.opening import open_store
from tests.support.command import run
from tests.support.effort import slow
from tests.support.faults import flipped
from tests.support.releases import MANIFESTED
from tests.support.s3 import error
from tests.support.scenario import Scenario


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    return Scenario(tmp_path_factory.mktemp("scenario"))


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    sleep = asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda *_: sleep(0))


@pytest.fixture
def ledger(s3, scenario):
    s3.upload(scenario.ledger, "")
    return Ledger(s3.url)


def on_puts(s3, folder, *faults):
    """The next PUTs into a folder meet these faults, one each."""
    waiting = [*faults]

    def intercept(request):
        is_due = waiting and request.method == "PUT" and request.key.startswith(folder)
        return waiting.pop(0)(request) if is_due else s3.forward(request)

    s3.intercept = intercept
    return waiting


def appended(s3):
    ledger = Ledger(s3.url)
    assert ledger.verify().ok
    return [entry.event.release.edition for entry in ledger.entries()[8:] if hasattr(entry.event, "release")]


def lose_reply(s3):
    return lambda request: s3.forward(request) and None


def alter(s3):
    def fault(request):
        request.body = flipped(request.body)
        return s3.forward(request)

    return fault


FAULTS = {
    "a lost reply": lambda s3: [lose_reply(s3)],
    "a 500 after the write": lambda s3: [lambda request: s3.forward(request) and error(500, "InternalError")],
    "a dropped request": lambda s3: [lambda request: None],
    "a 409": lambda s3: [lambda request: error(409, "ConditionalRequestConflict")],
    "a 409 after the write": lambda s3: [
        lambda request: s3.forward(request) and error(409, "ConditionalRequestConflict")
    ],
    "a lost reply, then a bare 412": lambda s3: [lose_reply(s3), lambda request: error(412, "PreconditionFailed")],
    "503s": lambda s3: [lambda request: error(503, "SlowDown")] * 7,
    "altered bytes": lambda s3: [alter(s3)],
}


@pytest.mark.parametrize("folder", ["log/", slow("events/")])
@pytest.mark.parametrize("fault", FAULTS)
def test_an_append_survives(s3, ledger, scenario, fault, folder):
    waiting = on_puts(s3, folder, *FAULTS[fault](s3))
    assert [outcome.status for outcome in scenario.write("append", ledger)] == ["committed"]
    assert not waiting
    assert appended(s3) == ["2026-03-08"]


def test_a_lost_reply_is_our_commit_even_with_another_on_top(s3, ledger, scenario):
    def land_and_be_overtaken(request):
        s3.forward(request)
        Ledger(s3.url).append(scenario.days[9], pins=scenario.pins)

    on_puts(s3, "log/", land_and_be_overtaken)
    (outcome,) = scenario.write("append", ledger)
    assert (outcome.status, outcome.checkpoint) == ("committed", 8)
    assert appended(s3) == ["2026-03-08", "2026-03-09"]


def test_a_412_with_no_condition_is_a_lost_race(s3, ledger, scenario):
    def be_beaten(request):
        scenario.write("withdraw", Ledger(s3.url))
        return error(412, "PreconditionFailed")

    on_puts(s3, "log/", be_beaten)
    (outcome,) = scenario.write("append", ledger)
    assert (outcome.checkpoint, outcome.history_version) == (9, 3)
    assert appended(s3) == ["2026-03-08"]


def test_a_commit_that_cannot_be_confirmed_is_unknown_and_a_rerun_settles_it(s3, ledger, scenario):
    def land_and_go_down(request):
        s3.forward(request)
        s3.intercept = lambda request: error(500, "InternalError")

    on_puts(s3, "log/", land_and_go_down)
    with pytest.raises(OutcomeUnknown):
        scenario.write("append", ledger)
    s3.intercept = s3.forward
    assert [outcome.status for outcome in scenario.write("append", ledger)] == ["unchanged"]
    assert appended(s3) == ["2026-03-08"]


def ignore_conditions(s3):
    s3.intercept = lambda request: request.headers.pop("if-none-match", "") * 0 or s3.forward(request)


def test_init_refuses_a_store_that_ignores_if_none_match(s3):
    ignore_conditions(s3)
    assert "ignores If-None-Match" in run("init", s3.url, "--feed", MANIFESTED, expect=1).err
    assert open_store(s3.url).list("log") == []


def test_a_ledger_copied_to_such_a_store_takes_no_commit(s3, ledger):
    ignore_conditions(s3)
    assert "ignores If-None-Match" in run("withdraw", s3.url, "2026-03-01", "--reason", "a test", expect=1).err
    assert ledger.state().checkpoint == 7


def test_a_store_without_conditional_writes_is_refused(s3):
    on_puts(s3, "", lambda request: error(501, "NotImplemented"))
    assert "lacks conditional" in run("init", s3.url, "--feed", MANIFESTED, expect=1).err


def test_read_only_credentials_read_everything_and_write_nothing(s3, ledger, scenario):
    s3.intercept = lambda request: s3.forward(request) if request.method == "GET" else error(403, "AccessDenied")
    s3.requests.clear()
    assert run("summary", s3.url, "--json").json["editions"] == 5
    for command in (
        ["verify", "--deep"],
        ["log"],
        ["withdraw", "2026-03-01", "--reason", "x", "--dry-run"],
    ):
        run(command[0], s3.url, *command[1:])
    assert {request.method for request in s3.requests} == {"GET"}
    run("rebuild", s3.url)  # it offers its parts to the ledger, and does without
    assert all(request.key.startswith("index/parts/") for request in s3.requests if request.method != "GET")
    refusal = run("append", s3.url, scenario.days[8], "--pins", scenario.pins, expect=3).err
    assert "credentials do not allow" in refusal
    assert "not known whether" not in refusal


def test_wrong_credentials_are_named(s3):
    s3.intercept = lambda request: error(403, "InvalidAccessKeyId")
    assert "credentials are wrong" in run("summary", s3.url, expect=3).err


def test_missing_credentials_are_named(s3, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "No credentials" in run("summary", s3.url, expect=3).err


@pytest.mark.parametrize("command", [["summary"], ["verify"], ["init", "--feed", MANIFESTED]])
def test_a_missing_bucket_is_not_an_empty_ledger(s3, command):
    assert "Create the bucket" in run(command[0], "s3://no-such-bucket/ledger", *command[1:], expect=3).err
