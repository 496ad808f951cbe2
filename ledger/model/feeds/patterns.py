"""File name patterns, such as `awards_{YYYY}-{MM}-{DD}.csv`, which state a file's edition."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from ledger.model.editions import EditionKind, edition_at

_DATE = ("YYYY", "MM", "DD")
_TIME = ("hh", "mm", "ss")
_DIGITS = {"YYYY": "{4}", "part": "+"} | dict.fromkeys((*_DATE[1:], *_TIME), "{2}")


class Named(NamedTuple):
    edition: str
    part: int | None
    stem: str  # the name without its part number: the parts of one release share it


class NamePattern:
    def __init__(self, pattern: str, kind: EditionKind) -> None:
        self._kind = kind
        self._regex = re.compile("".join(map(_translate, re.split(r"(\{\w+\}|\*)", pattern))), re.I | re.A)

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
        if "part" not in fields:
            return Named(edition, None, name)
        return Named(edition, int(match["part"]), name[: match.start("part")] + name[match.end("part") :])


def _translate(piece: str) -> str:
    if piece == "*":
        return ".*?"
    field = piece[1:-1]
    return rf"(?P<{field}>\d{_DIGITS[field]})" if piece == f"{{{field}}}" and field in _DIGITS else re.escape(piece)
