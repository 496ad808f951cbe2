"""Finding the releases that some paths stand for."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from ledger.errors import LedgerError, Refused, WrongUsage, listed
from ledger.intake.finding import archives, names
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.locations import Location, files_among
from ledger.intake.finding.manifest import Declared, Manifest
from ledger.intake.finding.names import Warn
from ledger.intake.finding.pins import Pin, is_alias, pin_of
from ledger.model import limits
from ledger.model.editions import EXAMPLE, parse_edition
from ledger.model.events import Faulty, Trust
from ledger.model.feeds.feed import Feed
from ledger.model.feeds.patterns import NamePattern, is_table
from ledger.observer import Observer

_EDITION_FOLDER = "edition="
_STATES_EDITION = re.compile(_EDITION_FOLDER + r"\d+\D\d+\D\d")  # also a mistyped date, which is then refused


def edition_folder(edition: str) -> str:
    """The name of a folder whose files are this edition's release, whatever their own names say."""
    return _EDITION_FOLDER + edition.replace(":", "")


def release_folders(locations: Iterable[Location], manifest: str, observer: Observer) -> Iterator[Location]:
    """The folders that hold a manifest. A folder of releases stands for all of them."""
    for location in locations:
        if location.name == manifest:
            yield location.parent
        elif location.is_listable:
            yield from _releases_in(location, manifest, observer.warning)
        else:
            yield location


def _releases_in(folder: Location, manifest: str, warn: Warn) -> list[Location]:
    children = folder.children()
    if children is None:
        raise Refused(f"{folder} is a file, but a release of this feed is a folder with {manifest} in it.")
    if any(child.name == manifest for child in children):
        return [folder]
    found = []
    for child in children:
        inside = [each.name for each in child.children() or ()]
        if manifest in inside and not is_alias(child.name):
            found.append(child)
        elif inside:
            why = "it is an alias" if manifest in inside else f"it has no {manifest}"
            warn(f"Passed over {child}: {why}.")
        elif names.may_hold_rows(child.name) and not child.name.endswith(".json"):  # here, that is likely an index
            warn(f"Passed over {child}: a release of this feed is a folder with {manifest} in it.")
    if not found:
        raise Refused(
            f"{folder} has no {manifest}, nor has any folder in it. It holds: {listed(c.name for c in children)}. "
            "If the manifest has another name, change the feed setting `manifest.file`."
        )
    return found


def manifested(folder: Location, feed: Feed, trust: Callable[[Pin, Location], Trust]) -> Delivery:
    """`trust` says why a manifest is trusted, or refuses it. Only then is it parsed."""
    assert feed.manifest is not None
    try:
        data = folder.child(feed.manifest.file).read(limits.MANIFEST_BYTES)
        return described(folder, data, trust(pin_of(folder.name, data), folder), feed)[0]
    except LedgerError as error:
        return _unreadable(folder, error, feed)


def described(folder: Location, data: bytes, trust: Trust, feed: Feed) -> tuple[Delivery, list[Declared]]:
    """The release that a trusted manifest describes, and the files that it declares."""
    assert feed.manifest is not None
    manifest = Manifest(str(folder.child(feed.manifest.file)), data, feed)
    files = [each for each in (manifest.schema_file, manifest.award_file) if each]
    folder = folder.expecting({each.name: each.bytes for each in files if each.bytes is not None})
    return Delivery(edition=manifest.edition, locations=(folder,), manifest=data, trust=trust), files


def unmanifested(locations: Sequence[Location], feed: Feed, edition: str | None, observer: Observer) -> list[Delivery]:
    """Zips and tables. The parts of one download make one release."""
    pattern, given = names.pattern_of(feed), edition and parse_edition(edition, feed.editions)
    found: list[Delivery] = []
    downloads: dict[tuple[str, str], dict[str, Location]] = defaultdict(dict)
    for file in (file for location in locations for file in _files(location, feed, observer.warning)):
        if isinstance(file, Delivery):
            found.append(file)
        else:
            downloads[str(file.parent), _download_name(file, pattern)][file.name] = file
    for parts in downloads.values():
        found.append(_delivery(names.in_part_order(parts.values(), pattern), given, feed, observer.warning))
    if given and len(found) > 1:
        raise WrongUsage(f"`edition=` names one release, but these files make {len(found)}.")
    return found


def _files(location: Location, feed: Feed, warn: Warn) -> Iterator[Location | Delivery]:
    """A file stands for itself, and a folder for the files in it that the feed may want. A near miss is refused."""
    children, pattern = location.children(), names.pattern_of(feed)
    if children is None:
        yield location
        return
    if _STATES_EDITION.match(location.name):
        if not children:
            raise Refused(f"{location} is empty, or has only a hidden file. Extract it again, or rename that file.")
        yield from children
        return
    stated = {child.name for child in children if _STATES_EDITION.match(child.name) and child.children() is not None}
    for name in sorted(stated):
        yield from _files(location.child(name), feed, warn)
    files = files_among(child for child in children if child.name not in stated)
    fit = names.fitting((file.name for file in files), pattern) if pattern else {f.name for f in names.tables(files)}
    is_empty = not stated
    for file in files:
        if archives.is_zip(file.name) or file.name in fit:
            is_empty = False
            yield file
        elif pattern and pattern.nearly_fits(file.name):
            is_empty = False
            yield _unreadable(file, names.near_miss(file, feed), feed)
        elif file.children():
            warn(f"Passed over {file}: only a folder and the folders right in it are searched.")
        else:
            names.pass_over(file, file.header(feed) if is_table(file.name) else None, warn)
    if is_empty:
        raise Refused(f"{location} holds no release of this feed. It holds: {listed(c.name for c in children)}.")


def _download_name(file: Location, pattern: NamePattern | None) -> str:
    """What the parts of one release share, and no other file in their folder has."""
    if _STATES_EDITION.match(file.parent.name):
        return file.parent.name
    named = pattern.read(file.name) if pattern and not archives.is_zip(file.name) else None
    return named.stem if named and named.part is not None else file.name


def _delivery(files: Sequence[Location], given: str | None, feed: Feed, warn: Warn) -> Delivery:
    try:
        given = given or _edition_of_folder(files[0].parent, feed)
        return Delivery(edition=_edition(files, given, feed, warn), locations=tuple(files))
    except LedgerError as error:
        # A broken zip cannot state its edition, but the date in its own name is enough to quarantine it.
        edition = given or _date_in(files[0].name, feed)
        is_for_quarantine = isinstance(error, Faulty) and feed.can_miss_a_release and edition
        return Delivery(edition=edition, locations=tuple(files), error=None if is_for_quarantine else error)


def _edition_of_folder(folder: Location, feed: Feed) -> str | None:
    if not _STATES_EDITION.match(folder.name):
        return None
    try:
        return parse_edition(folder.name.removeprefix(_EDITION_FOLDER), feed.editions)
    except WrongUsage:
        example = edition_folder(EXAMPLE[feed.editions])
        raise Refused(f"The folder {folder} states no edition of this feed. Give it a name like {example}.") from None


def _edition(files: Sequence[Location], given: str | None, feed: Feed, warn: Warn) -> str:
    """The edition of a zip, a file, or the parts of one file."""
    file, pattern = files[0], names.pattern_of(feed)
    name = file.name
    if archives.is_zip(name):
        name = archives.award_members(file, feed, warn)[0].name
    elif pattern and pattern.read(name):
        names.require_all_parts([names.numbered(each.name, pattern) for each in files], str(file))
    if edition := given or names.numbered(name, pattern).edition:
        return edition
    if not archives.is_zip(file.name) and (kind := file.header(feed).other_kind):  # no edition would make it load
        raise Refused(f"{file} is {kind}.")
    why = f"does not fit {feed.files.pattern}" if pattern else "is not read, as the feed has no `files.pattern`"
    example = EXAMPLE[feed.editions]
    raise Refused(f"{file} does not state its edition: the name {name} {why}. Give it, as in `edition={example}`.")


def _date_in(name: str, feed: Feed) -> str:
    """As an edition. With no date it is empty, which sorts before all editions."""
    named = NamePattern("*{YYYY}-{MM}-{DD}*", feed.editions).read(name)
    return named.edition if named else ""


def _unreadable(location: Location, error: LedgerError, feed: Feed) -> Delivery:
    """A delivery that is refused in its turn."""
    return Delivery(edition=_date_in(location.name, feed), locations=(location,), error=error)
