"""Transactions as USAspending gives them: in a download, and from a stand-in for its API."""

import json
import random

from tests.support.loopback import Answer, Server
from tests.support.releases import PLAIN, to_csv


def action(award_id, modification="0", amount="1.00", day="2026-01-01", **more):
    return {
        "contract_transaction_unique_key": f"9700_-NONE-_{award_id.removeprefix('CONT_AWD_')}_{modification}_-NONE-_0",
        "contract_award_unique_key": award_id,
        "modification_number": modification,
        "federal_action_obligation": amount,
        "action_date": day,
        "action_type_code": "C",
        "action_type": "FUNDING ONLY ACTION",
        "transaction_description": "PARTS",
        **more,
    }


def download(folder, day, rows, part=1):
    """`rows` may be the file's bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"Contracts_PrimeTransactions_{day}_H12M00S00_{part}.csv"
    path.write_bytes(rows if isinstance(rows, bytes) else to_csv(rows, [*(rows[0] if rows else action(""))]))
    return path


class TransactionsApi(Server):
    """`awards` holds each known award's rows, as `action` makes them."""

    def __init__(self):
        super().__init__()
        self.awards = {}
        self._random = random.Random(6)

    def feed(self, folder, base=PLAIN):
        path = folder / "with-api.toml"
        path.write_text(f'{base.read_text()}\n[usaspending]\nurl = "{self.url}"\n')
        return path

    def answer(self, asked):
        if (asked.method, asked.path) == ("POST", "/api/v2/transactions/"):
            return self._page(asked.body)
        award_id = asked.path.removeprefix("/api/v2/awards/").removesuffix("/")
        return Answer({"id": 1}) if award_id in self.awards else Answer({"detail": "No Award found"}, 404)

    def _page(self, body):
        page, limit = body.get("page", 1), body.get("limit", 10)
        if "award_id" not in body or page < 1 or not 1 <= limit <= 5000:
            return Answer({"detail": "Out of range"}, 422)
        rows = [*self.awards.get(body["award_id"], ())]
        if body.get("sort") != "id":  # ties fall differently in each request
            self._random.shuffle(rows)
            rows.sort(key=lambda row: row["action_date"])
        if body.get("order", "desc") == "desc":
            rows.reverse()
        has_next = page * limit < len(rows)
        paging = {"page": page, "next": page + 1 if has_next else None, "previous": page - 1 or None}
        return Answer(
            json.dumps(
                {
                    "page_metadata": paging | {"hasNext": has_next, "hasPrevious": page > 1},
                    "results": [*map(_result, rows[(page - 1) * limit : page * limit])],
                },
                indent=1,
            ).encode()
        )


def _result(row):
    amount = row["federal_action_obligation"]
    key = row["contract_transaction_unique_key"]
    if row["contract_award_unique_key"].startswith("ASST_"):
        kind = {"id": f"ASST_TX_{key}", "type": "04", "type_description": "PROJECT GRANT", "cfda_number": "47.049"}
    else:
        kind = {"id": f"CONT_TX_{key}", "type": "D", "type_description": "DEFINITIVE CONTRACT"}
    return kind | {
        "action_date": row["action_date"],
        "action_type": row["action_type_code"] or None,
        "action_type_description": row["action_type"] or None,
        "modification_number": row["modification_number"] or None,
        "description": row["transaction_description"] or None,
        "federal_action_obligation": float(amount) if amount else None,
        "face_value_loan_guarantee": 0.0,
        "original_loan_subsidy_cost": 0.0,
    }
