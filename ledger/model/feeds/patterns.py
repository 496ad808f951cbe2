"""File name patterns, such as `awards_{YYYY}-{MM}-{DD}.csv`, which state a file's edition."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from ledger.model.editions import EditionKind, edition_at

CSV = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
JSON = (".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz", ".ndjson.gz")

_DATE = ("YYYY", "MM", "DD")
_TIME = ("hh", "mm", "ss")
_DIGITS = {"YYYY": "{4}", "MM": "{2}", "DD": "{2}", "hh": "{2}", "mm": "{2}", "ss": "{2}", "part": "+"}


class Named(NamedTuple):
    """What a file's name says."""

    edition: str
    part: int | None
    stem: str  # the name without its part number and suffix: the parts of one release share it


class NamePattern:
    """A pattern fits every suffix of its form, gzipped or not, since USAspending also gives `.tsv` and `.txt`."""

    def __init__(self, pattern: str, kind: EditionKind) -> None:
        self._kind = kind
        self.has_parts = "{part}" in pattern
        self.suffix = suffix_of(pattern)
        pieces = re.split(r"(\{\w+\}|\*)", pattern[: len(pattern) - len(self.suffix)])
        suffixes = JSON if self.suffix in JSON else CSV
        ending = f"(?:{'|'.join(map(re.escape, suffixes))})" if self.suffix else ""
        self._regex = re.compile("".join(map(_translate, pieces)) + ending, re.I | re.A)
        shape = _shape("".join("0" if _is_field(piece) else piece for piece in pieces))
        self._shape = re.compile(".*?".join(map(re.escape, shape.split("*"))) + ending, re.I)

    @staticmethod
    def problems(pattern: str, setting: str) -> Iterator[str]:
        fields = re.findall(r"\{(\w+)\}", pattern)
        if not set(_DATE) <= set(fields) <= set(_DIGITS) or len(set(fields)) < len(fields):
            yield f"`{setting}` " + "needs {YYYY}, {MM} and {DD}, and may have {hh}, {mm}, {ss} and {part}, each once"

    def read(self, name: str) -> Named | None:
        match = self._regex.fullmatch(name)
        if not match:
            return None
        fields = match.groupdict()
        year, month, day, hour, minute, second = (int(fields.get(field, 0)) for field in (*_DATE, *_TIME))
        try:
            edition = edition_at(datetime(year, month, day, hour, minute, second), self._kind)
        except ValueError:
            return None
        stem = stem_of(name) if self.suffix else name
        if "part" not in fields:
            return Named(edition, None, stem)
        return Named(edition, int(match["part"]), stem[: match.start("part")] + stem[match.end("part") :])

    def nearly_fits(self, name: str) -> bool:
        """Whether a name differs from the pattern only in its digits."""
        return not self.read(name) and bool(self._shape.fullmatch(_shape(name)))


def suffix_of(name: str) -> str:
    """That of a table, in lower case. Any other name has none."""
    return next((suffix for suffix in CSV + JSON if name.lower().endswith(suffix)), "")


def stem_of(name: str) -> str:
    return name[: len(name) - len(suffix_of(name))]


def is_table(name: str) -> bool:
    return bool(suffix_of(name))


def _shape(text: str) -> str:
    return re.sub("[0-9]+", "0", text)


def _translate(piece: str) -> str:
    if piece == "*":
        return ".*?"
    field = piece[1:-1]
    return rf"(?P<{field}>\d{_DIGITS[field]})" if _is_field(piece) else re.escape(piece)


def _is_field(piece: str) -> bool:
    return piece.startswith("{") and piece.endswith("}") and piece[1:-1] in _DIGITS
