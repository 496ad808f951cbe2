"""One log entry, and its bytes."""

import hashlib
import re
from datetime import datetime

import msgspec
from msgspec import Struct

from ledger.errors import Damaged, Refused
from ledger.log.older_events import StoredEvent

FORMAT = 3

_FORMAT = re.compile(rb'\{"format":(\d+),')
_SEAL = b',"checksum":"%s"}\n'
_SEAL_BYTES = len(_SEAL % (b"0" * 64))


class Entry(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    number: int
    previous: str | None
    time: datetime
    actor: str
    writer: str  # random, so that a writer can tell its own entry from an equal one
    event: StoredEvent  # `State.event_of` gives it in today's form


def entry_key(number: int) -> str:
    return f"log/{number:020d}.json"


def entry_number(key: str) -> int | None:
    match = re.fullmatch(r"log/(\d{20})\.json", key)
    return int(match[1]) if match else None


def encode(entry: Entry) -> bytes:
    return _sealed(msgspec.json.encode(entry)[:-1])


def decode(number: int, data: bytes | None) -> Entry:
    key = entry_key(number)
    if data is None:
        raise Damaged(key, "is missing")
    # Before the checksum, which a newer format may lay out differently.
    stated = _FORMAT.match(data)
    if stated and int(stated[1]) > FORMAT:
        raise Refused(
            f"{key} is in ledger format {int(stated[1])}, and this award-ledger reads up "
            f"to format {FORMAT}. Upgrade it."
        )
    if data != _sealed(data[:-_SEAL_BYTES]):
        raise Damaged(key, "does not match its checksum")
    try:
        entry = _DECODER.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(key, f"is not a valid entry ({error})") from None
    if entry.number != number:
        raise Damaged(key, f"holds entry {entry.number}")
    return entry


def _sealed(body: bytes) -> bytes:
    return body + _SEAL % hashlib.sha256(body).hexdigest().encode()


_DECODER = msgspec.json.Decoder(Entry)
