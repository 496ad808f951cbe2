"""What the log records. These structs are the storage format: see `docs/format.md`."""

import hashlib
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import asdict

from ledger.errors import Refused
from ledger.model.feeds.feed import Feed

Action = Literal["append", "backfill", "replace"]
RevisingAction = Literal["backfill", "replace", "withdraw", "restore", "correct-feed"]
FileRole = Literal["manifest", "schema", "awards", "zip", "gzip", "transactions", "replies"]
Form = Literal["csv", "json"]
Trust = Literal["pinned", "first-sight", "unpinned"]
Digest = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
Example = dict[str, str | int | None]  # of a fault: where it is, and the values there


class Record(Struct, frozen=True, kw_only=True):
    pass


class Stored(Record, frozen=True, kw_only=True):
    """An object in the store."""

    key: Annotated[str, Meta(pattern=r"^[a-z]+/[0-9a-f]{64}\.[a-z]+$")]
    bytes: int
    sha256: Digest

    @classmethod
    def of(cls, path: Path, folder: str, **fields: int) -> Self:
        """What a local file will be in a folder of the store."""
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return cls(key=f"{folder}/{digest}{path.suffix}", bytes=path.stat().st_size, sha256=digest, **fields)


class Segment(Stored, frozen=True, kw_only=True):
    rows: int


class SourceFile(Record, frozen=True, kw_only=True):
    """A file as it was delivered. What was unpacked from a zip or a gzip has no `raw` object of its own."""

    role: FileRole
    name: str
    url: str
    bytes: int
    sha256: Digest
    raw: Stored | None = None


class Commit(Record, frozen=True, kw_only=True):
    """Where in a git repository a release was found."""

    id: str
    time: datetime  # the committer's, which is the edition unless that would misorder the versions
    blob: str  # git's id for the file's content


class Window(Record, frozen=True, kw_only=True):
    """The days, both included, whose modifications a release covers."""

    start: str
    end: str


class Recipe(Record, frozen=True, kw_only=True):
    """The columns that the ledger's own content hash covers."""

    version: int = 1
    columns: tuple[str, ...]
    sparse: bool = False  # as in JSON, a column that the release lacks is blank, and blanks are left out of the hash


class Release(Record, frozen=True, kw_only=True):
    id: Digest
    edition: str
    tag: str | None = None
    commit: Commit | None = None
    trust: Trust
    window: Window | None = None
    request: dict[str, Any] | None = None  # what was asked of the source, where we asked
    generated_at: datetime | None = None
    downloaded_at: datetime
    source_health: str | None = None
    schema_version: str | None = None
    form: Form = "csv"
    header: tuple[str, ...]
    renamed: dict[str, str] = {}  # columns that have another name in the segments
    recipe: Recipe | None = None  # None where the publisher hashes, and in format 1: see `Accepted.recipe`
    rows: int
    repeated_rows: int = 0  # no update of an earlier row of their key, and so not among `rows`
    unmatched_rows: int = 0  # among `rows`
    spaced: bool = False  # a space followed each delimiter, and was taken as part of it
    has_line_end: bool | None = None  # after the last row of each part. None before format 3
    unparsed_amounts: int = 0
    unparsed_dates: int | None = None  # None before format 3
    known_values: dict[str, int] = {}  # how many are neither blank nor unparsed, in each role's column
    spellings: dict[str, str] = {}  # how columns spell their values, to notice a file that was rewritten
    files: tuple[SourceFile, ...]
    segments: tuple[Segment, ...]

    @property
    def content(self) -> object:
        """Equal for two releases with the same stored rows. The id alone says only that the files are the same."""
        return self.id, self.segments, self.recipe


class LabelCounts(Record, frozen=True, kw_only=True):
    """Reconstructed labels, as the history stood when a release came in."""

    new: int
    unchanged: int
    updated: int
    disagreements: int
    left: int | None = None  # these two only in a snapshot feed
    returned: int | None = None


class Gap(Record, frozen=True, kw_only=True):
    """Editions are missing between `after` and `before`; if `skipped`, edition `before` is one of them."""

    after: str | None
    before: str
    reason: str
    skipped: bool = False


class SchemaChange(Record, frozen=True, kw_only=True):
    reason: str
    difference: str


class Fault(Record, frozen=True):
    """What is wrong with a release: the reason for its quarantine."""

    cause: str
    message: str
    counts: dict[str, int] = {}
    examples: tuple[Example, ...] = ()


class Faulty(Refused):
    """Raised by a check. The loader records the fault in a quarantine, and then raises `errors.Quarantined`.

    Where nothing is recorded, as in drafting a feed, this is itself the refusal.
    """

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault


class Created(Record, frozen=True, kw_only=True, tag="created"):
    feed: Feed


class Decisions(Record, frozen=True, kw_only=True):
    """How a release compared with the history when it came in, and what the operator let through."""

    labels: LabelCounts
    gap: Gap | None = None
    closes_gap: str | None = None  # the `before` of an open gap
    schema_change: SchemaChange | None = None
    truncation_reason: str | None = None
    older_reason: str | None = None  # why it was accepted although its modification dates went back


class Accepted(Decisions, frozen=True, kw_only=True, tag="accepted"):
    """Since format 3, only an append is an event of its own. Other actions are part of a `Revised`."""

    action: Action
    reason: str | None = None
    release: Release
    recipe: Recipe | None = None  # format 1 has one, with its first release, for all that have none of their own

    @property
    def releases(self) -> list[Release]:
        return [self.release]

    @property
    def decisions(self) -> Decisions:
        return Decisions(**{name: getattr(self, name) for name in Decisions.__struct_fields__})


class Revised(Record, frozen=True, kw_only=True, tag="revised"):
    """Begins a history version. It states its result, so that a reader needs no earlier version at hand."""

    action: RevisingAction
    reason: str
    editions: dict[str, Release | None] = {}  # each edition that changes: its release from now on, or none
    feed: Feed | None = None
    decisions: dict[str, Decisions] = {}  # for each edition that a backfill or a replace brings
    gaps: tuple[Gap, ...] | None = None  # all that are open afterwards, unless the decisions say it all
    reopened: tuple[str, ...] = ()  # editions that go back into quarantine
    version: int | None = None  # the history version that a restore goes back to
    undoes: int | None = None  # or the checkpoint of the one revision that it undoes

    @property
    def releases(self) -> list[Release]:
        return [release for release in self.editions.values() if release]

    @property
    def accepted(self) -> list[Accepted]:
        action: Action = "replace" if self.action == "replace" else "backfill"
        return [
            Accepted(action=action, reason=self.reason, release=release, **asdict(self.decisions[release.edition]))
            for release in self.releases
            if release.edition in self.decisions
        ]


class Quarantined(Record, frozen=True, kw_only=True, tag="quarantined"):
    """A release was refused for a fault. Its files are kept, and the history is unchanged."""

    edition: str
    release_id: Digest
    fault: Fault
    files: tuple[SourceFile, ...]
    commit: Commit | None = None


class Dismissed(Record, frozen=True, kw_only=True, tag="dismissed"):
    """An edition's quarantined releases are given up, and its accepted one stays."""

    reason: str
    edition: str


class GapClosed(Record, frozen=True, kw_only=True, tag="gap_closed"):
    reason: str
    edition: str  # the backfilled edition that filled it
    before: str


class Retrieved(Record, frozen=True, kw_only=True, tag="retrieved"):
    """The actions of some awards, as the source had them at one time. See `docs/format.md`."""

    source: Literal["file", "api"]
    retrieved_at: datetime
    awards: int
    transactions: int
    unparsed_amounts: int = 0
    unknown_awards: tuple[str, ...] = ()  # that the API said it does not have
    truncation_reason: str | None = None
    files: tuple[SourceFile, ...]
    segments: tuple[Segment, ...]


Event = Created | Accepted | Revised | Quarantined | Dismissed | GapClosed | Retrieved


def objects_of(event: Record) -> list[Stored]:
    """Every object that an event, or a release, names."""
    match event:
        case Accepted() | Revised():
            return [stored for release in event.releases for stored in objects_of(release)]
        case Quarantined(files=files):
            return [file.raw for file in files if file.raw]
        case Release(files=files, segments=segments) | Retrieved(files=files, segments=segments):
            return [*(file.raw for file in files if file.raw), *segments]
    return []
