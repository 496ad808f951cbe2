"""The first check of all: whether a manifest matches a pin."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from ledger.errors import WHY, Call, Refused, Remedy
from ledger.intake.finding.locations import Location
from ledger.intake.finding.pins import Pin, read_pins
from ledger.log.state import State
from ledger.model.events import Trust
from ledger.model.feeds.feed import Feed
from ledger.rules.request import Request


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
        release = load.event.release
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
