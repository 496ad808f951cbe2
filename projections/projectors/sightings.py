"""Which releases hold an award, in a few bytes a membership, so that looking one up reads only its own segments."""

from collections.abc import Sequence

from projections.engine.scan import Scan
from projections.engine.steps import Steps
from projections.projector import Projector

# 32 bits of the id. Another award with the same ones costs a look into its segment.
_MARK = "(md5_number_lower(award_id) >> 32)::BIGINT"


def releases_holding(scan: Scan, sightings: str, award_ids: Sequence[str]) -> list[int]:
    """The numbers of the releases that hold any of these awards, and rarely of one that does not."""
    marks = f"SELECT {_MARK} FROM unnest(?::VARCHAR[]) AS wanted(award_id)"
    select = f"SELECT DISTINCT _release FROM {sightings} WHERE mark IN ({marks}) ORDER BY _release"
    return [number for (number,) in scan.connection.execute(select, [list(award_ids)]).fetchall()]


def _step(steps: Steps) -> str:
    """Sorted marks take less room, since Parquet stores the difference from each to the next."""
    return f"SELECT edition, _release, {_MARK} AS mark FROM {steps.seen()} ORDER BY _release, mark"


SIGHTINGS = Projector("_sightings", 1, step=_step)
