"""The layout of a segment of transactions."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ledger.model.events import Segment, Stored
from ledger.model.formats import AMOUNT, matches

FOLDER = "transactions"  # not `events`, where a glob must meet award rows only

# All text. An award that was retrieved and has no actions is one row with only its `award_id`.
COLUMNS = (
    "award_id", "transaction_id", "action_date", "modification", "action_type_code", "action_type", "description",
    "amount",
)  # fmt: skip
SCHEMA = pa.schema(dict.fromkeys(COLUMNS, pa.string()))


class Staging:
    """A retrieval's segments, written to a private folder before anything is committed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._award_ids: list[pa.Array] = []
        self.segments: list[Segment] = []
        self.paths: dict[Stored, Path] = {}
        self.transactions = 0
        self.unparsed_amounts = 0

    @property
    def award_ids(self) -> pa.Array:
        return pc.unique(pa.chunked_array(self._award_ids, pa.string()))

    def add(self, rows: pa.Table) -> None:
        path = self._folder / f"transactions-{len(self.segments)}.parquet"
        pq.write_table(
            rows.sort_by([("award_id", "ascending"), ("transaction_id", "ascending")]),
            path,
            compression="zstd",
            write_statistics=["award_id"],
            write_page_checksum=True,
            store_schema=False,
        )
        self.segments.append(Segment.of(path, FOLDER, rows=len(rows)))
        self.paths[self.segments[-1]] = path
        self._award_ids.append(pc.unique(rows["award_id"]))
        self.transactions += len(rows) - rows["transaction_id"].null_count
        self.unparsed_amounts += matches(rows["amount"].combine_chunks(), AMOUNT).false_count
