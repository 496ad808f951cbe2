"""Exporting the evidence pack: its tables as CSV, then the receipt."""

from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ledger.errors import Refused, Unavailable, WrongUsage, listed
from ledger.storage.apart import require_apart
from ledger.storage.store import file_sha256
from ledger.storage.urls import Url, local_path, shown
from projections import formats
from projections.base import BaseViews
from projections.evidence.equations import equations
from projections.evidence.sorting import by_award
from projections.evidence.tables import REVIEW_ORDER, tables
from projections.publishing.receipt import PACK_RECEIPT, Evidence, Output, Receipt, provenance, readable_json
from projections.summary import summary

REVIEW_LIMIT = 1000
TABLES_VERSION = 2  # raise it when the same history would give other bytes
_STAGING = ".exporting-"
_STATED_ELSEWHERE = {*Evidence.__struct_fields__, "caveats"}
_CSV_POLICY = "UTF-8. An empty field is NULL. Text that a spreadsheet would run as a formula has ' put before it."


class Pack(Struct, frozen=True, kw_only=True):
    status: Literal["exported", "unchanged"]
    folder: str
    receipt: Receipt


def export(views: BaseViews, folder: Url, *, review_limit: int = REVIEW_LIMIT) -> Pack:
    """Write the pack to a folder. No file there is replaced: one of ours must already have the same bytes."""
    path = local_path(folder)
    if path is None:
        raise WrongUsage(f"A pack is written to a local folder, not to {shown(str(folder))}. Copy it there afterwards.")
    if review_limit < 0:
        raise WrongUsage("The review limit cannot be negative.")
    if path.exists() and not path.is_dir():
        raise WrongUsage(f"{path} is a file. Give a folder for the pack.")
    require_apart(path)
    evidence = provenance(views)
    policies: dict[str, str | int] = {
        "review_limit": review_limit,
        "review_order": REVIEW_ORDER,
        "csv": _CSV_POLICY,
        "tables_version": TABLES_VERSION,
    }
    evidence = replace(evidence, policies=evidence.policies | policies)
    try:
        earlier = _earlier_receipt(path / PACK_RECEIPT, evidence)
        path.mkdir(parents=True, exist_ok=True)
        for abandoned in path.glob(f"{_STAGING}*"):  # by a run that was killed
            rmtree(abandoned, ignore_errors=True)
        # Staged on the pack's own disk, so that each file appears whole.
        with TemporaryDirectory(prefix=_STAGING, dir=path) as name:
            staging = Path(name)
            evidence = _stage(views, staging, evidence, review_limit)
            if earlier:
                _require_agreement(path / PACK_RECEIPT, earlier.evidence, evidence)
            receipt = earlier or Receipt.of("pack", evidence)
            absent = _absent(receipt.evidence.outputs, evidence.outputs, path)
            if not earlier:
                (staging / PACK_RECEIPT).write_bytes(readable_json(receipt))
                absent.append(PACK_RECEIPT)
            for file in absent:
                (staging / file).replace(path / file)
    except OSError as error:
        raise Unavailable(f"Could not write the pack in {path}: {error.strerror or error}.") from error
    return Pack(status="exported" if absent else "unchanged", folder=str(path), receipt=receipt)


def _earlier_receipt(path: Path, wanted: Evidence) -> Receipt | None:
    if not path.exists():
        return None
    receipt = Receipt.decode(str(path), path.read_bytes())
    found, limit = receipt.evidence, receipt.evidence.policies.get("review_limit")
    if (found.head, found.edition, limit) != (wanted.head, wanted.edition, wanted.policies["review_limit"]):
        point = f"checkpoint {found.checkpoint}, edition {found.edition}, review limit {limit}"
        raise _occupied(path, f"is the receipt of another pack ({point})")
    return receipt


def _require_agreement(path: Path, earlier: Evidence, fresh: Evidence) -> None:
    """The same tables have the same bytes. Those of another version still have the same figures."""
    if earlier.policies.get("tables_version") == TABLES_VERSION and earlier.outputs != fresh.outputs:
        raise _occupied(path, "lists other files than this version of award-ledger writes")
    if differing := [name for name, value in earlier.figures.items() if fresh.figures.get(name, value) != value]:
        raise _occupied(path, f"has other figures than the ledger gives, for {listed(differing)}")


def _stage(views: BaseViews, staging: Path, evidence: Evidence, review_limit: int) -> Evidence:
    figures = {name: value for name, value in summary(views).items() if name not in _STATED_ELSEWHERE}
    held = equations(views, figures)
    outputs = []
    for name, select in tables(views.projecting.steps(), review_limit).items():
        relation, path = views.query(select), staging / name
        with views.working(f"Writing {name}"), path.open("wb") as file:
            rows = formats.write(relation, "csv", file)
        outputs.append(_described(path, rows))
    outputs.append(_write_latest_observed(views, staging))
    return replace(evidence, figures=msgspec.json.decode(msgspec.json.encode(figures)), equations=held, outputs=outputs)


def _write_latest_observed(views: BaseViews, staging: Path) -> Output:
    path, rows = staging / "latest_observed.csv", 0
    with views.working(f"Writing {path.name}"), path.open("wb") as file:
        schema, batches = by_award(views, "latest_observed", staging)
        with formats.csv_writer(file, schema) as write_batch:
            for batch in batches:
                write_batch(batch)
                rows += len(batch)
    return _described(path, rows)


def _described(path: Path, rows: int) -> Output:
    return Output(path=path.name, rows=rows, bytes=path.stat().st_size, sha256=file_sha256(path))


def _absent(wanted: list[Output], staged: list[Output], folder: Path) -> list[str]:
    """The files to move into the folder. Those that it has must be right."""
    absent = []
    for output in wanted:
        path = folder / output.path
        if path.exists():
            if file_sha256(path) != output.sha256:
                raise _occupied(path, "exists with other content")
        elif output in staged:
            absent.append(output.path)
        else:
            raise _occupied(path, "is missing, and this version of award-ledger writes it differently")
    return absent


def _occupied(path: Path, why: str) -> Refused:
    return Refused(f"{path} {why}. Evidence is never overwritten: export to another folder.")
