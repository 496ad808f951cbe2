"""Letting Ctrl-C stop DuckDB.

Python runs a signal's handler only once DuckDB returns, which may take hours. But it reports the signal on a socket at
once, so another thread can hear of it and interrupt the query.
"""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from weakref import WeakSet

import duckdb

connections: WeakSet[duckdb.DuckDBPyConnection] = WeakSet()  # those that a signal interrupts


@contextmanager
def interruptible() -> Iterator[None]:
    """A signal that raises KeyboardInterrupt does so promptly in here, whatever DuckDB is doing."""
    try:
        with _listening():
            yield
    except (RuntimeError, duckdb.InterruptException) as error:
        if isinstance(error, RuntimeError) and str(error) != "Query interrupted":
            raise
        raise KeyboardInterrupt from None


@contextmanager
def _listening() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    ours, pythons = socket.socketpair()
    with ours, pythons:
        pythons.setblocking(False)
        earlier = signal.set_wakeup_fd(pythons.fileno())
        if earlier != -1:  # an outer call is listening, or an event loop is
            signal.set_wakeup_fd(earlier)
            yield
            return
        listener = threading.Thread(target=_listen, args=[ours], daemon=True)
        try:
            listener.start()
            yield
        finally:
            signal.set_wakeup_fd(-1)
            pythons.shutdown(socket.SHUT_WR)
            listener.join()


def _listen(signals: socket.socket) -> None:
    while number := signals.recv(1):
        if signal.getsignal(number[0]) is signal.default_int_handler:
            for connection in list(connections):
                with suppress(duckdb.ConnectionException):  # it is closed
                    connection.interrupt()
