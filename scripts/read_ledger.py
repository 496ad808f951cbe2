"""Read a ledger folder with none of award-ledger's code, as docs/format.md describes it.

python scripts/read_ledger.py LEDGER [CHECKPOINT]
"""

import hashlib
import json
import re
import sys
import unicodedata
from collections.abc import Iterator
from decimal import Decimal, localcontext
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

AMOUNT = re.compile(r"[+-]?0*[0-9]{1,36}(\.[0-9]{1,2})?")
UNMATCHED = re.compile(r"\(unmatched [0-9a-f]{16}-[0-9]+\)$")
DASH = r"[-\u2013\u2014\u2212]"

Json = dict[str, Any]


def require_digest(data: bytes, digest: str, name: object) -> None:
    if hashlib.sha256(data).hexdigest() != digest:
        sys.exit(f"{name} is damaged")


def events(ledger: Path) -> Iterator[Json]:
    """The log's events in order. Each entry is checked against its checksum and the entry before it."""
    previous = b""
    for number, path in enumerate(sorted((ledger / "log").glob("[0-9]*.json"))):
        data = path.read_bytes()
        entry = json.loads(data)
        if entry["format"] not in (1, 2, 3) or entry["number"] != number:
            sys.exit(f"{path} is of another format, or out of place")
        require_digest(data[: data.rindex(b',"checksum":')], entry["checksum"], path)
        if number > 0:
            require_digest(previous, entry["previous"], f"The entry before {path}")
        previous = data
        yield entry["event"]


def history(ledger: Path, checkpoint: int | None) -> tuple[Json, list[Json]]:
    """The feed, and the releases in edition order."""
    feed: Json = {}
    accepted: dict[str, Json] = {}  # by id, as formats 1 and 2 name the releases that they restore
    editions: dict[str, Json | None] = {}  # each one's release
    for event in islice(events(ledger), None if checkpoint is None else checkpoint + 1):
        feed = event.get("feed") or feed
        if event["type"] == "accepted":
            release = event["release"]
            accepted[release["id"]] = editions[release["edition"]] = release
        elif event["type"] == "revised":
            editions |= event["editions"]
        elif event["type"] == "withdrawn":
            editions[event["edition"]] = None
        elif event["type"] == "restored":
            editions |= {edition: accepted.get(release_id) for edition, release_id in event["editions"].items()}
    if not feed:
        sys.exit(f"There is no ledger at {ledger}")
    return feed, [release for _, release in sorted(editions.items()) if release]


def fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def column_values(ledger: Path, release: Json, column: str) -> Iterator[tuple[str, str | None]]:
    """Each award of a release, with its text in a source column. That is None if the release lacks the column."""
    stored_names = [release["renamed"].get(name, name) for name in release["header"] if fold(name) == fold(column)]
    for segment in release["segments"]:
        path = ledger / segment["key"]
        require_digest(path.read_bytes(), segment["sha256"], path)
        for row in pq.ParquetFile(path).read(["award_id", *stored_names]).to_pylist():
            yield row["award_id"], row[stored_names[0]] if stored_names else None


def is_accounting_zero(text: str, amount_format: str) -> bool:
    """A dash beside a currency sign or the format's unit, as in ` $-   `."""
    found = re.fullmatch(rf"{DASH}(.+)|(.+){DASH}", text.strip())
    if not found:
        return False
    unit = (found[1] or found[2]).strip()
    is_currency_sign = len(unit) == 1 and unicodedata.category(unit) == "Sc"
    return is_currency_sign or unit in map(str.strip, re.split(r"1.?234.560*", amount_format))


def plain_amount(text: str, amount_format: str) -> str:
    """Turn `($1,000.50)` into `-1000.50`. The format is how the source writes 1234.56."""
    if is_accounting_zero(text, amount_format):
        return "0"
    if not amount_format:
        return text
    if amount_format == "1.23456E3":
        if not re.fullmatch(r"-?[0-9](\.[0-9]+)?[eE]\+?0?1?[0-9]", text):
            return text
        return re.sub(r"(\.[0-9]{2})0+$", r"\1", f"{Decimal(text):f}")
    prefix, separator, point, padding, suffix = re.findall(r"(\D*)1(\D?)234([.,])56(0*)(\D*)", amount_format)[0]
    text = re.sub(r"^(\D*)\u2212", r"\1-", text)
    text = re.sub(rf"^([^-+(]*[{point}][0-9]{{2,}})-(\D*)$", r"-\1\2", text)
    text = text.replace(prefix.strip(), "", 1).replace(suffix.strip(), "", 1).strip()
    text = re.sub(r"^([-+(]?)\s*(.*?)\s*(\)?)$", r"\1\2\3", text)
    text = re.sub(r"^\((.*)\)$", r"-\1", text)
    thousands = r"\s+" if separator.isspace() else re.escape(separator)
    if separator and re.fullmatch(rf"[+-]?[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})*([{point}][0-9]+)?", text):
        text = re.sub(thousands, "", text)
    if padding:
        text = re.sub(rf"([{point}][0-9]{{2}})0+$", r"\1", text)
    return text.replace(point, ".")


def totals(ledger: Path, checkpoint: int | None = None) -> Json:
    """Some figures of `award-ledger summary`."""
    feed, releases = history(ledger, checkpoint)
    latest: dict[str, str | None] = {}
    for release in releases:
        if feed.get("releases") == "snapshot":  # each release is the whole list, so an award that it lacks has left
            latest.clear()
        latest.update(column_values(ledger, release, feed["columns"]["obligated"] or ""))

    texts = [plain_amount(text, feed["values"].get("amount_format") or "") for text in latest.values() if text]
    amounts = [Decimal(text) for text in texts if AMOUNT.fullmatch(text)]
    with localcontext(prec=60):
        total = f"{sum(amounts):.2f}" if amounts else None
    figures = {"editions": len(releases), "awards": len(latest), "obligated_latest": total}
    if feed.get("keys", {}).get("repeated") == "keep":
        figures["unmatched"] = sum(bool(UNMATCHED.search(award_id)) for award_id in latest)
    return figures


if __name__ == "__main__":
    print(json.dumps(totals(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else None)))
