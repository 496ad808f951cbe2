import io
import logging
import traceback
from decimal import Decimal

import pytest

from ledger.errors import Refused, Unavailable, WrongUsage
from ledger.observer import Observer
from ledger.web import client as web
from ledger.web.client import Declined, Web
from tests.support.loopback import Answer, Server, cut, cut_silently, dropped, redirect, skipping_waits, status

NOON = "Tue, 01 Sep 2026 12:00:00 GMT"  # 1788264000


@pytest.fixture
def server():
    with Server() as server, skipping_waits():
        server.pages |= {"/json": b'{"amount": 0.10, "rows": 3}', "/file": b"0123456789"}
        yield server


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def client(warnings):
    observer = Observer()
    observer.warning = warnings.append
    with Web(observer) as client:
        yield client


def download(client, url, limit=100, **options):
    target = io.BytesIO()
    client.download(url, target, limit=limit, **options)
    return target.read()


def test_no_number_becomes_a_float(server, client):
    body = client.json(f"{server.url}/json", dict, post={"page": 1}).body
    assert repr(body) == repr({"amount": Decimal("0.10"), "rows": 3})
    assert server.requests[0].body == {"page": 1}


@pytest.mark.parametrize("fault", [dropped, cut, cut_silently, status(429), status(500, b"<html>"), status(503)])
def test_a_passing_fault_is_retried_and_a_lasting_one_is_unavailable(server, client, fault):
    server.fail("", fault, times=web.ATTEMPTS - 1)
    assert download(client, f"{server.url}/file", size=10) == b"0123456789"
    server.fail("", fault, times=web.ATTEMPTS)
    with pytest.raises(Unavailable, match="in 10 attempts"):
        client.json(f"{server.url}/json", dict)
    assert len(server.requests) == 2 * web.ATTEMPTS


def test_waits_double_unless_the_server_names_one_and_nothing_is_printed(server, client, capsys):
    server.fail("", status(503), times=3)
    server.fail("", status(429, retry_after=30))
    with skipping_waits() as sleep:
        client.json(f"{server.url}/json", dict)
    assert [int(call.args[0]) for call in sleep.call_args_list] == [1, 2, 4, 30]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("fault", "seconds"),
    [
        (status(403, retry_after=7, x_ratelimit_remaining=0, x_ratelimit_reset=1788264100, date=NOON), 7),
        (status(403, x_ratelimit_remaining=0, x_ratelimit_reset=1788264100, date=NOON), 101),
        (status(429, retry_after="Tue, 01 Sep 2026 12:00:30 GMT", date=NOON), 30),
        (status(403, {"message": "You have exceeded a secondary rate limit."}), 60),
        (status(429, retry_after="soon"), 60),
    ],
)
def test_a_rate_limit_is_waited_out_as_the_server_asks(server, client, warnings, fault, seconds):
    server.fail("", fault)
    assert client.json(f"{server.url}/json", dict).body["rows"] == 3
    assert warnings[0].endswith(f"Trying again in {seconds} s.")


@pytest.mark.parametrize(
    ("fault", "error", "text"),
    [
        (status(429, retry_after=3000), Unavailable, "3,000 s, past the limit of 900 s"),
        (status(422, {"detail": "Field 'limit' is above max"}), Declined, "422.*'limit' is above max"),
        (status(403, {"message": "No access"}, x_ratelimit_remaining=9), Unavailable, "403 Forbidden: No access"),
        (status(200, b"[]"), Unavailable, "not as its API documents"),
    ],
)
def test_what_a_retry_cannot_mend_fails_at_once(server, client, fault, error, text):
    server.fail("", fault)
    with pytest.raises(error, match=text):
        client.json(f"{server.url}/json", dict)
    assert len(server.requests) == 1


def test_bytes_time_and_redirects_are_limited(server, client, monkeypatch):
    with pytest.raises(Refused, match="larger than the 9 bytes"):
        download(client, f"{server.url}/file", limit=9)
    server.pages["/loop"] = redirect("/loop")
    with pytest.raises(Unavailable, match="redirects more than"):
        download(client, f"{server.url}/loop")
    monkeypatch.setattr(web, "DOWNLOAD_TIME", 0)
    with pytest.raises(Unavailable, match="took longer"):
        download(client, f"{server.url}/file")


def test_no_token_crosses_a_redirect_even_on_one_host(server, client):
    server.pages["/moved"] = redirect("/json")
    client.json(f"{server.url}/moved", dict, token="SECRET")
    assert [each.headers.get("authorization") for each in server.requests] == ["Bearer SECRET", None]


def test_plain_http_is_for_loopback_only(server, client, monkeypatch):
    assert [web.is_loopback(host) for host in ("::1", "localhost", "localhost.invalid")] == [True, True, False]
    monkeypatch.setattr(web, "is_loopback", lambda host: False)
    with pytest.raises(WrongUsage, match="not an https URL"):
        client.json(f"{server.url}/json", dict, token="SECRET")
    assert not server.requests


def test_a_redirect_to_plain_http_is_not_followed(server, client, monkeypatch):
    server.pages["/moved"] = redirect(f"{server.url}/file".replace("127.0.0.1", "localhost"))
    monkeypatch.setattr(web, "is_loopback", lambda host: host != "localhost")
    with pytest.raises(Unavailable, match="not https"):
        download(client, f"{server.url}/moved")
    assert len(server.requests) == 1


@pytest.mark.parametrize("path", ["/signed", "/expired", "/echo", "/down"])
@pytest.mark.parametrize("token", ["SECRET", "SECRET\n"])
def test_no_secret_reaches_a_message_a_traceback_or_a_log_record(server, client, warnings, caplog, path, token):
    server.pages |= {
        "/signed": redirect("/down?sig=SECRET"),
        "/expired": redirect("/echo?sig=SECRET"),
        "/echo": Answer({"message": "SECRET is no good"}, 401),
        "/down": Answer(status=502),
    }
    url = f"{server.url}{path}?sig=SECRET"
    with caplog.at_level(logging.DEBUG), pytest.raises((Refused, Unavailable, WrongUsage)) as failure:
        client.json(url, dict, token=token)
    told = [traceback.format_exception(failure.value), warnings, [vars(record) for record in caplog.records]]
    assert "SECRET" not in repr(told)


def test_requests_keep_their_pace(sleeps):
    with Server() as server, Web(pace=2) as client:
        server.pages["/json"] = b"{}"
        for _ in range(3):
            client.json(f"{server.url}/json", dict)
    assert sleeps == [2, 2]


def test_dropped_connections_are_outlasted_for_five_minutes(sleeps):
    with Server() as server, Web() as client:
        server.answer = lambda _: Answer({"up": True}) if sum(sleeps) > 300 else None
        assert client.json(f"{server.url}/json", dict).body == {"up": True}
