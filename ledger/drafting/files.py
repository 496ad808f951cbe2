"""Releases with no manifest: which files they are, and the pattern of their names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ledger.drafting.findings import Finding, quoted, quoted_list
from ledger.drafting.samples import CANDIDATES, Sample
from ledger.errors import Refused, WrongUsage, counted, listed
from ledger.intake.finding import archives
from ledger.intake.finding.git import GitFile, Version
from ledger.intake.finding.locations import File, Location, files_among
from ledger.model.events import Faulty
from ledger.model.feeds.patterns import JSON, NamePattern, is_table, stem_of, suffix_of

# A date, and perhaps a time. The groups are separators: in the date, before the hour, after it, after the minute.
_MOMENT = re.compile(
    r"(?<![0-9])(?:19|20)\d\d([-_.]?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])"
    r"(?:(_H|[T_ -]{0,3})(?:[01]\d|2[0-3])([M:._-]?)[0-5]\d(S|\3)[0-5]\d)?(?![0-9])",
    re.A,
)
_YEAR_LAST = re.compile(r"(?<![0-9])[0-3]\d([-_. ])[0-3]\d\1(?:19|20)\d\d(?![0-9])", re.A)
_ORDERS = (("{MM}", "{DD}", "{YYYY}"), ("{DD}", "{MM}", "{YYYY}"))
_NUMBER = re.compile("([0-9]+)")
_PART = re.compile(r"(?<=\{ss\}_)\d+(?=\.\w+$)|(?<=part)\d+|(?<=part[_-])\d+", re.A | re.I)


def draft_files(location: Location, award_file: str | None, key: Sequence[str]) -> tuple[list[Sample], list[Finding]]:
    """The series in edition order, and the settings that find it."""
    kinds: dict[str, list[File]] = defaultdict(list)
    for file in sorted(_tables(location), key=lambda file: file.name):
        kinds[_kind(file.name)].append(file)
    if not kinds:
        raise Refused(f"{location} holds no manifest, and no CSV or JSON file.")
    if award_file is not None:
        names = [file.name for files in kinds.values() for file in files]
        kinds = {kind: files for kind, files in kinds.items() if award_file in (file.name for file in files)}
        if not kinds:
            raise WrongUsage(f"{location} has no {award_file}. It has: {listed(names)}.")
    most_files = sorted(kinds.values(), key=len, reverse=True)[:CANDIDATES]
    series = max(most_files, key=lambda files: Sample(files[-1].name, files[-1], key).likeness)
    rivals = [files[-1].name for files in kinds.values() if files is not series]
    names = [file.name for file in series]
    choices = _date_patterns(names)
    if len(choices) == 1:
        series = sorted(series, key=lambda file: _edition(file.name, choices[0][file.name]) or "")
    return [Sample(file.name, file, key) for file in series], list(_findings(names, choices, rivals))


def draft_versions(file: GitFile, key: Sequence[str]) -> tuple[list[Sample], list[Finding]]:
    """A file's committed versions, oldest first. Their editions are their commits' times, so they need no pattern."""
    tables: list[File] = []
    for commit in file.ancestry().versions:
        with suppress(Faulty):  # a broken zip
            tables += islice(_tables(Version(file, commit)), 1)
    if not tables:
        raise Refused(f"{file.path} holds no CSV or JSON file.")
    return [Sample(each.name, each, key) for each in tables], [Finding("editions", "found", "time", "Of each commit.")]


def _date_patterns(names: Sequence[str]) -> list[dict[str, str]]:
    """Each way to read a date in all the names, as the pattern of each name. `01-02-2026` has two."""
    year_first = {name: name_pattern(name) for name in names}
    year_last = [{name: _year_last_pattern(name, order) for name in names} for order in _ORDERS]
    found = []
    for choice in [year_first] if any(year_first.values()) else year_last:
        patterns = {name: pattern for name, pattern in choice.items() if pattern and _edition(name, pattern)}
        if len(patterns) == len(choice):
            found.append(patterns)
    return found


def _edition(name: str, pattern: str) -> str | None:
    named = NamePattern(pattern, "time").read(name)
    return named.edition if named else None


def _kind(name: str) -> str:
    """The same for dated names that differ only in their digits, or in suffixes of one form."""
    pattern = name_pattern(name) or _year_last_pattern(name, _ORDERS[0])
    return _NUMBER.sub("0", stem_of(pattern)) + ("json" if suffix_of(name) in JSON else "") if pattern else name


def _findings(names: Sequence[str], choices: Sequence[dict[str, str]], rivals: Sequence[str]) -> Iterator[Finding]:
    name = names[-1]
    patterns = list(choices[0].values()) if choices else []
    doubts = [f"Passed over {quoted_list(rivals)}. To choose another, name it as the award file."] if rivals else []
    yield Finding("editions", "found", "time" if patterns and "{hh}" in patterns[0] else "date")
    if len(choices) != 1:
        if choices:
            example = choices[0][name]
            note = f"The month or the day may come first. Uncomment this, or write {quoted(choices[1][name])}."
        else:
            example = "awards_{YYYY}-{MM}-{DD}.csv"
            note = f"No date was found in {quoted(name)}. Write the pattern, or tell each `append` the edition."
        yield Finding("files.pattern", "not-found", example, " ".join([note, *doubts]), is_asked_for=True)
        return
    stems = [stem_of(pattern) for pattern in patterns]
    stem = _common(stems)
    pattern = stem + patterns[-1].removeprefix(stems[-1])
    if stem not in stems:
        doubts.append("The names differ in other digits than the date's, and all are taken for one series.")
    if len(_MOMENT.findall(name)) > 1:
        doubts.append("The name has several dates, and the last is taken for the edition.")
    if doubts:
        yield Finding("files.pattern", "check", pattern, " ".join(doubts))
    else:
        yield Finding("files.pattern", "found", pattern, f"Gives the edition of {counted(len(names), 'file')}.")


def _common(stems: Sequence[str]) -> str:
    """Texts that differ only in their numbers, as one pattern with `*` for each number that differs."""
    pieces = zip(*map(_NUMBER.split, stems), strict=True)
    return "".join(versions[0] if len(set(versions)) == 1 else "*" for versions in pieces)


def name_pattern(name: str) -> str | None:
    """The name with its last date as fields. Long numbers become `*`, since they are likely to change."""
    moments = list(_MOMENT.finditer(name))
    if not moments:
        return None
    last = moments[-1]
    dash, lead, after_hour, after_minute = last.groups()
    fields = dash.join(["{YYYY}", "{MM}", "{DD}"])
    if lead is not None:
        fields += f"{lead}{{hh}}{after_hour}{{mm}}{after_minute}{{ss}}"
    pattern = _starred(name[: last.start()]) + fields + _starred(name[last.end() :])
    pattern = _PART.sub("{part}", pattern, count=1)
    pattern = re.sub(r"\d{4,}", "*", pattern)
    return pattern if NamePattern(pattern, "time").read(name) else None


def _year_last_pattern(name: str, order: Sequence[str]) -> str | None:
    found = _YEAR_LAST.search(name)
    if not found:
        return None
    return _starred(name[: found.start()]) + found[1].join(order) + _starred(name[found.end() :])


def _starred(text: str) -> str:
    """With `*` for other dates, and for braces, which would read as a field."""
    return re.sub("[{}]", "*", _MOMENT.sub("*", text))


def _tables(location: Location) -> Iterator[File]:
    """A file that is named itself is taken whatever its suffix."""
    children = location.children()
    for file in [location] if children is None else files_among(children):
        if archives.is_zip(file.name):
            yield from (member for member in archives.members(file) if is_table(member.name))
        elif children is None or is_table(file.name):
            yield file
