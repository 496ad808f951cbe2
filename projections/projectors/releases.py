"""One row per release in the history, with its provenance and its labels as this history gives them."""

from projections.engine.fragments import BY_AWARD, label, published_label
from projections.engine.scan import Scan
from projections.projector import Projector

_COUNTS = ("new", "unchanged", "updated", "label_disagreements")


def _project(scan: Scan) -> str:
    return f"""
        SELECT _release, count(*) FILTER (ours = 'new') AS new, count(*) FILTER (ours = 'unchanged') AS unchanged,
               count(*) FILTER (ours = 'updated') AS updated, count(*) FILTER (ours <> theirs) AS label_disagreements
        FROM (
            SELECT _release, {published_label(scan.feed)} AS theirs,
                   {label(f"content_hash <> lag(content_hash) OVER {BY_AWARD}")} AS ours
            FROM {scan.observations}
        )
        GROUP BY _release
    """


def _present(scan: Scan, counts: str) -> str:
    return f"""
        SELECT editions.* EXCLUDE (_release), {", ".join(f"coalesce(counts.{name}, 0) AS {name}" for name in _COUNTS)}
        FROM {scan.editions} AS editions LEFT JOIN {counts} AS counts USING (_release) ORDER BY edition
    """


RELEASES = Projector("releases", 1, _project, _present)
