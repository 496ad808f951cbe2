"""Reading JSON as a table: an array of objects, an array under `files.records`, or one object on each line."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ledger.errors import clipped, listed
from ledger.intake.reading.chunk import Chunk
from ledger.intake.reading.table import Header, Table
from ledger.model import limits
from ledger.model.columns import casefold
from ledger.model.events import Fault, Faulty
from ledger.model.feeds.feed import Feed, path_of, steps_of

Record = dict[str, Any]
Steps = tuple[str, ...]

_SPACE = re.compile(r"[ \t\r\n]*")
_CHUNK_CELLS = 2**23  # a key that one record has is a cell in all of them
_TOO_DEEP = f"nests its values past the limit of {limits.JSON_DEPTH} levels"
_ENCODER = msgspec.json.Encoder(order="sorted")  # the order of an object's keys means nothing


class _Unreadable(Exception):
    """A fault's cause, and its message without the file's name."""


class JsonHeader(Header):
    """The keys of all the records, for which the whole file is parsed. A key that a record lacks is blank there."""

    form = "json"

    def __init__(self, data: bytes, feed: Feed, is_lines: bool) -> None:
        self.feed = feed
        self.records: list[Record] = []
        self.likely_records: Steps = ()  # where the file has its list, if that is not where the feed says
        self.lists: list[Steps] = []  # in that case, all its lists of objects
        self.problem: tuple[str, str] | None = None
        try:
            self.records = list(map(_flattened, self._records(_documents(data), is_lines)))
        except _Unreadable as error:
            self.problem = error.args
        self.keys = _keys(self.records)
        if not self.records and not self.problem:  # an empty list has whatever columns are wanted
            self.keys = list(
                {casefold(name): name for name in feed.named_columns.values() if name.isprintable()}.values()
            )
        super().__init__(b"", feed, self.keys, has_rows=bool(self.records))

    def widen(self, keys: Iterable[str]) -> None:
        """Take the keys of all the parts of a release, since its segments have the same columns."""
        self.keys = list(keys)
        super().__init__(b"", self.feed, self.keys, self.has_rows)

    @property
    def other_kind(self) -> str | None:
        if self.problem:
            cause, problem = self.problem
            return problem.removeprefix("is ") if cause == "wrong-file" else None
        return super().other_kind

    def _records(self, documents: list[Any], is_lines: bool) -> Iterator[Record]:
        steps = steps_of(self.feed.files.records or ())
        for document in documents:
            if isinstance(document, list):
                items = document
            elif isinstance(found := _under(document, steps, self.feed), list):
                items = found
            else:
                if isinstance(document, dict) and (steps or len(documents) == 1):
                    self._require_record(document, is_lines)
                items = [document]
            for item in items:
                if not isinstance(item, dict):
                    shown = clipped(json.dumps(item, default=_text), 40)
                    raise _Unreadable("wrong-file", f"is JSON whose records are not all objects: one is {shown}")
                yield item

    def _require_record(self, document: Record, is_lines: bool) -> None:
        """An object on its own is a record, a wrapper around the records, or an error."""
        if is_lines and self._has_key(document):
            return
        lists = {steps: items for steps, items in _lists_in(document) if steps[-1] != "errors"}
        keyed = [steps for steps, items in lists.items() if self._has_key(items[0])]
        self.likely_records = max(keyed or lists, key=lambda steps: len(lists[steps]), default=())
        self.lists = list(lists)
        if keyed:
            setting = json.dumps(path_of(self.likely_records))
            renamed = ", or in `[aliases]` if the source has renamed it" if self.feed.files.records else ""
            problem = f"has its records under {setting}. Give the feed that as `files.records`{renamed}"
            raise _Unreadable("records", problem)
        if not self._has_key(document):
            if len(document) > 1 and all(isinstance(value, dict) for value in document.values()):
                raise _Unreadable("wrong-file", "is a JSON object of objects. Only a list of objects is read")
            wanted = self.feed.files.records
            lack = f"no list under {wanted!r}" if wanted else "no list of awards"
            keys = listed((repr(clipped(key, 40)) for key in document), 5)
            problem = f"is a JSON object with {lack}: perhaps a server's error reply. Its keys are: {keys}"
            raise _Unreadable("wrong-file", problem)

    def _has_key(self, record: Record) -> bool:
        names = set(map(casefold, self.feed.our_names(_flattened(record))))
        return all(casefold(column) in names for column in self.feed.key_columns)


class JsonTable(Table):
    header: JsonHeader

    def __init__(self, name: str, path: Path, header: JsonHeader) -> None:
        super().__init__(name, path)
        self.header = header

    def _faults_of_layout(self) -> Iterable[Fault]:
        if self.header.problem:
            cause, problem = self.header.problem
            raise Faulty(Fault(cause, f"{self.name} {problem}."))
        return [Fault("header", f"{self.name} has a key with no name.")] if "" in self.header.cells else []

    def _chunks(self) -> Iterator[Chunk]:
        header, count = self.header, len(self.header.records)
        while count and header.feed.files.footer:
            values = map(header.records[count - 1].get, header.keys)
            cells = [each if isinstance(each, str) else "" if each is None else _text(each) for each in values]
            if not self._is_footer(header.cells, cells):
                break
            count -= 1
        step = max(1, min(count * limits.CHUNK_BYTES // self.bytes, _CHUNK_CELLS // len(header.keys)))
        for start in range(0, count, step):
            records = header.records[start : min(start + step, count)]
            try:
                columns = [_column(records, key) for key in header.keys]
            except UnicodeEncodeError as error:
                problem = f"has a \\u escape that is half of a character, in {clipped(error.object, 40)!a}"
                raise Faulty(Fault("encoding", f"{self.name} {problem}.")) from None
            table = pa.table(columns, names=header.cells)
            rows = np.arange(len(records)) + start + 1
            yield Chunk(self.name, table, rows, self.bytes * len(records) // count, form="json")


def _documents(data: bytes) -> list[Any]:
    """The file's values: one, or one for each line. A number is `Raw`, which keeps its text."""
    if len(data) > limits.JSON_BYTES:
        raise _Unreadable("limit", f"is past the limit of {limits.JSON_BYTES:,} bytes for JSON")
    raw = msgspec.Raw
    decoder = json.JSONDecoder(parse_float=raw, parse_int=raw, parse_constant=raw, object_pairs_hook=_object)
    documents, at = [], 0
    try:
        text = data.decode("utf-8-sig").rstrip()
        while at < len(text):
            space = _SPACE.match(text, at)
            document, at = decoder.raw_decode(text, space.end() if space else at)
            documents.append(document)
    except UnicodeDecodeError as error:
        if error.end == len(error.object):
            raise _Unreadable("cut-short", "ends inside a character, so it was probably cut short") from None
        raise _Unreadable("encoding", "is not UTF-8 text. Save the file in the UTF-8 encoding") from None
    except json.JSONDecodeError as error:
        is_at_end = error.pos > 0 and re.fullmatch(r"[\w.+\\-]*\"?", text[error.pos :])
        if is_at_end or error.msg.startswith("Unterminated"):
            raise _Unreadable("cut-short", "ends before its JSON does, so it was probably cut short") from None
        place = f"line {error.lineno:,}, character {error.colno:,}"
        raise _Unreadable("malformed", f"is not valid JSON at {place} ({error.msg.removesuffix(' at')})") from None
    except RecursionError:
        raise _Unreadable("limit", _TOO_DEEP) from None
    return documents


def _object(pairs: list[tuple[str, Any]]) -> Record:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise _Unreadable("malformed", f"has the key {clipped(key)!r} twice in one object")
    return found


def _under(value: Any, steps: Steps, feed: Feed) -> Any:
    for step in steps:
        if not isinstance(value, dict):
            return None
        if step not in value:
            value = dict(zip(feed.our_names(value), value.values(), strict=True))
        value = value.get(step)
    return value


def _lists_in(document: Record, steps: Steps = ()) -> Iterator[tuple[Steps, list[Any]]]:
    """The lists of objects, each with the keys that lead to it."""
    for key, value in document.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield (*steps, key), value
        elif isinstance(value, dict) and len(steps) < limits.JSON_DEPTH:
            yield from _lists_in(value, (*steps, key))


def _flattened(record: Record) -> Record:
    """With a dotted key for each value of a nested object."""
    if {dict, list}.isdisjoint(map(type, record.values())):
        return record
    level: list[Any] = [record]
    for _ in range(limits.JSON_DEPTH):
        inside = chain.from_iterable(each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [each for each in inside if isinstance(each, dict | list)]):
            return _object(list(_leaves(record, "")))
    raise _Unreadable("limit", _TOO_DEEP)


def _leaves(record: Record, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _keys(records: list[Record]) -> list[str]:
    """In the order of first appearance. A `null` in place of an object is no column of its own."""
    keys = dict.fromkeys(chain.from_iterable(records))
    if len(keys) > 2 * limits.COLUMNS:  # refused anyway
        return list(keys)
    objects = {key[: dot.start()] for key in keys for dot in re.finditer(r"\.", key)}
    return [key for key in keys if key not in objects or any(each.get(key) is not None for each in records)]


def _column(records: list[Record], key: str) -> pa.Array:
    values = [record.get(key) for record in records]
    return pa.array([(each or None) if each is None or type(each) is str else _text(each) for each in values], "string")


def _text(value: Any) -> str:
    """A number, a truth value or a list, as JSON."""
    return _ENCODER.encode(value).decode()
