"""USAspending's award downloads on loopback: counts, reused jobs, a lagging status, and both silent truncations."""

import io
import json
import zipfile
from datetime import UTC, date, datetime, timedelta

from ledger.model.feeds.feed import feed_text, load_feed
from tests.support.loopback import Answer, Server
from tests.support.releases import to_csv

HEADER = [*dict.fromkeys(load_feed("usaspending").named_columns.values()), "award_type_code"]
KNOWN_FILTERS = ("award_type_codes", "time_period", "agencies")


class Downloads(Server):
    FEED, MEMBER, KEY, TYPE = "usaspending", "Contracts", "contract_award_unique_key", "award_type_code"

    def __init__(self):
        super().__init__()
        self.now = datetime(2026, 9, 1, 6, tzinfo=UTC)
        self.awards = {}
        self.header = HEADER
        self.cap = 500_000
        self.times_out = lambda rows: False  # whether gathering these stops early
        self.states = ["unknown", "ready", "queued", "running", "finished"]
        self.writes = lambda rows: rows  # what reaches the file, whatever the status says
        self.failures = 0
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
            self.awards[award_id] = {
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
                rows = len(self._matching(asked.body["filters"]))
                count = rows if asked.body.get("spending_level") == "awards" else 3 * rows  # transactions
                return Answer({"calculated_count": count, "maximum_limit": self.cap, "rows_gt_limit": count > self.cap})
            case "POST", "/search/":
                return self._search(asked.body)
            case "GET", "/status":
                return self._status(asked.query["file_name"])
        return super().answer(asked)

    def _matching(self, filters):
        """An award's id starts with its agency's name."""
        periods, agencies = filters["time_period"], tuple(each["name"] for each in filters.get("agencies", ()))
        assert {period["date_type"] for period in periods} == {"last_modified_date"}
        return [
            row
            for row in self.awards.values()
            if any(each["start_date"] <= row["last_modified_date"][:10] <= each["end_date"] for each in periods)
            and row[self.KEY].startswith(agencies or "")
            and row[self.TYPE] in filters["award_type_codes"]
        ]

    def _search(self, body):
        filters = {name: value for name, value in body["filters"].items() if name in KNOWN_FILTERS}
        key = json.dumps(filters, sort_keys=True)
        if key not in self._reusable:
            name = f"PrimeAwardsTransactionsAndSubawards_{self.now:%Y-%m-%d_H%HM%MS%S}{len(self.jobs):06}.zip"
            rows = self._matching(filters)
            rows = rows[: len(rows) // 2 if self.times_out(rows) else self.cap]
            states = ["running", "failed"] if self.failures else [*self.states]
            self.jobs[name] = {"rows": rows, "states": states}
            self._reusable[key] = name
        name = self._reusable[key]
        if self.failures:
            self.failures -= 1
            del self._reusable[key]
        levels = ["awards", "subawards", "transactions"]
        types = [f"elasticsearch_{level}" for level in body.get("spending_level", levels)]
        echoed = filters | {"time_period": filters["time_period"][::-1]}  # no order is promised
        understood = {"filters": echoed, "download_types": types, "spending_level": levels}
        return Answer({"file_name": name, "file_url": f"{self.url}/files/{name}", "download_request": understood})

    def _status(self, name):
        job = self.jobs[name]
        state = job["states"].pop(0) if len(job["states"]) > 1 else job["states"][0]
        if state == "unknown":
            return Answer({"detail": "Download job with filename does not exist."}, 404)
        if state == "finished":
            self.pages.setdefault(f"/files/{name}", self._zipped(self.writes(job["rows"])))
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

    def _zipped(self, rows):
        """Every job of a day is made in the same second, which is the worst case for editions."""
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
            member = f"{self.MEMBER}_PrimeAwardSummaries_{self.now:%Y-%m-%d_H%HM%MS%S}_1.csv"
            archive.writestr(member, to_csv(rows, self.header))
        return data.getvalue()


class AssistanceDownloads(Downloads):
    FEED, MEMBER, KEY, TYPE = (
        "usaspending-assistance",
        "Assistance",
        "assistance_award_unique_key",
        "assistance_type_code",
    )

    def __init__(self):
        super().__init__()
        self.header = [*dict.fromkeys(load_feed(self.FEED).named_columns.values()), self.TYPE]
