"""Searching a JSON document, and naming what is found by a feed's key path."""

import re
from collections.abc import Iterator, Sequence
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
    found = level = [Node((), document.root, None)]
    for _ in range(_DEPTH):
        level = [inner for node in level for inner in _inside(node)]
        found = found + level
    return found


def _inside(node: Node) -> Iterator[Node]:
    value = node.value
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for _, (step, member) in zip(range(_ITEMS), members, strict=False):
        yield Node((*node.steps, step), member, value)


def key_path(document: Document, steps: Steps, file: str | None = None) -> KeyPath:
    """A list's item goes by a text that names it, since positions shift. `file` becomes `{name}`."""
    path, node = [], document.root
    for step in steps:
        name = _item_name(node, step, file) if isinstance(step, int) else step
        path.append("{name}" if name == file else name)
        node = node[step]
    return joined(path)


def joined(steps: Sequence[str]) -> KeyPath:
    return tuple(steps) if any("." in step or not step for step in steps) else ".".join(steps)


def _item_name(items: list[Any], position: int, file: str | None) -> str:
    item = items[position]
    if not isinstance(item, dict):
        return str(position)
    if file is not None and file in item.values():
        return file
    others = [text for other in items if other is not item and isinstance(other, dict) for text in other.values()]
    names = (item.get(key) for key in _ITEM_NAMES)
    lasting = (name for name in names if isinstance(name, str) and name not in others and not re.search(r"\d{4}", name))
    return next(lasting, str(position))


def value_at(document: Document, path: KeyPath, file: str = "{name}") -> Any:
    """As loading would read it; None where there is none."""
    try:
        return document.get(path, "", file)
    except Refused:
        return None
