"""The right figures for a history, worked out from its files in the plainest way."""

import csv
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tests.corpus.awards import OBLIGATED, cents, dollars
from tests.corpus.publisher import AWARD_FILE


def figures(releases: Iterable[Path]) -> dict[str, dict[str, Any]]:
    """What a history of these releases, in this order, must report after each edition."""
    latest: dict[str, tuple[str, str, str]] = {}
    states, changed, previous_ids = set(), set(), set()
    n: Counter[str] = Counter()
    by_edition = {}
    for release in releases:
        ids = set()
        with (release / AWARD_FILE).open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                key, digest, amount = row["award_id"], row["content_hash"], row[OBLIGATED]
                before = latest.get(key)
                label = "new" if before is None else "unchanged" if before[0] == digest else "updated"
                n[label] += 1
                n["disagreements"] += label != row["change_type"]
                if before is not None and label == "updated":
                    changed.add(key)
                    n["skipped"] += key not in previous_ids
                    n["same_amount"] += before[1] == amount
                n["appended"] += cents(amount or "0")
                n["latest"] += cents(amount or "0") - (cents(before[1] or "0") if before else 0)
                n["nonblank"] += bool(amount) - bool(before and before[1])
                latest[key] = digest, amount, row["supplier_id"]
                states.add((key, digest))
                ids.add(key)
        previous_ids = ids
        by_edition[json.loads((release / "manifest.json").read_bytes())["target_date"]] = {
            "memberships": n["new"] + n["unchanged"] + n["updated"],
            "content_states": len(states),
            "awards": len(latest),
            "new": n["new"],
            "unchanged": n["unchanged"],
            "updated": n["updated"],
            "updated_awards": len(changed),
            "updates_absent_from_previous_release": n["skipped"],
            "updates_with_same_obligation": n["same_amount"],
            "label_disagreements": n["disagreements"],
            "suppliers": len({supplier for _, _, supplier in latest.values() if supplier}),
            "obligated_all_memberships": dollars(n["appended"]),
            "obligated_latest": dollars(n["latest"]),
            "obligated_latest_nonblank": n["nonblank"],
        }
    return by_edition
