"""One row per release in the history, with its provenance and its labels as this history gives them."""

from ledger.model.feeds.feed import Feed
from projections.projector import Projector
from projections.scanning.steps import Steps

_COUNTS = {
    "new": "label = 'new'",
    "unchanged": "label = 'unchanged'",
    "updated": "label = 'updated'",
    "label_disagreements": "is_disagreement",
}
_OF_WHOLE_LISTS = {"awards_left": "label = 'left'", "awards_returned": "is_return"}


def label_counts(feed: Feed) -> dict[str, str]:
    """Which step rows each count takes in."""
    return _COUNTS | _OF_WHOLE_LISTS if feed.is_snapshot else _COUNTS


def _step(steps: Steps) -> str:
    counts = (f"count(*) FILTER ({condition}) AS {name}" for name, condition in label_counts(steps.feed).items())
    return f"SELECT edition, {', '.join(counts)} FROM {steps.rows()} GROUP BY edition"


def _present(steps: Steps, rows: str) -> str:
    counts = (f"coalesce(counts.{name}, 0) AS {name}" for name in label_counts(steps.feed))
    return f"""
        SELECT editions.* EXCLUDE (_release, truncation_reason), {", ".join(counts)}, truncation_reason
        FROM {steps.scan.editions} AS editions LEFT JOIN {rows} AS counts USING (edition) ORDER BY edition
    """


RELEASES = Projector("releases", 2, step=_step, present=_present)
