"""Following a feed's key paths through a JSON document."""

from typing import Any

import msgspec

from ledger.errors import Refused, listed
from ledger.faults import clipped
from ledger.model.feeds.feed import KeyPath


class Document:
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        try:
            # Floats stay text, so that version 1.10 is not version 1.1.
            self.root = msgspec.json.Decoder(float_hook=str).decode(data.decode("utf-8-sig"))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Refused(f"{name} is not UTF-8 JSON ({error}). It starts {data[:40]!r}.") from None

    def get(self, path: KeyPath, setting: str, name: str = "{name}", name_setting: str | None = None) -> Any:
        """The value at a path. `name`, which `name_setting` gave, stands in for the step `{name}`, dots and all."""
        steps = path.split(".") if isinstance(path, str) else path
        blamed = [
            (step.replace("{name}", name), name_setting if name_setting and "{name}" in step else setting)
            for step in steps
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
    """A list's items go by their position, or by any text that they hold, such as a file's name."""
    if not isinstance(node, list):
        return node if isinstance(node, dict) else {}
    members: dict[str, Any] = {}
    for position, item in enumerate(node):
        for text in item.values() if isinstance(item, dict) else ():
            if isinstance(text, str):
                members.setdefault(text, item)
        members[str(position)] = item
    return members
