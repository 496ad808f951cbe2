"""Counting the values of each role that are known, for `ledger.rules.coverage` to judge."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import clipped
from ledger.intake.reading.chunk import Chunk
from ledger.model.amounts import matches
from ledger.model.feeds.feed import Feed
from ledger.model.formats import SOME_DATE
from ledger.model.roles import Kind, are_known, role_kinds
from ledger.rules.labels import UnreadDates


class Coverage:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._kinds = role_kinds(feed)
        self.known: dict[str, int] = {}
        self.unparsed: Counter[Kind] = Counter()
        self.unread_dates: dict[str, UnreadDates] = {}

    def take(self, chunk: Chunk) -> None:
        for column, kind in self._kinds.items():
            if column not in chunk.names:
                continue
            values = chunk.column(column)
            is_known = are_known(values, kind, self._feed)
            self.known[column] = self.known.get(column, 0) + is_known.true_count
            unparsed = is_known.false_count - values.null_count
            self.unparsed[kind] += unparsed
            if kind == "date" and unparsed:
                is_unread = pc.and_not(pc.fill_null(matches(values, SOME_DATE), False), is_known)
                self._count_unread(column, chunk, pc.indices_nonzero(is_unread))

    def _count_unread(self, column: str, chunk: Chunk, unread: pa.Array) -> None:
        if len(unread):
            at = unread[0].as_py()
            first = UnreadDates(0, clipped(chunk.column(column)[at].as_py()), f"{chunk.file}, row {chunk.rows[at]:,}")
            so_far = self.unread_dates.get(column, first)
            self.unread_dates[column] = so_far._replace(rows=so_far.rows + len(unread))
