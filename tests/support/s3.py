"""moto behind a loopback proxy that makes it stricter, counts its requests and injects faults.

moto's conditional PUT is not locked, and it ignores a PUT's checksum. The proxy serialises writes and checks them.
"""

import base64
import hashlib
import http.client
import logging
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends
from moto.server import ThreadedMotoServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict  # with lower-case names
    body: bytes
    reply_bytes: int = 0

    @property
    def key(self):
        """Within the ledger; empty for a listing."""
        return unquote(self.path.partition("?")[0]).partition("/ledger/")[2]


@dataclass
class Reply:
    status: int
    headers: list
    body: bytes


def error(status, code, extra=""):
    body = f"<Error><Code>{code}</Code><Message>{code}</Message>{extra}</Error>".encode()
    return Reply(status, [("Content-Type", "application/xml")], body)


class S3Server:
    """`intercept(request)` gives the reply, or None to drop the connection. By default it is `forward`."""

    def __enter__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        self._moto.start()
        self._lock = threading.Lock()
        self._proxy = _Proxy(("127.0.0.1", 0), _Handler)
        self._proxy.owner = self
        threading.Thread(target=self._proxy.serve_forever, daemon=True).start()
        self.endpoint = f"http://127.0.0.1:{self._proxy.server_port}"
        return self

    def __exit__(self, *_):
        self._proxy.shutdown()
        self._proxy.server_close()
        self._moto.stop()

    def start_afresh(self, bucket):
        self.bucket, self.url = bucket, f"s3://{bucket}/ledger"
        self.requests, self.intercept, self.delay = [], self.forward, 0
        assert self.forward(Request("PUT", f"/{bucket}", {}, b"")).status == 200

    def upload(self, ledger, *folders):
        """Put a local ledger's folders straight into moto, which is far quicker than a request for each object."""
        backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        for path in (path for folder in folders for path in (ledger / folder).rglob("*") if path.is_file()):
            backend.put_object(self.bucket, f"ledger/{path.relative_to(ledger).as_posix()}", path.read_bytes())

    def forward(self, request):
        checksum = request.headers.get("x-amz-checksum-sha256")
        if checksum and base64.b64decode(checksum) != hashlib.sha256(request.body).digest():
            return error(400, "BadDigest")
        with self._lock:
            connection = http.client.HTTPConnection(*self._moto.get_host_and_port())
            try:
                headers = {name: value for name, value in request.headers.items() if name != "expect"}
                connection.request(request.method, request.path, request.body, headers)
                reply = connection.getresponse()
                return Reply(reply.status, reply.getheaders(), reply.read())
            finally:
                connection.close()


class _Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        pass  # a client that was killed in mid-request


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        owner = self.server.owner
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self.rfile.read(int(headers.get("content-length", 0))))
        owner.requests.append(request)
        time.sleep(owner.delay)
        reply = owner.intercept(request)
        request.body = b""
        if reply is None:
            self.close_connection = True
            return
        request.reply_bytes = len(reply.body)
        self.send_response_only(reply.status)
        ours = ("connection", "transfer-encoding", *(() if self.command == "HEAD" else ("content-length",)))
        for name, value in reply.headers:
            if name.lower() not in ours:
                self.send_header(name, value)
        if self.command != "HEAD":
            self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = _serve

    def log_message(self, *_):
        pass
