"""Checking a ledger against its own log, from the store's bytes alone: no cache, and no short cut."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct

from ledger.core import LedgerCore
from ledger.errors import Damaged, WrongUsage
from ledger.index.awards import run_from_segments
from ledger.index.readings import Readings, stored_readings
from ledger.index.runs import RUNS, Run, runs_in
from ledger.log import snapshot
from ledger.log.entry import Entry, decode, entry_key, entry_number
from ledger.log.log import broken_link, lost_tail, no_ledger, read_entries
from ledger.log.state import State
from ledger.model.events import Accepted, Retrieved, Revised, Segment, Stored, objects_of
from ledger.model.feeds.feed import Feed
from ledger.observer import in_parallel
from ledger.storage.derived import DerivedFiles, stem_of
from ledger.storage.store import sha256
from ledger.verification.rederiving import rederive_release, rederive_transactions

_PARALLEL = 4
_BYTES_AT_ONCE = 2**29
_DERIVED = "It is derived, and can be deleted"


class Damage(Struct, frozen=True):
    """A `Damaged` error as a finding: `verify` notes it and goes on."""

    key: str
    problem: str


@contextmanager
def noting(problems: list[Damage]) -> Iterator[None]:
    try:
        yield
    except Damaged as damage:
        problems.append(Damage(damage.key, damage.problem))


class Verification(Struct, frozen=True, kw_only=True):
    ok: bool
    checkpoint: int
    head: str | None
    objects: int
    bytes: int
    problems: list[Damage]
    unreferenced: list[str]  # left by a crash or a lost race, or on their way in; harmless

    def __bool__(self) -> bool:
        return self.ok


def verify(core: LedgerCore, head: str | None = None, deep: bool = False) -> Verification:
    if head is not None and not re.fullmatch("[0-9a-fA-F]{64}", head):
        raise WrongUsage(f"`head=` takes a SHA-256 of 64 hex digits, not {head!r}.")
    return _Verifier(core, deep).check(head and head.lower())


class _Verifier:
    def __init__(self, core: LedgerCore, deep: bool) -> None:
        self._core = core
        self._store = core.store
        self._deep = deep
        self._problems: list[Damage] = []

    def check(self, head: str | None) -> Verification:
        copied = self._read_snapshot()  # before the log, which is then at least as long
        keys = [item.key for folder in ("events", "transactions", "raw", "log") for item in self._store.list(folder)]
        raw, entries = self._check_log({number for number in map(entry_number, keys) if number is not None})
        # The snapshot is derived, so the log can be whole although it is damaged.
        is_whole = len(entries) == max(raw) + 1 and all(each.key == snapshot.KEY for each in self._problems)
        if head and head not in map(sha256, raw.values()):
            self._problems.append(
                Damage("log/", f"has no entry with the digest {head}: its tail was removed or rewritten")
            )

        named = {stored.key: stored for entry in entries for stored in objects_of(entry.event)}
        self._check_objects(list(named.values()))
        if is_whole:
            self._check_snapshot(copied, list(raw.values()))
            with noting(self._problems):
                self._check_index(State.fold(entries))
        if self._deep and not self._problems:
            self._rederive(entries)
        return Verification(
            ok=not self._problems,
            checkpoint=max(raw),
            head=sha256(raw[max(raw)]),
            objects=len(named),
            bytes=sum(stored.bytes for stored in named.values()),
            problems=self._problems,
            unreferenced=[key for key in keys if key not in named and entry_number(key) is None] if is_whole else [],
        )

    def _check_log(self, listed: set[int]) -> tuple[dict[int, bytes], list[Entry]]:
        """The bytes of each entry that is there, and the entries that can be decoded."""
        if not listed:
            raise no_ledger(self._store)
        # The first entry of each hole is read too, since a listing that raced a writer may merely have skipped it.
        numbers = sorted({0, *listed, *(number + 1 for number in listed)} - {max(listed) + 1})
        raw, entries = {}, {}
        for number, data in zip(numbers, read_entries(self._store, numbers), strict=True):
            if data is not None:
                raw[number] = data
            with noting(self._problems):
                entry = entries[number] = decode(number, data)
                if number - 1 in entries and entry.previous != sha256(raw[number - 1]):
                    raise broken_link(number)
        return raw, list(entries.values())

    def _check_objects(self, objects: list[Stored]) -> None:
        def check(stored: Stored) -> list[Damage]:
            found: list[Damage] = []
            with noting(found):
                self._check_object(stored)
            return found

        largest = max((stored.bytes for stored in objects), default=0)
        threads = max(1, min(_PARALLEL, _BYTES_AT_ONCE // (largest + 1)))
        for found in in_parallel(check, objects, threads, self._core.observer, "Verifying objects"):
            self._problems += found

    def _check_object(self, stored: Stored) -> None:
        data = self._core.objects.read(stored)
        if isinstance(stored, Segment):
            try:
                rows = pq.read_metadata(pa.BufferReader(data)).num_rows
            except (OSError, pa.ArrowException):
                raise Damaged(stored.key, "is not Parquet") from None
            if rows != stored.rows:
                raise Damaged(stored.key, f"has {rows:,} rows where the log says {stored.rows:,}")

    def _read_snapshot(self) -> list[bytes]:
        try:
            return snapshot.read_snapshot(self._store)
        except Damaged as damage:
            self._problems.append(Damage(damage.key, f"{damage.problem}. {_DERIVED}"))
            return []

    def _check_snapshot(self, copied: list[bytes], raw: list[bytes]) -> None:
        with noting(self._problems):
            if copied[: len(raw)] != raw[: len(copied)]:
                raise Damaged(snapshot.KEY, f"does not match the log. {_DERIVED}")
            if len(copied) > len(raw):
                raise lost_tail(len(raw) - 1, len(copied) - 1)

    def _check_index(self, state: State) -> None:
        """Runs that this history would use. Stale ones are never read."""
        files = DerivedFiles(RUNS, self._store, self._core.cache)
        keys = [item.key for item in files.list_ledger()]
        runs = runs_in(stored_readings(state.in_order(), state.feed), map(stem_of, keys))
        for key in keys:
            if readings := runs.get(stem_of(key)):
                with noting(self._problems):
                    data = files.read_stored(key)
                    is_compared = data is not None and self._deep and not self._problems
                    if is_compared and data != self._rebuilt(readings, state.feed).to_bytes():
                        raise Damaged(key, f"does not match its segments. {_DERIVED}")

    def _rebuilt(self, readings: Readings, feed: Feed) -> Run:
        if len(readings) == 1:
            return run_from_segments(readings[0], feed, self._core.objects)
        half = len(readings) // 2
        return self._rebuilt(readings[:half], feed).followed_by(self._rebuilt(readings[half:], feed))

    def _rederive(self, entries: list[Entry]) -> None:
        state = State.fold(entries[:1])
        checked = set()  # a restore names releases again
        for entry in entries[1:]:
            event = state.event_of(entry)
            state.apply(entry)
            key, objects = entry_key(entry.number), self._core.objects
            named = event.releases if isinstance(event, Accepted | Revised) else []
            for release in (state.releases[each.edition] for each in named):  # with its recipe, in format 1 too
                if (digest := sha256(msgspec.json.encode(release))) not in checked:
                    checked.add(digest)
                    with noting(self._problems):
                        rederive_release(release, key, state.feed, objects)
            if isinstance(event, Retrieved):
                with noting(self._problems):
                    rederive_transactions(event, key, objects)
            self._core.observer.progress("Re-deriving segments", entry.number, len(entries) - 1)
