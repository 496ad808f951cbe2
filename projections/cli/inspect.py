"""Commands about the ledger itself."""

from typing import Annotated

from typer import Option

from projections.cli import options


def log(
    ledger: options.LedgerUrl,
    edition: options.AtEdition = None,
    checkpoint: options.AtCheckpoint = None,
    history_version: options.AtVersion = None,
    as_json: options.Json = False,
) -> None:
    """Who did what, when and why."""
    from ledger.api import Ledger
    from projections.cli.terminal import say, say_json
    from projections.cli.texts import story_text
    from projections.story import story

    opened = Ledger(ledger)
    history = opened.history(edition=edition, checkpoint=checkpoint, history_version=history_version)
    steps = story(opened, edition=edition, checkpoint=history.checkpoint)
    say_json(steps) if as_json else say(story_text(steps, history))


def verify(
    ledger: options.LedgerUrl,
    head: Annotated[str | None, Option(metavar="SHA256", help="A head digest that the log must still hold.")] = None,
    deep: Annotated[bool, Option("--deep", help="Also make every segment again from its raw files.")] = False,
    as_json: options.Json = False,
) -> None:
    """Check every log entry and object against its digest."""
    from ledger.api import Ledger
    from ledger.errors import Refused, counted
    from projections.cli.running import watching
    from projections.cli.terminal import say, say_json
    from projections.cli.texts import verification_text

    with watching() as terminal:
        result = Ledger(ledger, observer=terminal).verify(head=head, deep=deep)
    say_json(result) if as_json else say(verification_text(result))
    if not result.ok:
        raise Refused(
            f"{ledger} has {counted(len(result.problems), 'problem')}, the first in {result.problems[0].key}."
        )
