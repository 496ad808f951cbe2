"""What a pinned manifest declares, read through its feed's key paths."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from ledger.errors import Refused, WrongUsage, clipped, listed
from ledger.model.columns import tidy
from ledger.model.editions import parse_edition, parse_moment
from ledger.model.events import Fault, Faulty, Window
from ledger.model.feeds.feed import LABELS, DeclaredFile, Expected, Feed, KeyPath, steps_of

T = TypeVar("T")


@dataclass(frozen=True)
class Declared:
    name: str
    sha256: str
    bytes: int | None


class Document:
    """JSON, and the key paths through it."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        try:
            # Floats stay text, so that version 1.10 is not version 1.1.
            self.root = msgspec.json.Decoder(float_hook=str).decode(data.decode("utf-8-sig"))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Refused(f"{name} is not UTF-8 JSON ({error}). It starts {data[:40]!r}.") from None

    def get(self, path: KeyPath, setting: str, name: str = "{name}", name_setting: str | None = None) -> Any:
        """The value at the path that `setting` gives. In a step, `{name}` stands for `name`, from `name_setting`."""
        blamed = [
            (step.replace("{name}", name), name_setting if name_setting and "{name}" in step else setting)
            for step in steps_of(path)
        ]
        return self._follow(self.root, blamed, [])

    def misfit(self, setting: str, value: object, expected: str) -> Refused:
        return Refused(
            f"{self.name} does not fit the feed: it has {clipped(repr(value))} where {expected} is expected. "
            f"Change the feed setting `{setting}`."
        )

    def _follow(self, node: Any, steps: list[tuple[str, str]], walked: list[str]) -> Any:
        """Each step comes with the setting to change if it leads nowhere."""
        if not steps:
            return node
        (step, setting), *rest = steps
        if step == "*" and isinstance(node, list):
            return [self._follow(item, rest, [*walked, step]) for item in node]
        if step == "*" and isinstance(node, dict) and not rest:
            return list(node)
        members = _members(node)
        if step not in members:
            where = f"under `{'.'.join(walked)}`" if walked else "at its top level"
            raise Refused(
                f"{self.name} does not fit the feed: it has no key `{step}` {where}. The keys there are: "
                f"{listed(map(clipped, members), 40)}. Change the feed setting `{setting}`."
            )
        return self._follow(members[step], rest, [*walked, step])


def _members(node: Any) -> dict[str, Any]:
    """A list's items go by their index, or by any text that they hold, such as a file's name."""
    if not isinstance(node, list):
        return node if isinstance(node, dict) else {}
    members: dict[str, Any] = {}
    for index, item in enumerate(node):
        for text in item.values() if isinstance(item, dict) else ():
            if isinstance(text, str):
                members.setdefault(text, item)
        members[str(index)] = item
    return members


class Manifest:
    """Reading one refuses a manifest that does not fit its feed."""

    def __init__(self, name: str, data: bytes, feed: Feed) -> None:
        assert feed.manifest is not None
        self._layout = layout = feed.manifest
        self._document = Document(name, data)
        self.edition = self._read(
            layout.edition, "edition", f"a {feed.editions}", lambda v: parse_edition(v, feed.editions)
        )
        self.award_file = self._file(layout.award_file, "award_file")
        self.schema_file = self._file(layout.schema_file, "schema_file") if layout.schema_file else None
        self.dataset = self._stated(layout.dataset, "dataset")
        self.source_health = self._stated(layout.source_health, "source_health")
        self.schema_version = self._optional(layout.schema_version, "schema_version", "text", _text)
        self.generated_at: datetime | None = self._optional(layout.generated_at, "generated_at", "a time", parse_moment)
        self.record_count = self._optional(layout.record_count, "record_count", "a count", _count)
        self.change_counts = self._optional(
            layout.change_counts,
            "change_counts",
            f"a count for each of {listed(feed.labels.words)} (the feed's `labels`)",
            lambda counts: _label_counts(counts, feed.labels.words),
        )
        start = self._optional(layout.window_start, "window_start", "a date", _day)
        end = self._optional(layout.window_end, "window_end", "a date", _day)
        if start and end and start > end:
            window = f"a window from {start} to {end}"
            raise self._document.misfit("manifest.window_start", window, "one that runs forwards")
        self.window = Window(start=start, end=end) if start and end else None

    def check_expectations(self) -> None:
        _require_expected("dataset", self.dataset, self._layout.dataset)
        _require_expected("source_health", self.source_health, self._layout.source_health)

    def schema_columns(self, schema: Document) -> tuple[str, ...] | None:
        layout, setting = self._layout.schema_file, "manifest.schema_file.columns"
        if not (layout and layout.columns):
            return None
        names = schema.get(layout.columns, setting)
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise schema.misfit(setting, names, "a list of column names")
        return tuple(map(tidy, names))

    def _file(self, layout: DeclaredFile, setting: str) -> Declared:
        if layout.name_key:
            name = self._read(layout.name_key, f"{setting}.name_key", "a file name", _text)
        else:
            name = str(layout.name).replace("{edition}", self.edition)
        if leads_outside(name):
            raise Refused(f"{self._document.name} names the file {name!r}, which leads outside the release.")
        named = (name, f"manifest.{setting}.{'name_key' if layout.name_key else 'name'}")
        digest = self._read(layout.sha256, f"{setting}.sha256", "a SHA-256", _digest, *named)
        size = self._read(layout.bytes, f"{setting}.bytes", "a count", _count, *named) if layout.bytes else None
        return Declared(name, digest, size)

    def _read(self, path: KeyPath, setting: str, expected: str, parse: Callable[[Any], T], *named: str) -> T:
        value = self._document.get(path, f"manifest.{setting}", *named)
        try:
            return parse(value)
        except (ValueError, TypeError, OverflowError, WrongUsage):
            raise self._document.misfit(f"manifest.{setting}", value, expected) from None

    def _optional(self, path: KeyPath | None, setting: str, expected: str, parse: Callable[[Any], T]) -> T | None:
        return self._read(path, setting, expected, parse) if path else None

    def _stated(self, expected: Expected | None, setting: str) -> str | None:
        return self._optional(expected.key, setting, "text", _text) if expected else None


def _require_expected(setting: str, found: str | None, expected: Expected | None) -> None:
    if expected and found not in [_text(value) for value in expected.expect]:
        message = (
            f"The manifest gives the {setting.replace('_', ' ')} as {found!r}, where the feed expects "
            f"{listed(map(repr, expected.expect))} (`manifest.{setting}`)."
        )
        raise Faulty(Fault(setting.replace("_", "-"), message))


def leads_outside(name: str) -> bool:
    """Whether a file's name could reach anything but a file inside its release's folder."""
    return bool(re.search(r"[\\\x00-\x1f]|^\w+:", name)) or any(step in ("", ".", "..") for step in name.split("/"))


def digest_in(value: object) -> str | None:
    """The SHA-256 that a JSON value states, if it is one."""
    found = re.fullmatch("(?:sha256:)?([0-9a-f]{64})", value.lower()) if isinstance(value, str) else None
    return found[1] if found else None


def _text(value: Any) -> str:
    if not isinstance(value, str | int):
        raise TypeError
    return str(value).lower() if isinstance(value, bool) else str(value)


def _count(value: Any) -> int:
    if not re.fullmatch("[0-9]{1,18}", _text(value)):
        raise ValueError
    return int(value)


def _day(value: Any) -> str:
    return parse_moment(value).date().isoformat()


def _digest(value: Any) -> str:
    digest = digest_in(value)
    if digest is None:
        raise ValueError
    return digest


def _label_counts(counts: Any, words: tuple[str, ...]) -> dict[str, int]:
    """A publisher may leave out a label that did not occur."""
    if not isinstance(counts, dict) or (counts and not counts.keys() & words):
        raise TypeError
    return {label: _count(counts.get(word, 0)) for label, word in zip(LABELS, words, strict=True)}
