"""Which reader a file gets. A new form of file needs a `Header` and a `Table` of its own, and is chosen here."""

from pathlib import Path
from typing import IO

from ledger.intake.reading.csv_header import CsvHeader
from ledger.intake.reading.csv_table import CsvTable
from ledger.intake.reading.table import Header, Table
from ledger.model import limits
from ledger.model.feeds.feed import Feed


def read_header(stream: IO[bytes], feed: Feed) -> Header:
    return CsvHeader(stream.read(limits.HEADER_BYTES), feed)


def open_table(name: str, path: Path, feed: Feed, may_be_spaced: bool = True) -> Table:
    with path.open("rb") as stream:
        start = stream.read(limits.HEADER_BYTES)
    return CsvTable(name, path, CsvHeader(start, feed, may_be_spaced))
