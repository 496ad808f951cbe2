"""One award's timeline: the fold of its own rows, from only the segments that hold it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from os.path import commonprefix
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa
from msgspec import Struct, convert
from msgspec.structs import asdict

from ledger.errors import Ambiguous, Refused, counted, listed
from ledger.model.formats import MONEY
from projections.engine.database import dictionaries
from projections.engine.differences import judged, text_differences
from projections.engine.engine import Engine
from projections.filters import bare_piid, has_role, has_suppliers, is_supplier
from projections.projectors.changes import changes, described, naming_columns
from projections.projectors.sightings import steps_of
from projections.projectors.transactions import terminations
from projections.results.display import Rows, Tabular, columns_of, relation_of
from projections.scanning import sql
from projections.scanning.fields import field_groups
from projections.scanning.refs import UNMATCHED_KEYS
from projections.scanning.scan import ROW_BITS, is_unmatched_row, key_of
from projections.scanning.steps import Steps
from projections.summary import Point

if TYPE_CHECKING:
    from projections.views import Views

_TRANSACTIONS = """
    SELECT * EXCLUDE (award_id) FROM transactions WHERE award_id = ?
    ORDER BY action_date, modification, transaction_id
"""


class FieldChange(Struct, frozen=True):
    field: str
    field_group: str
    before: str | None
    after: str | None

    def excerpt(self, most: int) -> "FieldChange":
        """Long values cut down to where they differ, with a little of what they share on either side."""
        before, after = self.before or "", self.after or ""
        if max(len(before), len(after)) <= most:
            return self
        prefix = _shared(before, after)
        suffix = _shared(before[prefix:][::-1], after[prefix:][::-1])
        context = most // 5
        start = max(0, prefix - context)
        cut_from_end = max(0, suffix - context)

        def cut(text: str | None) -> str | None:
            if text is None:
                return None
            end = min(len(text) - cut_from_end, start + most)
            return ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")

        return FieldChange(self.field, self.field_group, cut(self.before), cut(self.after))


class Match(Struct, frozen=True, kw_only=True):
    """An award as latest observed."""

    award_id: str
    piid: str | None = None
    supplier_id: str | None
    supplier_name: str | None
    agency: str | None = None
    url: str | None = None
    obligated: Decimal | None
    first_edition: str
    last_edition: str
    is_listed: bool  # false if the newest whole list has no row with this id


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
    signals: list[str]
    state: int  # the award's content states, numbered from 1. A reversion has an earlier number
    content_hash: str
    balances: dict[str, Balance]
    fields: list[FieldChange]  # on an `unchanged` observation, what the hash missed
    release_id: str
    checkpoint: int  # at which the release was loaded
    sources: list[Source]  # the release's award file, or its parts

    def as_row(self) -> dict[str, object]:
        row = asdict(self) | {
            "label": self.reconstructed_change,
            "source_fields": [change.field for change in self.fields],
        }
        for measure, balance in self.balances.items():
            row |= {measure: balance.amount, f"{measure}_net_change": balance.net_change}
        return row


class Absence(Struct):
    """Editions of a whole list that lacked the award."""

    left_in: str
    returned_in: str | None = None


class Timeline(Tabular, Point, frozen=True, kw_only=True):
    award: Match
    observations: list[Observation]
    absences: list[Absence]
    unmatched_rows: list[Match]  # that had its key, in editions where it had no row of its own
    terminated_on: date | None  # the day of the latest stored transaction that says so
    transactions: list[dict[str, Any]]  # signed actions, which are never added to a balance

    main_columns = "edition", "label", "signals", "obligated", "obligated_net_change", "source_fields"

    def caption(self) -> str:
        supplier = self.award.supplier_name or self.award.supplier_id or "no supplier"
        lines = [f"{self.award.award_id} ({supplier}), at {self.in_words()}"]
        for absence in self.absences:
            lines.append(f"Left in {absence.left_in}, and returned in {absence.returned_in or 'no later edition'}")
        if self.unmatched_rows:
            lines.append(f"Its key is also that of {counted(len(self.unmatched_rows), 'unmatched row')}")
        if self.terminated_on:
            lines.append(f"Terminated on {self.terminated_on}")
        return "\n".join(lines)

    def relation(self) -> duckdb.DuckDBPyRelation:
        """A row for each observation."""
        texts = pa.list_(pa.string())
        columns = {"edition": pa.string(), "label": pa.string(), "state": pa.int64(), "signals": texts}
        for measure in self.observations[0].balances:
            columns |= {measure: MONEY, f"{measure}_net_change": MONEY}
        return relation_of((each.as_row() for each in self.observations), columns | {"source_fields": texts})


def find_awards(views: "Views", key: str) -> list[Match]:
    """The award with this id, and the unmatched rows with this key.

    Or else every award that has had it as its PIID, or else as its supplier. That reads a few columns of every segment.
    """
    engine = views.engine
    with engine.working("Finding the award"), engine.temporary_tables():
        steps = steps_of(engine, engine.scan, [key], **naming_columns(engine.scan.feed))
        found = _matches(engine, described(steps)) + _unmatched_rows(engine, key) or _search(engine, key)
    if not found:
        history, feed = engine.history, engine.history.feed
        keys = "id or PIID" if feed.columns.piid else "id"
        suppliers = ", or such a supplier," if has_suppliers(feed) else ""
        raise Refused(
            f"No award has the {keys} {key!r}{suppliers} at checkpoint {history.checkpoint}, "
            f"through {history.edition or 'no edition'}. To search by other columns, query the view latest_observed."
        )
    return found


def match_rows(key: str, matches: Sequence[Match]) -> Rows:
    shown = "award_id", "supplier_name", "obligated", "last_edition"
    return Rows(f"{key!r} fits {counted(len(matches), 'award')}", map(asdict, matches), columns_of(Match), shown)


def timeline(views: "Views", award: Match | str) -> Timeline:
    """Every observation of an award, oldest first. Text is whatever `find_awards` finds one award by."""
    engine = views.engine
    if isinstance(award, str):
        award = _only_match(views, award)
    scan = engine.scan
    with engine.working("Reading the award"), engine.temporary_tables():
        columns = {f"{measure}_text": column for measure, column in scan.feed.measure_columns.items()}
        columns |= naming_columns(scan.feed)
        steps = steps_of(engine, scan, [award.award_id], change_type=scan.feed.columns.change_type, **columns)
        rows = engine.rows(f"FROM {steps.rows()} ORDER BY _release")
        fields = _fields(engine, f"FROM {steps.links} WHERE label <> 'left'")
        changed = engine.rows(f"FROM {changes(engine, steps, terminations(scan))}")
        transactions = dictionaries(engine.query(_TRANSACTIONS, [award.award_id]))
        unmatched_rows = _unmatched_rows(engine, award.award_id)
    signals = {change["edition"]: change["signals"] for change in changed}
    seen = [row for row in rows if row["label"] != "left"]
    states = {state: number for number, state in enumerate(sorted({row["_state"] for row in seen}), start=1)}
    observations = [
        _observation(engine, row, states[row["_state"]], signals.get(row["edition"], []), fields[row["_position"]])
        for row in seen
    ]
    terminated = [change["terminated_on"] for change in changed if change["terminated_on"]]
    return Timeline(
        **asdict(Point.of(engine.history)),
        award=award,
        observations=observations,
        absences=_absences(rows),
        unmatched_rows=unmatched_rows,
        terminated_on=max(terminated, default=None),
        transactions=transactions,
    )


def _only_match(views: "Views", key: str) -> Match:
    matches = find_awards(views, key)
    if len(matches) > 1 and matches[0].award_id != key:
        ids = listed((match.award_id for match in matches), 3)
        raise Ambiguous(f"{key!r} fits {len(matches):,} awards: {ids}. `find_awards` lists them all.", matches)
    return matches[0]


def _unmatched_rows(engine: Engine, key: str) -> list[Match]:
    """Oldest first, from only the stretch of releases that has any with this key."""
    scan = engine.scan
    if not scan.feed.keeps_unmatched:
        return []
    keys = f"(FROM {scan.table(UNMATCHED_KEYS, scan.releases)} WHERE key = {sql.literal(key)})"
    releases = engine.distinct("_release", keys)
    if not releases:
        return []
    seen = described(Steps(scan, range(releases[0], releases[-1] + 1)))
    has_key = f"{is_unmatched_row(scan.feed)} AND {key_of('award_id')} = {sql.literal(key)}"
    return _matches(engine, f"(FROM {seen} WHERE {has_key})", "first_edition, award_id")


def _search(engine: Engine, key: str) -> list[Match]:
    """Awards of one PIID are in the order of their ids, and a supplier's have the largest first."""
    feed, key = engine.history.feed, key.strip()
    if not key or not (has_role(feed, "piid") or has_suppliers(feed)):
        return []
    seen = described(Steps(engine.scan, engine.scan.releases))
    is_piid = f"{bare_piid('piid')} = {bare_piid(sql.literal(key))}" if feed.columns.piid else "false"
    holders = engine.create_table(
        f"""
            SELECT DISTINCT award_id, coalesce({is_piid}, false) AS is_piid FROM {seen}
            WHERE {is_piid} OR {is_supplier([key])}
        """,
    )
    any_by_piid = engine.value(f"SELECT bool_or(is_piid) FROM {holders}")
    if any_by_piid is None:  # there are no holders
        return []
    if any_by_piid:
        return _matches(engine, f"(FROM {seen} SEMI JOIN (FROM {holders} WHERE is_piid) USING (award_id))")
    return _matches(
        engine, f"(FROM {seen} SEMI JOIN {holders} USING (award_id))", "obligated DESC NULLS LAST, award_id"
    )


def _matches(engine: Engine, memberships: str, order: str = "award_id") -> list[Match]:
    feed = engine.history.feed
    names = ["supplier_id", "supplier_name", "obligated"]
    names += [role for role in ("piid", "agency", "url") if has_role(feed, role)]
    is_listed = f"max(_release) = {len(engine.scan.releases) - 1}" if feed.is_snapshot else "true"
    select = f"""
        SELECT award_id, {", ".join(f"arg_max_null({name}, _position) AS {name}" for name in names)},
               min(edition) AS first_edition, max(edition) AS last_edition, {is_listed} AS is_listed
        FROM {memberships} GROUP BY award_id
    """
    return convert(engine.rows(f"FROM ({select}) ORDER BY {order}"), list[Match])


def _fields(engine: Engine, pairs: str) -> dict[int, list[FieldChange]]:
    """By the position of the later observation."""
    groups = field_groups(engine.scan)
    found = defaultdict(list)
    for texts in text_differences(engine, engine.scan, pairs):
        for row in judged(engine.scan, texts).to_pylist():
            if row["is_change"]:
                found[row["_position"]].append(
                    FieldChange(row["field"], groups[row["field"]], row["before"], row["after"])
                )
    return found


def _observation(
    engine: Engine, row: dict[str, Any], state: int, signals: list[str], fields: list[FieldChange]
) -> Observation:
    history = engine.history
    release = history.releases[row["_release"]]
    balances = {}
    for measure in history.feed.measure_columns:
        amount, before = row[measure], row[f"{measure}_before"]
        net_change = None if None in (amount, before) else sql.EXACT.subtract(amount, before)
        balances[measure] = Balance(row[f"{measure}_text"], amount, net_change)
    return Observation(
        edition=release.edition,
        previous_edition=None if row["_previous"] is None else history.releases[row["_previous"] >> ROW_BITS].edition,
        change_type=row["change_type"],
        reconstructed_change=row["label"],
        signals=signals,
        state=state,
        content_hash=row["content_hash"],
        balances=balances,
        fields=fields,
        release_id=release.id,
        checkpoint=history.loads[release.id].entry.number,
        sources=[Source(file.name, file.url, file.sha256) for file in release.files if file.role == "awards"],
    )


def _absences(rows: Sequence[dict[str, Any]]) -> list[Absence]:
    """An award whose key is on several rows is not absent, and neither is an unmatched row that goes."""
    absences: list[Absence] = []
    for row in rows:
        if row["label"] == "left" and not row["is_unmatched"]:
            absences.append(Absence(row["edition"]))
        elif row["is_return"] and absences and not absences[-1].returned_in:
            absences[-1].returned_in = row["edition"]
    return absences


def _shared(one: str, other: str) -> int:
    """The length of the start that two texts share."""
    return len(commonprefix([one, other]))  # noqa: RUF071 (these are not paths)
