"""Commands that read a history."""

from typing import Annotated

from typer import Argument, Option

from projections.cli import options


def summary(ledger: options.LedgerUrl, at: options.At, as_json: options.Json = False) -> None:
    """Counts and totals, with their coverage."""
    from projections.cli.revised_texts import first_report, first_reported_text
    from projections.cli.running import reading
    from projections.cli.summary_texts import summary_text
    from projections.cli.terminal import say, say_json
    from projections.revised import first_figures, since_first_reported
    from projections.summary import summary

    with reading(ledger, tells_first_report=True, **at) as views:
        figures, revised = summary(views), since_first_reported(views)
        first = first_figures(views, revised) if revised else None
    if as_json:
        say_json(figures | {"revised": first_report(views.ledger.url, revised, first) if revised else None})
        return
    say(summary_text(figures, views.history.feed))
    if revised:
        say(f"\n{first_reported_text(views.ledger.url, revised, first)}")


def suppliers(
    ledger: options.LedgerUrl,
    top: Annotated[int, Option(metavar="N", min=1, help="How many to list.")] = 20,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """The suppliers with the largest obligated balances."""
    from projections.cli.running import reading
    from projections.cli.summary_texts import suppliers_text
    from projections.cli.terminal import show
    from projections.summary import top_suppliers

    with reading(ledger, **at) as views:
        rows = top_suppliers(views, top)
    show(rows, lambda rows: suppliers_text(rows, views.history.feed), as_json)


def award(
    ledger: options.LedgerUrl,
    key: Annotated[str, Argument(metavar="AWARD_ID", help="An award id, a PIID, or part of a supplier's name.")],
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """One award's states, signals, changed fields and sources."""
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
