"""Telling that a view has the rows that were published before, without reading those."""

import hashlib
from collections.abc import Iterator

import numpy as np

from projections.base import BaseViews
from projections.engine import sql
from projections.projectors.awards import CONTENT_STATES, LATEST_OBSERVED, MEMBERSHIPS
from projections.publishing.choosing import public_rows
from projections.publishing.latest_files import latest_selections

_WIDE_VIEWS = (LATEST_OBSERVED.name, MEMBERSHIPS.name, CONTENT_STATES.name)  # too large to read twice


def fingerprint(views: BaseViews, name: str, through: str | None = None) -> str:
    """Equal only for equal columns and rows. With `through`, of the rows whose `edition` is no later than that."""
    relation = views.relation(name)
    types = [str(each) for each in relation.types]
    digest = hashlib.sha256(repr((views.version(name), relation.columns, types)).encode())
    with views.working(f"Comparing {name}"):
        if name in _WIDE_VIEWS:
            for fact in _origins(views, name, through):
                digest.update(fact)
        else:
            digest.update(_sum_of_rows(views, name, through))
    return digest.hexdigest()


def _sum_of_rows(views: BaseViews, name: str, through: str | None) -> bytes:
    """The rows' digests are added up, since they come in no set order. A row with no edition counts as early."""
    is_wanted = f"(edition::VARCHAR > {sql.literal(through)}) IS NOT true" if through else "true"
    rows = f"({public_rows(views, name)})"
    sums = views.connection.execute(f"""
        SELECT count(*), sum((digest >> 64)::UBIGINT), sum((digest % (1::UHUGEINT << 64))::UBIGINT)
        FROM (SELECT md5_number(row(*COLUMNS(*))::VARCHAR) AS digest FROM {rows} WHERE {is_wanted})
    """)
    return repr(sums.fetchall()).encode()


def _origins(views: BaseViews, name: str, through: str | None) -> Iterator[bytes]:
    """What a wide view is made from: the SQL that reads a segment, the segments, and which of their rows it takes."""
    history = views.history
    yield views.scan.wide(()).encode()
    if name != LATEST_OBSERVED.name:
        yield views.projecting.fold.links.seed.encode()
        yield from (segment.sha256.encode() for segment in history.segments if segment.rows)
        return
    editions = np.array([release.edition for release in history.releases], "S")
    for selection in latest_selections(views):
        if through is None or selection.release.edition <= through:
            yield selection.segment.sha256.encode()
            yield selection.is_latest.tobytes()
            yield editions[selection.first_releases].tobytes()
