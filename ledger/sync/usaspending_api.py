"""USAspending's award downloads: count, request, poll."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from msgspec import Struct

from ledger.errors import Refused, Unavailable, listed
from ledger.faults import clipped
from ledger.model.feeds.feed import UsaSpending
from ledger.sync.windows import stretches
from ledger.web.client import Again, Declined, Web
from ledger.writing.notes import span

JOB_TIME = 3600  # seconds. The next run meets the same job, so giving up loses nothing
POLL_EVERY = 15
JOB_ATTEMPTS = 3
UNKNOWN_POLLS = 8  # a replica may not know a new job yet


@dataclass(frozen=True)
class Selection:
    """The awards of some types that were last modified on some days."""

    days: tuple[str, ...]  # in order
    award_types: tuple[str, ...]

    def __str__(self) -> str:
        return f"{' and '.join(map(span, stretches(self.days)))} (award types {listed(self.award_types)})"


class Count(Struct, frozen=True):
    calculated_count: int
    maximum_limit: int

    def admits(self, rows: int) -> bool:
        """Whether a download of that many rows is whole. The count is from another database, so it may be lower."""
        return rows == self.calculated_count or self.calculated_count < rows < self.maximum_limit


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
        return self._count(self._filters(selection))

    def has_loaded(self, selection: Selection) -> bool:
        """Whether it has any such award. The feed's filters are left out, as a narrow one has many empty days."""
        return self._count(_own_filters(selection)).calculated_count > 0

    def request(self, selection: Selection) -> dict[str, Any]:
        return {"filters": self._filters(selection), "spending_level": ["awards"], "file_format": "csv"}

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

    def _count(self, filters: dict[str, Any]) -> Count:
        return self._web.json(f"{self._base}/count/", Count, post={"filters": filters, "spending_level": "awards"}).body

    def _filters(self, selection: Selection) -> dict[str, Any]:
        return self._settings.filters | _own_filters(selection)

    def _require_understood(self, selection: Selection, used: _Understood) -> None:
        """It drops what it does not know without a word, and the count would agree with the wrong download."""
        asked = self._filters(selection)
        periods = sorted(used.filters.get("time_period") or [], key=lambda each: str(each.get("start_date")))
        holds = {name: name in used.filters for name in asked} | {
            "award_type_codes": {*(used.filters.get("award_type_codes") or ())} == {*selection.award_types},
            "time_period": len(periods) == len(asked["time_period"])
            and all(ours.items() <= theirs.items() for ours, theirs in zip(asked["time_period"], periods, strict=True)),
            "spending_level": used.download_types == ["elasticsearch_awards"],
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


def _own_filters(selection: Selection) -> dict[str, Any]:
    """An award matches if it is in any of the periods."""
    periods = [
        {"date_type": "last_modified_date", "start_date": each.start, "end_date": each.end}
        for each in stretches(selection.days)
    ]
    return {"award_type_codes": [*selection.award_types], "time_period": periods}
