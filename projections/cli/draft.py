"""The command that drafts a feed."""

from typing import Annotated

from typer import Argument, Option

from projections.cli import options


def draft_feed(
    release: Annotated[
        str, Argument(metavar="RELEASE", help="A manifest or its folder, a CSV, a zip, or a folder of these.")
    ],
    column: Annotated[
        list[str] | None, Option(metavar="ROLE=COLUMN", help="Give a role its column, as in award_id=URL. Repeatable.")
    ] = None,
    award_file: Annotated[str | None, Option(metavar="NAME", help="Which of several files holds the awards.")] = None,
    suppliers_by_name: Annotated[
        bool, Option("--suppliers-by-name", help="Let names identify suppliers that have no id.")
    ] = False,
    releases: Annotated[
        str | None, Option(metavar="snapshot|window", help="Whether each file is the whole list, or only some awards.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Print a commented feed file for a series of releases, to review and then give to init."""
    import sys

    from ledger.drafting.draft import draft_feed
    from ledger.errors import WrongUsage
    from projections.cli.terminal import say_json, warn

    if odd := [each for each in column or () if "=" not in each]:
        raise WrongUsage(f"--column takes ROLE=COLUMN, as in award_id=URL, not {odd[0]!r}.")
    columns = dict(each.split("=", 1) for each in column or ())
    if len(columns) < len(column or ()):
        raise WrongUsage("--column gives a role twice. For a key of several columns, put their list in the draft.")
    draft = draft_feed(
        release, columns=columns, award_file=award_file, suppliers_by_name=suppliers_by_name, releases=releases
    )
    if as_json:
        say_json(draft)
        return
    sys.stdout.buffer.write(draft.text.encode())  # TOML is UTF-8, whatever the terminal's encoding
    sys.stdout.buffer.flush()
    for point in draft.open_points:
        setting = f"{point.setting} = {point.value!r}" if point.is_filled else point.setting
        warn(f"{point.status.upper().replace('-', ' ')} {setting}: {point.note}")
