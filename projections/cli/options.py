"""The arguments and options that commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, TypedDict, is_typeddict

from typer import Argument, Option

LedgerUrl = Annotated[str, Argument(metavar="LEDGER", help="A folder, or s3://bucket/prefix.")]
Releases = Annotated[list[str], Argument(metavar="RELEASE...", help="Releases, or folders of them.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]

AtEdition = Annotated[str | None, Option("--edition", metavar="E", help="Stop at this edition; a date covers its day.")]
AtCheckpoint = Annotated[int | None, Option("--checkpoint", metavar="N", min=0, help="As known at this log entry.")]
AtVersion = Annotated[int | None, Option("--history-version", metavar="V", min=1, help="As known in this version.")]
AtTime = Annotated[str | None, Option("--as-of", metavar="TIME", help="As known at this time; UTC if it has no zone.")]

FROM = Option("--from", metavar="POINT", help="An edition, checkpoint:N, as-of:TIME, or a span such as 7d.")
Signals = Annotated[list[str] | None, Option(metavar="NAME", help="Such as cut, left or terminated; or any.")]
Suppliers = Annotated[list[str] | None, Option(metavar="TEXT", help="Part of a supplier's name, or its id.")]
Agencies = Annotated[list[str] | None, Option(metavar="TEXT", help="Part of an agency's name.")]
Awards = Annotated[list[str] | None, Option(metavar="ID", help="An award id, or a PIID.")]
Watch = Annotated[Path | None, Option(metavar="FILE", help="Awards and suppliers, one on each line.")]

Pins = Annotated[Path | None, Option(metavar="FILE", help="The pins that manifests must match.")]
OfEdition = Annotated[str | None, Option("--edition", metavar="E", help="For a file that does not state its own.")]
AcceptGap = Annotated[str | None, Option(metavar="WHY", help="Record that editions before this one are missing.")]
AcceptSchema = Annotated[str | None, Option(metavar="WHY", help="Record a new schema version or header.")]
AcceptTruncated = Annotated[str | None, Option(metavar="WHY", help="Accept a release that seems cut short.")]
AcceptOlder = Annotated[str | None, Option(metavar="WHY", help="Accept a file whose modification dates go back.")]

Reason = Annotated[str, Option(metavar="WHY", help="Kept in the log.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the impact, and write nothing.")]


class At(TypedDict):
    """The point that is read, as the keywords of `Views` and `Ledger.history`."""

    edition: AtEdition
    checkpoint: AtCheckpoint
    history_version: AtVersion
    as_of: AtTime


class Filtering(TypedDict):
    """Which changes are wanted, as the keywords of `Filters.of`."""

    signal: Signals
    supplier: Suppliers
    agency: Agencies
    award: Awards
    watch: Watch


class Accepting(TypedDict):
    """What a release must match, and what is let in although it does not."""

    pins: Pins
    accept_gap: AcceptGap
    accept_schema: AcceptSchema
    accept_truncated: AcceptTruncated


class Loading(Accepting):
    """The keywords of `append`, `backfill` and `replace`."""

    edition: OfEdition
    accept_older: AcceptOlder


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter whose type is a TypedDict stands for a group of options, one for each key, and None by default."""
    groups: dict[str, dict[str, Any]] = {}
    parameters = []
    for parameter in signature(command).parameters.values():
        if is_typeddict(parameter.annotation):
            group = groups[parameter.name] = parameter.annotation.__annotations__
            parameters += [Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=group[key]) for key in group]
        else:
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    @wraps(command)
    def run(**given: object) -> None:
        grouped = {name: {key: given.pop(key) for key in group} for name, group in groups.items()}
        command(**given, **grouped)

    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
