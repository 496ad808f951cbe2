"""One row per release in the history, with its provenance and its labels as this history gives them."""

from projections.engine.steps import Steps
from projections.projector import Projector

_COUNTS = {
    "new": "label = 'new'",
    "unchanged": "label = 'unchanged'",
    "updated": "label = 'updated'",
    "label_disagreements": "is_disagreement",
}
_OF_WHOLE_LISTS = {"awards_left": "label = 'left'", "awards_returned": "is_return"}


def label_counts(steps: Steps) -> dict[str, str]:
    """Which step rows each count takes in."""
    return _COUNTS | _OF_WHOLE_LISTS if steps.feed.is_snapshot else _COUNTS


def _step(steps: Steps) -> str:
    counts = (f"count(*) FILTER ({condition}) AS {name}" for name, condition in label_counts(steps).items())
    return f"SELECT edition, {', '.join(counts)} FROM {steps.rows()} GROUP BY edition"


def _present(steps: Steps, rows: str) -> str:
    counts = (f"coalesce(counts.{name}, 0) AS {name}" for name in label_counts(steps))
    return f"""
        SELECT editions.* EXCLUDE (_release, truncation_reason), {", ".join(counts)}, truncation_reason
        FROM {steps.scan.editions} AS editions LEFT JOIN {rows} AS counts USING (edition) ORDER BY edition
    """


RELEASES = Projector("releases", 2, step=_step, present=_present)
