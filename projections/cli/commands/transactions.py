"""The command that stores award actions and reconciles them."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ledger.errors import WrongUsage, counted
from projections.cli import options
from projections.cli.running import open_ledger, warn_of_revisions, writing

if TYPE_CHECKING:
    from ledger import Ledger
    from projections.cli.observer import Terminal


def transactions(
    ledger: options.LedgerUrl,
    award_ids: Annotated[
        list[str] | None,
        Argument(metavar="AWARD_ID", help="The awards to fetch. By default, those whose obligation just moved."),
    ] = None,
    file: Annotated[
        list[str] | None, Option(metavar="CSV", help="Load this download instead of fetching. Repeat for its parts.")
    ] = None,
    retrieved_at: Annotated[
        str | None, Option(metavar="TIME", help="When the file was downloaded, if its name lacks it.")
    ] = None,
    accept_truncated: Annotated[
        str | None, Option(metavar="WHY", help="Accept a file that seems cut short or filtered by date.")
    ] = None,
    no_fetch: Annotated[bool, Option("--no-fetch", help="Only reconcile what is stored.")] = False,
    max_awards: Annotated[int, Option(metavar="N", min=1, help="With no AWARD_ID, fetch at most this many.")] = 100,
    cutoff: Annotated[
        str | None, Option(metavar="DATE", help="Count actions up to here. By default, each balance's edition.")
    ] = None,
    tolerance: Annotated[str, Option(metavar="AMOUNT", help="The largest difference that reconciles.")] = "0.00",
    limit: Annotated[int, Option(metavar="N", min=0, help="How many unreconciled awards to list; 0 for all.")] = 20,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Fetch awards' transactions, and check that they add up.

    They come from USAspending's API or a download, and are stored in the ledger. An award reconciles if its signed
    actions sum to its balance.

    Examples:
        award-ledger transactions my-ledger
        award-ledger transactions my-ledger --no-fetch --tolerance 0.01
    """
    from projections import Views
    from projections.cli.texts.reconciliation import reconciliation_text
    from projections.reconciliation import Terms

    with writing(as_json) as terminal:
        if file and no_fetch:
            raise WrongUsage("Give --file or --no-fetch, not both: loading a file fetches nothing.")
        if not file and (retrieved_at, accept_truncated) != (None, None):
            raise WrongUsage("--retrieved-at and --accept-truncated go with --file.")
        if not no_fetch and (at["checkpoint"], at["history_version"], at["as_of"]) != (None, None, None):
            raise WrongUsage("Nothing can be stored at an earlier checkpoint. Add --no-fetch to reconcile there.")
        # Wrong terms, or a wrong point, are refused before anything is stored.
        Terms.parse(cutoff, tolerance)
        opened = open_ledger(ledger, terminal)
        opened.history(**at)
        wanted = award_ids or []
        if file:
            opened.load_transactions(*file, retrieved_at=retrieved_at, accept_truncated=accept_truncated)
        elif not no_fetch:
            wanted = wanted or _moved(opened, at["edition"], max_awards, terminal)
            if not wanted:
                terminal.json["reconciliation"] = None
                return
            opened.fetch_transactions(wanted)
        with Views(opened, **at) as views:
            warn_of_revisions(views)
            result = views.reconcile(wanted or None, cutoff=cutoff, tolerance=tolerance, limit=limit or None)
        terminal.json["reconciliation"] = result
        terminal.say(reconciliation_text(result))


def _moved(ledger: "Ledger", edition: str | None, most: int, terminal: "Terminal") -> list[str]:
    """The awards to fetch when none is named. It tells the user if that is none, or not all that moved."""
    from ledger.observer import Outcome
    from projections import Views

    ledger.fetch_transactions([])  # refuses a feed that has no API, before the search
    with Views(ledger, edition=edition) as views:
        moved = views.moved_awards(most)
    history = views.history
    where = history.edition or "an empty ledger"
    if len(moved.editions) > 1:
        where = f"the {len(moved.editions)} editions from {moved.editions[0]} to {where}"
    terminal.json["moved"] = moved.total
    if not moved.total:
        terminal.outcome(
            Outcome(
                status="unchanged",
                message=f"No obligation moved in {where}. Name the awards to fetch.",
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
