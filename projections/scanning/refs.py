"""Refs: how SQL names files and tables that may not exist yet.

SQL holds a placeholder for each of its inputs. Just before it runs, the engine fetches or builds them, and puts their
files in the placeholders' place. So making SQL has no effects, and what no query reads is neither fetched nor built.
"""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass

from ledger.log.history import History
from ledger.model.events import Segment

# The derived tables that the engine builds itself. All others are projectors'.
LINKS = "_links"
LAST_SEEN = "_last_seen"
DIFFERENCES = "_differences"

# Projectors' tables that the steps or the engine read.
UNMATCHED_KEYS = "_unmatched_keys"
ROW_DIGESTS = "_row_digests"


@dataclass(frozen=True)
class SegmentsRef:
    """These segments, each checked against its digest."""

    segments: tuple[Segment, ...]


@dataclass(frozen=True)
class EditionsRef:
    """What the log says of each release."""

    history: History


@dataclass(frozen=True)
class TableRef:
    """The rows that a derived table has for some releases."""

    history: History
    name: str
    releases: range


@dataclass(frozen=True)
class ViewRef:
    """A whole view, or the rows that some releases add to one that only grows."""

    history: History
    name: str
    added_by: range | None = None


Ref = SegmentsRef | EditionsRef | TableRef | ViewRef


class Refs:
    """The placeholders of one database. They are random, so that no user's text can be taken for one."""

    def __init__(self) -> None:
        self._prefix = f"ref_{secrets.token_hex(8)}_"
        self._placeholders: dict[Ref, str] = {}
        self._refs: dict[str, Ref] = {}

    def placeholder(self, ref: Ref) -> str:
        placeholder = self._placeholders.setdefault(ref, f"{self._prefix}{len(self._refs)}")
        self._refs[placeholder] = ref
        return placeholder

    def replace(self, text: str, resolve: Callable[[Ref], str]) -> str:
        return re.sub(rf"{self._prefix}\d+", lambda found: resolve(self._refs[found[0]]), text)
