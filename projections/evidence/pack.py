"""Exporting the evidence pack: its tables as CSV, then the receipt."""

from collections.abc import Iterable
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

import duckdb
import msgspec
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger.errors import Refused, Unavailable, WrongUsage, listed
from ledger.storage.store import file_sha256
from ledger.storage.urls import Url
from projections.evidence.equations import equations
from projections.evidence.sorting import by_award
from projections.evidence.tables import REVIEW_ORDER, tables
from projections.publishing.receipt import PACK_RECEIPT, Evidence, Output, Receipt, provenance, readable_json
from projections.results import formats
from projections.results.display import Tabular, relation_of
from projections.scanning.steps import Steps
from projections.summary import summary

if TYPE_CHECKING:
    from projections.views import Views

TABLES_VERSION = 3  # raise it when the same history would give other bytes
_STAGING = ".exporting-"
_FILES = {"path": pa.string(), "rows": pa.int64(), "bytes": pa.int64(), "sha256": pa.string()}
_STATED_ELSEWHERE = {*Evidence.__struct_fields__, "caveats"}
_CSV_POLICY = "UTF-8. An empty field is NULL. Text that a spreadsheet would run as a formula has ' put before it."


class Pack(Tabular, Struct, frozen=True, kw_only=True):
    status: Literal["exported", "unchanged"]
    folder: str
    receipt: Receipt

    main_columns = "path", "rows", "bytes"

    def caption(self) -> str:
        evidence = self.receipt.evidence
        point = f"checkpoint {evidence.checkpoint} (edition {evidence.edition or 'none'})"
        if self.status == "exported":
            return f"Exported {point} to {self.folder}."
        return f"{self.folder} already has {point}, and its files match its receipt. Nothing changed."

    def relation(self) -> duckdb.DuckDBPyRelation:
        """A row for each file."""
        return relation_of(map(asdict, self.receipt.evidence.outputs), _FILES)


def export(views: "Views", folder: Url, *, review_limit: int = 1000) -> Pack:
    """Write the pack to a folder. No file there is replaced: one of ours must already have the same bytes."""
    engine = views.engine
    engine.require_lasting("export")
    path = formats.output_folder(folder)
    if review_limit < 0:
        raise WrongUsage("The review limit cannot be negative.")
    evidence = provenance(engine)
    policies: dict[str, str | int] = {
        "review_limit": review_limit,
        "review_order": REVIEW_ORDER,
        "csv": _CSV_POLICY,
        "tables_version": TABLES_VERSION,
    }
    try:
        return _export(views, path, replace(evidence, policies=evidence.policies | policies), review_limit)
    except OSError as error:
        raise Unavailable(f"Could not write the pack in {path}: {error.strerror or error}.") from error


def _export(views: "Views", folder: Path, evidence: Evidence, review_limit: int) -> Pack:
    earlier = _earlier_receipt(folder / PACK_RECEIPT, evidence)
    folder.mkdir(parents=True, exist_ok=True)
    for abandoned in folder.glob(f"{_STAGING}*"):  # by an export that was killed
        rmtree(abandoned, ignore_errors=True)
    # Staged on the pack's own disk, so that each file appears whole.
    with TemporaryDirectory(prefix=_STAGING, dir=folder) as name:
        staging = Path(name)
        evidence = _stage(views, staging, evidence, review_limit)
        if earlier:
            _require_agreement(folder / PACK_RECEIPT, earlier.evidence, evidence)
            receipt = earlier
            absent = _absent(earlier.evidence.outputs, evidence.outputs, folder)
        else:
            receipt = Receipt.of("pack", evidence)
            (staging / PACK_RECEIPT).write_bytes(readable_json(receipt))
            absent = [*_absent(evidence.outputs, evidence.outputs, folder), PACK_RECEIPT]  # the receipt comes last
        for file in absent:
            (staging / file).replace(folder / file)
    return Pack(status="exported" if absent else "unchanged", folder=str(folder), receipt=receipt)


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
    """Under one `TABLES_VERSION` the files must be the same. Under another, the figures still must."""
    if earlier.policies.get("tables_version") == TABLES_VERSION and earlier.outputs != fresh.outputs:
        raise _occupied(path, "lists other files than this version of award-ledger writes")
    if differing := [name for name, value in earlier.figures.items() if fresh.figures.get(name, value) != value]:
        raise _occupied(path, f"has other figures than the ledger gives, for {listed(differing)}")


def _stage(views: "Views", staging: Path, evidence: Evidence, review_limit: int) -> Evidence:
    """Write the tables, and return the evidence with its figures, equations and outputs filled in."""
    engine = views.engine
    figures = {name: value for name, value in summary(views).items() if name not in _STATED_ELSEWHERE}
    reconciled = equations(engine, figures)
    outputs = []
    for name, select in tables(Steps(engine.scan, engine.scan.releases), review_limit).items():
        relation = engine.query(select)
        with engine.working(f"Writing {name}"):
            outputs.append(_write_csv(staging / name, *formats.record_batches(relation)))
    with engine.working("Writing latest_observed.csv"):
        outputs.append(_write_csv(staging / "latest_observed.csv", *by_award(engine, "latest_observed", staging)))
    as_written = msgspec.json.decode(msgspec.json.encode(figures))  # so that they compare with an earlier receipt's
    return replace(evidence, figures=as_written, equations=reconciled, outputs=outputs)


def _write_csv(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Output:
    with path.open("wb") as file:
        rows = formats.write_batches(schema, batches, "csv", file)
    return Output.of(path, path.name, rows)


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
