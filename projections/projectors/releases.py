"""One row per release in the history, with its provenance and its labels as this history gives them."""

from ledger.model.feeds.feed import Feed
from projections.projector import Projector
from projections.scanning.refs import UNMATCHED_KEYS
from projections.scanning.scan import is_unmatched_row, key_of
from projections.scanning.steps import Steps

_COUNTS = {
    "new": "label = 'new'",
    "unchanged": "label = 'unchanged'",
    "updated": "label = 'updated'",
    "label_disagreements": "is_disagreement",
}
_OF_WHOLE_LISTS = {
    "awards_left": "label = 'left' AND NOT is_unmatched",
    "awards_returned": "is_return AND NOT is_unmatched",
}


def label_counts(feed: Feed) -> dict[str, str]:
    """Which step rows each count takes in."""
    return _COUNTS | _OF_WHOLE_LISTS if feed.is_snapshot else _COUNTS


def _step(steps: Steps) -> str:
    counts = (f"count(*) FILTER ({condition}) AS {name}" for name, condition in label_counts(steps.feed).items())
    return f"SELECT edition, {', '.join(counts)} FROM {steps.rows()} GROUP BY edition"


def _unmatched_keys(steps: Steps) -> str:
    rows = f"{steps.seen()} WHERE {is_unmatched_row(steps.feed)}"
    return f"SELECT DISTINCT edition, _release, {key_of('award_id')} AS key FROM {rows}"


def _present(steps: Steps, rows: str) -> str:
    counts = (f"coalesce(counts.{name}, 0) AS {name}" for name in label_counts(steps.feed))
    return f"""
        SELECT editions.* EXCLUDE (_release, truncation_reason), {", ".join(counts)}, truncation_reason
        FROM {steps.scan.editions} AS editions LEFT JOIN {rows} AS counts USING (edition) ORDER BY edition
    """


KEYS = Projector(UNMATCHED_KEYS, 1, step=_unmatched_keys)
RELEASES = Projector("releases", 2, step=_step, present=_present)
