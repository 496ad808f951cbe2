"""Telling that a view has the rows that were published before, without reading those."""

import hashlib
from collections.abc import Iterator

import numpy as np

from projections.base import BaseViews
from projections.engine import sql
from projections.projectors.awards import CONTENT_STATES, LATEST_OBSERVED, MEMBERSHIPS
from projections.publishing.checks import public_rows
from projections.publishing.latest_parts import cuts_of


def fingerprint(views: BaseViews, name: str, through: str | None = None) -> str:
    """Equal only for equal columns and rows. With `through`, of the rows whose `edition` is no later than that."""
    relation = views.relation(name)
    digest = hashlib.sha256(repr((views.version(name), relation.columns, [*map(str, relation.types)])).encode())
    with views.working(f"Comparing {name}"):
        is_wide = name in (LATEST_OBSERVED.name, MEMBERSHIPS.name, CONTENT_STATES.name)
        for fact in (_sources if is_wide else _sums)(views, name, through):
            digest.update(fact)
    return digest.hexdigest()


def _sums(views: BaseViews, name: str, through: str | None) -> Iterator[bytes]:
    """Sums, since the rows are in no set order. A row with no edition counts as an early one."""
    is_wanted = f"(edition::VARCHAR > {sql.literal(through)}) IS NOT true" if through else "true"
    rows = (
        f"(SELECT md5_number(row(*COLUMNS(*))::VARCHAR) AS digest FROM ({public_rows(views, name)}) WHERE {is_wanted})"
    )
    sums = f"SELECT count(*), sum((digest >> 64)::UBIGINT), sum((digest % (1::UHUGEINT << 64))::UBIGINT) FROM {rows}"
    yield repr(views.connection.execute(sums).fetchall()).encode()


def _sources(views: BaseViews, name: str, through: str | None) -> Iterator[bytes]:
    """These views are too large to read twice. They are some rows of some segments, and a way to read those."""
    history = views.history
    yield views.scan.wide(()).encode()
    if name != LATEST_OBSERVED.name:
        yield views.projecting.fold.links.seed.encode()
        yield from (segment.sha256.encode() for segment in history.segments if segment.rows)
        return
    editions = np.array([release.edition for release in history.releases], "S")
    for cut in cuts_of(views):
        if len(cut.first_releases) and (through is None or cut.release.edition <= through):
            yield from (cut.segment.sha256.encode(), cut.is_latest.tobytes(), editions[cut.first_releases].tobytes())
