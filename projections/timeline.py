"""One award's story. Its rows are picked out before any window, so no view of the whole history is built."""

from decimal import Decimal
from typing import Any

from msgspec import Struct, convert
from msgspec.structs import asdict

from ledger.errors import Refused
from projections.engine import sql
from projections.engine.fields import FieldChange, changes, field_table
from projections.engine.fragments import BY_AWARD, label
from projections.summary import Point
from projections.views import Views


class Match(Struct, frozen=True, kw_only=True):
    """An award as latest observed."""

    award_id: str
    piid: str | None
    supplier_id: str | None
    supplier_name: str | None
    obligated: Decimal | None
    first_edition: str
    last_edition: str


class Balance(Struct, frozen=True):
    text: str | None  # as delivered
    amount: Decimal | None  # None if blank or unparsed
    net_change: Decimal | None  # since the observation before; None unless both have an amount


class Source(Struct, frozen=True):
    name: str
    url: str
    sha256: str


class Observation(Struct, frozen=True, kw_only=True):
    edition: str
    previous_edition: str | None
    change_type: str | None  # the publisher's label
    reconstructed_change: str
    state: int  # the award's content states, numbered from 1. A reversion has an earlier number
    content_hash: str
    balances: dict[str, Balance]
    fields: list[FieldChange]  # on an `unchanged` observation, what the hash missed
    release_id: str
    checkpoint: int  # at which the release was loaded
    sources: list[Source]  # the release's award file, or its parts


class Timeline(Point, frozen=True, kw_only=True):
    award: Match
    observations: list[Observation]
    transactions: list[dict[str, Any]]  # signed actions, which are never added to a balance


def find_awards(views: Views, key: str) -> list[Match]:
    """The award with this id, or else every award that has had this PIID, whatever its case, hyphens and spaces."""
    scan = views.scan
    with views.working("Finding the award"):
        found = _matches(views, "award_id = $1", key)
        if not found and scan.feed.columns.piid:
            holders = f"SELECT award_id FROM {scan.observations} WHERE {_bare(scan.role('piid'))} = {_bare('$1')}"
            found = _matches(views, f"award_id IN ({holders})", key)
    if not found:
        history = views.history
        raise Refused(
            f"No award has the {'id or PIID' if scan.feed.columns.piid else 'id'} {key!r} at checkpoint "
            f"{history.checkpoint}, through {history.edition or 'no edition'}. "
            "To search by other columns, query the view latest_observed."
        )
    return found


def timeline(views: Views, award: Match | str) -> Timeline:
    """Every observation of an award, oldest first. Text is an award id, or a PIID that fits one award."""
    if isinstance(award, str):
        key, (award, *others) = award, find_awards(views, award)
        if others:
            raise Refused(f"The PIID {key!r} fits {len(others) + 1:,} awards. `find_awards` lists them.")
    with views.working("Reading the award"):
        rows = sql.dictionaries(views.connection.sql(_observations(views), params=[award.award_id]))
    return Timeline(
        **asdict(Point.of(views.history)),
        award=award,
        observations=convert(rows, list[Observation]),
        transactions=views.rows(_TRANSACTIONS, [award.award_id]),
    )


def _bare(piid: str) -> str:
    return f"upper(replace(replace({piid}, '-', ''), ' ', ''))"


def _matches(views: Views, condition: str, key: str) -> list[Match]:
    scan = views.scan
    latest = {name: scan.role(name) for name in ("piid", "supplier_name")} | {
        name: name for name in ("supplier_id", "obligated")
    }
    select = f"""
        SELECT award_id, min(edition) AS first_edition, max(edition) AS last_edition,
               {", ".join(f"arg_max_null({value}, _position) AS {name}" for name, value in latest.items())}
        FROM {scan.observations} WHERE {condition} GROUP BY award_id ORDER BY award_id
    """
    return convert(sql.dictionaries(views.connection.sql(select, params=[key])), list[Match])


def _observations(views: Views) -> str:
    scan = views.scan
    balances = ", ".join(
        f"{name}: {{text: {scan.role(name, 'new')}, amount: new.{name}, net_change: new.{name} - old.{name}}}"
        for name in scan.feed.measure_columns
    )
    return f"""
        WITH seen AS MATERIALIZED (FROM {scan.observations} WHERE award_id = $1),
        links AS (
            SELECT _position, lag(_position) OVER {BY_AWARD} AS previous_position,
                   min(_position) OVER (PARTITION BY content_hash) AS first_of_state
            FROM seen
        ),
        changed AS (
            SELECT edition, list(struct_pack(field, field_group, "before", "after") ORDER BY place) AS fields
            FROM ({changes(scan, "SELECT _position, previous_position FROM links", "seen")})
            JOIN (SELECT field, place FROM ({field_table(scan)})) USING (field) GROUP BY edition
        )
        SELECT new.edition, old.edition AS previous_edition, new.change_type,
               {label("new.content_hash <> old.content_hash")} AS reconstructed_change,
               dense_rank() OVER (ORDER BY links.first_of_state) AS state, new.content_hash,
               {f"{{{balances}}}" if balances else "MAP {}"} AS balances,
               coalesce(changed.fields, []) AS fields, new.release_id, loaded.checkpoint,
               list_filter(loaded.files, lambda file: file['role'] = 'awards') AS sources
        FROM links
        JOIN seen AS new ON new._position = links._position
        LEFT JOIN seen AS old ON old._position = links.previous_position
        LEFT JOIN changed ON changed.edition = new.edition
        JOIN {scan.editions} AS loaded ON loaded._release = new._release
        ORDER BY new._position
    """


_TRANSACTIONS = """
    SELECT * EXCLUDE (award_id) FROM transactions WHERE award_id = ?
    ORDER BY action_date, modification, transaction_id
"""
