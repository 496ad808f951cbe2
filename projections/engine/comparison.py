"""The tables that compare two histories of one ledger, in the schema `compared`.

Only an award in a release that one side lacks can differ, so only those awards are looked at.
"""

from dataclasses import replace

from ledger.log.history import History
from ledger.model.columns import fold
from ledger.model.feeds.feed import MEASURES
from projections.engine import sql
from projections.engine.fields import changes
from projections.engine.fragments import BY_AWARD, label, published_label
from projections.engine.scan import Scan, role_values
from projections.views import Views

_ALTERED = "FROM compared.awards WHERE change = 'altered'"


def compare(views: Views, after: History) -> None:
    """Creates `old` and `new` (each side's memberships of those awards), `awards` and `fields`."""
    before, connection = views.history, views.connection
    by_id = {release.id: release for side in (before, after) for release in side.releases}
    releases = sorted(by_id.values(), key=lambda release: release.edition)
    both = replace(after, releases=tuple(releases), loads={**before.loads, **after.loads})
    scan = Scan(both, "compared")
    one_sided = Scan(before.apart_from(after) if before.feed == after.feed else both, "one_sided")
    for each in (scan, one_sided):
        each.define(connection, views.objects)

    def create(name: str, select: str) -> None:
        connection.execute(f"CREATE OR REPLACE TABLE compared.{name} AS {select}")

    create("touched", _touched(scan, one_sided, before, after))
    create("old", _side(scan, before))
    create("new", _side(scan, after))
    create("awards", _awards())
    editions = connection.sql(f"SELECT DISTINCT unnest([edition_before, edition_after]) {_ALTERED}").fetchall()
    create("fields", _fields(scan, [edition for (edition,) in editions]))


def _touched(scan: Scan, one_sided: Scan, *sides: History) -> str:
    """One pass over the segments serves both sides, and leaves amounts as text until few rows are left."""
    names = [getattr(side.feed.columns, role) for side in sides for role in ("change_type", "supplier_id", *MEASURES)]
    names += [each.column for side in sides for each in side.feed.supplier_ids]
    texts = {scan.column(name) for name in names if fold(name or "") in scan.source_columns}
    columns = dict.fromkeys([*map(sql.name, ("_position", "_release", "award_id", "content_hash")), *sorted(texts)])
    return f"SELECT {', '.join(columns)} FROM {scan.observations} SEMI JOIN {one_sided.observations} USING (award_id)"


def _side(scan: Scan, history: History) -> str:
    def text(name: str | None) -> str:
        return scan.column(name, "touched")

    ids = {release.id for release in history.releases}
    numbers = [number for number, release in enumerate(scan.history.releases) if release.id in ids]
    values = role_values(history.feed, text)
    published = published_label(history.feed, values.pop("change_type"))
    values |= {f"has_{each}": f"{text(getattr(history.feed.columns, each))} IS NOT NULL" for each in MEASURES}
    return f"""
        SELECT _position, editions.edition, award_id, content_hash,
               {", ".join(f"{value} AS {name}" for name, value in values.items())},
               {label(f"content_hash <> lag(content_hash) OVER {BY_AWARD}")} AS our_label,
               {published} AS their_label, lead(_position) OVER {BY_AWARD} IS NULL AS is_latest
        FROM compared.touched JOIN {scan.editions} AS editions USING (_release)
        WHERE _release IN (SELECT unnest('{numbers}'::INTEGER[]))
    """


def _awards() -> str:
    compared = ("content_hash", "supplier_id", *MEASURES)
    return f"""
        SELECT award_id,
               CASE WHEN old.edition IS NULL THEN 'added' WHEN new.edition IS NULL THEN 'dropped' ELSE 'altered' END
                   AS change,
               old.edition AS edition_before, new.edition AS edition_after,
               old.obligated AS obligated_before, new.obligated AS obligated_after,
               coalesce(new.obligated - old.obligated, new.obligated, -old.obligated) AS obligated_net_change,
               old._position AS position_before, new._position AS position_after
        FROM (FROM compared.old WHERE is_latest) AS old
        FULL JOIN (FROM compared.new WHERE is_latest) AS new USING (award_id)
        WHERE {" OR ".join(f"old.{name} IS DISTINCT FROM new.{name}" for name in compared)}
    """


def _fields(scan: Scan, editions: list[str]) -> str:
    """Naming the editions lets the scan pass over every other segment's wide rows."""
    rows = f"(FROM {scan.observations} WHERE edition IN ({', '.join(map(sql.literal, editions)) or 'NULL'}))"
    pairs = f"SELECT position_before AS previous_position, position_after AS _position {_ALTERED}"
    return f'SELECT award_id, field, field_group, "before", "after" FROM ({changes(scan, pairs, rows)})'
