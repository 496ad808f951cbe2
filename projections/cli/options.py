"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

LedgerUrl = Annotated[str, Argument(metavar="LEDGER", help="A folder, or s3://bucket/prefix.")]
Releases = Annotated[list[str], Argument(metavar="RELEASE...", help="Releases, or folders of them.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]

AtEdition = Annotated[str | None, Option("--edition", metavar="E", help="Stop at this edition; a date covers its day.")]
AtCheckpoint = Annotated[int | None, Option("--checkpoint", metavar="N", min=0, help="As known at this log entry.")]
AtVersion = Annotated[int | None, Option("--history-version", metavar="V", min=1, help="As known in this version.")]

Pins = Annotated[Path | None, Option(metavar="FILE", help="The pins that manifests must match.")]
OfEdition = Annotated[str | None, Option("--edition", metavar="E", help="For a file that does not state its own.")]
AcceptGap = Annotated[str | None, Option(metavar="WHY", help="Record that editions before this one are missing.")]
AcceptSchema = Annotated[str | None, Option(metavar="WHY", help="Record a new schema version or header.")]
AcceptTruncated = Annotated[str | None, Option(metavar="WHY", help="Accept a file at the source's row limit.")]

Reason = Annotated[str, Option(metavar="WHY", help="Kept in the log.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the impact, and write nothing.")]
