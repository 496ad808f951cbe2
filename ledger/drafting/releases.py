"""Releases with a manifest: finding them, searching each manifest, and choosing the award file that it declares."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from ledger.drafting.samples import CANDIDATES, Sample
from ledger.drafting.vocabulary import plain
from ledger.errors import Refused, WrongUsage, listed
from ledger.intake.finding import archives
from ledger.intake.finding.locations import Location
from ledger.intake.finding.manifest import Document, digest_in, leads_outside
from ledger.intake.finding.pins import is_alias
from ledger.model import limits
from ledger.model.feeds.feed import KeyPath, path_of
from ledger.model.feeds.patterns import CSV, is_table

Steps = tuple[str | int, ...]

_USUAL = "manifest.json"
_DEPTH = 8
_ITEMS = 200  # of one list or mapping: a manifest declares nothing past these
_ITEM_NAMES = ("role", "kind", "type", "id", "key", "name")


class Node(NamedTuple):
    """A value in a document, and the keys and indices that lead to it."""

    steps: Steps
    value: Any
    parent: Any

    @property
    def name(self) -> str:
        return "_".join(plain(step) for step in self.steps if isinstance(step, str))

    def is_called(self, names: str) -> bool:
        """Whether its path ends in one of these."""
        return bool(re.search(f"(^|_)({names})$", self.name))


@dataclass(frozen=True)
class Manifested:
    """One release, with its manifest read."""

    manifest: Location
    document: Document
    nodes: list[Node]
    awards: Sample
    rivals: list[Sample]  # its other tables


def read_manifested(location: Location, award_file: str | None, key: Sequence[str]) -> list[Manifested]:
    """The releases that a location stands for, in the order of their names; none if it has no manifests."""
    if location.name.lower().endswith(".json") and _is_manifest(location):
        manifests = [location]
    elif is_table(location.name) or archives.is_zip(location.name):
        manifests = []
    elif manifest := _manifest_in(location):
        manifests = [manifest]
    else:
        folders = [each for each in location.children() or () if not is_alias(each.name)]
        manifests = list(filter(None, map(_manifest_in, folders)))
    return [_read(manifest, award_file, key) for manifest in manifests]


def declared_files(manifest: Location, found: Sequence[Node], suffixes: tuple[str, ...]) -> list[str]:
    """The files that a manifest names, by a key, a value or a URL; failing that, those that lie beside it."""
    texts = (text for node in found for text in (*node.steps[-1:], node.value) if isinstance(text, str))
    names = (text.rpartition("/")[2] if "://" in text else text for text in texts)
    inside = [name for name in names if name.lower().endswith(suffixes) and not leads_outside(name)]
    if not inside:
        inside = [each.name for each in manifest.parent.children() or () if each.name.lower().endswith(suffixes)]
    return [name for name in dict.fromkeys(inside) if name != manifest.name][:CANDIDATES]


def _manifest_in(folder: Location) -> Location | None:
    """By its usual name, which needs no listing; or else the JSON file that holds a digest."""
    with suppress(Refused):
        folder.child(_USUAL).read(limits.MANIFEST_BYTES)
        return folder.child(_USUAL)
    for file in folder.children() or ():
        if file.name.lower().endswith(".json") and _is_manifest(file):
            return file
    return None


def _is_manifest(file: Location) -> bool:
    """Any other JSON file may be the list itself."""
    if "manifest" in file.name.lower():
        return True
    with suppress(Refused):
        found = nodes(_document(file))
        return any(digest_in(node.value) for node in found) and bool(declared_files(file, found, CSV))
    return False


def _document(file: Location) -> Document:
    return Document(str(file), file.read(limits.MANIFEST_BYTES))


def _read(manifest: Location, award_file: str | None, key: Sequence[str]) -> Manifested:
    document = _document(manifest)
    found = nodes(document)
    names = declared_files(manifest, found, CSV)
    if award_file is not None:
        # Compared without digits, since another release has another date in the name.
        wanted = [name for name in names if re.sub(r"\d", "", name) == re.sub(r"\d", "", award_file)]
        if not wanted:
            raise WrongUsage(f"{manifest} declares no {award_file}. It declares: {listed(names)}.")
        names = [award_file] if award_file in wanted else wanted
    tables = sorted(_samples(manifest, names, key), key=lambda each: each.likeness, reverse=True)
    if not tables:
        raise Refused(f"{manifest} declares no CSV file, and none lies beside it. The ledger loads plain CSV only.")
    return Manifested(manifest, document, found, tables[0], tables[1:])


def _samples(manifest: Location, names: Sequence[str], key: Sequence[str]) -> Iterator[Sample]:
    """A missing file is refused and not passed over, since it may be the award file."""
    for name in names:
        try:
            yield Sample(name, manifest.parent.child(name), key)
        except Refused as refusal:
            raise Refused(f"{refusal} If another is the award file, name it with `award_file=`.") from None


def nodes(document: Document) -> list[Node]:
    """The shallowest first."""
    level = [Node((), document.root, None)]
    found = list(level)
    for _ in range(_DEPTH):
        level = [inner for node in level for inner in _inside(node)]
        found += level
    return found


def _inside(node: Node) -> Iterator[Node]:
    value = node.value
    if isinstance(value, dict | list):
        steps = value.keys() if isinstance(value, dict) else range(len(value))
        for step in islice(steps, _ITEMS):
            yield Node((*node.steps, step), value[step], value)


def key_path(document: Document, steps: Steps, file: str | None = None) -> KeyPath:
    return path_of(named_steps(document, steps, file))


def named_steps(document: Document, steps: Steps, file: str | None = None) -> list[str]:
    """A list's item goes by a text that names it, since indices shift. `file` becomes `{name}`."""
    path, node = [], document.root
    for step in steps:
        name = _item_name(node, step, file) if isinstance(step, int) else step
        path.append("{name}" if name == file else name)
        node = node[step]
    return path


def _item_name(items: list[Any], index: int, file: str | None) -> str:
    item = items[index]
    if not isinstance(item, dict):
        return str(index)
    if file is not None and file in item.values():
        return file
    others = [text for other in items if other is not item and isinstance(other, dict) for text in other.values()]
    for name in map(item.get, _ITEM_NAMES):
        # A name with a year in it will be another in the next release.
        if isinstance(name, str) and name not in others and not re.search(r"\d{4}", name):
            return name
    return str(index)


def value_at(document: Document, path: KeyPath) -> Any:
    """As loading would read it; None where there is none."""
    try:
        return document.get(path, setting="")
    except Refused:
        return None
