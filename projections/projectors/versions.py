"""One row per award and unbroken stretch of editions in which it was listed, with no update and the same measures.

Only the steps that end a version are kept. The text is that of the version's first membership, in its segment.
"""

from ledger.model.columns import casefold, renames
from ledger.model.roles import DATE_ROLES
from projections.projector import Projector
from projections.scanning import sql
from projections.scanning.steps import Steps

_ROLES = ("piid", "supplier_name", "agency", "agency_id", "url", *DATE_ROLES)
_SPAN = ("valid_from", "valid_from_date", "valid_to", "valid_to_date")


def _boundaries(steps: Steps) -> str:
    """The steps that end an award's version, begin its next one, or both."""
    moved = " OR ".join(f"{sql.name(name)} IS DISTINCT FROM {name}_before" for name in steps.feed.measures)
    return f"""
        SELECT edition, _release, _first, _position FROM {steps.rows()}
        WHERE label IN ('updated', 'left') OR is_return OR (label = 'unchanged' AND ({moved}))
    """


def _versions(steps: Steps, boundaries: str) -> str:
    scan = steps.scan
    own = {
        "award_id": "seen.award_id",
        "valid_from": "seen.edition",
        "valid_from_date": "seen.edition_date",
        "valid_to": "ending.edition",
        "valid_to_date": "ending.edition_date",
        "supplier_id": "seen.supplier_id",
        **{role: scan.role(role, "seen") for role in _ROLES},
        **{role: sql.day(scan.role(role, "seen"), scan.feed.date_rewrites) for role in DATE_ROLES},
        **{name: f"seen.{sql.name(name)}" for name in scan.feed.measures},
    }
    # A source column that has its role's name and type is that very column. Any other that clashes is renamed.
    shared = [role for role in _ROLES if role not in DATE_ROLES and casefold(scan.column_of(role) or "") == role]
    sources = [name for name in scan.source_columns.values() if name not in own or name in (*_ROLES, *_SPAN)]
    renamed = renames(sources, own, shared)
    columns = {renamed.get(name, name): f"seen.{sql.name(name)}" for name in sources}
    return f"""
        SELECT {", ".join(f"{value} AS {sql.name(name)}" for name, value in (own | columns).items())}
        FROM {steps.wide} AS seen
        ANTI JOIN (FROM {steps.links} ANTI JOIN {boundaries} USING (_position)) AS again
            ON again._position = seen._position
        LEFT JOIN (
            SELECT _first AS _position, min(_release) AS _until FROM {boundaries} GROUP BY _first
            UNION ALL
            SELECT _position, lead(_release) OVER (PARTITION BY _first ORDER BY _release) FROM {boundaries}
        ) AS version ON version._position = seen._position
        LEFT JOIN {steps.editions} AS ending ON ending._release = version._until
    """


AWARD_VERSIONS = Projector("award_versions", 1, step=_boundaries, present=_versions)
