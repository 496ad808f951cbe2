"""Read a ledger folder with none of award-ledger's code, as docs/format.md describes it.

python scripts/read_ledger.py LEDGER [CHECKPOINT]
"""

import hashlib
import json
import re
import sys
from decimal import Decimal, getcontext
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

AMOUNT = re.compile(r"[+-]?0*[0-9]{1,36}(\.[0-9]{1,2})?")


def checked(data: bytes, digest: str, name: object) -> bytes:
    if hashlib.sha256(data).hexdigest() != digest:
        sys.exit(f"{name} is damaged")
    return data


def history(ledger: Path, checkpoint: int | None) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The feed, and the releases in edition order."""
    feed: dict[str, Any] = {}
    accepted, editions, previous = {}, dict[str, str | None](), b""
    for number, path in enumerate(sorted((ledger / "log").glob("[0-9]*.json"))):
        if checkpoint is not None and number > checkpoint:
            break
        data = path.read_bytes()
        entry = json.loads(data)
        if entry["format"] not in (1, 2) or entry["number"] != number:
            sys.exit(f"{path} is of another format, or out of place")
        checked(data[: data.rindex(b',"checksum":')], entry["checksum"], path)
        if number:
            checked(previous, entry["previous"], f"The entry before {path}")
        previous, event = data, entry["event"]
        feed = event.get("feed") or feed
        if event["type"] == "accepted":
            accepted[event["release"]["id"]] = event["release"]
            editions[event["release"]["edition"]] = event["release"]["id"]
        elif event["type"] == "withdrawn":
            editions[event["edition"]] = None
        elif event["type"] == "restored":
            editions |= event["editions"]
    return feed, [accepted[release] for _, release in sorted(editions.items()) if release]


def fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def amount(text: str | None, example: str | None) -> Decimal | None:
    """`example` is how the source writes 1234.56, if the feed says."""
    if text and example and (form := re.fullmatch(r"(\D*)1(\D?)234([.,])56(\D*)", example)):
        before, separator, point, after = form.groups()
        text = text.replace(before.strip(), "", 1).replace(after.strip(), "", 1).strip()
        text = re.sub(r"^([-+(]?)\s*(.*?)\s*(\)?)$", r"\1\2\3", text)
        text = re.sub(r"^\((.*)\)$", r"-\1", text)
        thousands = r"\s+" if separator.isspace() else re.escape(separator)
        if separator and re.fullmatch(rf"[+-]?[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})*([{point}][0-9]+)?", text):
            text = re.sub(thousands, "", text)
        text = text.replace(point, ".")
    return Decimal(text) if text and AMOUNT.fullmatch(text) else None


def main(ledger: Path, checkpoint: int | None) -> None:
    feed, releases = history(ledger, checkpoint)
    latest: dict[str, str | None] = {}
    # Where each release is the whole list, an award that the newest lacks has left.
    for release in releases[-1:] if feed.get("releases") == "snapshot" else releases:
        stored = {fold(name): release["renamed"].get(name, name) for name in release["header"]}
        column = stored.get(fold(feed["columns"]["obligated"] or ""))
        for segment in release["segments"]:
            path = ledger / segment["key"]
            checked(path.read_bytes(), segment["sha256"], path)
            table = pq.ParquetFile(path).read(["award_id", *filter(None, [column])])
            latest |= {row["award_id"]: row.get(column) for row in table.to_pylist()}
    getcontext().prec = 60
    parsed = (amount(text, feed["values"].get("amount_format")) for text in latest.values())
    amounts = [each for each in parsed if each is not None]
    total = f"{sum(amounts):.2f}" if amounts else None
    print(json.dumps({"editions": len(releases), "awards": len(latest), "obligated_latest": total}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None)
