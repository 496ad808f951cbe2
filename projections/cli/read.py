"""Commands that read a history."""

from typing import Annotated

from typer import Argument, Option

from projections.cli import options


def summary(ledger: options.LedgerUrl, at: options.At, as_json: options.Json = False) -> None:
    """Counts and totals, with their coverage."""
    from projections.cli.running import reading
    from projections.cli.terminal import show
    from projections.cli.texts import summary_text
    from projections.summary import summary

    with reading(ledger, **at) as views:
        figures = summary(views)
    show(figures, lambda figures: summary_text(figures, views.history.feed), as_json)


def suppliers(
    ledger: options.LedgerUrl,
    top: Annotated[int, Option(metavar="N", min=1, help="How many to list.")] = 20,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """The suppliers with the largest obligated balances."""
    from projections.cli.running import reading
    from projections.cli.terminal import show
    from projections.cli.texts import suppliers_text
    from projections.summary import top_suppliers

    with reading(ledger, **at) as views:
        rows = top_suppliers(views, top)
    show(rows, suppliers_text, as_json)


def diff(
    ledger: options.LedgerUrl,
    start: Annotated[str, Option("--from", metavar="POINT", help="An edition, or checkpoint:N.")],
    end: Annotated[str | None, Option("--to", metavar="POINT", help="By default, everything.")] = None,
    limit: Annotated[int, Option(metavar="N", min=0, help="How many awards to list; 0 for all.")] = 20,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Awards added, dropped and altered between two points."""
    from ledger.api import Ledger
    from projections.cli.running import watching
    from projections.cli.terminal import show
    from projections.cli.texts import difference_text
    from projections.diff import Diff

    with watching() as terminal:
        compared = Diff.between(Ledger(ledger, observer=terminal), start, end, **at)
        difference = compared.difference(limit or None)
    show(difference, difference_text, as_json)


def award(
    ledger: options.LedgerUrl,
    key: Annotated[str, Argument(metavar="AWARD_ID", help="An award id, or a PIID.")],
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """One award's states, changed fields and sources."""
    from projections.cli.award_texts import matches_text, timeline_text
    from projections.cli.running import reading
    from projections.cli.terminal import say, say_json
    from projections.timeline import find_awards, timeline

    with reading(ledger, **at) as views:
        matches = find_awards(views, key)
        found = timeline(views, matches[0]) if len(matches) == 1 else None
    if as_json:
        say_json(found or {"matches": matches})
    else:
        say(timeline_text(found, views.history.feed) if found else matches_text(key, matches))


def rebuild(
    ledger: options.LedgerUrl,
    view: Annotated[list[str] | None, Option(metavar="NAME", help="Repeat for several. By default, all.")] = None,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Build views afresh in the cache, each on its own."""
    from projections.cli.remedies import error_text
    from projections.cli.running import reading
    from projections.cli.terminal import say, say_json

    with reading(ledger, **at) as views:
        errors = views.rebuild(view or ())
    messages = {name: error_text(error) if error else None for name, error in errors.items()}
    if as_json:
        say_json(messages)
    else:
        say("\n".join(f"{name}: {message or 'built'}" for name, message in messages.items()))
    for error in filter(None, errors.values()):
        raise error
