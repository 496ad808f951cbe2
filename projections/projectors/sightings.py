"""Which releases hold an award, in a few bytes a membership, so that looking one up reads only its own segments."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from projections.engine import fold
from projections.engine.engine import Engine
from projections.projector import Projector
from projections.scanning import sql
from projections.scanning.scan import Scan
from projections.scanning.steps import Steps, last_of_each

# 32 bits of the id. Another award with the same ones costs a look into its segment.
_MARK = "(md5_number_lower(award_id) >> 32)::BIGINT"


@dataclass(frozen=True, kw_only=True)
class _FetchedSteps(Steps):
    """Steps that read two working tables, in place of the segments and the fold's parts."""

    memberships: str
    own_links: str

    def seen_in(self, releases: Iterable[int], columns: Mapping[str, str | None]) -> str:
        return self.memberships

    def last_seen(self, awards: str) -> str:
        return last_of_each(f"(FROM {self.memberships} WHERE award_id IN ({awards}))")

    def links_in(self, releases: range) -> str:
        return self.own_links


def steps_of(engine: Engine, scan: Scan, award_ids: Sequence[str], **columns: str | None) -> Steps:
    """The whole history's steps of a few awards. They have these further columns, and can be asked for no others."""
    awards = f"SELECT unnest({sql.texts(award_ids)}) AS award_id"
    sightings = f"(FROM {scan.table(SIGHTINGS.name, scan.releases)} WHERE mark IN (SELECT {_MARK} FROM ({awards})))"
    seen = engine.create_table(f"FROM {scan.narrow(engine.distinct('_release', sightings), awards, columns)}")
    folded = fold.fold(engine, scan, scan.releases, seen, fold.no_last_seen(scan.feed), fold.no_links(scan.feed))
    links = engine.create_table(folded.links(scan.releases))
    return _FetchedSteps(scan, scan.releases, awards, memberships=seen, own_links=links)


def _step(steps: Steps) -> str:
    """Sorted marks take less room, since Parquet stores the difference from each to the next."""
    return f"SELECT edition, _release, {_MARK} AS mark FROM {steps.seen()} ORDER BY _release, mark"


SIGHTINGS = Projector("_sightings", 1, step=_step)
