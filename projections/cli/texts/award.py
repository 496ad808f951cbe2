"""An award's timeline as people read it."""

from collections.abc import Sequence
from decimal import Decimal

from ledger.errors import clipped, counted
from ledger.model.feeds.feed import LABELS, Feed
from projections.cli.texts.tables import filled_table, paragraphs, table_text
from projections.results.display import money
from projections.timeline import Absence, Balance, Match, Observation, Timeline

_VALUE_WIDTH = 60
_DIGEST_WIDTH = 12
_MATCHES_SHOWN = 50
_NET_CHANGE = " A net change is the difference of two balances, not a transaction."


def matches_text(key: str, matches: Sequence[Match]) -> str:
    return f"{key!r} fits {len(matches):,} awards. Give one's id to see its timeline.\n\n{_matches_table(matches)}"


def _matches_table(matches: Sequence[Match]) -> str:
    rows = [
        {
            "Award": each.award_id,
            "Supplier": each.supplier_name or each.supplier_id,
            "Agency": each.agency,
            "Amount": None if each.obligated is None else money(each.obligated),
            "First observed": each.first_edition,
            "Latest observed": each.last_edition if each.is_listed else f"{each.last_edition}, and not since",
        }
        for each in matches[:_MATCHES_SHOWN]
    ]
    table = filled_table(rows, ["Amount"], len(matches))
    return f"{table}\n--json lists them all." if len(matches) > len(rows) else table


def timeline_text(timeline: Timeline, feed: Feed) -> str:
    changed = [each for each in timeline.observations if each.fields or each.reconstructed_change == "updated"]
    return paragraphs(
        _about(timeline, feed),
        _observations(timeline.observations, feed),
        _unmatched_rows(timeline.unmatched_rows),
        *(_changes(each, feed) for each in changed),
        _transactions(timeline),
        f"`new` means first observed, not newly awarded.{_NET_CHANGE if feed.measure_columns else ''}\n"
        "--json has whole values and digests.",
    )


def _about(timeline: Timeline, feed: Feed) -> str:
    award, seen = timeline.award, timeline.observations
    is_absent = any(not each.returned_in for each in timeline.absences)
    states = max(each.state for each in seen)
    rows = [
        ("Award", award.award_id),
        ("PIID", award.piid),
        ("Supplier", "  ".join(filter(None, [award.supplier_name, award.supplier_id]))),
        ("Agency", award.agency),
        ("Link", award.url if award.url != award.award_id else None),
        *((_measure(name, feed), _balance(balance)) for name, balance in seen[-1].balances.items()),
        ("Observed", f"in {counted(len(seen), 'edition')}, in {counted(states, 'state')}"),
        *(("Absent", _absence(each)) for each in timeline.absences),
        (
            "Unmatched",
            "" if award.is_listed or is_absent else "the newest list has no such row, so this is in no total",
        ),
        ("Terminated", f"on {timeline.terminated_on}, by a stored transaction" if timeline.terminated_on else None),
        ("As of", f"{timeline.edition}, checkpoint {timeline.checkpoint}, history version {timeline.history_version}"),
    ]
    return table_text((), [(name, value) for name, value in rows if value])


def _observations(seen: Sequence[Observation], feed: Feed) -> str:
    """With the feed's first measure, and a row for each source file."""
    our_labels = dict(zip(feed.labels.words, LABELS, strict=True))
    measure = next(iter(feed.measure_columns), None)
    heading = _measure(measure or "", feed).replace("_", " ").capitalize()
    rows: list[dict[str, object]] = []
    for each in seen:
        label = each.reconstructed_change
        if each.change_type and our_labels.get(each.change_type) != label:
            label += f" (published: {each.change_type})"
        cells: dict[str, object] = {"Edition": each.edition, "Label": label, "State": each.state}
        if measure:
            cells |= {heading: _balance(each.balances[measure]), "Net change": _net(each.balances[measure])}
        cells["Signals"] = ", ".join(each.signals)
        for source in each.sources:
            rows.append(cells | {"Source file": source.name, "SHA-256": source.sha256[:_DIGEST_WIDTH]})
            cells = dict.fromkeys(cells)  # blank beside an edition's further files
    return filled_table(rows, [heading, "Net change"])


def _unmatched_rows(rows: Sequence[Match]) -> str:
    if not rows:
        return ""
    return f"Where several rows had this key, each counted as an unmatched row:\n{_matches_table(rows)}"


def _measure(name: str, feed: Feed) -> str:
    return (feed.amount_name or name) if name == "obligated" else name


def _absence(absence: Absence) -> str:
    since = f"returned in {absence.returned_in}" if absence.returned_in else "has not returned, so it is in no total"
    return f"left in {absence.left_in}, and {since}"


def _changes(seen: Observation, feed: Feed) -> str:
    heading = f"{seen.edition}, against {seen.previous_edition}"
    if not seen.fields:
        return f"{heading}: the hash changed, but no content field did."
    if seen.reconstructed_change == "unchanged":
        heading += " (the hash stayed the same)"
    moved = [f"{_measure(name, feed)} {_net(balance)}" for name, balance in seen.balances.items() if balance.net_change]
    rows = [
        ("", change.field_group, change.field, change.before or "(blank)", "->", change.after or "(blank)")
        for change in (each.excerpt(_VALUE_WIDTH) for each in seen.fields)
    ]
    return f"{heading}: {', '.join([counted(len(rows), 'field'), *moved])}\n{table_text((), rows)}"


def _transactions(timeline: Timeline) -> str:
    if not timeline.transactions:
        return ""
    rows = [
        (
            row["action_date"],
            row["modification"],
            row["action_type"],
            _amount(row["amount"], row["amount_text"], signed=True),
            clipped(row["description"] or "", _VALUE_WIDTH),
        )
        for row in timeline.transactions
    ]
    retrieved = max(row["retrieved_at"] for row in timeline.transactions)
    table = table_text(("Date", "Modification", "Type", "Amount", "Description"), rows, right=[3])
    return f"{counted(len(rows), 'transaction')}, retrieved {retrieved:%Y-%m-%d} and never added to a balance:\n{table}"


def _balance(balance: Balance) -> str:
    return _amount(balance.amount, balance.text)


def _amount(amount: Decimal | None, text: str | None, *, signed: bool = False) -> str:
    if amount is not None:
        return money(amount, signed=signed)
    return "(blank)" if text is None else f"{clipped(text, _VALUE_WIDTH)} (unparsed)"


def _net(balance: Balance) -> str:
    return money(balance.net_change, signed=True) if balance.net_change else ""
