"""Releases with no manifest: which files they are, and the pattern of their names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from zipfile import ZipFile, ZipInfo

from ledger.drafting.findings import Finding, quoted, quoted_list
from ledger.drafting.samples import CANDIDATES, TABLES, Sample, spread
from ledger.errors import Refused, WrongUsage, listed
from ledger.intake.finding import archives
from ledger.intake.finding.locations import Location
from ledger.model.editions import EditionKind
from ledger.model.feeds.patterns import NamePattern

_MOMENT = re.compile(
    r"(?<![0-9])(?:19|20)\d\d([-_.]?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])"
    r"(?:(_H|[T_ -]?)(?:[01]\d|2[0-3])([M:._-]?)[0-5]\d(S|\3)[0-5]\d)?(?![0-9])",
    re.A,
)
_PART = re.compile(r"(?<=\{ss\}_)\d+(?=\.\w+$)|(?<=part)\d+|(?<=part[_-])\d+", re.A | re.I)


@dataclass(frozen=True)
class _File:
    name: str
    location: Location
    member: ZipInfo | None = None  # of the zip at `location`

    def sample(self, scratch: Path) -> Sample:
        if self.member is None:
            return Sample(self.name, self.location.blocks(), scratch)
        archive, shown = Path(mkdtemp(dir=scratch)) / "zip", str(self.location)
        with archive.open("wb") as file:
            file.writelines(self.location.blocks())
        return Sample(self.name, archives.member_blocks(archive, self.member, shown), scratch)


def draft_files(location: Location, award_file: str | None, scratch: Path) -> tuple[list[Sample], list[Finding]]:
    kinds: dict[str, list[_File]] = defaultdict(list)
    for file in sorted(_tables(location), key=lambda file: file.name):
        kinds[name_pattern(file.name) or file.name].append(file)
    names = [file.name for files in kinds.values() for file in files]
    if not kinds:
        raise Refused(f"{location} holds no manifest, and no CSV file.")
    if award_file is not None:
        kinds = {kind: files for kind, files in kinds.items() if award_file in (file.name for file in files)}
        if not kinds:
            raise WrongUsage(f"{location} has no {award_file}. It has: {listed(names)}.")
    most_files = sorted(kinds, key=lambda kind: -len(kinds[kind]))[:CANDIDATES]
    newest = {kind: kinds[kind][-1].sample(scratch) for kind in most_files}
    chosen = max(newest, key=lambda kind: (newest[kind].likeness, len(kinds[kind]), newest[kind].bytes))
    samples = [newest[chosen], *(file.sample(scratch) for file in spread(kinds[chosen])[1:])]
    rivals = [kind for kind in kinds if kind != chosen]
    return samples, [*_findings(newest[chosen].name, [file.name for file in kinds[chosen]], rivals)]


def _findings(name: str, names: Sequence[str], rivals: Sequence[str]) -> Iterator[Finding]:
    pattern, doubts = name_pattern(name), []
    kind: EditionKind = "time" if pattern and "{hh}" in pattern else "date"
    yield Finding("editions", "found", kind)
    if rivals:
        doubts.append(f"Passed over {quoted_list(rivals)}; --award-file chooses one of them.")
    if pattern is None:
        note = f"{quoted(name)} has no year, month and day, in that order. Each `append` then needs --edition."
        yield Finding("files.pattern", "not-found", "awards_{YYYY}-{MM}-{DD}.csv", " ".join([note, *doubts]))
        return
    if len(_MOMENT.findall(name)) > 1:
        doubts.append("The name has several dates, and the last is taken for the edition.")
    note = (
        " ".join(doubts) or f"Gives the edition of {quoted(name)}{f' and {len(names) - 1:,} more' * (len(names) > 1)}."
    )
    yield Finding("files.pattern", "check" if doubts else "found", pattern, note)


def name_pattern(name: str) -> str | None:
    """The name with its date as fields. What varies besides, or would itself read as a field, becomes `*`."""
    moments = [*_MOMENT.finditer(name)]
    if not moments:
        return None
    last = moments[-1]
    dash, lead, after_hour, after_minute = last.groups()
    fields = dash.join(["{YYYY}", "{MM}", "{DD}"])
    if lead is not None:
        fields += f"{lead}{{hh}}{after_hour}{{mm}}{after_minute}{{ss}}"
    before, after = (re.sub("[{}]", "*", _MOMENT.sub("*", text)) for text in (name[: last.start()], name[last.end() :]))
    pattern = _PART.sub("{part}", before + fields + after, count=1)
    pattern = re.sub(r"\d{4,}", "*", pattern)
    return pattern if NamePattern(pattern, "time").read(name) else None


def _tables(location: Location) -> Iterator[_File]:
    children = location.children()
    if children is None and not archives.is_zip(location.name):
        yield _File(location.name, location)
        return
    # One level down too, as `append` looks.
    for file in [location] if children is None else (one for child in children for one in child.children() or [child]):
        if archives.is_zip(file.name):
            for member in _members(file):
                yield _File(member.filename.rpartition("/")[2], file, member)
        elif file.name.lower().endswith(TABLES):
            yield _File(file.name, file)


def _members(archive: Location) -> list[ZipInfo]:
    with archive.open() as stream, archives.unzipping(str(archive), stream), ZipFile(stream) as opened:
        files = [each for each in opened.infolist() if not each.filename.rpartition("/")[2].startswith(".")]
    return [each for each in files if each.filename.lower().endswith(TABLES)]
