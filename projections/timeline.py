"""One award's story: the fold of its own rows, from only the segments that hold it."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from os.path import commonprefix
from typing import Any

from msgspec import Struct, convert
from msgspec.structs import asdict

from ledger.errors import Refused
from projections.engine import sql
from projections.engine.comparing import field_groups, judged, text_differences
from projections.engine.positions import ROW_BITS
from projections.summary import Point
from projections.views import Views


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
        head = _shared(before, after)
        tail = _shared(before[head:][::-1], after[head:][::-1])
        start, spare = (max(0, shared - most // 5) for shared in (head, tail))

        def cut(text: str | None) -> str | None:
            if text is None:
                return None
            end = min(len(text) - spare, start + most)
            return ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")

        return FieldChange(self.field, self.field_group, cut(self.before), cut(self.after))


class Match(Struct, frozen=True, kw_only=True):
    """An award as latest observed."""

    award_id: str
    piid: str | None
    supplier_id: str | None
    supplier_name: str | None
    obligated: Decimal | None
    first_edition: str
    last_edition: str
    is_listed: bool  # false once it has left a whole list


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


class Absence(Struct):
    """Editions of a whole list that lacked the award."""

    left_in: str
    returned_in: str | None = None


class Timeline(Point, frozen=True, kw_only=True):
    award: Match
    observations: list[Observation]
    absences: list[Absence]
    transactions: list[dict[str, Any]]  # signed actions, which are never added to a balance


def find_awards(views: Views, key: str) -> list[Match]:
    """The award with this id, or else every award that has had this PIID, whatever its case, hyphens and spaces."""
    scan = views.scan
    with views.working("Finding the award"):
        found = _matches(views, [key])
        if not found and scan.feed.columns.piid:
            seen = views.projecting.steps().seen(piid=scan.feed.columns.piid)
            holders = f"SELECT DISTINCT award_id FROM {seen} WHERE {_bare('piid')} = {_bare('?')}"
            found = _matches(views, [award_id for (award_id,) in views.connection.execute(holders, [key]).fetchall()])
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
    scan = views.scan
    with views.working("Reading the award"):
        texts = {f"{measure}_text": column for measure, column in scan.feed.measure_columns.items()}
        steps = views.projecting.steps_of([award.award_id], change_type=scan.feed.columns.change_type, **texts)
        rows = sql.dictionaries(views.connection.sql(f"FROM {steps} ORDER BY _release"))
        fields = _fields(views, f"FROM {steps} WHERE label IN ('unchanged', 'updated')")
    seen = [row for row in rows if row["label"] != "left"]
    states = sorted({row["_state"] for row in seen})
    return Timeline(
        **asdict(Point.of(views.history)),
        award=award,
        observations=[
            _observation(views, row, states.index(row["_state"]) + 1, fields[row["_position"]]) for row in seen
        ],
        absences=_absences(rows),
        transactions=views.rows(_TRANSACTIONS, [award.award_id]),
    )


def _bare(piid: str) -> str:
    return f"upper(replace(replace({piid}, '-', ''), ' ', ''))"


def _matches(views: Views, award_ids: Sequence[str]) -> list[Match]:
    steps = views.projecting.steps_of(award_ids, piid=views.history.feed.columns.piid)
    latest = (
        f"arg_max_null({name}, _position) AS {name}" for name in ("piid", "supplier_id", "supplier_name", "obligated")
    )
    select = f"""
        SELECT award_id, {", ".join(latest)}, min(edition) AS first_edition,
               arg_max(edition, _position) AS last_edition, arg_max(label, _release) <> 'left' AS is_listed
        FROM {steps} GROUP BY award_id ORDER BY award_id
    """
    return convert(sql.dictionaries(views.connection.sql(select)), list[Match])


def _fields(views: Views, pairs: str) -> dict[int, list[FieldChange]]:
    """By the position of the later observation."""
    found, groups = defaultdict(list), field_groups(views.scan)
    for texts in text_differences(views.scan, pairs):
        for row in judged(views.scan, texts).to_pylist():
            if row["is_change"]:
                found[row["_position"]].append(
                    FieldChange(row["field"], groups[row["field"]], row["before"], row["after"])
                )
    return found


def _observation(views: Views, row: dict[str, Any], state: int, fields: list[FieldChange]) -> Observation:
    history = views.history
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
        state=state,
        content_hash=row["content_hash"],
        balances=balances,
        fields=fields,
        release_id=release.id,
        checkpoint=history.loads[release.id].entry.number,
        sources=[Source(file.name, file.url, file.sha256) for file in release.files if file.role == "awards"],
    )


def _absences(rows: Sequence[dict[str, Any]]) -> list[Absence]:
    absences = []
    for row in rows:
        if row["label"] == "left":
            absences.append(Absence(row["edition"]))
        elif row["is_return"]:
            absences[-1].returned_in = row["edition"]
    return absences


def _shared(one: str, other: str) -> int:
    """The length of the start that two texts share."""
    return len(commonprefix([one, other]))  # noqa: RUF071 (these are not paths)


_TRANSACTIONS = """
    SELECT * EXCLUDE (award_id) FROM transactions WHERE award_id = ?
    ORDER BY action_date, modification, transaction_id
"""
