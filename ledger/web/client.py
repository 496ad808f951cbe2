"""HTTP, with a bound on everything. No token or signed URL reaches a message, a log record or a redirect."""

import io
import logging
import re
import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from decimal import Decimal
from email.utils import parsedate_to_datetime
from functools import cache, cached_property
from ipaddress import ip_address
from time import monotonic, sleep, time
from typing import IO, Any, Generic, Self, TypeVar, cast

import httpx
import msgspec
import tenacity

from ledger.errors import Refused, Unavailable, WrongUsage, clipped
from ledger.model.limits import MIB
from ledger.observer import Observer
from ledger.storage.urls import require_usable_credentials, shown

T = TypeVar("T")

ATTEMPTS = 10
REDIRECTS = 5
JSON_BYTES = 64 * MIB
# In seconds:
LONGEST_BACKOFF = 120  # waits double from 1 to this, so the attempts span six minutes
SILENCE = 120  # between two reads
JSON_TIME = 300
DOWNLOAD_TIME = 3600
RATE_LIMIT_WAIT = 60  # where the server does not say
LONGEST_WAIT = 900  # for a rate limit. A longer one is left to the next run

_requesting = ContextVar("requesting", default=False)
for _name in ("httpx", "httpcore.http11", "httpcore.http2"):
    # These log whole URLs and Location headers. Requests that are not ours are logged as before.
    logging.getLogger(_name).addFilter(lambda _: not _requesting.get())


class Declined(Refused):
    """The server understood the request, and asking again would not change its answer."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Again(Exception):
    """Worth another attempt: after `wait` seconds, or else with backoff."""

    def __init__(self, problem: str, wait: float | None = None) -> None:
        super().__init__(problem)
        self.wait = wait


@dataclass(frozen=True)
class Reply(Generic[T]):
    body: T
    next_url: str | None  # from the Link header


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Web:
    """Safe to share between threads. Any request may be sent more than once."""

    def __init__(self, observer: Observer | None = None, *, pace: float = 0, has_firewall: bool = False) -> None:
        """`pace` is the least number of seconds from the start of one request to that of the next.

        With `has_firewall`, a server error that is a web page means that we are blocked, and is not retried.
        """
        self._observer = observer or Observer()
        self._pace = pace
        self._has_firewall = has_firewall
        self._next_turn = 0.0
        self._turns = threading.Lock()

    @classmethod
    def for_usaspending(cls, observer: Observer) -> Self:
        """It drops connections when it gets many, and then blocks the client."""
        return cls(observer, pace=1, has_firewall=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "_client" in vars(self):  # it is made on first use
            self._client.close()

    def json(
        self,
        url: str,
        shape: type[T],
        *,
        post: object = None,
        headers: Mapping[str, str] | None = None,
        token: str | None = None,
    ) -> Reply[T]:
        """GET, or POST where `post` is given. A number with a fraction is a Decimal, never a float."""
        decoder = msgspec.json.Decoder(shape, float_hook=Decimal)

        def attempt() -> Reply[T]:
            body = io.BytesIO()
            with self._response(url, post, {"Accept": "application/json", **(headers or {})}, token) as response:
                if not _copy(url, response, body, JSON_BYTES, JSON_TIME):
                    raise Unavailable(f"The reply of {shown(url)} is larger than the limit of {JSON_BYTES:,} bytes.")
            try:
                following = response.links.get("next", {}).get("url")
                return Reply(decoder.decode(body.getvalue()), following and str(response.url.join(following)))
            except msgspec.ValidationError as error:
                raise Unavailable(f"The reply of {shown(url)} is not as its API documents: {error}.") from None
            except (msgspec.DecodeError, UnicodeDecodeError):
                raise Again("the reply is not JSON, or is cut short") from None

        return self._retrying(url, attempt)

    def download(self, url: str, target: IO[bytes], *, limit: int, size: int | None = None) -> None:
        """Fill `target` and rewind it. A body that stops short of its own length, or of `size`, is fetched again."""

        def attempt() -> None:
            target.seek(0)
            target.truncate()
            with self._response(url, None, {"Accept-Encoding": "identity"}, None) as response:
                if not _copy(url, response, target, limit, DOWNLOAD_TIME):
                    raise Refused(f"{shown(url)} is larger than the {limit:,} bytes that it may have.")
            if size is None and not response.headers.keys() & {"content-length", "transfer-encoding"}:
                raise Again("the reply does not state its length, so it may be cut short")
            if size is not None and target.tell() < size:
                raise Again(f"it ended after {target.tell():,} of {size:,} bytes")
            target.seek(0)

        self._retrying(url, attempt)

    def poll(self, ask: Callable[[], T], *, every: float, within: float) -> T:
        """Ask until `Again` is no longer raised. Waits grow to `every` seconds; after `within`, it escapes."""
        return _repeated(ask, lambda state: state.idle_for >= within, every)

    @cached_property
    def _client(self) -> httpx.Client:
        return httpx.Client(
            headers={"User-Agent": "award-ledger"},
            timeout=httpx.Timeout(SILENCE, connect=15),
            verify=_tls(),
            mounts={"http://": httpx.HTTPTransport(_tls())},  # plain http is loopback, so it never goes to a proxy
        )

    def _retrying(self, url: str, attempt: Callable[[], T]) -> T:
        def warn(error: Again) -> None:
            when = "" if error.wait is None else f" in {error.wait:.0f} s"
            self._observer.warning(f"{shown(url)}: {error}. Trying again{when}.")

        try:
            with _unlogged():
                return _repeated(attempt, tenacity.stop_after_attempt(ATTEMPTS), LONGEST_BACKOFF, warn)
        except Again as error:
            raise Unavailable(f"Could not fetch {shown(url)} in {ATTEMPTS} attempts: {error}.") from None

    def _wait_for_turn(self) -> None:
        with self._turns:
            wait = self._next_turn - monotonic()
            if wait > 0:
                sleep(wait)
            self._next_turn = monotonic() + self._pace

    @contextmanager
    def _response(self, url: str, post: object, headers: dict[str, str], token: str | None) -> Iterator[httpx.Response]:
        """A successful response, with its body still to read. httpx's errors are not chained: they hold the URL."""
        try:
            request = self._request(url, post, headers, token)
            self._wait_for_turn()
            for hop in range(REDIRECTS + 1):
                with closing(self._client.send(request, stream=True)) as response:
                    if response.is_success:
                        yield response
                        return
                    if response.next_request is None:
                        raise _failure(url, response, token, is_redirected=hop > 0, has_firewall=self._has_firewall)
                    request = _redirected(url, request, response.next_request)
        except httpx.ConnectError as error:
            raise Again(f"no connection ({error})") from None
        except httpx.TimeoutException:
            raise Again("the server did not answer in time") from None
        except httpx.HTTPError:
            raise Again("the connection was dropped") from None
        raise Unavailable(f"{shown(url)} redirects more than {REDIRECTS} times.")

    def _request(self, url: str, post: object, headers: dict[str, str], token: str | None) -> httpx.Request:
        require_usable_credentials(url)
        if token:
            if not re.fullmatch("[!-~]+", token):
                raise WrongUsage("The token has a space, a line break or a character outside ASCII in it.")
            headers = headers | {"Authorization": f"Bearer {token}"}
        try:
            request = self._client.build_request("GET" if post is None else "POST", url, json=post, headers=headers)
        except (httpx.InvalidURL, UnicodeError):
            raise WrongUsage(f"{shown(url)} is not a valid URL.") from None
        if not _is_secure(request.url):
            raise WrongUsage(f"{shown(url)} is not an https URL. Plain http is for this machine only.")
        return request


def _repeated(
    attempt: Callable[[], T],
    stop: Callable[[tenacity.RetryCallState], bool],
    longest_wait: float,
    warn: Callable[[Again], None] | None = None,
) -> T:
    """Try until `Again` is not raised. The last attempt's escapes."""
    backoff = tenacity.wait_exponential_jitter(max=longest_wait)

    def failure(state: tenacity.RetryCallState) -> Again:
        assert state.outcome is not None
        return cast(Again, state.outcome.exception())

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Again),
        stop=stop,
        wait=lambda state: failure(state).wait or backoff(state),
        before_sleep=(lambda state: warn(failure(state))) if warn else None,
        sleep=sleep,
        reraise=True,
    )
    return retrying(attempt)


@cache
def _tls() -> ssl.SSLContext:
    """Reading the certificates is slow, and each URL of a command may have a client of its own."""
    return httpx.create_ssl_context()


@contextmanager
def _unlogged() -> Iterator[None]:
    before = _requesting.set(True)
    try:
        yield
    finally:
        _requesting.reset(before)


def _is_secure(url: httpx.URL) -> bool:
    return bool(url.host) and (url.scheme == "https" or (url.scheme == "http" and is_loopback(url.host)))


def _redirected(url: str, request: httpx.Request, following: httpx.Request) -> httpx.Request:
    if not _is_secure(following.url) or (request.url.scheme, following.url.scheme) == ("https", "http"):
        raise Unavailable(f"{shown(url)} redirects to an address that is not https, which is not followed.")
    if following.method != request.method:
        raise Unavailable(f"{shown(url)} has moved to {shown(str(following.url))}. Change the URL in the feed.")
    following.headers.pop("Authorization", None)
    return following


def _copy(url: str, response: httpx.Response, target: IO[bytes], limit: int, seconds: float) -> bool:
    """False, and no further reading, once the body is past `limit` bytes."""
    deadline = monotonic() + seconds
    for block in response.iter_bytes():
        if target.tell() + len(block) > limit:
            return False
        if monotonic() >= deadline:
            raise Unavailable(f"{shown(url)} took longer than the limit of {seconds:,} s.")
        target.write(block)
    return True


def _failure(
    url: str, response: httpx.Response, token: str | None, *, is_redirected: bool, has_firewall: bool
) -> Exception:
    body = io.BytesIO()
    _copy(url, response, body, MIB, JSON_TIME)
    status, detail = response.status_code, _detail(body.getvalue())
    answer = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    wait = _asked_wait(response.headers)
    if status == 429 or (status == 403 and (wait is not None or "rate limit" in detail.lower())):
        answer = f"the rate limit is reached ({answer})"
        wait = wait or RATE_LIMIT_WAIT
    elif status < 500 and status != 408:
        # What a signed URL answers may quote its signature.
        if detail and not is_redirected:
            without_token = detail.replace(token, "***") if token else detail
            answer += f": {clipped(shown(without_token), 300)}"
        message = f"{shown(url)} answered {answer.rstrip('.')}."
        if status == 401 and token and not is_redirected:
            return Refused(f"{message} The token is wrong or has expired: replace it, or leave it out.")
        return Unavailable(message) if status in (401, 403) else Declined(message, status)
    elif has_firewall and wait is None and _is_web_page(response, body.getvalue()):
        return Unavailable(
            f"{shown(url)} answered {answer} with a web page, as its firewall does when it blocks a client. "
            "Nothing more was asked. Try again in an hour or later."
        )
    if wait is not None and wait > LONGEST_WAIT:
        return Unavailable(
            f"{shown(url)}: {answer}. It asks for a wait of {wait:,.0f} s, past the limit of {LONGEST_WAIT} s."
        )
    return Again(answer, wait)


def _is_web_page(response: httpx.Response, body: bytes) -> bool:
    return "text/html" in response.headers.get("content-type", "") or b"<html" in body[:1024].lower()


def _detail(body: bytes) -> str:
    """The reason in an error's body: `message` at GitHub, `detail` at USAspending."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        found = msgspec.json.decode(body, type=dict[str, Any])
        return str(found.get("message") or found.get("detail") or "")
    return ""


def _asked_wait(headers: httpx.Headers) -> float | None:
    """Times are set against the server's own clock, since ours may differ."""
    with suppress(ValueError, KeyError, OverflowError):
        now = parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else time()
        if after := headers.get("retry-after"):
            return max(1, int(after) if after.isdigit() else parsedate_to_datetime(after).timestamp() - now)
        if headers["x-ratelimit-remaining"] == "0":
            return max(1, int(headers["x-ratelimit-reset"]) - now + 1)
    return None
