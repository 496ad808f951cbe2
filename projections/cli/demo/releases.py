"""Synthetic releases in the `webtruffle` layout. Every name and amount is invented, and the same on every run."""

import csv
import io
import json
from collections import Counter
from pathlib import Path
from random import Random

from ledger.model.editions import day_after
from ledger.model.feeds.feed import LABELS
from ledger.storage.store import sha256

Row = dict[str, str]

EDITIONS = [day_after("2026-08-24", days) for days in range(6)]
HALVED = "CONT_AWD_DEMO0001"  # award 0: in the first edition, and then only on the day that it is halved
_HALVED_ON = 3
_TRADES = ["Roofing", "Logistics", "Marine Repair", "Data Systems", "Medical Supply", "Forestry", "Avionics", "Paving"]
_AGENCIES = ["Department of Samples", "Bureau of Examples", "Office of Placeholders"]
_WORK = ["Annual maintenance", "Spare parts", "Site survey", "Software renewal", "Training", "Emergency repair"]


def write_releases(folder: Path) -> None:
    """Each has some awards of the one before, some that were modified, and some new ones."""
    rng = Random(2026)
    awards: list[Row] = []  # as they stand, by number
    hashes: dict[str, str] = {}  # as last published, by id
    previous: list[int] = []
    for day, edition in enumerate(EDITIONS):
        overlap = rng.sample(previous, len(previous) // 3)
        modified = rng.sample(range(1, len(awards)), 6 + 2 * day) if awards else []
        for number in modified:
            awards[number] = _modified(awards[number], edition, rng)
        fresh = range(len(awards), len(awards) + rng.randrange(30, 50))
        awards += [_award(number, edition, rng) for number in fresh]
        if day == _HALVED_ON:
            awards[0] = awards[0] | {"total_obligated_amount_usd": "27500.00", "last_modified_date": edition}
        previous = sorted({*overlap, *modified, *fresh} - {0})
        numbers = [0, *previous] if day in (0, _HALVED_ON) else previous
        _write(folder / edition, edition, [_labelled(awards[number], hashes) for number in numbers])


def _award(number: int, edition: str, rng: Random) -> Row:
    dollars = int(rng.lognormvariate(11.5, 1.3)) if number else 55_000
    return {
        "award_id": f"CONT_AWD_DEMO{number + 1:04d}",
        "piid": f"DEMO{number + 1:04d}",
        "description": f"{rng.choice(_WORK)} (synthetic)",
        "awarding_agency_name": rng.choice(_AGENCIES),
        "source_url": f"https://example.com/award/CONT_AWD_DEMO{number + 1:04d}",
        "last_modified_date": edition,
        "performance_current_end_date": day_after(edition, 365),
        "total_obligated_amount_usd": f"{dollars}.00",
        "total_outlay_amount_usd": rng.choice(["", f"{dollars // 3}.00"]),
        "current_total_value_of_award_usd": f"{dollars}.00",
        "potential_total_value_of_award_usd": f"{dollars * rng.randint(1, 3)}.00",
        **_supplier(rng),
    }


def _supplier(rng: Random) -> Row:
    number = rng.randrange(len(_TRADES))
    uei, name = f"DEMO{number:08d}", f"Example {_TRADES[number]} LLC"
    return {
        "supplier_id": f"uei:{uei}",
        "supplier_id_scheme": "uei",
        "recipient_name": name,
        "recipient_uei": uei,
        "recipient_cage_code": f"0DEM{number}",
        "recipient_parent_name": name,
        "recipient_parent_uei": uei,
    }


def _modified(award: Row, edition: str, rng: Random) -> Row:
    dollars = int(award["total_obligated_amount_usd"].removesuffix(".00"))
    days = 90 if dollars % 4 else -120
    changes = [
        {"total_obligated_amount_usd": f"{dollars * rng.choice([70, 90, 120, 150]) // 100}.00"},
        {"performance_current_end_date": day_after(award["performance_current_end_date"], days)},
        {"description": f"{rng.choice(_WORK)}, amended (synthetic)"},
        _supplier(rng),
    ]
    return award | rng.choices(changes, weights=[4, 4, 2, 1])[0] | {"last_modified_date": edition}


def _labelled(award: Row, hashes: dict[str, str]) -> Row:
    """With the publisher's hash and label. It notes the hash in `hashes`."""
    before = hashes.get(award["award_id"])
    digest = sha256(json.dumps(award).encode())
    hashes[award["award_id"]] = digest
    if before is None:
        label = "new"
    elif before == digest:
        label = "unchanged"
    else:
        label = "updated"
    return award | {"content_hash": digest, "change_type": label}


def _write(folder: Path, edition: str, rows: list[Row]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    files = {
        "us-federal-contract-awards.csv": text.getvalue().encode(),
        "schema.json": json.dumps({"fields": [{"name": name} for name in rows[0]]}).encode(),
    }
    labels = Counter(row["change_type"] for row in rows)
    manifest = {
        "dataset_id": "us-federal-contract-awards",
        "schema_version": "1.0",
        "target_date": edition,
        "generated_at": f"{day_after(edition)}T06:00:00Z",
        "source_window": {"start": day_after(edition, -2), "end": edition},
        "source_health": {"status": "ok"},
        "record_count": len(rows),
        "change_counts": {label: labels[label] for label in LABELS},
        "files": {name: {"bytes": len(data), "sha256": sha256(data)} for name, data in files.items()},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in (files | {"manifest.json": json.dumps(manifest, indent=2).encode()}).items():
        (folder / name).write_bytes(data)
