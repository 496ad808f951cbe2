"""Releases of four columns, written row by row, for the two feeds of tests/feeds."""

import csv
import hashlib
import io
import json
from pathlib import Path

FEEDS = Path(__file__).parent.parent / "feeds"
MANIFESTED = FEEDS / "manifested.toml"
PLAIN = FEEDS / "plain.toml"
NASA = FEEDS / "nasa.toml"


def award(award_id, amount="1.00", supplier="S1", note="", **more):
    return {"id": award_id, "amount": amount, "supplier": supplier, "note": note, **more}


def to_csv(rows, header=None):
    text = io.StringIO()
    writer = csv.DictWriter(text, header or [*(rows[0] if rows else award(""))], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def plain_file(folder, edition, rows):
    """A release of the `plain` feed. `rows` may be the file's bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"awards_{edition}.csv"
    path.write_bytes(rows if isinstance(rows, bytes) else to_csv(rows))
    return path


def hash_of(row):
    return hashlib.sha256(json.dumps([row["amount"], row["supplier"], row["note"]]).encode()).hexdigest()[:12]


def manifested(folder, edition, rows, /, **declared):
    """A release of the `manifested` feed, pinned in `folder / "pins.toml"`. Rows come with their `label`."""
    rows = [row | {"hash": hash_of(row)} for row in rows]
    data = to_csv(rows, None if rows else [*award(""), "label", "hash"])
    files = {"awards.csv": {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}}
    manifest = json.dumps(
        {"day": edition, "rows": len(rows), "from": edition, "to": edition, "files": files} | declared
    )
    release = folder / edition
    release.mkdir(parents=True, exist_ok=True)
    (release / "awards.csv").write_bytes(data)
    (release / "manifest.json").write_text(manifest)
    with (folder / "pins.toml").open("a") as pins:
        digest = hashlib.sha256(manifest.encode()).hexdigest()
        pins.write(f'[[release]]\ntag = "{edition}"\nbytes = {len(manifest)}\nsha256 = "{digest}"\n')
    return release


class Publisher:
    """Labels each row against all that it has published, whether or not the ledger took it."""

    def __init__(self, folder):
        self.folder = folder
        self.pins = folder / "pins.toml"
        self.seen = {}

    def label(self, rows):
        labelled = []
        for row in rows:
            before, self.seen[row["id"]] = self.seen.get(row["id"]), hash_of(row)
            label = "new" if before is None else "unchanged" if before == hash_of(row) else "updated"
            labelled.append(row | {"label": row.get("label", label)})
        return labelled

    def publish(self, edition, *rows, **declared):
        return manifested(self.folder, edition, self.label(rows), **declared)
