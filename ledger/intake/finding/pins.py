"""Pins: what each manifest must be, recorded apart from its release. A manifest is parsed only once it matches one."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

import msgspec
import tomli_w
from msgspec import Struct

from ledger.errors import WHY, Call, Refused, Remedy, Unavailable, WrongUsage
from ledger.intake.finding.locations import Location
from ledger.log.state import State
from ledger.model.events import Trust
from ledger.model.feeds.feed import Feed
from ledger.rules.request import Request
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


class Truster:
    """Knows the pins of a file, and those of the releases that the log has accepted."""

    def __init__(self, state: State, request: Request, ledger: str, *, pin_new: bool = False) -> None:
        """With `pin_new`, a tag that has never had other bytes is trusted on first sight."""
        self._state = state
        self._request = request
        self._ledger = ledger
        self._pin_new = pin_new
        self._pins = dict(_accepted_pins(state))
        self.in_file: dict[Pin, Trust] = {}
        if request.pins and (request.pins.exists() or not pin_new):  # `pin_new` will create the file
            self.in_file = read_pins(request.pins)
        self._pins |= {pin: trust for pin, trust in self.in_file.items() if self._pins.get(pin) != "pinned"}
        self.last_seen = {pin.tag: pin for pin in (*_quarantined_pins(state), *self._pins)}

    def __call__(self, found: Pin, folder: Location) -> Trust:
        if trust := self.trust_in(found):
            return trust
        request = self._request
        if not self.has_changed(found):
            why = f"{request.pins} has no pin for the tag {found.tag}" if request.pins else "no `pins=FILE` was given"
            advice = "If you trust this copy, pin it (`pin` also takes a whole folder of releases)"
            raise Refused(
                f"{folder} is not pinned: {why}. This release was not stored.", self.pinning(advice, [folder], request)
            )
        if any(release.tag == found.tag for release in self._state.releases.values()):
            request = replace(request, action="replace", reason=request.reason or WHY)
        raise Refused(
            f"The manifest of {folder} does not match its pin: {self.difference(found)}. This release was not stored.",
            self.pinning(f"Fetch it again. If the publisher has reissued {found.tag}, pin it", [folder], request),
        )

    def trust_in(self, found: Pin) -> Trust | None:
        if found in self._pins:
            return self._pins[found]
        return "first-sight" if self._pin_new and not self.has_changed(found) else None

    def has_changed(self, found: Pin) -> bool:
        return self.last_seen.get(found.tag, found) != found

    def difference(self, found: Pin) -> str:
        earlier = self.last_seen[found.tag]
        return (
            f"it has {found.bytes:,} bytes and the SHA-256 digest {found.sha256}, "
            f"where {earlier.bytes:,} bytes and {earlier.sha256} are pinned"
        )

    def pinning(self, advice: str, folders: Sequence[Location], then: Request) -> Remedy:
        return pinning(advice, self._ledger, self._state.feed, folders, then)


def _accepted_pins(state: State) -> Iterator[tuple[Pin, Trust]]:
    for load in state.loads.values():
        release = load.release
        for file in release.files:
            if file.role == "manifest" and release.tag:
                yield Pin(release.tag, file.bytes, file.sha256), release.trust


def _quarantined_pins(state: State) -> Iterator[Pin]:
    """A quarantine records no tag, but that is the name of its manifest's folder."""
    for quarantine in state.quarantines:
        for file in quarantine.event.files:
            if file.role == "manifest":
                folder = file.url.removesuffix(f"/{file.name}")
                yield Pin(unquote(folder.rpartition("/")[2]), file.bytes, file.sha256)


def pinning(advice: str, ledger: str, feed: Feed, folders: Sequence[Location], then: Request) -> Remedy:
    """Pin some releases, and then make a request with those pins."""
    releases, pins = list(map(str, folders)), then.pins or Path("pins.toml")
    has_own_name = feed.manifest and feed.manifest.file != "manifest.json"
    pin = Call("pin", None, releases, {"pins": pins, "feed": ledger if has_own_name else None})
    return Remedy(advice, [pin, replace(then, pins=pins).call(ledger, releases)])
