"""The first check of all: whether a manifest matches a pin."""

import shlex
from pathlib import Path

from ledger.errors import Refused
from ledger.intake.locations import Location
from ledger.intake.pins import Pin, read_pins
from ledger.log.events import Trust
from ledger.log.state import State


class Truster:
    """Knows the pins of a file, and those of the releases that the log has accepted."""

    def __init__(self, state: State, pins_file: Path | None, ledger: str) -> None:
        self._pins_file = pins_file
        self._ledger = ledger
        self.pins: dict[Pin, Trust] = {
            Pin(release.tag, file.bytes, file.sha256): release.trust
            for release in (load.event.release for load in state.loads.values())
            for file in release.files
            if file.role == "manifest" and release.tag
        }
        self.pins.update(dict.fromkeys(read_pins(pins_file) if pins_file else (), "pinned"))

    def __call__(self, found: Pin, folder: Location) -> Trust:
        if found in self.pins:
            return self.pins[found]
        release, option = shlex.quote(str(folder)), f"--pins {shlex.quote(str(self._pins_file or 'pins.toml'))}"
        pin = f"  award-ledger pin {release} {option}"
        if earlier := [each for each in self.pins if each.tag == found.tag]:
            raise Refused(
                f"The manifest of {folder} does not match its pin: it has {found.bytes:,} bytes and the SHA-256 digest "
                f"{found.sha256}, where {earlier[-1].bytes:,} bytes and {earlier[-1].sha256} are pinned. "
                f"Nothing was stored.\nFetch it again. If the publisher has reissued {found.tag}, pin it, and replace "
                f"the edition if it is loaded:\n{pin}\n"
                f"  award-ledger replace {shlex.quote(self._ledger)} {release} {option} --reason WHY"
            )
        why = f"{self._pins_file} has no pin for the tag {found.tag}" if self._pins_file else "no --pins FILE was given"
        raise Refused(f"{folder} is not pinned: {why}. Nothing was stored.\nIf you trust this copy, pin it:\n{pin}")
