"""Exporting the evidence pack: its tables as CSV, then the receipt."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ledger.errors import Refused, Unavailable, WrongUsage
from ledger.storage.local import LocalStore
from ledger.storage.store import file_sha256
from ledger.storage.urls import Url, local_path, shown
from projections import formats
from projections.evidence.equations import equations
from projections.evidence.receipt import PACK_RECEIPT, Evidence, Output, Receipt, provenance, readable_json
from projections.evidence.sorting import by_award
from projections.evidence.tables import REVIEW_ORDER, tables
from projections.publishing.target import require_apart
from projections.summary import summary
from projections.views import Views

REVIEW_LIMIT = 1000
_STATED_ELSEWHERE = {*Evidence.__struct_fields__, "caveats"}
_CSV_POLICY = "UTF-8. An empty field is NULL. Text that a spreadsheet would run as a formula has ' put before it."


class Pack(Struct, frozen=True, kw_only=True):
    status: Literal["exported", "unchanged"]
    folder: str
    receipt: Receipt


def export(views: Views, folder: Url, *, review_limit: int = REVIEW_LIMIT) -> Pack:
    """Write the pack to a folder. No file there is replaced: one of ours must already have the same bytes."""
    path = local_path(folder)
    if path is None:
        raise WrongUsage(f"A pack is written to a local folder, not to {shown(str(folder))}. Copy it there afterwards.")
    if review_limit < 0:
        raise WrongUsage("The review limit cannot be negative.")
    if path.exists() and not path.is_dir():
        raise WrongUsage(f"{path} is a file. Give a folder for the pack.")
    store = LocalStore(path)
    require_apart(store, views.ledger.context.store)
    evidence = provenance(views)
    review: dict[str, str | int] = {"review_limit": review_limit, "review_order": REVIEW_ORDER, "csv": _CSV_POLICY}
    evidence = replace(evidence, policies=evidence.policies | review)
    earlier = _earlier_receipt(store, evidence)
    try:
        path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".exporting-", dir=path) as staging:
            evidence = _stage(views, Path(staging), evidence, review_limit)
            if earlier and earlier.evidence.outputs != evidence.outputs:
                raise _occupied(path / PACK_RECEIPT, "lists other files than this version of award-ledger writes")
            moved = _move(evidence.outputs, Path(staging), path)
    except OSError as error:
        raise Unavailable(f"Could not write the pack in {path}: {error.strerror or error}.") from error
    receipt = earlier or Receipt.of("pack", evidence)
    if not earlier:
        with formats.replacing(path / PACK_RECEIPT) as file:
            file.write(readable_json(receipt))
    return Pack(status="exported" if moved or not earlier else "unchanged", folder=str(path), receipt=receipt)


def _earlier_receipt(store: LocalStore, evidence: Evidence) -> Receipt | None:
    if (data := store.read(PACK_RECEIPT)) is None:
        return None
    receipt = Receipt.decode(str(store.path(PACK_RECEIPT)), data)
    found, wanted = (
        (each.head, each.edition, each.policies.get("review_limit")) for each in (receipt.evidence, evidence)
    )
    if found != wanted:
        point = f"checkpoint {receipt.evidence.checkpoint}, edition {found[1]}, review limit {found[2]}"
        raise _occupied(store.path(PACK_RECEIPT), f"is the receipt of another pack ({point})")
    return receipt


def _stage(views: Views, staging: Path, evidence: Evidence, review_limit: int) -> Evidence:
    figures = {name: value for name, value in summary(views).items() if name not in _STATED_ELSEWHERE}
    held = equations(views, figures)
    outputs = []
    for name, select in tables(views.scan, review_limit).items():
        relation, path = views.query(select), staging / name
        with views.working(f"Writing {name}"), path.open("wb") as file:
            rows = formats.write(relation, "csv", file)
        outputs.append(_described(path, rows))
    outputs.append(_write_latest_observed(views, staging))
    return replace(evidence, figures=msgspec.to_builtins(figures), equations=held, outputs=outputs)


def _write_latest_observed(views: Views, staging: Path) -> Output:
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


def _move(outputs: list[Output], staging: Path, folder: Path) -> list[str]:
    for output in outputs:
        if (path := folder / output.path).exists() and file_sha256(path) != output.sha256:
            raise _occupied(path, "exists with other content")
    absent = [output.path for output in outputs if not (folder / output.path).exists()]
    for name in absent:
        (staging / name).replace(folder / name)
    return absent


def _occupied(path: Path, why: str) -> Refused:
    return Refused(f"{path} {why}. Evidence is never overwritten: export to another folder.")
