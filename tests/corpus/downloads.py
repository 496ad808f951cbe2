"""Two overlapping downloads of contract awards, named and zipped as USAspending's site gives them."""

import zipfile
from pathlib import Path

from tests.corpus.awards import OBLIGATED, Row, award, modified
from tests.corpus.publisher import to_csv

# Some of a download's 286 columns, each with the field that fills it.
COLUMNS = {
    "contract_award_unique_key": "award_id",
    "award_id_piid": "piid",
    "total_obligated_amount": OBLIGATED,
    "total_outlayed_amount": "total_outlay_amount_usd",
    "current_total_value_of_award": "current_total_value_of_award_usd",
    "potential_total_value_of_award": "potential_total_value_of_award_usd",
    "period_of_performance_current_end_date": "performance_current_end_date",
    "awarding_agency_code": "awarding_agency_code",
    "awarding_agency_name": "awarding_agency_name",
    "recipient_uei": "recipient_uei",
    "recipient_duns": "recipient_zip",  # nine digits too
    "recipient_name": "recipient_name",
    "cage_code": "recipient_cage_code",
    "recipient_parent_uei": "recipient_parent_uei",
    "recipient_parent_name": "recipient_parent_name",
    "award_type_code": "award_type_code",
    "prime_award_base_transaction_description": "description",
    "usaspending_permalink": "source_url",
    "last_modified_date": "last_modified_date",
}


def write_downloads(out: Path) -> None:
    """40 awards in all. The second download repeats ten of the first's, and changes ten."""
    awards = [award(number) for number in range(40)]
    changed = [modified(row, 1, money=True) for row in awards[20:30]]
    out.mkdir(parents=True, exist_ok=True)
    _write_zip(out, "2026-02-24_H09M00S00", awards[:30])
    _write_zip(out, "2026-02-25_H09M00S00", [*awards[10:20], *changed, *awards[30:]])


def _write_zip(out: Path, time: str, awards: list[Row]) -> None:
    rows = [{column: row[field] for column, field in COLUMNS.items()} for row in awards]
    with zipfile.ZipFile(out / f"PrimeAwardSummariesAndSubawards_{time}000000.zip", "w") as archive:
        archive.writestr(f"Contracts_PrimeAwardSummaries_{time}_1.csv", to_csv(rows, list(COLUMNS)))
