"""USAspending's award downloads: count, request, poll."""

from typing import Any
from urllib.parse import urlencode

from msgspec import Struct

from ledger.errors import Refused, Unavailable, clipped, listed
from ledger.model.feeds.feed import UsaSpending
from ledger.sync.selections import Selection
from ledger.sync.usaspending_files import naming_columns
from ledger.web.client import Again, Declined, Web

JOB_TIME = 3600  # seconds. The next run meets the same job, so giving up loses nothing
POLL_EVERY = 15
JOB_ATTEMPTS = 3
UNKNOWN_POLLS = 8  # a replica may not know a new job yet
PAGE = 10_000  # a job gathers ids in pages of this many, and a timeout cuts only between two
STALE_ROWS, STALE_SHARE = 10, 0.01  # a shortfall up to the larger of these is small


class Count(Struct, frozen=True):
    calculated_count: int
    maximum_limit: int

    def admits(self, rows: int) -> bool:
        """Whether a download of that many rows is whole.

        The count is from the search index and the rows are from a database. So it may be lower, and it is higher by
        each deleted award that the index still has. A cut would lie between the two, at the end of a page.
        """
        count = self.calculated_count
        if rows >= count:
            return rows == count or rows < self.maximum_limit
        last_cut = (count - 1) // PAGE * PAGE
        may_be_cut = count > self.maximum_limit or (last_cut > 0 and rows <= last_cut)
        return not may_be_cut and count - rows <= max(STALE_ROWS, STALE_SHARE * count)


class Job(Struct, frozen=True):
    status: str
    file_name: str
    file_url: str
    total_rows: int | None = None
    message: str | None = None


class _Understood(Struct):
    filters: dict[str, Any]
    download_types: list[str]


class _Started(Struct):
    file_name: str
    download_request: _Understood


class Downloads:
    def __init__(self, web: Web, settings: UsaSpending) -> None:
        self._web = web
        self._settings = settings
        self._base = f"{settings.url.rstrip('/')}/api/v2/download"
        self.search_url = f"{self._base}/search/"

    def count(self, selection: Selection) -> Count:
        return self._count(self._filters(selection), selection.level)

    def has_loaded(self, selection: Selection) -> bool:
        """Whether it has any such award. The feed's filters are left out, as a narrow one has many empty days."""
        return self._count(selection.filters).calculated_count > 0

    def knows_filters(self) -> bool:
        """Whether the feed's filters match any award, of any day."""
        filters = self._settings.filters | {"award_type_codes": list(self._settings.award_types)}
        return self._count(filters).calculated_count > 0

    def request(self, selection: Selection) -> dict[str, Any]:
        body = {"filters": self._filters(selection), "spending_level": [selection.level], "file_format": "csv"}
        return body if selection.level == "awards" else body | {"columns": naming_columns(selection.award_types)}

    def finished_job(self, selection: Selection) -> Job:
        """The same request gives the same job until the next data load, unless that job failed."""
        for _ in range(JOB_ATTEMPTS):
            started = self._web.json(self.search_url, _Started, post=self.request(selection)).body
            self._require_understood(selection, started.download_request)
            job = self._ended(started.file_name)
            if job.status == "finished":
                return job
        reason = clipped((job.message or "").strip().rpartition("\n")[2] or "no reason given")
        raise Unavailable(f"USAspending failed {JOB_ATTEMPTS} times to make the download for {selection}: {reason}")

    def _count(self, filters: dict[str, Any], level: str = "awards") -> Count:
        return self._web.json(f"{self._base}/count/", Count, post={"filters": filters, "spending_level": level}).body

    def _filters(self, selection: Selection) -> dict[str, Any]:
        """A feed that names its awards keeps its own list, so that nothing outside it is fetched."""
        return selection.filters | self._settings.filters

    def _require_understood(self, selection: Selection, used: _Understood) -> None:
        """The API drops what it does not know without a word, and the count would agree with the wrong download."""
        asked = self._filters(selection)
        holds = {name: name in used.filters for name in asked} | {
            "award_type_codes": set(used.filters.get("award_type_codes") or ()) == set(selection.award_types),
            "time_period": _periods(used.filters) == _periods(asked),
            "spending_level": used.download_types == [f"elasticsearch_{selection.level}"],
        }
        if altered := [f"`{name}`" for name, held in holds.items() if not held]:
            raise Refused(
                f"USAspending dropped or changed {listed(altered)} in the request for {selection}, so the download "
                "is not the one asked for. Nothing was loaded from it. Check the feed's [usaspending] settings."
            )

    def _ended(self, file_name: str) -> Job:
        unknown = 0

        def ask() -> Job:
            nonlocal unknown
            try:
                job = self._web.json(f"{self._base}/status?{urlencode({'file_name': file_name})}", Job).body
            except Declined as error:
                unknown += 1
                if error.status == 404 and unknown < UNKNOWN_POLLS:
                    raise Again("unknown") from None
                raise Unavailable(str(error)) from None
            if job.status not in ("finished", "failed"):
                raise Again(job.status)
            return job

        try:
            return self._web.poll(ask, every=POLL_EVERY, within=JOB_TIME)
        except Again as status:
            raise Unavailable(
                f"USAspending has not finished {file_name} after about {JOB_TIME // 60} minutes: it is {status}."
            ) from None


def _periods(filters: dict[str, Any]) -> set[tuple[object, ...]]:
    return {tuple(map(each.get, ("date_type", "start_date", "end_date"))) for each in filters.get("time_period") or ()}
