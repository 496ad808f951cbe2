"""What the views must say, worked out naively with dictionaries. A history is {edition: rows}."""

import hashlib
import re
from collections import defaultdict
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from tests.support.releases import hash_of


class Kind(NamedTuple):
    """What the model must know of a feed. Where the ledger hashes, a release's header is its rows' keys."""

    supplier_column: str = "supplier"
    is_snapshot: bool = False
    ledger_hashes: bool = False
    bookkeeping: tuple = ()


def amount(text):
    return Decimal(text) if re.fullmatch(r"-?\d+(\.\d\d?)?", text or "") else None


def total(rows):
    parsed = [row["obligated"] for row in rows if row["obligated"] is not None]
    return sum(parsed) if parsed else None, sum(row["amount"] is not None for row in rows), len(parsed)


def meaning(name, text):
    return amount(text) if name == "amount" and amount(text) is not None else text or None


def recipe(row):
    """The ledger hashes what was not bookkeeping when the row was loaded."""
    return [name for name in sorted(row) if name not in getattr(row, "unhashed", ())]


def differing(old, new, kind):
    """The fields in which two source rows differ."""
    is_one_recipe = not kind.ledger_hashes or recipe(old) == recipe(new)
    names = old.keys() | new.keys() if is_one_recipe else old.keys() & new.keys()
    names -= {"label", *kind.bookkeeping}
    return [name for name in sorted(names) if meaning(name, old.get(name)) != meaning(name, new.get(name))]


def is_update(old, new, kind):
    if not kind.ledger_hashes:
        return hash_of(old) != hash_of(new)
    return any(name in recipe(old) and name in recipe(new) for name in differing(old, new, kind))


def identified(rows, bookkeeping=(), placeholders=()):
    """The rows of a list that keeps unmatched ones, less its repeats. Each has its award's id in place of its key."""

    def digest(row):
        texts = (
            row[name] if name != "amount" or amount(row[name]) is None else f"{amount(row[name]):.2f}"
            for name in sorted(row)
            if name not in bookkeeping
        )
        content_hash = hashlib.sha256(b"\xff".join(text.encode() for text in texts)).hexdigest()
        return hashlib.sha256(content_hash.encode()).hexdigest()[:16]

    found = []
    for at, row in enumerate(rows):
        key, number = row["id"], [digest(each) for each in rows[: at + 1]].count(digest(row))
        has_key = key not in ("", *placeholders)
        if has_key and number > 1:
            continue
        is_own = has_key and all(digest(each) == digest(row) for each in rows if each["id"] == key)
        found.append(row if is_own else row | {"id": f"{key} (unmatched {digest(row)}-{number})".lstrip()})
    return found


def key_of(award_id):
    return award_id.partition("(unmatched")[0].strip()


def unmatched_keys(rows):
    return {key_of(row["id"]) for row in rows if key_of(row["id"]) != row["id"]}


def is_unmatched(award_id, rows_in_its_place):
    return key_of(award_id) != award_id or award_id in unmatched_keys(rows_in_its_place)


def memberships(history, kind):
    found, last, editions = [], {}, sorted(history)
    for at, edition in enumerate(editions):
        for row in history[edition]:
            before = last.get(row["id"])
            label = "new" if not before else "updated" if is_update(before["source"], row, kind) else "unchanged"
            is_return = bool(kind.is_snapshot and before and before["edition"] != editions[at - 1])
            published = row.get("label")
            last[row["id"]] = {
                "award_id": row["id"],
                "edition": edition,
                "supplier_id": row.get(kind.supplier_column) or None,
                "obligated": amount(row.get("amount")),
                "change_type": published,
                "reconstructed_change": label,
                "previous_edition": before and before["edition"],
                **{name: row.get(name) or None for name in ("amount", "supplier", "note")},
                "source": row,
                "state": before["state"] if label == "unchanged" else hashed(row, kind),
                "is_return": is_return,
                "is_unmatched": is_unmatched(row["id"], history[editions[at - 1]] if is_return else []),
                "disagrees": published not in (None, label) and not (is_return and published == "new"),
            }
            found.append(last[row["id"]])
    return found


def hashed(row, kind):
    """A stand-in for a row's content hash."""
    return tuple(meaning(name, row[name]) for name in recipe(row)) if kind.ledger_hashes else hash_of(row)


def grouped(rows, *names):
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in names)].append(row)
    return groups


def pick(row, *names):
    return {name: row[name] for name in names}


def latest(seen, editions, kind):
    """In a feed of whole lists, only what the newest edition has."""
    newest = [rows[-1] | {"first_edition": rows[0]["edition"]} for rows in grouped(seen, "award_id").values()]
    return [row for row in newest if not kind.is_snapshot or row["edition"] == editions[-1]]


def pairs(seen, label):
    every = (pair for rows in grouped(seen, "award_id").values() for pair in pairwise(rows))
    return [(old, new) for old, new in every if new["reconstructed_change"] == label]


def departures(seen, editions, kind):
    """Each award that left a whole list: the edition that lacked it, and its last membership."""
    present = {(row["edition"], row["award_id"]) for row in seen}
    following = dict(pairwise(editions)) if kind.is_snapshot else {}

    def listed(after):
        return [row["source"] for row in seen if row["edition"] == following[after]]

    return [
        (following[row["edition"]], row | {"is_unmatched": is_unmatched(row["award_id"], listed(row["edition"]))})
        for row in seen
        if row["edition"] in following and (following[row["edition"]], row["award_id"]) not in present
    ]


def label_counts(seen, left, kind):
    counts = {
        label: sum(row["reconstructed_change"] == label for row in seen) for label in ("new", "unchanged", "updated")
    }
    counts |= {"memberships": len(seen), "label_disagreements": sum(row["disagrees"] for row in seen)}
    moves = {
        "awards_left": sum(not row["is_unmatched"] for _, row in left),
        "awards_returned": sum(row["is_return"] and not row["is_unmatched"] for row in seen),
    }
    return counts | moves if kind.is_snapshot else counts


def figures(seen, editions, kind):
    newest, changes = latest(seen, editions, kind), pairs(seen, "updated")
    unmatched = [row for row in newest if is_unmatched(row["award_id"], [])]
    found = label_counts(seen, departures(seen, editions, kind), kind) | {
        "edition": editions[-1],
        "awards": len(newest),
        "unmatched": len(unmatched),
        "obligated_unmatched": total(unmatched)[0],
        "content_states": len(grouped(seen, "award_id", "state")),
        "suppliers": len({row["supplier_id"] for row in newest} - {None}),
        "updated_awards": len({new["award_id"] for _, new in changes}),
        "updates_absent_from_previous_release": sum(
            editions.index(new["edition"]) - editions.index(old["edition"]) > 1 for old, new in changes
        ),
        "updates_with_same_obligation": sum(
            meaning("amount", old["amount"]) == meaning("amount", new["amount"]) for old, new in changes
        ),
    }
    for name, rows in {"obligated_latest": newest, "obligated_all_memberships": seen}.items():
        found |= dict(zip((name, f"{name}_nonblank", f"{name}_parsed"), total(rows), strict=True))
    return found


def day(text):
    return date.fromisoformat(text) if re.fullmatch(r"\d{4}-\d\d-\d\d", text or "") else None


def watched(row):
    return {"obligated": row["obligated"], "end": day(row["source"].get("end")), "supplier": row["supplier_id"]}


def last_known(name, earlier):
    return next((value for row in reversed(earlier) if (value := watched(row)[name]) is not None), None)


def signals_after(earlier, new):
    """`earlier` has all the award's observations before this one."""
    old, now = watched(earlier[-1]), watched(new)

    def direction(name, up, down):
        before, after = last_known(name, earlier), now[name]
        return [] if None in (before, after) or before == after else [up if after > before else down]

    return [
        *direction("obligated", "raised", "cut"),
        *direction("end", "extended", "ended_earlier"),
        *["blanked"] * any(old[name] is not None and now[name] is None for name in ("obligated", "end")),
        *direction("supplier", "supplier_changed", "supplier_changed"),
    ]


def changes(history, kind, terminations=()):
    """The view `changes`. `end` is the end date's column, and a termination is an award and a day."""
    editions, every = sorted(history), memberships(history, kind)
    steps = {}  # by award and edition: the last observation before it, the one in it, and what counted in the total
    for (award_id,), rows in grouped(every, "award_id").items():
        for old, new in pairwise([None, *rows]):
            steps[award_id, new["edition"]] = old, new, None if new["is_return"] else old
    for edition, old in departures(every, editions, kind):
        steps[old["award_id"], edition] = old, None, old

    real, ended = {*steps}, {}
    for award_id, when in sorted(terminations):
        own = sorted(edition for each, edition in real if each == award_id)
        if own:
            later = [each for each in own if each >= when] or [each for each in editions if each >= when]
            place = award_id, (later or editions[-1:])[0]
            ended[place] = day(when)
            last = [row for row in every if row["award_id"] == award_id][-1]
            steps.setdefault(place, (last, None, None) if kind.is_snapshot else (last, last, last))

    found = []
    for place, (old, new, counted) in steps.items():
        signals, is_other = [], False
        earlier = [row for row in every if row["award_id"] == place[0] and row["edition"] < place[1]]
        if place in real:
            signals = ["added"] if not old else ["left"] if not new else ["returned"] * new["is_return"]
            if signals and (new or old)["is_unmatched"]:
                signals = ["unmatched"]
            if old and new:
                signals += signals_after(earlier, new)
                has_moved = pick(old, "obligated", "supplier_id") != pick(new, "obligated", "supplier_id")
                is_other = new["reconstructed_change"] == "updated" or has_moved
        signals += ["terminated"] * (place in ended)
        came, went = (row and row["obligated"] for row in (new, counted))
        if signals or is_other:
            found.append(
                {
                    "award_id": place[0],
                    "edition": place[1],
                    "previous_edition": old and old["edition"],
                    "supplier_id": (new or old)["supplier_id"],
                    "signals": signals or ["other"],
                    "obligated": came,
                    "obligated_before": old and old["obligated"] if came is None else last_known("obligated", earlier),
                    "obligated_change": None if came is None and went is None else (came or 0) - (went or 0),
                    "terminated_on": ended.get(place),
                }
            )
    return found


def lasted(history, kind, further):
    """Each signal that settles, as its award, the signal and the edition that settles it."""
    editions, found = sorted(history), []
    for (award_id,), rows in grouped(memberships(history, kind), "award_id").items():
        daily = []  # what is watched, in each edition from the award's first
        for edition in editions[editions.index(rows[0]["edition"]) :]:
            last = [row for row in rows if row["edition"] <= edition][-1]
            daily.append(watched(last) | {"listed": last["edition"] == edition or not kind.is_snapshot, "in": edition})
        settled = defaultdict(list)
        for at in range(len(daily)):
            wait = 0 if daily[at]["in"] == editions[0] else further
            if at + wait >= len(daily):
                continue
            signals = []
            for name in ("listed", "obligated", "end", "supplier"):
                value, earlier = daily[at][name], settled[name]
                stands = all(day[name] == value for day in daily[at : at + wait + 1])
                if (stands or (at == 0 and "added" in signals)) and earlier[-1:] != [value]:
                    signals += settling_signals(name, value, earlier)
                    earlier.append(value)
            if "added" in signals:  # what settled while it was not yet listed is not lost
                signals = [each for each in signals if each != "blanked"]
            found += [(award_id, signal, daily[at + wait]["in"]) for signal in set(signals)]
    return found


def settling_signals(name, value, earlier):
    if name == "listed":
        return ["returned" if True in earlier else "added"] if value else ["left"] * (earlier[-1:] == [True])
    known = [each for each in earlier if each is not None]
    if value is None:
        return ["blanked"] if earlier and name != "supplier" else []
    words = {"obligated": ("raised", "cut"), "end": ("extended", "ended_earlier"), "supplier": ["supplier_changed"] * 2}
    return [words[name][value < known[-1]]] if known and value != known[-1] else []


def versions(seen, editions, kind):
    """Found by asking, edition by edition, what the latest view was."""
    found, current = [], {}
    for at, edition in enumerate(editions):
        so_far = [row for row in seen if row["edition"] <= edition]
        listed = {row["award_id"]: row for row in latest(so_far, editions[: at + 1], kind)}
        for key, version in list(current.items()):
            row = listed.get(key)
            is_updated = row and row["edition"] == edition and row["reconstructed_change"] == "updated"
            if not row or is_updated or row["obligated"] != version["obligated"]:
                current.pop(key)["valid_to"] = edition
        for key in listed.keys() - current.keys():
            current[key] = listed[key] | {"valid_from": edition, "valid_to": None}
            found.append(current[key])
    return found


def views(history, kind):
    seen, editions = memberships(history, kind), sorted(history)
    for row in seen:  # only the manifested feed names its suppliers
        row["name"] = None if kind.ledger_hashes else row["note"]
    supplied, left = [row for row in seen if row["supplier_id"]], departures(seen, editions, kind)
    # A column that no release has is in no view.
    texts = [name for name in ("amount", "supplier", "note") if any(name in row["source"] for row in seen)]
    shared = ("award_id", "supplier_id", "obligated", *texts)

    def award_row(row, *names):
        return pick(row, *shared, *names) | ({} if kind.ledger_hashes else {"content_hash": row["state"]})

    def span(rows):
        return {"first_edition": rows[0]["edition"], "last_edition": rows[-1]["edition"]}

    def latest_name(rows):
        named = sorted(
            (row["edition"], row["award_id"], row["name"]) for row in rows if row["name"] and row["supplier_id"]
        )
        return named[-1][2] if named else None

    def field_changes(label):
        return [
            pick(new, "award_id", "edition", "previous_edition")
            | {"field": name, "before": old["source"].get(name) or None, "after": new["source"].get(name) or None}
            for old, new in pairs(seen, label)
            for name in differing(old["source"], new["source"], kind)
        ]

    return {
        "memberships": [
            award_row(row, "edition", "change_type", "reconstructed_change", "previous_edition") for row in seen
        ],
        "latest_observed": [award_row(row, "edition", "first_edition") for row in latest(seen, editions, kind)],
        "award_versions": [pick(row, *shared, "valid_from", "valid_to") for row in versions(seen, editions, kind)],
        "content_states": [
            award_row(rows[0]) | span(rows) | {"membership_count": len(rows)}
            for rows in grouped(seen, "award_id", "state").values()
        ],
        "releases": [
            {"edition": each}
            | label_counts(
                [row for row in seen if row["edition"] == each], [pair for pair in left if pair[0] == each], kind
            )
            for each in editions
        ],
        "running_totals": [
            figures([row for row in seen if row["edition"] <= each], editions[: at + 1], kind)
            for at, each in enumerate(editions)
        ],
        "suppliers": [
            {"supplier_id": supplier, "supplier_name": latest_name(rows), "awards": len(rows)}
            | dict(zip(("obligated", "obligated_nonblank", "obligated_parsed"), total(rows), strict=True))
            for (supplier,), rows in grouped(latest(seen, editions, kind), "supplier_id").items()
        ],
        "supplier_history": [
            {"supplier_id": supplier, "supplier_name": name} | span(rows)
            for (supplier, name), rows in grouped(supplied, "supplier_id", "name").items()
        ],
        "award_suppliers": [pick(row, "edition", "award_id", "supplier_id") for row in supplied],
        "changes": changes(history, kind),
        "field_changes": field_changes("updated"),
        "unhashed_changes": field_changes("unchanged"),
    }


def assert_views_match(found, history, kind):
    """`found` is a `Views`. The model has only some of each view's columns."""
    for name, expected in views(history, kind).items():
        columns = ", ".join(f'"{column}"' for column in expected[0]) if expected else "*"
        rows = found.rows(f"SELECT {columns} FROM {name}")
        assert len(rows) == len(expected), (name, rows, expected)
        assert all(row in rows for row in expected), (name, rows, expected)


def assert_difference_matches(found, before, after):
    """`found` is a `Difference`, and each side is a history with its kind."""
    seen = [memberships(*side) for side in (before, after)]
    old, new = (
        {row["award_id"]: row for row in latest(rows, sorted(history), kind)}
        for rows, (history, kind) in zip(seen, (before, after), strict=True)
    )
    altered = {
        key: differing(old[key]["source"], new[key]["source"], after[1])
        for key in old.keys() & new.keys()
        if is_update(old[key]["source"], new[key]["source"], after[1])
        or pick(old[key], "supplier_id", "obligated") != pick(new[key], "supplier_id", "obligated")
    }
    assert (found.added, found.dropped) == (len(new.keys() - old), len(old.keys() - new))
    listed = {row["award_id"]: [each["field"] for each in row["fields"]] for row in found.awards}
    assert (found.altered, {key: listed[key] for key in altered}) == (len(altered), altered)
    was, now = ({(row["edition"], row["award_id"]): row for row in rows} for rows in seen)
    assert found.labels_changed == sum(
        was[key]["reconstructed_change"] != now[key]["reconstructed_change"] for key in was.keys() & now.keys()
    )
    disagreed, disagree = ({key for key, row in side.items() if row["disagrees"]} for side in (was, now))
    assert (found.disagreements_gained, found.disagreements_lost) == (
        len(disagree - disagreed),
        len(disagreed - disagree),
    )
    movement = found.totals["obligated"]
    for figure, rows in zip((movement.before, movement.after), (old, new), strict=True):
        assert (figure.total, figure.nonblank, figure.parsed) == total(rows.values())
