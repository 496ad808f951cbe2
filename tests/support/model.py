"""What the views must say, worked out naively with dictionaries. A history is {edition: rows}."""

import re
from collections import defaultdict
from decimal import Decimal
from itertools import pairwise

from tests.support.releases import hash_of


def amount(text):
    return Decimal(text) if re.fullmatch(r"-?\d+(\.\d\d?)?", text) else None


def total(rows):
    parsed = [row["obligated"] for row in rows if row["obligated"] is not None]
    return sum(parsed) if parsed else None, sum(row["amount"] is not None for row in rows), len(parsed)


def memberships(history, supplier_column):
    found, last = [], {}
    for edition in sorted(history):
        for row in history[edition]:
            before = last.get(row["id"])
            label = "new" if not before else "unchanged" if before["content_hash"] == hash_of(row) else "updated"
            last[row["id"]] = {
                "award_id": row["id"],
                "edition": edition,
                "content_hash": hash_of(row),
                "supplier_id": row[supplier_column] or None,
                "obligated": amount(row["amount"]),
                "change_type": row["label"],
                "reconstructed_change": label,
                "previous_edition": before and before["edition"],
                **{name: row[name] or None for name in ("amount", "supplier", "note")},
            }
            found.append(last[row["id"]])
    return found


def grouped(rows, *names):
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in names)].append(row)
    return groups


def pick(row, *names):
    return {name: row[name] for name in names}


def latest(seen):
    kept = ("award_id", "edition", "content_hash", "supplier_id", "obligated", "amount", "note")
    return [
        pick(rows[-1], *kept) | {"first_edition": rows[0]["edition"]} for rows in grouped(seen, "award_id").values()
    ]


def updates(seen):
    pairs = (pair for rows in grouped(seen, "award_id").values() for pair in pairwise(rows))
    return [(old, new) for old, new in pairs if new["reconstructed_change"] == "updated"]


def label_counts(seen):
    counts = {
        label: sum(row["reconstructed_change"] == label for row in seen) for label in ("new", "unchanged", "updated")
    }
    disagreements = sum(row["reconstructed_change"] != row["change_type"] for row in seen)
    return counts | {"memberships": len(seen), "label_disagreements": disagreements}


def meaning(row):
    return row["amount"] if row["obligated"] is None else row["obligated"]


def figures(seen, editions):
    newest, changes = latest(seen), updates(seen)
    found = label_counts(seen) | {
        "edition": editions[-1],
        "awards": len(newest),
        "content_states": len(grouped(seen, "award_id", "content_hash")),
        "suppliers": len({row["supplier_id"] for row in newest} - {None}),
        "updated_awards": len({new["award_id"] for _, new in changes}),
        "updates_absent_from_previous_release": sum(
            editions.index(new["edition"]) - editions.index(old["edition"]) > 1 for old, new in changes
        ),
        "updates_with_same_obligation": sum(meaning(old) == meaning(new) for old, new in changes),
    }
    for name, rows in {"obligated_latest": newest, "obligated_all_memberships": seen}.items():
        found |= dict(zip((name, f"{name}_nonblank", f"{name}_parsed"), total(rows), strict=True))
    return found


def views(history, supplier_column="supplier"):
    seen, editions = memberships(history, supplier_column), sorted(history)
    supplied = [row for row in seen if row["supplier_id"]]

    def span(rows):
        return {"first_edition": rows[0]["edition"], "last_edition": rows[-1]["edition"]}

    def latest_name(rows):
        named = sorted(
            (row["edition"], row["award_id"], row["note"]) for row in rows if row["note"] and row["supplier_id"]
        )
        return named[-1][2] if named else None

    return {
        "memberships": seen,
        "latest_observed": latest(seen),
        "content_states": [
            pick(rows[0], "award_id", "content_hash", "obligated", "note")
            | span(rows)
            | {"membership_count": len(rows)}
            for rows in grouped(seen, "award_id", "content_hash").values()
        ],
        "releases": [
            {"edition": each} | label_counts([row for row in seen if row["edition"] == each]) for each in editions
        ],
        "running_totals": [
            figures([row for row in seen if row["edition"] <= each], editions[: at + 1])
            for at, each in enumerate(editions)
        ],
        "suppliers": [
            {"supplier_id": supplier, "supplier_name": latest_name(rows), "awards": len(rows)}
            | dict(zip(("obligated", "obligated_nonblank", "obligated_parsed"), total(rows), strict=True))
            for (supplier,), rows in grouped(latest(seen), "supplier_id").items()
        ],
        "supplier_history": [
            {"supplier_id": supplier, "supplier_name": name} | span(rows)
            for (supplier, name), rows in grouped(supplied, "supplier_id", "note").items()
        ],
        "award_suppliers": [pick(row, "edition", "award_id", "supplier_id") for row in supplied],
        "field_changes": [
            pick(new, "award_id", "edition", "previous_edition")
            | {"field": name, "before": old[name], "after": new[name]}
            for old, new in updates(seen)
            for name in ("amount", "supplier", "note")
            if (meaning(old) != meaning(new) if name == "amount" else old[name] != new[name])
        ],
        "unhashed_changes": [],
    }


def assert_views_match(found, history, supplier_column="supplier"):
    """`found` is a `Views`. The model has only some of each view's columns."""
    for name, expected in views(history, supplier_column).items():
        columns = ", ".join(f'"{column}"' for column in expected[0]) if expected else "*"
        rows = found.rows(f"SELECT {columns} FROM {name}")
        assert len(rows) == len(expected), name
        assert all(row in rows for row in expected), (name, rows, expected)
