"""Commands that answer the commonest questions."""

from typing import Annotated

from typer import Argument, Option

from ledger.errors import Ambiguous
from projections.cli import options
from projections.cli.running import reading
from projections.cli.terminal import say, say_json, show


def summary(ledger: options.LedgerUrl, at: options.At, as_json: options.Json = False) -> None:
    """Count the awards and add up their amounts.

    Each award counts once, as it was last seen. Each total says how many awards had an amount.

    Examples:
        award-ledger summary my-ledger
        award-ledger summary my-ledger --edition 2026-09-01 --json
    """
    from projections.cli.texts.revisions import first_reported_json, first_reported_text
    from projections.cli.texts.summary import summary_text

    # What was first reported is part of this command's result, so it needs no warning.
    with reading(ledger, at, first_report=False) as views:
        figures = views.summary()
        revised = views.since_first_reported()
        first = views.first_figures(revised) if revised else None
    url = views.ledger.url
    if as_json:
        say_json({**figures, "revised": first_reported_json(url, revised, first) if revised else None})
        return
    say(summary_text(figures, views.history.feed))
    if revised:
        say(f"\n{first_reported_text(url, revised, first)}")


def suppliers(
    ledger: options.LedgerUrl,
    top: Annotated[int, Option(metavar="N", min=1, help="How many to list.")] = 20,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """List the suppliers with the largest totals of the main amount.

    Examples:
        award-ledger suppliers my-ledger --top 5
    """
    from projections.cli.texts.summary import suppliers_text

    with reading(ledger, at) as views:
        rows = views.suppliers(top)
    show(rows, lambda rows: suppliers_text(rows, views.history.feed), as_json)


def award(
    ledger: options.LedgerUrl,
    key: Annotated[
        str, Argument(metavar="AWARD", help="An award id, a contract number (PIID), or part of a supplier's name.")
    ],
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Show one award's history, edition by edition.

    It gives each changed field before and after, and the file that it came from. If several awards fit, it lists them.

    Examples:
        award-ledger award my-ledger CONT_AWD_DEMO0001
        award-ledger award my-ledger "Example Roofing"
    """
    from projections.cli.texts.award import matches_text, timeline_text

    try:
        with reading(ledger, at) as views:
            found = views.award(key)
    except Ambiguous as error:
        show({"matches": error.matches}, lambda result: matches_text(key, result["matches"]), as_json)
    else:
        show(found, lambda found: timeline_text(found, views.history.feed), as_json)
