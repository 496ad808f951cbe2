"""SQL that several projectors need, so that each rule is written once."""

from ledger.model.feeds.feed import LABELS, MEASURES, Feed
from projections.engine import sql
from projections.engine.scan import Scan

BY_AWARD = "(PARTITION BY award_id ORDER BY _position)"
COVERAGE = tuple(f"{measure}{part}" for measure in MEASURES for part in ("", "_nonblank", "_parsed"))


def repeats(scan: Scan) -> str:
    """Each membership but an award's first, with the one before it, however many editions back."""
    return f"""
        SELECT _position, _release, lag(_position) OVER award AS previous_position,
               content_hash <> lag(content_hash) OVER award AS is_update
        FROM {scan.keys} WINDOW award AS {BY_AWARD} QUALIFY previous_position IS NOT NULL
    """


def latest(scan: Scan) -> str:
    """Each award's newest membership. Most awards have one, so it is the others that are looked up."""
    return f"""
        FROM {scan.observations} ANTI JOIN (
            SELECT _position FROM {scan.keys} QUALIFY lead(_position) OVER {BY_AWARD} IS NOT NULL
        ) USING (_position)
    """


def label(is_update: str) -> str:
    """The reconstructed label, where `is_update` is NULL for an award's first membership."""
    return f"CASE {is_update} WHEN true THEN 'updated' WHEN false THEN 'unchanged' ELSE 'new' END"


def published_label(feed: Feed, change_type: str = "change_type") -> str:
    """The publisher's label in our words."""
    cases = (f"WHEN {sql.literal(word)} THEN '{ours}'" for word, ours in zip(feed.labels.words, LABELS, strict=True))
    return f"CASE {change_type} {' '.join(cases)} ELSE {change_type} END"


def coverage(scan: Scan) -> str:
    """Each measure's total, with how many rows had a value and how many of those parsed."""
    return ", ".join(
        f"sum({measure}) AS {measure}, count({scan.role(measure)}) AS {measure}_nonblank, "
        f"count({measure}) AS {measure}_parsed"
        for measure in MEASURES
    )


def edition_columns(table: str, prefix: str = "") -> dict[str, str]:
    return {f"{prefix}edition": f"{table}.edition", f"{prefix}edition_date": f"{table}.edition_date"}
