"""What a draft says of each setting, and how that is written as TOML."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ledger.errors import clipped, listed

Status = Literal["found", "check", "missing", "not-found"]

_MARKS = {"found": "", "check": "CHECK: ", "missing": "MISSING: ", "not-found": "NOT FOUND: "}
_WIDTH = 116


@dataclass(frozen=True)
class Finding:
    setting: str  # its dotted name
    status: Status
    value: object = ""  # where nothing was found, an example that is written as a comment
    note: str = ""
    is_asked_for: bool = False  # optional and not found, but the user should hear of it

    @property
    def is_filled(self) -> bool:
        return self.status in ("found", "check")

    @property
    def table_and_key(self) -> tuple[str, str]:
        """An alias is a column's name, which may hold dots."""
        is_alias = self.setting.startswith("aliases.")
        table, _, key = self.setting.partition(".") if is_alias else self.setting.rpartition(".")
        return table, key


def quoted(text: str) -> str:
    """A TOML string on one line, so it is as safe in a comment as in a value."""
    return '"' + _printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def quoted_list(texts: Iterable[str]) -> str:
    return listed(quoted(clipped(text)) for text in texts)


def render(introduction: Iterable[str], findings: Sequence[Finding]) -> str:
    tables: dict[str, list[str]] = {"": []}
    for finding in findings:
        table, key = finding.table_and_key
        tables.setdefault(table, []).extend(_lines(key, finding))
    filled = {finding.table_and_key[0] for finding in findings if finding.status != "not-found"}
    blocks = [[line for paragraph in introduction for line in _comment(paragraph)], tables.pop("")]
    for table, lines in tables.items():
        # An empty table would ask for its required settings.
        blocks.append([f"[{table}]" if table in filled else f"# [{table}]", *lines])
    return "\n\n".join(map("\n".join, blocks)) + "\n"


def _lines(key: str, finding: Finding) -> Iterator[str]:
    line = f"{_key(key)} = {_value(finding.value)}"
    note = _printable(_MARKS[finding.status] + finding.note)
    if finding.status == "not-found":  # what is missing stays in force and empty, so that `init` refuses it
        line = f"# {line}"
    annotated = f"{line}  # {note}"
    if note and len(annotated) <= _WIDTH:
        yield annotated
        return
    if note:
        yield from _comment(note)
    if len(line) > _WIDTH and finding.is_filled and isinstance(finding.value, list | tuple):
        yield f"{key} = ["
        yield from (f"    {_value(item)}," for item in finding.value)
        yield "]"
    else:
        yield line


def _key(name: str) -> str:
    return name if re.fullmatch("[a-z][a-z0-9_]*", name) else quoted(name)


def _value(value: object) -> str:
    match value:
        case str():
            return quoted(value)
        case Mapping():
            pairs = (f"{_key(key)} = {_value(item)}" for key, item in value.items())
            return f"{{ {', '.join(pairs)} }}"
        case list() | tuple():
            return f"[{', '.join(map(_value, value))}]"
    return str(value).lower()  # an integer or a boolean


def _comment(text: str) -> list[str]:
    lines = textwrap.wrap(_printable(text), _WIDTH - 2, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in lines] or ["#"]


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else _escaped(ord(each)) for each in text)


def _escaped(code: int) -> str:
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
