"""The command that stores award actions and reconciles them."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from projections.cli import options

if TYPE_CHECKING:
    from ledger.api import Ledger
    from projections.cli.running import Terminal
    from projections.reconciliation import Reconciliation


def transactions(
    ledger: options.LedgerUrl,
    award_ids: Annotated[
        list[str] | None,
        Argument(metavar="[AWARD_ID]...", help="By default, fetch the awards whose obligation moved in the edition."),
    ] = None,
    file: Annotated[
        list[str] | None, Option(metavar="CSV", help="Load this download or its zip. Repeat for its parts.")
    ] = None,
    retrieved_at: Annotated[str | None, Option(metavar="TIME", help="For a file whose name has no time.")] = None,
    accept_truncated: Annotated[
        str | None, Option(metavar="WHY", help="Accept a file that seems cut short or filtered by date.")
    ] = None,
    no_fetch: Annotated[bool, Option("--no-fetch", help="Only reconcile what is stored.")] = False,
    max_awards: Annotated[int, Option(metavar="N", min=1, help="The most moved awards to fetch.")] = 100,
    cutoff: Annotated[
        str | None, Option(metavar="DATE", help="Count actions up to here. By default, each balance's edition.")
    ] = None,
    tolerance: Annotated[str, Option(metavar="AMOUNT", help="The largest difference that reconciles.")] = "0.00",
    limit: Annotated[int, Option(metavar="N", min=0, help="How many unreconciled awards to list; 0 for all.")] = 20,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Store awards' actions, and reconcile them with the balances."""
    from ledger.api import Ledger
    from ledger.errors import WrongUsage
    from ledger.transactions.retrieving import fetch_transactions, load_transactions
    from projections.cli.running import tell_of_revisions, writing
    from projections.cli.terminal import say
    from projections.reconciliation import Terms, reconcile
    from projections.views import Views

    with writing(as_json) as terminal:
        if file and no_fetch:
            raise WrongUsage("Give --file or --no-fetch, not both: loading a file fetches nothing.")
        if not file and (retrieved_at, accept_truncated) != (None, None):
            raise WrongUsage("--retrieved-at and --accept-truncated go with --file.")
        if not no_fetch and (at["checkpoint"], at["history_version"], at["as_of"]) != (None, None, None):
            raise WrongUsage("Nothing can be stored at an earlier checkpoint. Add --no-fetch to reconcile there.")
        terms, opened, wanted = Terms.parse(cutoff, tolerance), Ledger(ledger, observer=terminal), award_ids or []
        # Refuses a wrong point before anything is stored.
        opened.history(**at)
        if file:
            load_transactions(opened, *file, retrieved_at=retrieved_at, accept_truncated=accept_truncated)
        elif not no_fetch:
            wanted = wanted or _moved(opened, at["edition"], max_awards, terminal)
            if not wanted:
                terminal.result["reconciliation"] = None
                return
            fetch_transactions(opened, wanted)
        with Views(opened, **at) as views:
            tell_of_revisions(views)
            result = terminal.result["reconciliation"] = reconcile(views, wanted, terms=terms, limit=limit or None)
    if not as_json:
        say(_text(result))


def _moved(ledger: "Ledger", edition: str | None, most: int, terminal: "Terminal") -> list[str]:
    from ledger.errors import counted
    from ledger.observer import Outcome
    from ledger.transactions.retrieving import api_url
    from projections.reconciliation import moved_awards
    from projections.views import Views

    api_url(ledger.state().feed)
    with Views(ledger, edition=edition) as views:
        moved, where = moved_awards(views, most=most), views.history.edition or "an empty ledger"
    terminal.result["moved"] = moved.total
    if not moved.total:
        history, message = views.history, f"No obligation moved in {where}. Name the awards to fetch."
        terminal.outcome(
            Outcome(
                status="unchanged",
                message=message,
                checkpoint=history.checkpoint,
                history_version=history.history_version,
            )
        )
    elif moved.total > most:
        terminal.warning(
            f"The obligation of {counted(moved.total, 'award')} moved in {where}. Fetching the {most:,} that moved "
            "most; --max-awards takes more."
        )
    return moved.award_ids


def _text(result: "Reconciliation") -> str:
    from ledger.errors import counted
    from projections.cli.terminal import table_text
    from projections.money import money

    if not result.awards:
        return "No transactions are stored, so there is nothing to reconcile."
    cutoff = result.cutoff or "the day of the edition that gave each balance"
    lines = [
        f"{result.reconciled:,} of {counted(result.awards, 'award')} reconcile: the signed actions sum to the balance.",
        f"Cutoff: {cutoff}. Tolerance: {money(result.tolerance)}.",
    ]
    if result.unreconciled:
        others = (f"{count:,} {name}" for name, count in result.statuses.items() if count and name != "reconciled")
        header = "Award", "Status", "Balance", "Sum of actions", "Difference", "Actions", "After cutoff", "First action"
        rows = [
            (
                *(each.award_id, each.status, each.balance, each.actions_total, each.balance_minus_actions),
                *(each.actions, each.later_actions, each.first_action_date),
            )
            for each in result.unreconciled
        ]
        lines += [f"Not reconciled: {', '.join(others)}.", "", table_text(header, rows)]
    if more := result.awards - result.reconciled - len(result.unreconciled):
        lines.append(f"... and {more:,} more; --limit 0 lists all.")
    differing = [each for each in result.unreconciled if each.status == "differs"]
    if stale := sum(f"{each.retrieved_at:%Y-%m-%dT%H:%M:%S}" < str(each.edition) for each in differing):
        lines += ["", f"The actions of {counted(stale, 'award')} here are older than the balance. Retrieve them again."]
    if any(each.retrieved_from == "file" for each in differing):
        lines += ["", "A download holds only the actions that its filters matched. The API gives all of an award's."]
    return "\n".join(lines)
