"""USAspending's downloads on loopback: counts, reused, slow and failing jobs, silent cuts and a stale index."""

import io
import json
import re
import zipfile
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from ledger.model.feeds.toml import feed_text, load_feed
from tests.support.loopback import Answer, Server
from tests.support.releases import to_csv

HEADER = [*dict.fromkeys(load_feed("usaspending").named_columns.values()), "award_type_code"]
KNOWN_FILTERS = ("award_type_codes", "time_period", "agencies", "recipient_search_text", "award_ids", "award_unique_id")
BLOCKED = Answer(b"<html><title>Web Page Blocked</title></html>", 500, {"Content-Type": "text/html"})


class Action(NamedTuple):
    acted: str
    modified: str
    amount: int


class Downloads(Server):
    FEED, MEMBER, KEY, TYPE = "usaspending", "Contracts", "contract_award_unique_key", "award_type_code"
    NUMBERS = ("award_id_piid",)

    def __init__(self):
        super().__init__()
        self.now = datetime(2026, 9, 1, 6, tzinfo=UTC)
        self.awards = {}
        self.actions = {}  # by award and number. An award with none has one, on the day of its last modification
        self.stale = []  # deleted awards that the search index still has
        self.header = HEADER
        self.cap = 500_000
        self.times_out = lambda rows: False  # whether gathering these stops after the first page
        self.page = 10_000
        self.states = ["unknown", "ready", "queued", "running", "finished"]
        self.writes = lambda rows: rows  # what reaches the file, whatever the status says
        self.failures = 0
        self.fails = lambda rows: False  # whether every job for these fails
        self.is_slow = lambda rows: False  # whether it is still running at the next data load
        self.renamed = {}  # agencies' current names. A former one matches nothing
        self.jobs = {}
        self._reusable = {}
        self._held_back = []

    def feed(self, settings=""):
        text = feed_text(self.FEED).replace("https://api.usaspending.gov", self.url)
        return text.replace("500000", str(self.cap)).replace("overlap_days = 3", f"overlap_days = 3\n{settings}")

    def load_data(self, *changes, days=1):
        """Time passes, and a nightly load brings awards as (id, last modified, amount, type)."""
        self.now += timedelta(days=days)
        self._reusable.clear()
        public = [change for day, change in self._held_back if day <= self.now.date()]
        self._held_back = [(day, change) for day, change in self._held_back if day > self.now.date()]
        for award_id, day, amount, kind in (*public, *changes):
            self._summarise(award_id, day, amount, kind)

    def act(self, award_id, number, action, kind):
        """An action becomes public, or is corrected. Its award takes the date of the latest one, not of this."""
        actions = self.actions.setdefault(award_id, {})
        actions[number] = action
        total = sum(each.amount for each in actions.values())
        self._summarise(award_id, self._latest(award_id).modified, f"{total}.00", kind)

    def delete(self, award_id):
        self.stale.append(self.awards.pop(award_id))

    def _latest(self, award_id):
        return max(self.actions[award_id].items(), key=lambda item: (item[1].acted, item[0]))[1]

    def _summarise(self, award_id, day, amount, kind):
        """What follows the last underscore of its id is its number."""
        self.awards[award_id] = {
            self.NUMBERS[0]: award_id.rpartition("_")[2],
            self.KEY: award_id,
            "last_modified_date": f"{day} 10:00:00+00",
            "total_obligated_amount": amount,
            self.TYPE: kind,
        }

    def hold_back(self, *changes, days=90):
        """Defense records: a load brings each that many days after its last-modified date, which it keeps."""
        self._held_back += [(date.fromisoformat(change[1]) + timedelta(days), change) for change in changes]

    def answer(self, asked):
        match asked.method, asked.path.removeprefix("/api/v2/download"):
            case "POST", "/count/":
                count = len(self._matching(asked.body["filters"], asked.body.get("spending_level", "transactions")))
                return Answer({"calculated_count": count, "maximum_limit": self.cap, "rows_gt_limit": count > self.cap})
            case "POST", "/search/":
                return self._search(asked.body)
            case "GET", "/status":
                return self._status(asked.query["file_name"])
        return super().answer(asked)

    def _matching(self, filters, level):
        """What the index has: a row for each award, or for each of its actions."""
        return [
            row
            for row in (*self.awards.values(), *self.stale)
            if self._is_named(row, filters)
            for action in self._indexed(row, level)
            if "time_period" not in filters or any(_is_within(action, each) for each in filters["time_period"])
        ]

    def _indexed(self, row, level):
        if row[self.KEY] not in self.actions:
            return [Action(row["last_modified_date"][:10], row["last_modified_date"][:10], 0)]
        return [self._latest(row[self.KEY])] if level == "awards" else self.actions[row[self.KEY]].values()

    def _is_named(self, row, filters):
        """An award's id starts with its agency's name, and holds its recipient's."""
        key, agencies = row[self.KEY], [each["name"] for each in filters.get("agencies", ())]
        agency = re.split("[-_]", key)[0]
        patterns = [re.sub(r'[|{}()?\\"+\[\]<>]', "", each) for each in filters.get("award_ids", [".*"])]
        return (
            (not agencies or self.renamed.get(agency, agency) in agencies)
            and row[self.TYPE] in filters["award_type_codes"]
            and any(text.upper() in key for text in filters.get("recipient_search_text", [""]))
            and any(re.fullmatch(each, row[self.NUMBERS[0]], re.DOTALL) for each in patterns)
            and filters.get("award_unique_id", key) == key
        )

    def _search(self, body):
        filters = {name: value for name, value in body["filters"].items() if name in KNOWN_FILTERS}
        [level], columns = body["spending_level"], body.get("columns")
        key = json.dumps([filters, level, columns], sort_keys=True)
        if key not in self._reusable:
            name = f"PrimeAwardsTransactionsAndSubawards_{self.now:%Y-%m-%d_H%HM%MS%S}{len(self.jobs):06}.zip"
            rows = self._matching(filters, level)
            rows = rows[: self.page if self.times_out(rows) else self.cap]
            count, rows = len(rows), [row for row in rows if self._is_written(row)]
            states = ["ready", "running"] if self.is_slow(rows) else [*self.states]
            if self.failures or self.fails(rows) or not {*(columns or ())} <= {self.KEY, *self.NUMBERS}:
                states = ["running", "failed"]
            self.failures = max(self.failures - 1, 0)
            self.jobs[name] = {"count": count, "rows": rows, "states": states, "columns": columns}
            self._reusable[key] = name
        name = self._reusable[key]
        if "failed" in self.jobs[name]["states"]:
            del self._reusable[key]
        levels = ["awards", "subawards", "transactions"]
        types = [f"elasticsearch_{level}" for level in body.get("spending_level", levels)]
        echoed = filters | {"time_period": filters.get("time_period", [])[::-1]}  # no order is promised
        understood = {"filters": echoed, "download_types": types, "spending_level": levels}
        return Answer({"file_name": name, "file_url": f"{self.url}/files/{name}", "download_request": understood})

    def _is_written(self, row):
        return row not in self.stale

    def _status(self, name):
        job = self.jobs[name]
        state = job["states"].pop(0) if len(job["states"]) > 1 else job["states"][0]
        if state == "unknown":
            return Answer({"detail": "Download job with filename does not exist."}, 404)
        if state == "finished":
            self.pages.setdefault(f"/files/{name}", self._zipped(self.writes(job["rows"]), job["columns"]))
        return Answer(
            {
                "status": state,
                "message": "Traceback (most recent call last):\nOperationalError: gone" if state == "failed" else None,
                "file_name": name,
                "file_url": f"{self.url}/files/{name}",
                "total_rows": len(job["rows"]) if state == "finished" else 0,
                "total_size": 1.234,
            }
        )

    def _zipped(self, rows, columns):
        """Every job of a day is made in the same second, which is the worst case for editions."""
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
            kind = "PrimeTransactions" if columns else "PrimeAwardSummaries"
            rows = [{name: row.get(name) for name in columns} for row in rows] if columns else rows
            member = f"{self.MEMBER}_{kind}_{self.now:%Y-%m-%d_H%HM%MS%S}_1.csv"
            archive.writestr(member, to_csv(rows, columns or self.header))
        return data.getvalue()


def _is_within(action, period):
    day = {"action_date": action.acted, "last_modified_date": action.modified}[period["date_type"]]
    return period["start_date"] <= day <= period["end_date"]


class AssistanceDownloads(Downloads):
    NUMBERS = ("award_id_fain", "award_id_uri")
    FEED, MEMBER, KEY, TYPE = (
        "usaspending-assistance",
        "Assistance",
        "assistance_award_unique_key",
        "assistance_type_code",
    )

    def __init__(self):
        super().__init__()
        self.header = [*dict.fromkeys(load_feed(self.FEED).named_columns.values()), self.TYPE]

    def _is_written(self, row):
        """Contracts with no valid type have the type -1 too. They are counted, and belong in another file."""
        return super()._is_written(row) and not row[self.KEY].startswith("CONT_")
