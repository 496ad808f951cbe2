"""Making the demo's ledger."""

from pathlib import Path

from ledger.api import Ledger, pin
from ledger.errors import Refused
from ledger.observer import Observer
from projections.demo.releases import write_releases

_NOTICE = "SYNTHETIC.txt"


def build_demo(folder: Path, observer: Observer | None = None) -> Ledger:
    """Write the releases, pin them and load them. Doing so again changes nothing."""
    if folder.exists() and not (folder / _NOTICE).exists() and (folder.is_file() or any(folder.iterdir())):
        raise Refused(f"{folder} is in use. Give the demo a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _NOTICE).write_text("Every award, supplier and amount in this folder is invented.\n")
    write_releases(folder / "releases")
    pin(folder / "releases", pins=folder / "pins.toml")
    ledger = Ledger.init(folder / "ledger", "webtruffle", observer=observer)
    ledger.append(folder / "releases", pins=folder / "pins.toml")
    return ledger
