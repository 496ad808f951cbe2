"""Whether awards' actions sum to their balances."""

from collections.abc import Sequence

from ledger.errors import counted
from projections.cli.texts.tables import lines, paragraphs, table_text
from projections.reconciliation import Compared, Reconciliation
from projections.results.display import money

_COLUMNS = {
    "Award": "award_id",
    "Status": "status",
    "Balance": "balance",
    "Sum of actions": "actions_total",
    "Difference": "balance_minus_actions",
    "Actions": "actions",
    "After cutoff": "later_actions",
    "First action": "first_action_date",
}


def reconciliation_text(result: Reconciliation) -> str:
    if not result.awards:
        return "No transactions are stored, so there is nothing to reconcile."
    cutoff = result.cutoff or "the day of the edition that gave each balance"
    verdict = lines(
        f"{result.reconciled:,} of {counted(result.awards, 'award')} reconcile: the signed actions sum to the balance.",
        f"Cutoff: {cutoff}. Tolerance: {money(result.tolerance)}.",
    )
    if not result.unreconciled:
        return verdict
    others = [f"{count:,} {name}" for name, count in result.statuses.items() if count and name != "reconciled"]
    rows = [[getattr(each, field) for field in _COLUMNS.values()] for each in result.unreconciled]
    more = result.awards - result.reconciled - len(rows)
    return paragraphs(
        lines(verdict, f"Not reconciled: {', '.join(others)}."),
        lines(table_text(list(_COLUMNS), rows), f"... and {more:,} more; --limit 0 lists all." if more else ""),
        *_likely_causes([each for each in result.unreconciled if each.status == "differs"]),
    )


def _likely_causes(differing: Sequence[Compared]) -> list[str]:
    causes = []
    stale = [each for each in differing if f"{each.retrieved_at:%Y-%m-%dT%H:%M:%S}" < str(each.edition)]
    if stale:
        causes.append(
            f"The actions of {counted(len(stale), 'award')} here are older than the balance. Retrieve them again."
        )
    if any(each.retrieved_from == "file" for each in differing):
        causes.append("A download holds only the actions that its filters matched. The API gives all of an award's.")
    return causes
