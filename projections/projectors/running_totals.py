"""One row per edition: the figures of the history up to and including it. Each is a sum of what the steps added."""

from projections.projector import Projector
from projections.projectors.releases import label_counts
from projections.scanning import sql
from projections.scanning.scan import is_unmatched_row, release_of
from projections.scanning.steps import Steps

_IS_UPDATE = "label = 'updated'"
_UPDATE_COUNTS = {
    "updated_awards": "is_first_update",
    "updates_absent_from_previous_release": f"{_IS_UPDATE} AND {release_of('_previous')} < _release - 1",
    "updates_with_same_obligation": (
        f"{_IS_UPDATE} AND obligated IS NOT DISTINCT FROM obligated_before "
        "AND obligated_unparsed IS NOT DISTINCT FROM obligated_unparsed_before"
    ),
}


def _step(steps: Steps) -> str:
    """What each edition adds to the figures. A measure has the sum that came, and the sum that `_went` for it."""
    counts = {
        "memberships": "label <> 'left'",
        "content_states": "_state = _position",
        "awards_went": "replaces",
        "unmatched": f"label <> 'left' AND {is_unmatched_row(steps.feed)}",
        **label_counts(steps.feed),
        **_UPDATE_COUNTS,
    }
    figures = [f"count(*) FILTER ({condition}) AS {name}" for name, condition in counts.items()]
    figures.append(f"sum(obligated) FILTER ({counts['unmatched']}) AS obligated_unmatched")
    for each in steps.feed.measures:
        figures += [
            f"sum({sql.name(each)}) AS {sql.name(each)}",
            f"count({sql.name(each)}) AS {each}_parsed, count({each}_unparsed) AS {each}_unparsed",
            f"sum({each}_before) FILTER (replaces) AS {each}_went",
            f"count({each}_before) FILTER (replaces) AS {each}_went_parsed",
            f"count({each}_unparsed_before) FILTER (replaces) AS {each}_went_unparsed",
        ]
    return f"""
        SELECT * REPLACE (coalesce(suppliers, 0) AS suppliers)
        FROM (SELECT edition, {", ".join(figures)} FROM {steps.rows()} GROUP BY edition)
        LEFT JOIN ({_suppliers_gained(steps)}) USING (edition)
    """


def _suppliers_gained(steps: Steps) -> str:
    """For each edition, the change in the number of suppliers. A supplier counts while it holds an award."""
    held_before = steps.scan.table(AWARDS_HELD.name, range(steps.releases.start))
    # Most suppliers hold more awards than they could lose here, and need not be followed from edition to edition.
    staying = f"""
        SELECT supplier_id FROM {held_before}
        LEFT JOIN (SELECT supplier_id_before AS supplier_id, count(*) AS moved FROM {steps.links} GROUP BY ALL)
            USING (supplier_id)
        WHERE awards > coalesce(moved, 0)
    """
    return f"""
        SELECT edition, (count(*) FILTER (held > 0) - count(*) FILTER (held - gained > 0)) AS suppliers
        FROM (
            SELECT edition, gained,
                   coalesce(before.awards, 0) + sum(gained) OVER (PARTITION BY supplier_id ORDER BY edition) AS held
            FROM (
                SELECT edition, supplier_id, sum(sign) AS gained
                FROM {steps.signed()} ANTI JOIN ({staying}) USING (supplier_id)
                WHERE supplier_id IS NOT NULL GROUP BY ALL
            )
            LEFT JOIN {held_before} AS before USING (supplier_id)
        )
        GROUP BY edition
    """


def _present(steps: Steps, rows: str) -> str:
    def so_far(name: str) -> str:
        return f"coalesce(sum(steps.{sql.name(name)}) OVER (ORDER BY edition), 0)"

    def count(name: str) -> str:
        return f"{so_far(name)}::BIGINT"

    figures = {name: count(name) for name in ("memberships", "content_states")}
    figures["awards"] = f"{count('memberships')} - {count('awards_went')}"
    for name in ("new", "unchanged", "updated", *_UPDATE_COUNTS, "label_disagreements", "suppliers"):
        figures[name] = count(name)
    figures |= {name: count(name) for name in label_counts(steps.feed)}  # whole lists have two more, which come last
    # Only a whole list has unmatched rows, so those of the latest view are the edition's own.
    figures |= {"unmatched": "coalesce(steps.unmatched, 0)", "obligated_unmatched": "steps.obligated_unmatched"}
    if not steps.feed.columns.obligated:
        figures["updates_with_same_obligation"] = "NULL::BIGINT"
    for each in steps.feed.measures:
        total, parsed, unparsed = so_far(each), count(f"{each}_parsed"), count(f"{each}_unparsed")
        figures |= _total(
            f"{each}_latest",
            total=f"({total} - {so_far(f'{each}_went')})",
            parsed=f"({parsed} - {count(f'{each}_went_parsed')})",
            unparsed=f"({unparsed} - {count(f'{each}_went_unparsed')})",
        )
        figures |= _total(f"{each}_all_memberships", total, parsed, unparsed)
    return f"""
        SELECT edition, edition_date, {", ".join(f"{value} AS {name}" for name, value in figures.items())}
        FROM (SELECT edition, edition_date FROM {steps.scan.editions})
        LEFT JOIN {rows} AS steps USING (edition) ORDER BY edition
    """


def _total(name: str, total: str, parsed: str, unparsed: str) -> dict[str, str]:
    return {
        name: f"CASE WHEN {parsed} > 0 THEN {total} END",
        f"{name}_nonblank": f"{parsed} + {unparsed}",
        f"{name}_parsed": parsed,
    }


AWARDS_HELD = Projector(
    "_awards_held",
    1,
    step=lambda steps: f"SELECT supplier_id, sign AS awards FROM {steps.signed()}",
    merge=lambda _, rows: f"SELECT supplier_id, sum(awards)::BIGINT AS awards FROM {rows} GROUP BY supplier_id",
)
RUNNING_TOTALS = Projector("running_totals", 2, step=_step, present=_present)
