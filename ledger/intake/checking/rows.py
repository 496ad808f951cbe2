"""The checks on a release's rows, and the few facts about each row that classifying needs."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import counted, listed
from ledger.faults import Example, Unfit, clipped
from ledger.index.fingerprints import Fingerprints
from ledger.intake.checking import keys
from ledger.intake.checking.rewriting import check_amounts, check_not_rewritten
from ledger.intake.checking.strays import award_rows
from ledger.intake.checking.survey import Survey
from ledger.intake.reading.table import Chunk
from ledger.model import limits
from ledger.model.amounts import count_unparsed
from ledger.model.columns import fold
from ledger.model.content_hash import content_hashes
from ledger.model.events import Recipe
from ledger.model.feeds.feed import LABELS, Feed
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
        self._files: list[str] = []  # of each chunk
        self._survey = Survey(feed, recipe) if recipe else None
        self.unparsed_amounts = 0

    def take(self, chunk: Chunk) -> tuple[pa.Table, pa.Array, pa.Array]:
        """A chunk's rows, with their award ids and content hashes."""
        roles = self._feed.columns
        names = {fold(name): name for name in chunk.table.column_names}
        key = names[fold(roles.award_id)]
        if not self._feed.manifest:
            chunk = award_rows(chunk, key)
        award_ids = _required(chunk, key, "award-id", "award key")
        if self._feed.rekeying:
            made = keys.award_ids({folded: chunk.table[name] for folded, name in names.items()}, self._feed)
            award_ids = made.combine_chunks()
        if self._recipe and self._survey:
            check_not_rewritten(chunk, self._feed)
            self._survey.take(chunk.table)
            hashes = content_hashes(chunk.table, self._recipe, self._feed)
        else:
            hashes = _required(chunk, names[fold(str(roles.content_hash))], "content-hash", "content hash")
        if roles.change_type:
            self._labels.append(self._published_labels(chunk, names[fold(roles.change_type)]))
        unparsed = sum(
            count_unparsed(chunk.table[names[fold(column)]].combine_chunks(), self._feed.amount_rewrites)
            for column in self._feed.measure_columns.values()
        )
        if self._recipe or (unparsed and not self._feed.manifest):
            check_amounts(chunk, self._feed)
        self.unparsed_amounts += unparsed
        self._files.append(chunk.file)
        self._award_ids.append(award_ids)
        self._fingerprints.append(Fingerprints.of(award_ids, hashes))
        self._rows.append(chunk.rows)
        return chunk.table, award_ids, hashes

    def spellings(self) -> dict[str, str]:
        return self._survey.spellings() if self._survey else {}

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
        self._check_unique(observed, order)
        return observed

    def _check_unique(self, observed: Observed, order: np.ndarray) -> None:
        keys = observed.fingerprints.keys
        repeats = np.flatnonzero(keys[1:] == keys[:-1])
        if not len(repeats):
            return
        chunks = np.repeat(np.arange(len(self._files)), [*map(len, self._award_ids)])[order]
        examples: list[Example] = [
            {
                "award_id": clipped(observed.award_ids[at].as_py()),
                "file": self._files[chunks[at]],
                "row": int(observed.rows[at]),
                "again_in_file": self._files[chunks[at + 1]],
                "again_in_row": int(observed.rows[at + 1]),
            }
            for at in repeats[np.argsort(order[repeats + 1])[: limits.EXAMPLES]]
        ]
        award_id, file, row, other_file, other_row = examples[0].values()
        where = (
            f"rows {row:,} and {other_row:,} of {file}"
            if file == other_file
            else f"row {row:,} of {file} and row {other_row:,} of {other_file}"
        )
        raise Unfit(
            "duplicate-award",
            f"It has {counted(len(repeats), 'duplicate award key')}: {award_id!r} occurs twice, in {where}.",
            {"rows": len(repeats)},
            examples,
        )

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


def _spelt(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in counts.items())
