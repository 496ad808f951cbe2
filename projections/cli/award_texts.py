"""An award's timeline as people read it."""

from collections.abc import Sequence
from decimal import Decimal

from ledger.errors import counted
from ledger.faults import clipped
from ledger.model.feeds.feed import LABELS, Feed
from projections.cli.terminal import table_text
from projections.money import money
from projections.timeline import Absence, Balance, Match, Observation, Timeline

_VALUE_WIDTH = 60
_DIGEST_WIDTH = 12


def matches_text(piid: str, matches: Sequence[Match]) -> str:
    rows = [(each.award_id, each.supplier_name, money(each.obligated), each.last_edition) for each in matches]
    table = table_text(("Award", "Supplier", "Obligated", "Latest observed"), rows, [2])
    return f"The PIID {piid} fits {len(matches):,} awards. Give one's id to see its timeline.\n\n{table}"


def timeline_text(timeline: Timeline, feed: Feed) -> str:
    award, seen = timeline.award, timeline.observations
    about = [
        ("Award", award.award_id),
        ("PIID", award.piid),
        ("Supplier", "  ".join(filter(None, [award.supplier_name, award.supplier_id]))),
        *((name, _balance(balance)) for name, balance in seen[-1].balances.items()),
        ("Observed", f"in {counted(len(seen), 'edition')}, in {counted(max(each.state for each in seen), 'state')}"),
        *(("Absent", _absence(each)) for each in timeline.absences),
        ("As of", f"{timeline.edition}, checkpoint {timeline.checkpoint}, history version {timeline.history_version}"),
    ]
    parts = [
        table_text((), [row for row in about if row[1]]),
        _observations(seen, feed),
        *(_changes(each) for each in seen if each.fields or each.reconstructed_change == "updated"),
        _transactions(timeline),
        "`new` means first observed, not newly awarded. A net change is the difference of two balances, not a "
        "transaction.\n--json has whole values and digests.",
    ]
    return "\n\n".join(filter(None, parts))


def _observations(seen: Sequence[Observation], feed: Feed) -> str:
    ours = dict(zip(feed.labels.words, LABELS, strict=True))
    shown = [*feed.measure_columns][:1]
    rows: list[Sequence[object]] = []
    for each in seen:
        label = each.reconstructed_change
        if each.change_type and ours.get(each.change_type) != label:
            label += f" (published: {each.change_type})"
        amounts = [text for name in shown for text in (_balance(each.balances[name]), _net(each.balances[name]))]
        cells = [each.edition, label, each.state, *amounts]
        for source in each.sources:
            rows.append([*cells, source.name, source.sha256[:_DIGEST_WIDTH]])
            cells = [None] * len(cells)
    measure = [heading for name in shown for heading in (name.replace("_", " ").capitalize(), "Net change")]
    header = ("Edition", "Label", "State", *measure, "Source file", "SHA-256")
    return table_text(header, rows, range(3, 3 + len(measure)))


def _absence(absence: Absence) -> str:
    since = f"returned in {absence.returned_in}" if absence.returned_in else "has not returned, so it is in no total"
    return f"left in {absence.left_in}, and {since}"


def _changes(seen: Observation) -> str:
    heading = f"{seen.edition}, against {seen.previous_edition}"
    if not seen.fields:
        return f"{heading}: the hash changed, but no content field did."
    if seen.reconstructed_change == "unchanged":
        heading += " (the hash stayed the same)"
    moved = [f"{name} {_net(balance)}" for name, balance in seen.balances.items() if balance.net_change]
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
            *(row[name] for name in ("action_date", "modification", "action_type")),
            _amount(row["amount"], row["amount_text"], signed=True),
            clipped(row["description"] or "", _VALUE_WIDTH),
        )
        for row in timeline.transactions
    ]
    retrieved = max(row["retrieved_at"] for row in timeline.transactions)
    table = table_text(("Date", "Modification", "Type", "Amount", "Description"), rows, [3])
    return f"{counted(len(rows), 'transaction')}, retrieved {retrieved:%Y-%m-%d} and never added to a balance:\n{table}"


def _balance(balance: Balance) -> str:
    return _amount(balance.amount, balance.text)


def _amount(amount: Decimal | None, text: str | None, *, signed: bool = False) -> str:
    if amount is not None:
        return money(amount, signed=signed)
    return "(blank)" if text is None else f"{clipped(text, _VALUE_WIDTH)} (unparsed)"


def _net(balance: Balance) -> str:
    return money(balance.net_change, signed=True) if balance.net_change else ""
