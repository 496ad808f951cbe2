"""An HTTP server on loopback that records its requests, and fails on demand."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import parse_qsl, unquote, urlsplit


def skipping_waits():
    """Every attempt and poll is made, with no wait between."""
    return patch("ledger.web.client.sleep")


class Asked(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict  # in lower case
    body: object


@dataclass
class Answer:
    body: object = b""  # bytes, or anything for JSON
    status: int = 200
    headers: dict = field(default_factory=dict)
    sent: float = 1  # the share of the body that arrives
    has_length: bool = True


def dropped(_):
    """The connection closes with no reply."""


def cut(answer):
    """The connection closes in mid-body."""
    return Answer(answer.body, sent=0.5)


def cut_silently(answer):
    """The same, with no Content-Length to show it."""
    return Answer(answer.body, sent=0.5, has_length=False)


def status(code, body=b"", **headers):
    return lambda _: Answer(body, code, {name.replace("_", "-"): value for name, value in headers.items()})


def redirect(url, code=302):
    return Answer(status=code, headers={"Location": url})


class Server:
    """Serves `pages`, by path. A subclass overrides `answer`."""

    def __init__(self):
        self.pages = {}
        self.requests = []
        self._faults = []
        self._lock = threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.respond = self._respond
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, asked):
        page = self.pages.get(asked.path, Answer({"message": "Not Found"}, 404))
        return page if isinstance(page, Answer) else Answer(page)

    def fail(self, pattern, fault, times=1):
        """The next requests whose path matches get `fault(answer)` in place of the answer."""
        self._faults += [(pattern, fault)] * times

    def asked(self, pattern):
        return [each for each in self.requests if re.search(pattern, each.path)]

    def _respond(self, asked):
        with self._lock:
            self.requests.append(asked)
            answer = self.answer(asked)
            for at, (pattern, fault) in enumerate(self._faults):
                if re.search(pattern, asked.path):
                    del self._faults[at]
                    return fault(answer)
            return answer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, data = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.respond(
            Asked(self.command, unquote(url.path), dict(parse_qsl(url.query)), headers, data and json.loads(data))
        )
        if answer is None:
            return
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response_only(answer.status)
        for name, value in (
            {"Content-Length": len(body)} if answer.has_length else {}
        ).items() | answer.headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: int(len(body) * answer.sent)])

    do_POST = do_DELETE = do_GET
