"""Writing the delivered files back, a folder for each release, in a form that `append` can load."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from ledger.core import LedgerCore
from ledger.errors import Refused, Unavailable, counted, listed
from ledger.intake.finding.delivery import unpacked
from ledger.intake.finding.discovery import edition_folder
from ledger.intake.finding.pins import Pin, add_pins
from ledger.log.history import History
from ledger.model.editions import parse_edition
from ledger.model.events import Release, SourceFile
from ledger.storage.store import file_sha256
from ledger.storage.urls import Url
from projections.results.display import Rows
from projections.results.formats import output_folder, replacing

_COLUMNS = {"edition": pa.string(), "path": pa.string(), "bytes": pa.int64(), "sha256": pa.string()}


def extract(ledger: LedgerCore, history: History, to: Url, editions: Sequence[str]) -> Rows:
    """These editions, or all. No file is replaced: one that is there must already have the same bytes."""
    folder = output_folder(to)
    releases, rows = _chosen(history, editions), []
    tags = Counter(release.tag for release in history.releases if history.feed.manifest)
    for done, release in enumerate(releases, start=1):
        # A pin knows a manifest by its folder's name, so that is kept, unless several releases came in one folder.
        name = release.tag if release.tag and tags[release.tag] == 1 else edition_folder(release.edition)
        for file in release.files:
            if file.raw:  # a zip stands for its members
                path = folder / _plain(name) / _plain(file.name)
                _write(ledger, file, path)
                rows.append({"edition": release.edition, "path": str(path), "bytes": file.bytes, "sha256": file.sha256})
            if file.role == "manifest":
                add_pins(folder / "pins.toml", [Pin(name, file.bytes, file.sha256)], release.trust)
        ledger.observer.progress("Extracting", done, len(releases))
    caption = f"Extracted {counted(len(rows), 'file')} of {counted(len(releases), 'edition')} to {folder}."
    if history.retrievals:
        caption += " Stored transactions are not among them."
    return Rows(caption, rows, _COLUMNS, ("edition", "path", "bytes"))


def _chosen(history: History, editions: Sequence[str]) -> list[Release]:
    wanted = {parse_edition(edition, history.feed.editions) for edition in editions}
    if lacking := wanted - {release.edition for release in history.releases}:
        raise Refused(
            f"At checkpoint {history.checkpoint}, the history has no edition {listed(sorted(lacking))}. "
            "For one that was withdrawn or replaced, give the `checkpoint=` at which `log` shows it."
        )
    return [release for release in history.releases if release.edition in wanted or not wanted]


def _plain(name: str) -> str:
    """A name comes from the source, and must not lead out of the folder."""
    if name in ("", "..") or Path(name).name != name:
        raise Refused(f"A delivered file or folder is called {name!r}, which is a path and not a name.")
    return name


def _write(ledger: LedgerCore, file: SourceFile, path: Path) -> None:
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with unpacked(file, ledger.objects) as source, replacing(path) as target:
                shutil.copyfileobj(source, target)
        elif file_sha256(path) != file.sha256:
            raise Refused(f"{path} is already there, with other bytes. Extract to an empty folder.")
    except OSError as error:
        raise Unavailable(f"Could not write {path}: {error.strerror or error}.") from error
