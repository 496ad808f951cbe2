"""A store that fails at its nth call, in one of five ways."""

from threading import Lock

from ledger.errors import Unavailable
from ledger.storage.store import Store

WRITES = ("create", "overwrite", "delete")
FAULTS = ("fails before", "fails after", "lands late", "process dies", "bytes altered")


class Died(BaseException):
    """Nothing that the process does afterwards reaches the store."""


class FaultyStore(Store):
    """Unless `lasting`, the store recovers after the one fault. `settle` lands a write that is still on its way."""

    def __init__(self, real, at=None, fault=None, lasting=False):
        self.url, self.calls = real.url, []
        self._real, self._at, self._fault, self._lasting = real, at, fault, lasting
        self._in_flight = None
        self._lock = Lock()

    def read(self, key):
        return self._call("read", key)

    def create(self, key, data, digest):
        return self._call("create", key, data, digest)

    def overwrite(self, key, data, digest):
        return self._call("overwrite", key, data, digest)

    def delete(self, key):
        return self._call("delete", key)

    def list(self, folder, after=""):
        return self._call("list", folder, after)

    def settle(self):
        call, self._in_flight = self._in_flight, None
        if call:
            call()

    def _call(self, verb, *arguments):
        with self._lock:
            number = len(self.calls)
            self.calls.append((verb, arguments[0]))
            if self._at is None or number < self._at:
                return getattr(self._real, verb)(*arguments)
            if number == self._at:
                return self._strike(verb, arguments)
            if self._fault == "process dies":
                raise Died
            if self._lasting:
                raise Unavailable("The store is down.", transient=True)
            result = getattr(self._real, verb)(*arguments)
            self.settle()  # just after the writer has looked, and seen nothing
            return result

    def _strike(self, verb, arguments):
        def call():
            return getattr(self._real, verb)(*arguments)

        if self._fault == "bytes altered" and verb in ("create", "overwrite"):
            key, data, digest = arguments
            return getattr(self._real, verb)(key, flipped(data), digest)
        if self._fault == "bytes altered" and verb == "read":
            data = call()
            return data and flipped(data)
        if self._fault == "fails after" or (self._fault == "process dies" and self._lasting):
            call()
        if self._fault == "lands late" and verb in WRITES:
            self._in_flight = call
        raise Died if self._fault == "process dies" else Unavailable("An injected fault.", transient=True)


def flipped(data, at=None):
    at = len(data) // 2 if at is None else at
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
