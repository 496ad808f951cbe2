"""Reading the log, and the one call that commits to it."""

import getpass
import os
import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

from ledger.errors import Damaged, LedgerError, OutcomeUnknown, Refused, Unavailable
from ledger.log import snapshot
from ledger.log.entry import Entry, decode, encode, entry_key, entry_number
from ledger.log.state import State
from ledger.model.events import Event
from ledger.storage.store import Store, sha256

_ATTEMPTS = 3
_PARALLEL = 16
_BATCH = 8 * _PARALLEL


class Chain:
    """Entries from the first on, each checked against its checksum and the entry before it."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.digests: list[str] = []
        self.raw: list[bytes] = []

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def head(self) -> str | None:
        return self.digests[-1] if self.digests else None

    def copy(self) -> "Chain":
        chain = Chain()
        chain.entries, chain.digests, chain.raw = self.entries.copy(), self.digests.copy(), self.raw.copy()
        return chain

    def add(self, data: bytes | None) -> Entry:
        entry = decode(len(self), data)
        assert data is not None
        if entry.previous != self.head:
            raise broken_link(entry.number)
        self.entries.append(entry)
        self.digests.append(sha256(data))
        self.raw.append(data)
        return entry


def broken_link(number: int) -> Damaged:
    return Damaged(entry_key(number), f"does not follow {entry_key(max(number - 1, 0))}: one of them was rewritten")


def no_ledger(store: Store) -> Refused:
    return Refused(f"There is no ledger at {store.url}. Check the path, or create one with `init`.")


def last_number(store: Store, known: int = -1) -> int:
    """The highest entry in the store, looking only past one that is known."""
    listed = store.list("log", after=entry_key(known) if known >= 0 else "")
    numbers = (entry_number(item.key) for item in listed)
    return max((number for number in numbers if number is not None), default=known)


def read_entries(store: Store, numbers: Sequence[int]) -> Iterator[bytes | None]:
    """Read by number, since a listing that races a writer may skip one. In batches, to stop early at a hole."""
    with ThreadPoolExecutor(_PARALLEL) as pool:
        for start in range(0, len(numbers), _BATCH):
            yield from pool.map(store.read, map(entry_key, numbers[start : start + _BATCH]))


def commit_time() -> datetime:
    """With its fraction of a second, so that `as_of` can tell which side of a moment a commit is on."""
    return datetime.now(UTC)


class Log:
    """Entries never change, but a whole ledger may be restored from a backup or made again at the same place.

    So each refresh and each commit first checks that the store still has the last entry that was read.
    """

    def __init__(self, store: Store, actor: str | None = None) -> None:
        self._store = store
        self._actor = actor
        self.is_pinned = False
        self.chain = Chain()
        self._state: State | None = None
        self._in_snapshot = 0
        self._store_checked = False

    def pinned(self) -> "Log":
        """A copy that stays with these entries. If the store loses them, it raises where this one would start again."""
        log = Log(self._store, self._actor)
        log.chain, log.is_pinned = self.chain.copy(), True
        return log

    @property
    def state(self) -> State:
        """As of the last refresh or commit. It changes in place."""
        if self._state is None:
            if not self.chain:
                raise no_ledger(self._store)
            self._state = State.fold(self.chain.entries)
        return self._state

    def refresh(self) -> None:
        if not self._is_still_stored():
            if self.is_pinned:
                raise self._replaced()
            self.chain, self._state, self._in_snapshot = Chain(), None, 0
        if not self.chain:
            self._start_from_snapshot()
        known = len(self.chain) - 1
        for data in read_entries(self._store, range(known + 1, last_number(self._store, known) + 1)):
            self._add(data)

    def commit(self, event: Event) -> Entry | None:
        """Create the next entry. None means that another writer did: the state is refreshed, so decide again."""
        if not self._store_checked:
            self._store.require_exclusive_create()
            self._store_checked = True
        if not self._is_still_stored():
            raise self._replaced()
        entry = Entry(
            number=len(self.chain),
            previous=self.chain.head,
            time=commit_time(),
            actor=self._actor or _default_actor(),
            writer=secrets.token_hex(16),
            event=event,
        )
        data = encode(entry)
        decode(entry.number, data)  # an entry that cannot be read back would close the ledger for good
        winner = self._create(entry_key(entry.number), data)
        added = self._add(winner)
        if winner == data:
            return added
        self.refresh()
        return None

    def save_snapshot(self) -> None:
        if len(self.chain) - self._in_snapshot >= snapshot.EVERY:
            snapshot.write_snapshot(self._store, self.chain.raw)
            self._in_snapshot = len(self.chain)

    def _is_still_stored(self) -> bool:
        """The last entry vouches for all before it."""
        return not self.chain or self._store.read(entry_key(len(self.chain) - 1)) == self.chain.raw[-1]

    def _replaced(self) -> Unavailable:
        return Unavailable(
            f"The ledger at {self._store.url} no longer has checkpoint {len(self.chain) - 1} as it was read. "
            "It has been restored from a backup, or made again. Start again from what it holds now."
        )

    def _create(self, key: str, data: bytes) -> bytes:
        """Offer an entry, and return the one that holds its number."""
        in_doubt = False
        for _ in range(_ATTEMPTS):
            try:
                if self._store.create(key, data, sha256(data)):
                    return data
                failure = Unavailable(f"{key} was said to exist, but cannot be read.", transient=True)
            except Unavailable as error:
                failure = error
            # A lost reply, or a refusal of a retry below us, may hide our own entry. Absence proves
            # nothing either, as the write may still land: only the same conditional write is safe.
            try:
                found = self._store.read(key)
            except Unavailable:
                found, in_doubt = None, True
            if found is not None:
                return found
            in_doubt = in_doubt or failure.transient
            if not in_doubt:
                raise failure
        raise OutcomeUnknown(f"It is not known whether {key} was committed. {failure}") from failure

    def _add(self, data: bytes | None) -> Entry:
        entry = self.chain.add(data)
        if self._state is not None:
            self._state.apply(entry)
        return entry

    def _start_from_snapshot(self) -> None:
        """Take the snapshot's entries if its last one is in the log, since the hash chain then vouches for all."""
        chain = Chain()
        with suppress(LedgerError):  # a snapshot is only a short cut: use as much of it as holds
            for data in snapshot.read_snapshot(self._store):
                chain.add(data)
        if not chain:
            return
        real = self._store.read(entry_key(len(chain) - 1))
        if real == chain.raw[-1]:
            self.chain, self._in_snapshot = chain, len(chain)
        elif real is None:
            last = last_number(self._store)
            if 0 <= last < len(chain) and self._store.read(entry_key(last)) == chain.raw[last]:
                raise lost_tail(last, len(chain) - 1)


def lost_tail(last: int, reached: int) -> Damaged:
    return Damaged(
        entry_key(last + 1),
        f"is missing, though {snapshot.KEY} shows that the log reached entry {reached} "
        "(to carry on with the shorter log, delete that snapshot)",
    )


def _default_actor() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return os.environ.get("AWARD_LEDGER_ACTOR") or getpass.getuser()
    return "unknown"
