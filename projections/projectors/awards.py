"""The award-grain views. Each is the segments' own text joined to the fold's links, so it keeps no rows of its own."""

from projections.engine.engine import Engine
from projections.projector import Projector
from projections.scanning.scan import Scan, release_of
from projections.scanning.steps import Steps


def _memberships(steps: Steps, _: str) -> str:
    """One row per edition and award, with the published label and the reconstructed one."""
    own = {
        **_edition_columns("seen"),
        "change_type": "seen.change_type",
        "reconstructed_change": "coalesce(link.label, 'new')",
        **_edition_columns("previous", "previous_"),
        "release_id": "seen.release_id",
    }
    return f"""
        SELECT {steps.scan.award_columns("seen", own)}
        FROM {steps.wide} AS seen
        LEFT JOIN {steps.links} AS link ON link._position = seen._position
        LEFT JOIN {steps.editions} AS previous ON previous._release = {release_of("link._previous")}
    """


def _content_states(steps: Steps, _: str) -> str:
    """One row per content state, with the text of its first membership."""
    again = f"(FROM {steps.links} WHERE _state <> _position)"
    own = {
        **_edition_columns("seen", "first_"),
        **_edition_columns("last_seen", "last_"),
        "first_generated_at": "first_seen.generated_at",
        "last_generated_at": "last_seen.generated_at",
        "membership_count": "1 + coalesce(later.memberships, 0)",
    }
    return f"""
        SELECT {steps.scan.award_columns("seen", own)}
        FROM {steps.wide} AS seen
        ANTI JOIN {again} AS again ON again._position = seen._position
        LEFT JOIN (SELECT _state, count(*) AS memberships, max(_release) AS _release FROM {again} GROUP BY _state)
            AS later ON later._state = seen._position
        LEFT JOIN {steps.scan.editions} AS first_seen ON first_seen._release = seen._release
        LEFT JOIN {steps.scan.editions} AS last_seen ON last_seen._release = coalesce(later._release, seen._release)
    """


def _latest_observed(steps: Steps, _: str) -> str:
    """One row per award that is listed: the membership that nothing has followed."""
    tables = f"{latest_memberships(steps)} LEFT JOIN {steps.current.links} AS link ON link._position = seen._position"
    return latest_rows(steps.scan, tables)


def latest_memberships(steps: Steps) -> str:
    """A join that gives the wide rows of the latest view, called `seen`."""
    current = steps.current
    return f"{current.wide} AS seen ANTI JOIN {current.links} AS later ON later._previous = seen._position"


def rows_at(engine: Engine, scan: Scan, table: str, position: str) -> str:
    """The same for the rows at the positions in a column of a table, called `link`. Only their segments are read."""
    wide = scan.wide(engine.releases_at(position, table))
    return f"{wide} AS seen JOIN {table} AS link ON link.{position} = seen._position"


def latest_rows(scan: Scan, tables: str) -> str:
    """The columns of `latest_observed`, from a join of wide rows called `seen` to their `_first`, in `link`."""
    own = _edition_columns("seen") | _edition_columns("first_seen", "first_") | {"release_id": "seen.release_id"}
    return f"""
        SELECT {scan.award_columns("seen", own)}
        FROM {tables}
        LEFT JOIN {scan.editions} AS first_seen
            ON first_seen._release = {release_of("coalesce(link._first, seen._position)")}
    """


def _edition_columns(table: str, prefix: str = "") -> dict[str, str]:
    return {f"{prefix}edition": f"{table}.edition", f"{prefix}edition_date": f"{table}.edition_date"}


MEMBERSHIPS = Projector("memberships", 1, present=_memberships, only_grows=True)
CONTENT_STATES = Projector("content_states", 1, present=_content_states)
LATEST_OBSERVED = Projector("latest_observed", 1, present=_latest_observed)
