"""Telling that a view has the rows that were published before, without reading those."""

import hashlib
from collections.abc import Iterator

from projections.engine.engine import Engine
from projections.projectors.awards import CONTENT_STATES, LATEST_OBSERVED, MEMBERSHIPS
from projections.publishing.choosing import public_rows
from projections.scanning import sql
from projections.scanning.refs import LINKS

_WIDE_VIEWS = (LATEST_OBSERVED.name, MEMBERSHIPS.name, CONTENT_STATES.name)  # too large to read twice


def fingerprint(engine: Engine, name: str, through: str | None = None) -> str:
    """Equal only for equal columns and rows. With `through`, of the rows whose `edition` is no later than that."""
    relation = engine.relation(name)
    types = [str(each) for each in relation.types]
    digest = hashlib.sha256(repr((engine.projectors[name].version, relation.columns, types)).encode())
    # A row with no edition counts as early.
    is_wanted = f"(edition::VARCHAR > {sql.literal(through)}) IS NOT true" if through else "true"
    rows = f"(FROM ({public_rows(engine, name)}) WHERE {is_wanted})"
    with engine.working(f"Comparing {name}"):
        if name in _WIDE_VIEWS:
            for fact in _origins(engine, name, rows):
                digest.update(fact)
        else:
            digest.update(_sum_of_rows(engine, rows))
    return digest.hexdigest()


def _sum_of_rows(engine: Engine, rows: str) -> bytes:
    """The rows' digests are added up, since they come in no set order."""
    sums = engine.execute(f"""
        SELECT count(*), sum((digest >> 64)::UBIGINT), sum((digest % (1::UHUGEINT << 64))::UBIGINT)
        FROM (SELECT md5_number(row(*COLUMNS(*))::VARCHAR) AS digest FROM {rows})
    """)
    return repr(sums.fetchall()).encode()


def _origins(engine: Engine, name: str, rows: str) -> Iterator[bytes]:
    """What a wide view is made from: the SQL that reads a segment, the segments, and which of their rows it takes."""
    releases = engine.history.releases
    yield engine.scan.wide(()).encode()
    if name == LATEST_OBSERVED.name:
        yield _sum_of_rows(engine, f"(SELECT award_id, edition, first_edition FROM {rows})")
        editions = set(engine.distinct("edition", rows))
        releases = tuple(release for release in releases if release.edition in editions)
    else:
        yield engine.table(engine.scan, LINKS).signature.encode()
    yield from (segment.sha256.encode() for release in releases for segment in release.segments if segment.rows)
