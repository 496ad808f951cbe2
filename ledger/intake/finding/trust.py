"""The first check of all: whether a manifest matches a pin."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from ledger.errors import Refused
from ledger.intake.finding.locations import Location
from ledger.intake.finding.pins import Pin, read_pins
from ledger.log.state import State
from ledger.model.events import Trust


class Truster:
    """Knows the pins of a file, and those of the releases that the log has accepted."""

    def __init__(self, state: State, pins_file: Path | None, ledger: str, *, pin_new: bool = False) -> None:
        """With `pin_new`, a tag that has never had other bytes is trusted on first sight."""
        self._feed = state.feed
        self._pins_file = pins_file
        self._ledger = ledger
        self._pin_new = pin_new
        self.pins_option = ["--pins", str(pins_file or "pins.toml")]
        self._pins: dict[Pin, Trust] = {
            Pin(release.tag, file.bytes, file.sha256): release.trust
            for release in (load.event.release for load in state.loads.values())
            for file in release.files
            if file.role == "manifest" and release.tag
        }
        self.in_file = read_pins(pins_file) if pins_file and (pins_file.exists() or not pin_new) else {}
        self._pins |= {pin: trust for pin, trust in self.in_file.items() if self._pins.get(pin) != "pinned"}
        quarantined = (
            Pin(unquote(file.url.removesuffix(f"/{file.name}").rpartition("/")[2]), file.bytes, file.sha256)
            for each in state.quarantines
            for file in each.event.files
            if file.role == "manifest"
        )
        self.last_seen = {pin.tag: pin for pin in (*quarantined, *self._pins)}

    def __call__(self, found: Pin, folder: Location) -> Trust:
        if trust := self.trust_in(found):
            return trust
        pin = self.pin_command([folder])
        if self.has_changed(found):
            replace = shlex.join(["award-ledger", "replace", self._ledger, str(folder), *self.pins_option])
            raise Refused(
                f"The manifest of {folder} does not match its pin: {self.difference(found)}. "
                f"This release was not stored.\nFetch it again. If the publisher has reissued {found.tag}, pin it, "
                f"and replace the edition if it is loaded:\n{pin}\n  {replace} --reason WHY"
            )
        why = f"{self._pins_file} has no pin for the tag {found.tag}" if self._pins_file else "no --pins FILE was given"
        raise Refused(
            f"{folder} is not pinned: {why}. This release was not stored.\n"
            f"If you trust this copy, pin it (`pin` also takes a whole folder of releases):\n{pin}"
        )

    def trust_in(self, found: Pin) -> Trust | None:
        return self._pins.get(found) or ("first-sight" if self._pin_new and not self.has_changed(found) else None)

    def has_changed(self, found: Pin) -> bool:
        return self.last_seen.get(found.tag, found) != found

    def difference(self, found: Pin) -> str:
        earlier = self.last_seen[found.tag]
        return (
            f"it has {found.bytes:,} bytes and the SHA-256 digest {found.sha256}, "
            f"where {earlier.bytes:,} bytes and {earlier.sha256} are pinned"
        )

    def pin_command(self, folders: Iterable[Location]) -> str:
        """Indented, for a message. `pin` has no ledger to tell it a manifest's name."""
        command = f"  {shlex.join(['award-ledger', 'pin', *map(str, folders), *self.pins_option])}"
        if self._feed.manifest and self._feed.manifest.file != "manifest.json":
            show = f"  award-ledger feed show {shlex.quote(self._ledger)} > ledger-feed.toml"
            return f"{show}\n{command} --feed ledger-feed.toml"
        return command
