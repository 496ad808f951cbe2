"""Whether a view still has its published rows, and which it has gained, without reading the published files."""

import hashlib
from collections.abc import Iterator
from functools import cached_property

from ledger.log.history import History
from ledger.log.point import At
from projections.engine.engine import Engine
from projections.projector import Projector
from projections.projectors.awards import CONTENT_STATES, LATEST_OBSERVED, MEMBERSHIPS
from projections.projectors.changelog.rows import CHANGELOG, Changelog
from projections.projectors.versions import AWARD_VERSIONS
from projections.publishing.choosing import public_rows
from projections.scanning import sql
from projections.scanning.refs import LINKS

# These are too large to read twice.
_WIDE_VIEWS = (LATEST_OBSERVED.name, MEMBERSHIPS.name, CONTENT_STATES.name, AWARD_VERSIONS.name)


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


class Growth:
    def __init__(self, engine: Engine, name: str) -> None:
        self._engine = engine
        self._name = name
        projector = engine.projectors[name]
        self._only_grows = isinstance(projector, Projector) and projector.only_grows

    @cached_property
    def fingerprint(self) -> str:
        """To record with the rows. It is empty for a view whose growth the log alone tells."""
        return "" if self._only_grows or self._name == CHANGELOG.name else fingerprint(self._engine, self._name)

    def since(self, checkpoint: int, recorded: str | None) -> str | None:
        """SQL for the rows that have been added, with all of today's columns. None if earlier rows may have changed.

        `recorded` is the fingerprint that the view had at that checkpoint.
        """
        if self._name == CHANGELOG.name:
            return Changelog(self._engine).rows(since=checkpoint)
        then = self._engine.ledger.history(At(checkpoint=checkpoint))
        return self._by_releases(then) if self._only_grows else self._by_fingerprint(then, recorded)

    def _by_releases(self, then: History) -> str | None:
        engine = self._engine
        shared = engine.shared_releases(then, engine.history)
        if shared < len(then.releases) or then.feed != engine.history.feed:
            return None
        return f"FROM {engine.scan.added_to(self._name, engine.scan.releases[shared:])}"

    def _by_fingerprint(self, then: History, recorded: str | None) -> str | None:
        engine, name = self._engine, self._name
        rows = f"FROM ({public_rows(engine, name)})"
        if recorded == self.fingerprint:
            return f"{rows} WHERE false"
        has_editions = "edition" in engine.relation(name).columns
        if then.edition and has_editions and recorded == fingerprint(engine, name, through=then.edition):
            return f"{rows} WHERE edition::VARCHAR > {sql.literal(then.edition)}"
        return None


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
    elif name == AWARD_VERSIONS.name:  # which also reads the roles, and the editions that have no rows
        yield engine.history.digest.encode()
    else:
        yield engine.table(engine.scan, LINKS).signature.encode()
    yield from (segment.sha256.encode() for release in releases for segment in release.segments if segment.rows)
