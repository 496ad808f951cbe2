"""The checks on a release's rows, and the few facts about each row that classifying needs."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger import limits
from ledger.amounts import count_unparsed
from ledger.columns import fold
from ledger.errors import counted, listed
from ledger.faults import Example, Unfit, clipped
from ledger.feeds.feed import LABELS, Feed
from ledger.index.fingerprints import Fingerprints
from ledger.intake.content_hash import content_hashes
from ledger.intake.rewriting import check_not_rewritten
from ledger.intake.table import Chunk
from ledger.log.events import Recipe
from ledger.rules.labels import Observed


class RowChecker:
    """Takes a release's chunks in turn, then checks what holds across them."""

    def __init__(self, feed: Feed, recipe: Recipe | None) -> None:
        self._feed = feed
        self._recipe = recipe
        self._award_ids: list[pa.Array] = []
        self._fingerprints: list[Fingerprints] = []
        self._labels = [np.empty(0, np.int8)]
        self._rows = [np.empty(0, np.int64)]
        self.unparsed_amounts = 0

    def take(self, chunk: Chunk) -> tuple[pa.Table, pa.Array, pa.Array]:
        """A chunk's rows, with their award ids and content hashes."""
        roles = self._feed.columns
        names = {fold(name): name for name in chunk.table.column_names}
        key = names[fold(roles.award_id)]
        if not self._feed.manifest and chunk.table[key].null_count:
            chunk = chunk.filter(reduce(pc.or_, map(pc.is_valid, chunk.table.columns)))  # a spreadsheet's empty rows
        award_ids = _required(chunk, key, "award-id", "award key")
        if self._recipe:
            check_not_rewritten(chunk, self._feed)
            hashes = content_hashes(chunk.table, self._recipe, self._feed)
        else:
            hashes = _required(chunk, names[fold(str(roles.content_hash))], "content-hash", "content hash")
        if roles.change_type:
            self._labels.append(self._published_labels(chunk, names[fold(roles.change_type)]))
        for column in self._feed.measure_columns.values():
            self.unparsed_amounts += count_unparsed(chunk.table[names[fold(column)]].combine_chunks())
        self._award_ids.append(award_ids)
        self._fingerprints.append(Fingerprints.of(award_ids, hashes))
        self._rows.append(chunk.rows)
        return chunk.table, award_ids, hashes

    def finish(self, file: str, record_count: int | None, change_counts: Mapping[str, int] | None) -> Observed:
        fingerprints = Fingerprints.joined(self._fingerprints)
        order = np.argsort(fingerprints.keys, kind="stable")
        observed = Observed(
            file=file,
            award_ids=pa.chunked_array(self._award_ids, pa.string()).take(order),
            fingerprints=fingerprints.take(order),
            rows=np.concatenate(self._rows)[order],
            published=np.concatenate(self._labels)[order] if self._feed.columns.change_type else None,
        )
        if record_count not in (None, len(order)):
            raise Unfit(
                "row-count",
                f"The row count of {file} is {len(order):,}, where the manifest's record count is {record_count:,}.",
                {"rows": len(order), "declared": record_count or 0},
            )
        if change_counts and observed.published is not None:
            found = dict(zip(LABELS, np.bincount(observed.published, minlength=len(LABELS)).tolist(), strict=True))
            if found != change_counts:
                raise Unfit(
                    "change-counts",
                    f"The change counts of {file} are {_spelt(found)}, where the manifest has {_spelt(change_counts)}.",
                    found,
                )
        _check_unique(observed)
        return observed

    def _published_labels(self, chunk: Chunk, column: str) -> np.ndarray:
        words = self._feed.labels.words
        labels = pc.index_in(chunk.table[column], value_set=pa.array(words))
        if labels.null_count:
            problem = f"the label must be one of {listed(words)} (feed setting `labels`)."
            raise chunk.unfit("unknown-label", problem, column, pc.is_null(labels))
        return np.asarray(labels, np.int8)


def _required(chunk: Chunk, column: str, cause: str, role: str) -> pa.Array:
    values = chunk.table[column].combine_chunks()
    trimmed = pc.utf8_trim_whitespace(values)
    if (blank := pc.fill_null(pc.equal(trimmed, ""), True)).true_count:
        raise chunk.unfit(f"blank-{cause}", f"the {role} is blank.", column, blank)
    if (padded := pc.not_equal(trimmed, values)).true_count:
        raise chunk.unfit(
            f"padded-{cause}", f"the {role} has spaces around it, so it would not match itself.", column, padded
        )
    return values


def _check_unique(observed: Observed) -> None:
    keys = observed.fingerprints.keys
    repeats = np.flatnonzero(keys[1:] == keys[:-1])
    if len(repeats):
        examples: list[Example] = [
            {
                "award_id": clipped(observed.award_ids[at].as_py()),
                "row": int(observed.rows[at]),
                "again_in_row": int(observed.rows[at + 1]),
            }
            for at in repeats[: limits.EXAMPLES]
        ]
        first = examples[0]
        raise Unfit(
            "duplicate-award",
            f"{observed.file} has {counted(len(repeats), 'duplicate award key')}: {first['award_id']!r} occurs twice, "
            f"in rows {first['row']:,} and {first['again_in_row']:,}.",
            {"rows": len(repeats)},
            examples,
        )


def _spelt(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in counts.items())
