"""Searching a JSON document, and naming what is found by a feed's key path."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ledger.drafting.vocabulary import plain
from ledger.errors import Refused
from ledger.intake.finding.manifest import Document
from ledger.model.feeds.feed import KeyPath

Steps = tuple[str | int, ...]

_DEPTH = 8
_ITEMS = 200  # of one list or mapping: a manifest declares nothing past these
_ITEM_NAMES = ("role", "kind", "type", "id", "key", "name")


class Node(NamedTuple):
    """A value in a document, and the keys and positions that lead to it."""

    steps: Steps
    value: Any
    parent: Any

    @property
    def name(self) -> str:
        return "_".join(plain(step) for step in self.steps if isinstance(step, str))

    def is_called(self, names: str) -> bool:
        """Whether its path ends in one of these."""
        return bool(re.search(f"(^|_)({names})$", self.name))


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
    return joined(named_steps(document, steps, file))


def named_steps(document: Document, steps: Steps, file: str | None = None) -> list[str]:
    """A list's item goes by a text that names it, since positions shift. `file` becomes `{name}`."""
    path, node = [], document.root
    for step in steps:
        name = _item_name(node, step, file) if isinstance(step, int) else step
        path.append("{name}" if name == file else name)
        node = node[step]
    return path


def joined(steps: Sequence[str]) -> KeyPath:
    """With dots, unless that would be ambiguous."""
    return tuple(steps) if any("." in step or not step for step in steps) else ".".join(steps)


def _item_name(items: list[Any], position: int, file: str | None) -> str:
    item = items[position]
    if not isinstance(item, dict):
        return str(position)
    if file is not None and file in item.values():
        return file
    others = [text for other in items if other is not item and isinstance(other, dict) for text in other.values()]
    for name in map(item.get, _ITEM_NAMES):
        # A name with a year in it will be another in the next release.
        if isinstance(name, str) and name not in others and not re.search(r"\d{4}", name):
            return name
    return str(position)


def value_at(document: Document, path: KeyPath) -> Any:
    """As loading would read it; None where there is none."""
    try:
        return document.get(path, setting="")
    except Refused:
        return None
