"""The tables of an evidence pack. Each is in a total order, so that its bytes depend on the history alone."""

from ledger.model.feeds.feed import LABELS
from projections.scanning import sql
from projections.scanning.steps import Steps

REVIEW_ORDER = "abs(obligated_net_change) DESC NULLS LAST, award_id, edition"


def tables(steps: Steps, review_limit: int) -> dict[str, str]:
    """SQL over the views, by file name. The pack also holds `latest_observed` itself."""
    return {
        "release_checks.csv": _release_checks(steps),
        "state_reconciliation.csv": _state_reconciliation(steps),
        "release_overlap.csv": _RELEASE_OVERLAP,
        "amount_checks.csv": _amount_checks(steps),
        "field_change_counts.csv": _FIELD_CHANGE_COUNTS,
        "review_rows.csv": _review_rows(steps, review_limit),
    }


def _release_checks(steps: Steps) -> str:
    """What the log says of each release, beside what its rows say when counted again."""
    labels = [f"count(*) FILTER (published_label = '{label}') AS published_{label}" for label in LABELS]
    when_none = "0" if steps.feed.columns.change_type else "NULL"  # a source with no labels has no count of them
    published = [f"coalesce(nullif(published_{label}, 0), {when_none}) AS published_{label}" for label in LABELS]
    return f"""
        SELECT edition, tag, release_id, trust, window_start, window_end, generated_at, schema_version, source_health,
               releases.memberships AS rows_in_log, coalesce(counted.rows, 0) AS rows_counted,
               coalesce(counted.awards, 0) AS distinct_awards, releases.new, unchanged, updated,
               {", ".join(published)}, label_disagreements, truncation_reason
        FROM releases LEFT JOIN (
            SELECT edition, count(*) AS rows, count(DISTINCT award_id) AS awards, {", ".join(labels)}
            FROM {steps.seen()} GROUP BY edition
        ) AS counted USING (edition)
        ORDER BY edition
    """


def _state_reconciliation(steps: Steps) -> str:
    return f"""
        SELECT edition AS through_edition, memberships, content_states, awards,
               memberships - running_totals.new AS repeated, running_totals.new, unchanged, updated, updated_awards,
               updates_absent_from_previous_release, updates_with_same_obligation, label_disagreements, suppliers
               {", awards_left, awards_returned, unmatched" if steps.feed.is_snapshot else ""}
        FROM running_totals ORDER BY edition
    """


# By where each award was last seen. All pairs of releases would grow with the square of the history.
_RELEASE_OVERLAP = """
    WITH numbered AS (SELECT edition, row_number() OVER (ORDER BY edition) AS number FROM releases),
    shared AS (
        SELECT edition, previous_edition, count(*) AS awards,
               count(*) FILTER (reconstructed_change = 'unchanged') AS unchanged,
               count(*) FILTER (reconstructed_change = 'updated') AS updated
        FROM memberships WHERE previous_edition IS NOT NULL GROUP BY ALL
    )
    SELECT shared.edition, previous_edition, later.number - earlier.number - 1 AS releases_skipped,
           awards, unchanged, updated
    FROM shared JOIN numbered AS later ON later.edition = shared.edition
                JOIN numbered AS earlier ON earlier.edition = previous_edition
    ORDER BY shared.edition, previous_edition
"""

_FIELD_CHANGE_COUNTS = """
    SELECT field, field_group, count(*) AS updates, count(DISTINCT award_id) AS awards,
           count(*) FILTER ("before" IS NULL) AS filled, count(*) FILTER ("after" IS NULL) AS blanked
    FROM field_changes GROUP BY field, field_group ORDER BY updates DESC, field, field_group
"""


def _amount_checks(steps: Steps) -> str:
    def row(measure: str, population: str, rows: str) -> str:
        total, nonblank, parsed = (sql.name(f"{measure}_{population}{end}") for end in ("", "_nonblank", "_parsed"))
        return f"""
            SELECT edition AS through_edition, {sql.literal(measure)} AS measure, '{population}' AS population,
                   {total} AS total, {rows} AS rows, {nonblank} AS nonblank, {parsed} AS parsed,
                   {nonblank} - {parsed} AS unparsed,
                   {total} - coalesce({sql.name(f"{measure}_latest")}, 0) AS repeated_balance
            FROM running_totals
        """

    populations = {"latest": "awards", "all_memberships": "memberships"}  # and the column that counts each
    rows = [row(measure, name, count) for measure in steps.feed.measures for name, count in populations.items()]
    return f"FROM ({' UNION ALL '.join(rows)}) ORDER BY through_edition, measure, population"


def _review_rows(steps: Steps, limit: int) -> str:
    """The updates that moved the obligation most. Only those few are joined to their fields."""
    measures = sql.names(steps.feed.measures)
    sides = ", ".join(
        f"{table}.{sql.name(measure)} AS {sql.name(f'{measure}_{side}')}"
        for measure in steps.feed.measures
        for table, side in (("earlier", "before"), ("later", "after"))
    )
    return f"""
        WITH chosen AS MATERIALIZED (
            SELECT later.award_id, later.edition, later.previous_edition, later.supplier_id,
                   later.obligated - earlier.obligated AS obligated_net_change, {sides},
                   earlier.content_hash AS content_hash_before, later.content_hash AS content_hash_after
            FROM (SELECT award_id, edition, content_hash, {measures} FROM memberships) AS earlier
            JOIN (FROM memberships WHERE reconstructed_change = 'updated') AS later
              ON earlier.award_id = later.award_id AND earlier.edition = later.previous_edition
            ORDER BY abs(later.obligated - earlier.obligated) DESC NULLS LAST, later.award_id, later.edition
            LIMIT {limit:d}
        )
        SELECT chosen.*, field_groups, fields
        FROM chosen LEFT JOIN (
            SELECT award_id, edition, string_agg(DISTINCT field_group, '; ' ORDER BY field_group) AS field_groups,
                   string_agg(field, '; ' ORDER BY field) AS fields
            FROM field_changes SEMI JOIN chosen USING (award_id, edition) GROUP BY award_id, edition
        ) USING (award_id, edition)
        ORDER BY {REVIEW_ORDER}
    """
