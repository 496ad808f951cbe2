"""Pins: what each manifest must be, recorded apart from its release."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec
import tomli_w
from msgspec import Struct

from ledger.errors import Refused, Unavailable, WrongUsage
from ledger.model.events import Trust
from ledger.storage.apart import require_apart
from ledger.storage.store import sha256
from ledger.storage.urls import Url


class Pin(Struct, frozen=True):
    tag: str
    bytes: int
    sha256: str


class _Listed(Pin, frozen=True):
    trust: Literal["pinned", "first-sight"] = "pinned"


class _PinsFile(Struct):
    release: list[_Listed] = []


def is_alias(tag: str) -> bool:
    return tag.casefold() == "latest"


def pin_of(tag: str, manifest: bytes) -> Pin:
    if is_alias(tag):
        raise Refused("`latest` is an alias that moves, so it cannot be pinned or loaded. Name the release's own tag.")
    return Pin(tag, len(manifest), sha256(manifest))


def pins_path(pins: Url) -> Path:
    if re.match(r"[\w:]{2,}:/", str(pins)):
        raise WrongUsage("`pins=` takes a local file, not a URL.")
    return Path(pins)


def read_pins(path: Path) -> dict[Pin, Trust]:
    """A pin made on first sight stays so, until someone pins the same bytes."""
    try:
        pins = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _PinsFile).release
    except FileNotFoundError:
        raise Refused(f"The pins file {path} does not exist. `pin` creates it.") from None
    except (ValueError, IsADirectoryError, msgspec.ValidationError) as error:
        raise Refused(
            f"The pins file {path} is not valid: {error}. It is UTF-8 TOML: [[release]] "
            "tables of tag, bytes and sha256."
        ) from None
    by_trust = sorted(pins, key=lambda pin: pin.trust == "pinned")  # the last of a pin's entries counts
    return {Pin(pin.tag, pin.bytes, pin.sha256.lower()): pin.trust for pin in by_trust}


def add_pins(path: Path, pins: Iterable[Pin], trust: Trust = "pinned") -> list[Pin]:
    """Add to the end of the file, so that its comments and a reissued tag's earlier pins stay. Returns the new ones."""
    require_apart(path)
    known = read_pins(path) if path.exists() else {}
    new = [pin for pin in dict.fromkeys(pins) if known.get(pin) not in (trust, "pinned")]
    marks = {} if trust == "pinned" else {"trust": trust}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            for pin in new:
                file.write(f"\n[[release]]\n{tomli_w.dumps(msgspec.structs.asdict(pin) | marks)}")
    except OSError as error:
        raise Unavailable(f"Could not write the pins file {path}: {error.strerror}.") from error
    return new
