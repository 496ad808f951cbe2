"""The arguments and options that commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, TypedDict, is_typeddict

from typer import Argument, Option

_EARLIER = "To read an earlier point"
_ONLY = "To see only some changes (the first four can be repeated)"
_LETTING_IN = "To let in a release that a check refused (the log keeps the reason)"


def _option(metavar: str, text: str, heading: str | None = None, **settings: Any) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel=heading, **settings)


LedgerUrl = Annotated[str, Argument(metavar="LEDGER", help="The ledger: a folder, or s3://bucket/prefix.")]
Releases = Annotated[
    list[str], Argument(metavar="RELEASE", help="The path or URL of a release, or a folder of releases.")
]
FeedName = Annotated[
    str,
    Option("--feed", metavar="FEED", help="Your own FILE.toml, or usaspending, usaspending-assistance or webtruffle."),
]
Git = Annotated[
    str | None, _option("REPO", "Read every committed version of a file in this clone. RELEASE is its path there.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Output = Annotated[str | None, _option("FILE", "Write to this file or s3:// URL.")]
Reason = Annotated[str, Option(metavar="WHY", help="Why you are doing this. The log keeps it.")]

FROM = Option("--from", metavar="POINT", help="The start: a length such as 7d, an edition, checkpoint:N or as-of:TIME.")
MAX_AGE = Option(metavar="AGE", help="Fail if the newest edition is older than this, such as 2d or 36h.")

AtCheckpoint = Annotated[int | None, _option("N", "What was known at this entry of the log.", _EARLIER, min=0)]
AtVersion = Annotated[int | None, _option("V", "What was known in this history version.", _EARLIER, min=1)]
AtTime = Annotated[str | None, _option("TIME", "What was known at this time; UTC if it has no zone.", _EARLIER)]


class At(TypedDict):
    """The point that is read, as the keywords of `Views` and `Ledger.history`."""

    edition: Annotated[str | None, _option("EDITION", "Leave out the editions after this date or time.", _EARLIER)]
    checkpoint: AtCheckpoint
    history_version: AtVersion
    as_of: AtTime


class Filtering(TypedDict):
    """Which changes are wanted, as the keywords of `Filters.of`."""

    signal: Annotated[list[str] | None, _option("NAME", "A kind of change, such as cut or left; or any.", _ONLY)]
    supplier: Annotated[list[str] | None, _option("TEXT", "Part of a supplier's name, or its id.", _ONLY)]
    agency: Annotated[list[str] | None, _option("TEXT", "Part of an agency's name.", _ONLY)]
    award: Annotated[list[str] | None, _option("ID", "An award id, or a contract number (PIID).", _ONLY)]
    watch: Annotated[Path | None, _option("FILE", "A file of awards and suppliers, one on each line.", _ONLY)]
    lasted: Annotated[int | None, _option("N", "Changes that then stood for N more editions.", _ONLY, min=0)]
    min: Annotated[str | None, _option("AMOUNT", "Leave out smaller rises and cuts.", _ONLY)]


class Accepting(TypedDict):
    """What a release must match, and what is let in although it does not."""

    pins: Annotated[Path | None, _option("FILE", "For a source with manifests: the file that `pin` wrote.")]
    accept_gap: Annotated[str | None, _option("WHY", "Editions before it are missing.", _LETTING_IN)]
    accept_schema: Annotated[str | None, _option("WHY", "It has a new header or schema version.", _LETTING_IN)]
    accept_truncated: Annotated[str | None, _option("WHY", "It seems to be cut short.", _LETTING_IN)]


class Loading(Accepting):
    """The keywords of `append`, `backfill` and `replace`."""

    edition: Annotated[str | None, _option("EDITION", "The release's date or time, if its name does not give it.")]
    git: Git
    accept_older: Annotated[str | None, _option("WHY", "Its rows seem older than those loaded.", _LETTING_IN)]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a group of options as one parameter, whose type is one of the TypedDicts above.

    Typer is shown an option for each of its keys, and the command gets their values as a dictionary.
    """
    groups: dict[str, dict[str, Any]] = {}
    parameters = []
    for parameter in signature(command).parameters.values():
        if is_typeddict(parameter.annotation):
            groups[parameter.name] = parameter.annotation.__annotations__
            for key, annotation in groups[parameter.name].items():
                parameters.append(Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
        else:
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    @wraps(command)
    def call(**given: object) -> None:
        grouped = {name: {key: given.pop(key) for key in group} for name, group in groups.items()}
        command(**given, **grouped)

    call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call
