"""A receipt: what went in, by which rules, and what came out. Packs and publications share its form."""

import platform
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from ledger.errors import Damaged, Refused
from ledger.log.history import uncovered_days
from ledger.model.editions import now
from ledger.model.events import Accepted, Digest, Gap, SourceFile, Trust, Window
from ledger.storage.store import file_sha256, sha256
from ledger.storage.urls import shown
from projections.engine.engine import Engine

FORMAT = 1
PACK_RECEIPT = "receipt.json"
READING_TRANSACTIONS = ("transactions", "changes")  # the views that retrievals are an input of
Kind = Literal["pack", "publication"]

_NETWORK_URL = re.compile(r"(https?|s3a?|gc?s|az|abfss?|adl)://", re.I)

_POLICIES = {
    "identity": "An award is its award_id. A content state is an award_id with a content_hash.",
    "comparison": "Each row is compared with the last state ever observed for its award, however many editions back.",
    "selection": "An award's latest observed state is its row in the newest edition that has it.",
    "absence": "Absence from a release deletes nothing. `new` means first observed, not newly awarded.",
    "amounts": "An amount is a sign, digits and at most two decimals. Anything else is NULL and counted as unparsed.",
    "totals": "Balances are cumulative, so a total takes each award once. A total of nothing is NULL.",
}
_LIMITATIONS = (
    "Only awards that appear in these releases are covered.",
    "The difference of two balances is a net change, not a transaction.",
    "A digest shows that a file is the one delivered, not that its source is complete or right.",
)


class InputFile(Struct, frozen=True):
    role: str
    name: str
    url: str  # empty unless it is public
    bytes: int
    sha256: Digest


class Input(Struct, frozen=True, kw_only=True):
    edition: str
    tag: str | None
    release_id: Digest
    trust: Trust
    window: Window | None
    generated_at: datetime | None
    schema_version: str | None
    header_sha256: Digest
    rows: int
    truncation_reason: str | None = None  # why it was accepted although it may lack rows
    files: list[InputFile]


class InputRetrieval(Struct, frozen=True):
    checkpoint: int
    retrieved_at: datetime
    source: str
    files: list[InputFile]
    truncation_reason: str | None = None


class Output(Struct, frozen=True, kw_only=True):
    # Below the receipt's own folder, wherever that is copied to.
    path: Annotated[str, Meta(pattern=r"^\w[\w.-]*(/\w[\w.-]*)?$")]
    view: str | None = None
    rows: int
    bytes: int
    sha256: Digest
    fingerprint: Digest | UnsetType = UNSET  # of the whole view's rows, in a publication
    # The name of an earlier publication's folder, if the view has not changed since, and so the file lies there.
    publication: Annotated[str, Meta(pattern=r"^\w[\w-]*$")] | UnsetType = UNSET

    @classmethod
    def of(cls, file: Path, path: str, rows: int, view: str | None = None) -> "Output":
        return cls(path=path, view=view, rows=rows, bytes=file.stat().st_size, sha256=file_sha256(file))


class Equation(Struct, frozen=True):
    """One figure, reached in two ways."""

    equation: str
    left: int | str | None
    right: int | str | None


class Evidence(Struct, frozen=True, kw_only=True):
    ledger: Digest
    feed: str
    source: str
    checkpoint: int
    head: Digest
    history_version: int
    edition: str | None
    is_cut: bool
    input_cutoff: datetime  # when the checkpoint's entry was committed
    inputs: list[Input]
    retrievals: list[InputRetrieval] = []  # of transactions, if an output reads them
    open_gaps: list[Gap]
    uncovered_days: list[Window]
    policies: dict[str, str | int]
    limitations: list[str]
    figures: dict[str, Any] = {}
    equations: list[Equation] = []
    outputs: list[Output] = []
    dropped_views: list[str] = []  # that readers are no longer led to, even if they are among the outputs


class Environment(Struct, frozen=True):
    """What may differ between two receipts of one history."""

    time: datetime
    versions: dict[str, str]


class Receipt(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    kind: Kind
    run: Environment
    evidence_sha256: Digest
    evidence: Evidence

    @classmethod
    def of(cls, kind: Kind, evidence: Evidence) -> "Receipt":
        versions = {name: version(name) for name in ("award-ledger", "duckdb", "pyarrow")}
        environment = Environment(now(), versions | {"python": platform.python_version()})
        return cls(kind=kind, run=environment, evidence_sha256=sha256(msgspec.json.encode(evidence)), evidence=evidence)

    @classmethod
    def decode(cls, key: str, data: bytes | None) -> "Receipt":
        if data is None:
            raise Damaged(key, "is missing")
        try:
            stated = msgspec.json.decode(data, type=_Versioned).format
            if stated > FORMAT:
                raise Refused(f"{key} is in format {stated}, and this award-ledger reads up to {FORMAT}. Upgrade it.")
            receipt = msgspec.json.decode(data, type=cls)
            written = msgspec.json.decode(data)["evidence"]  # with any keys that a later version added
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Damaged(key, f"is not a valid receipt ({error})") from None
        if sha256(msgspec.json.encode(written)) != receipt.evidence_sha256:
            raise Damaged(key, "does not match its own evidence_sha256")
        return receipt


class _Versioned(Struct):
    format: int


def readable_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def public_url(url: str) -> str:
    """Where a file came from, or nothing if that would show a local path or a credential."""
    return url if _NETWORK_URL.match(url) and url == shown(url) else ""


def provenance(engine: Engine, outputs: Sequence[Output] = ()) -> Evidence:
    """All that the log alone says of a history, and of the inputs to these outputs."""
    history = engine.history
    retrievals = history.retrievals if any(output.view in READING_TRANSACTIONS for output in outputs) else ()
    return Evidence(
        ledger=engine.ledger.id,
        feed=history.feed.name,
        source=history.feed.source,
        checkpoint=history.checkpoint,
        head=history.head,
        history_version=history.history_version,
        edition=history.edition,
        is_cut=history.is_cut,
        input_cutoff=engine.ledger.entry(history.checkpoint).time,
        inputs=[_input(history.loads[release.id].event) for release in history.releases],
        retrievals=[
            InputRetrieval(checkpoint, event.retrieved_at, event.source, _files(event.files), event.truncation_reason)
            for checkpoint, event in retrievals
        ],
        open_gaps=list(history.gaps),
        uncovered_days=uncovered_days(history.releases),
        policies=dict(_POLICIES),
        limitations=[*history.feed.caveats, *_LIMITATIONS],
        outputs=list(outputs),
    )


def _input(accepted: Accepted) -> Input:
    release = accepted.release
    return Input(
        edition=release.edition,
        tag=release.tag,
        release_id=release.id,
        trust=release.trust,
        window=release.window,
        generated_at=release.generated_at,
        schema_version=release.schema_version,
        header_sha256=sha256(msgspec.json.encode(release.header)),
        rows=release.rows,
        truncation_reason=accepted.truncation_reason,
        files=_files(release.files),
    )


def _files(files: Iterable[SourceFile]) -> list[InputFile]:
    return [InputFile(file.role, file.name, public_url(file.url), file.bytes, file.sha256) for file in files]
