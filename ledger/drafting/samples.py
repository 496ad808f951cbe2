"""A file that a draft reads."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import dropwhile, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from ledger.drafting.vocabulary import ACTION_KEYS, ROLES
from ledger.errors import Refused
from ledger.intake.checking.strays import TOTAL
from ledger.intake.finding.locations import File
from ledger.intake.finding.spool import Spool
from ledger.intake.reading.chunk import Chunk
from ledger.intake.reading.csv_header import Row
from ledger.intake.reading.csv_table import CsvTable
from ledger.intake.reading.json_table import JsonHeader
from ledger.model.feeds.feed import Feed, FileLayout, Roles, path_of
from ledger.model.feeds.measures import MEASURES
from ledger.storage.scratch import scratch_folder

CANDIDATES = 20  # files of one release, or kinds of file in one folder, that may be the award file

_ACTIONS = "a transactions file, with a row for each action, so it needs its key given as the role award_id"


class Likeness(NamedTuple):
    """How much a header is like an award file's. Earlier fields count for more."""

    has_key: bool
    measures: int
    roles: int


class Sample:
    """A file that may be the award file. Only its header is read, until `chunks` is called."""

    def __init__(self, name: str, file: File, key: Sequence[str]) -> None:
        self.name = name
        self._file = file
        # With no key to look for, the header is the likeliest line.
        wrong_files = {} if key else dict.fromkeys(ACTION_KEYS, _ACTIONS)
        self._feed = Feed(files=FileLayout(wrong_files=wrong_files), columns=Roles(award_id=tuple(key) or "\0"))
        self.header: tuple[str, ...] = ()
        self.other_lists: list[str] = []  # of a JSON object, beside the one that is read
        with suppress(Refused):  # `chunks` will say why
            header = file.header(self._feed)
            if isinstance(header, JsonHeader) and header.likely_records:
                self.other_lists = [".".join(steps) for steps in header.lists if steps != header.likely_records]
                files = replace(self._feed.files, records=path_of(header.likely_records))
                self._feed = replace(self._feed, files=files)
                header = file.header(self._feed)
            self.header = header.names
        # Reading the rows fills in the rest.
        self.sha256, self.bytes, self.rows = "", 0, 0
        self.layout = self._feed.files

    @property
    def likeness(self) -> Likeness:
        roles = {role for role, names in ROLES.items() if any(map(names.rank, self.header))}
        return Likeness("award_id" in roles, len(roles.intersection(MEASURES)), len(roles))

    def chunks(self, aliases: Mapping[str, str] | None = None) -> Iterator[Chunk]:
        """Its rows as a load would read them, without empty ones and a footer."""
        feed, self.rows = replace(self._feed, aliases=dict(aliases or {})), 0
        with scratch_folder() as folder:
            spool = Spool(folder)
            copy = spool.copy("awards", self.name, self.name, self._file.blocks())
            self.sha256, self.bytes = copy.file.sha256, copy.file.bytes
            spool.gunzip()
            [table] = spool.tables(feed)
            table.check_header()
            if isinstance(table, CsvTable):
                self.layout = replace(self.layout, delimiter=table.header.delimiter, footer=_footer(table))
                [table] = spool.tables(replace(feed, files=self.layout))
            for chunk in table.chunks():
                self.rows += len(chunk.table)
                yield chunk.without_empty_rows()


def _footer(table: CsvTable) -> tuple[str, ...]:
    """How the last rows start, from the first total or note among them. From a digit on, that is `*`."""

    def is_telling(row: Row) -> bool:
        if re.fullmatch(TOTAL, row.label):  # or a supplier's name, if other words stand beside it
            return sum(any(map(str.isalpha, cell)) for cell in row.cells) == 1
        return (row.filled == 1 and " " in row.label) or (row.filled <= 2 and row.label.endswith(":"))

    def may_be_footer(row: Row) -> bool:
        is_end_of_a_value = '"' in "".join(row.cells)  # the last line of one that has several
        return not is_end_of_a_value and (is_telling(row) or row.filled == 1)

    rows = list(takewhile(may_be_footer, table.last_rows())) if len(table.header.names) > 1 else []
    # One word alone may be an award's key, unless it is below a note.
    footer = dropwhile(lambda row: not is_telling(row), reversed(rows))
    return tuple(re.sub(r"(\w{3}\W*)[0-9].*", r"\1*", row.label) for row in footer)
