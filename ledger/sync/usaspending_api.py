"""USAspending's award downloads: count, request, poll."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from msgspec import Struct, ValidationError, convert

from ledger.errors import Refused, Unavailable, clipped, listed
from ledger.model.feeds.feed import UsaSpending
from ledger.model.limits import SEARCH_PAGE
from ledger.sync.selections import Selection
from ledger.sync.usaspending_files import naming_columns
from ledger.web.client import Again, Declined, Web

JOB_TIME = 3600  # seconds
LONGEST_PAUSE = 60  # between two polls. Clients that polled every 20 s have been blocked
JOB_ATTEMPTS = 3
UNKNOWN_POLLS = 8  # a replica may not know a new job yet
STALE_ROWS, STALE_SHARE = 10, 0.01  # a shortfall up to the larger of these is small
UNTYPED = "-1"  # a type of assistance, which contracts with no valid type have too


class JobFailed(Exception):
    """A job kept failing or was too slow, so a smaller one may succeed."""


class Count(Struct, frozen=True):
    calculated_count: int
    maximum_limit: int
    untyped: int = 0  # how many of these may be contracts, which a file of assistance leaves out

    def shortfall(self, rows: int) -> int:
        """How many rows are certain to be missing from a download."""
        return max(self.calculated_count - self.untyped - rows, 0)

    def admits(self, rows: int) -> bool:
        """Whether a download of that many rows is whole.

        The count is from the search index and the rows are from a database. So it may be lower, and it is higher by
        each deleted award that the index still has. A cut would lie between the two, at the end of a page.
        """
        count = self.calculated_count
        if rows >= count:
            return rows == count or rows < self.maximum_limit
        last_cut = (count - 1) // SEARCH_PAGE * SEARCH_PAGE
        may_be_cut = count > self.maximum_limit or (last_cut > 0 and rows <= last_cut)
        return not may_be_cut and self.shortfall(rows) <= max(STALE_ROWS, STALE_SHARE * count)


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
        self.is_failing = False  # whether the last job failed

    def count(self, selection: Selection) -> Count:
        return self._count(self._filters(selection), selection.level)

    def count_with_untyped(self, selection: Selection) -> Count:
        count = self.count(selection)
        if UNTYPED not in selection.award_types:
            return count
        untyped = self.count(replace(selection, award_types=(UNTYPED,)))
        return Count(count.calculated_count, count.maximum_limit, untyped.calculated_count)

    def has_loaded(self, selection: Selection) -> bool:
        """Whether it has any such award. The feed's filters are left out, as a narrow one has many empty days."""
        return self._count(selection.filters).calculated_count > 0

    def require_known_filters(self) -> None:
        """A name that is misspelt or no longer current gives counts of 0, and no error."""
        filters, types = self._settings.filters, {"award_type_codes": list(self._settings.award_types)}
        agencies: dict[str, list[object]] = {}  # one name may have an entry for each tier
        for agency in _agencies(filters):
            agencies.setdefault(str(agency.get("name")), []).append(agency)
        checks = {f"the agency {name!r}": {"agencies": entries} for name, entries in agencies.items()}
        if filters.keys() - {"agencies"}:
            checks[f"the feed's filters, {filters}"] = filters
        for what, checked in checks.items():
            if not self._count(checked | types).calculated_count:
                raise Refused(
                    f"No award at USAspending matches {what}. The name may be misspelt, or the agency renamed: "
                    "the site knows only its full, current name. Put that in the feed with `correct_feed`."
                )

    def request(self, selection: Selection) -> dict[str, Any]:
        body = {"filters": self._filters(selection), "spending_level": [selection.level], "file_format": "csv"}
        return body if selection.level == "awards" else body | {"columns": naming_columns(selection.award_types)}

    def finished_job(self, selection: Selection) -> Job:
        """The same request gives the same job until the next data load, unless that job failed."""
        attempts = 1 if self.is_failing else JOB_ATTEMPTS
        self.is_failing = True
        for _ in range(attempts):
            started = self._web.json(self.search_url, _Started, post=self.request(selection)).body
            self._require_understood(selection, started.download_request)
            job = self._ended(started.file_name)
            if job.status == "finished":
                self.is_failing = False
                return job
        reason = clipped((job.message or "").strip().rpartition("\n")[2] or "no reason given")
        raise JobFailed(f"USAspending's job failed ({reason})")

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
            return self._web.poll(ask, every=LONGEST_PAUSE, within=JOB_TIME)
        except Again as status:
            if str(status) in ("running", "resumed"):  # in any other state, a smaller job would wait as long
                raise JobFailed(f"USAspending's job was still running after {JOB_TIME // 60} minutes") from None
            raise Unavailable(
                f"USAspending has not finished {file_name} after about {JOB_TIME // 60} minutes: it is {status}."
            ) from None


def _agencies(filters: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        return convert(filters.get("agencies", []), list[dict[str, Any]])
    except ValidationError as error:
        raise Refused(f"The feed's `usaspending.filters.agencies` must be a list of tables: {error}.") from None


def _periods(filters: dict[str, Any]) -> set[tuple[object, ...]]:
    return {tuple(map(each.get, ("date_type", "start_date", "end_date"))) for each in filters.get("time_period") or ()}
