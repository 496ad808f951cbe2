"""Releases with a manifest: finding them, and the award file among what each declares."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ledger.drafting.documents import Node, nodes
from ledger.drafting.samples import CANDIDATES, Sample
from ledger.errors import Refused, WrongUsage, listed
from ledger.intake.finding import archives
from ledger.intake.finding.locations import Location
from ledger.intake.finding.manifest import Document
from ledger.model import limits
from ledger.model.feeds.patterns import TABLES

_USUAL = "manifest.json"


@dataclass(frozen=True)
class Manifested:
    manifest: Location
    document: Document
    nodes: list[Node]
    awards: Sample
    rivals: list[Sample]  # its other tables


def digest_in(value: object) -> str | None:
    found = isinstance(value, str) and re.fullmatch("(?:sha256:)?([0-9a-f]{64})", value.lower())
    return found[1] if found else None


def read_manifested(location: Location, award_file: str | None, key: str | None) -> list[Manifested]:
    """The releases that a location stands for, in the order of their names; none if it has no manifests."""
    if location.name.lower().endswith(".json"):
        manifests = [location]
    elif location.name.lower().endswith(TABLES) or archives.is_zip(location.name):
        manifests = []
    elif manifest := _manifest_in(location):
        manifests = [manifest]
    else:
        folders = [each for each in location.children() or () if each.name.casefold() != "latest"]
        manifests = [manifest for folder in folders if (manifest := _manifest_in(folder))]
    return [_read(manifest, award_file, key) for manifest in manifests]


def declared_files(manifest: Location, found: Sequence[Node], suffixes: tuple[str, ...]) -> list[str]:
    """The files that a manifest names, by a key, a value or a URL; failing that, those that lie beside it."""
    texts = (text for node in found for text in (*node.steps[-1:], node.value) if isinstance(text, str))
    names = (text.rpartition("/")[2] if "://" in text else text for text in texts if text.lower().endswith(suffixes))
    # As in loading, a name that leads outside the release is never followed.
    inside = [n for n in names if not re.search(r"[\\\x00-\x1f]|^\w+:", n) and not {"", ".", ".."} & {*n.split("/")}]
    if not inside:
        inside = [each.name for each in manifest.parent.children() or () if each.name.lower().endswith(suffixes)]
    return [name for name in dict.fromkeys(inside) if name != manifest.name][:CANDIDATES]


def _manifest_in(folder: Location) -> Location | None:
    """By its usual name, which needs no listing; or else the JSON file that holds a digest."""
    with suppress(Refused):
        folder.child(_USUAL).read(limits.MANIFEST_BYTES)
        return folder.child(_USUAL)
    for file in folder.children() or ():
        with suppress(Refused):
            if file.name.lower().endswith(".json") and any(digest_in(node.value) for node in nodes(_document(file))):
                return file
    return None


def _document(file: Location) -> Document:
    return Document(str(file), file.read(limits.MANIFEST_BYTES))


def _read(manifest: Location, award_file: str | None, key: str | None) -> Manifested:
    document = _document(manifest)
    found = nodes(document)
    names = declared_files(manifest, found, TABLES)
    if award_file is not None:
        # Digits apart, since another release has another date in the name.
        wanted = [name for name in names if re.sub(r"\d", "", name) == re.sub(r"\d", "", award_file)]
        if not wanted:
            raise WrongUsage(f"{manifest} declares no {award_file}. It declares: {listed(names)}.")
        names = [award_file] if award_file in wanted else wanted
    tables = sorted(_samples(manifest, names, key), key=lambda each: each.likeness, reverse=True)
    if not tables:
        raise Refused(f"{manifest} declares no CSV file, and none lies beside it. The ledger loads plain CSV only.")
    return Manifested(manifest, document, found, tables[0], tables[1:])


def _samples(manifest: Location, names: Sequence[str], key: str | None) -> Iterator[Sample]:
    """A missing file is refused and not passed over, since it may be the award file."""
    for name in names:
        try:
            with (file := manifest.parent.child(name)).open() as stream:
                start = stream.read(limits.HEADER_BYTES)
            yield Sample(name, start, file.blocks, key)
        except Refused as refusal:
            raise Refused(f"{refusal} If another is the award file, name it with `award_file=`.") from None
