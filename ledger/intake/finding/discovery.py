"""Finding the releases that some paths stand for."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from ledger.errors import LedgerError, Refused, WrongUsage, listed
from ledger.intake.finding import archives
from ledger.intake.finding.delivery import Delivery, Undeliverable
from ledger.intake.finding.locations import Location
from ledger.intake.finding.manifest import Declared, Manifest
from ledger.intake.finding.pins import Pin, pin_of
from ledger.intake.reading.header import kind_of
from ledger.model import limits
from ledger.model.editions import EXAMPLE, parse_edition
from ledger.model.events import Trust
from ledger.model.feeds.feed import Feed
from ledger.model.feeds.patterns import Named, NamePattern
from ledger.observer import Observer

_TABLES = (".csv", ".tsv", ".txt")


def release_folders(locations: Iterable[Location], manifest: str, observer: Observer) -> Iterator[Location]:
    """The folders that hold a manifest. A folder of releases stands for all of them."""
    for location in locations:
        if location.name == manifest:
            yield location.parent
            continue
        if not location.is_listable:
            yield location
            continue
        children = location.children()
        if children is None:
            raise Refused(f"{location} is a file, but a release of this feed is a folder with {manifest} in it.")
        if manifest in (child.name for child in children):
            yield location
            continue
        found = False
        for child in children:
            inside = [each.name for each in child.children() or ()]
            if manifest in inside and child.name.casefold() != "latest":
                found = True
                yield child
            elif inside:
                why = "it is an alias" if manifest in inside else f"it has no {manifest}"
                observer.warning(f"Passed over {child}: {why}.")
        if not found:
            raise Refused(
                f"{location} has no {manifest}, nor has any folder in it. It holds: "
                f"{listed(c.name for c in children)}. "
                "If the manifest has another name, change the feed setting `manifest.file`."
            )


def manifested(folder: Location, feed: Feed, trust: Callable[[Pin, Location], Trust]) -> Delivery | Undeliverable:
    """`trust` says why a manifest is trusted, or refuses it. Only then is it parsed."""
    assert feed.manifest is not None
    try:
        data = folder.child(feed.manifest.file).read(limits.MANIFEST_BYTES)
        return described(folder, data, trust(pin_of(folder.name, data), folder), feed)[0]
    except LedgerError as error:
        dated = re.search(r"\d{4}-\d\d-\d\d", folder.name)
        return Undeliverable(dated[0] if dated else "", error)


def described(folder: Location, data: bytes, trust: Trust, feed: Feed) -> tuple[Delivery, list[Declared]]:
    """The release that a trusted manifest describes, and the files that it declares."""
    assert feed.manifest is not None
    manifest = Manifest(str(folder.child(feed.manifest.file)), data, feed)
    files = [each for each in (manifest.schema_file, manifest.award_file) if each]
    folder = folder.expecting({each.name: each.bytes for each in files if each.bytes is not None})
    return Delivery(edition=manifest.edition, locations=(folder,), manifest=data, trust=trust), files


def unmanifested(locations: Sequence[Location], feed: Feed, edition: str | None, observer: Observer) -> list[Delivery]:
    """Zips and CSV files. The parts of one download make one release."""
    pattern = NamePattern(feed.files.pattern, feed.editions) if feed.files.pattern else None
    edition = edition and parse_edition(edition, feed.editions)
    deliveries = []
    parts: dict[tuple[str, str], dict[str, tuple[Named, Location]]] = defaultdict(dict)
    for file in _files(locations, pattern, observer):
        if archives.is_zip(file.name):
            with file.open() as stream:
                name = archives.award_members(stream, str(file), feed)[0].filename.rpartition("/")[2]
            named = pattern.read(name) if pattern else None
            deliveries.append(Delivery(edition=_edition(file, named, edition, feed), locations=(file,)))
        elif pattern and (named := pattern.read(file.name)):
            parts[str(file.parent), named.stem][file.name] = named, file
        else:
            deliveries.append(Delivery(edition=_edition(file, None, edition, feed), locations=(file,)))
    for (folder, _), by_name in parts.items():
        group = sorted(by_name.values(), key=lambda pair: pair[0].part or 0)
        archives.require_all_parts([named for named, _ in group], f"{folder}/{group[0][1].name}")
        deliveries.append(Delivery(edition=edition or group[0][0].edition, locations=tuple(file for _, file in group)))
    if edition and len(deliveries) > 1:
        raise WrongUsage(f"--edition names one release, but these files make {len(deliveries)}.")
    return deliveries


def _files(locations: Sequence[Location], pattern: NamePattern | None, observer: Observer) -> Iterator[Location]:
    for location in locations:
        children = location.children()
        if children is None:
            yield location
            continue
        found = False
        # One level down too, where a browser has unzipped each download into its own folder.
        for file in (inner for child in children for inner in child.children() or [child]):
            is_table = file.name.lower().endswith(_TABLES)
            if archives.is_zip(file.name) or (pattern.read(file.name) if pattern else is_table):
                found = True
                yield file
            elif is_table:
                observer.warning(f"Passed over {file}: its name does not fit the feed's `files.pattern`.")
        if not found:
            raise Refused(f"{location} holds no release of this feed. It holds: {listed(c.name for c in children)}.")


def _edition(file: Location, named: Named | None, given: str | None, feed: Feed) -> str:
    if given:
        return given
    if named:
        return named.edition
    if not archives.is_zip(file.name):
        with file.open() as stream:
            if what := kind_of(stream, feed):  # no edition would make it load
                raise Refused(f"{file} is {what}.")
    pattern = (
        f"does not fit {feed.files.pattern}"
        if feed.files.pattern
        else "is not read, as the feed has no `files.pattern`"
    )
    raise Refused(
        f"{file} does not state its edition: its name {pattern}. Give the edition, as in "
        f"--edition {EXAMPLE[feed.editions]}."
    )
