"""Syncing from USAspending's own downloads. Each download is an edition."""

import csv
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from io import TextIOWrapper
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

import msgspec

from ledger.errors import Quarantined, Refused, Remedy, Unavailable, counted
from ledger.intake.finding import archives, discovery
from ledger.intake.finding.delivery import Delivery, Undeliverable
from ledger.intake.finding.locations import Location
from ledger.model.editions import day_after, edition_at, now, parse_moment
from ledger.model.events import Window
from ledger.model.feeds.feed import Feed, UsaSpending
from ledger.rules.acceptance import is_future
from ledger.storage.urls import shown
from ledger.sync import windows
from ledger.sync.kept import KeptLocation
from ledger.sync.run import Pending, Run
from ledger.sync.usaspending_api import Count, Downloads, Job, Selection
from ledger.sync.windows import Ask
from ledger.web.location import WebLocation
from ledger.writing.notes import span
from ledger.writing.remedies import WAIVABLE


class Part(NamedTuple):
    """A download that is whole, by its job's own account."""

    selection: Selection
    job: Job
    expected: Count


class UsaSpendingSync:
    def __init__(self, run: Run, settings: UsaSpending) -> None:
        self._run = run
        self._settings = settings
        self._downloads = Downloads(run.web, settings)

    def sync(self) -> None:
        for ask in self._asks():
            # Late days go first, so that no window is recorded while they are still owed.
            days = (*ask.late, *windows.days_of(ask.window))
            parts = [*self._parts(Selection(days, self._settings.award_types), ask)]
            if not all(self._load(part, ask) for part in parts):
                return

    def _asks(self) -> list[Ask]:
        run, today = self._run, now().date().isoformat()
        releases, since = run.state.in_order(), run.since and run.since[:10]
        reached = max((each.window.end for each in releases if each.window), default=None)
        if since and reached and since > day_after(reached):
            run.require_no_jump(span(Window(start=day_after(reached), end=day_after(since, -1))))
        due = windows.due(releases, since, today, self._settings.overlap_days)
        until = min(today, (run.until or today)[:10])
        if end := self._last_day_with_awards(Window(start=due.uncovered, end=until)):
            return [*windows.asks(releases, Window(start=due.start, end=end), self._settings.late_days)]
        # The same request as last time gives the same job, which needs no download, unless data was loaded since.
        last = windows.last_asked(releases)
        return [last] if last and (since or "") <= last.window.end <= until else []

    def _last_day_with_awards(self, window: Window) -> str | None:
        """Days that USAspending has yet to load must not be recorded as covered, or a stall would lose them."""
        days, types = windows.days_of(window), self._settings.award_types
        loaded = bisect_left(
            range(len(days)), True, key=lambda at: not self._downloads.has_loaded(Selection(days[at:], types))
        )
        return days[loaded - 1] if loaded else None

    def _parts(self, selection: Selection, ask: Ask) -> Iterator[Part]:
        """A job ends `finished` also when it was cut, at the row limit or by a timeout. Only the count shows it."""
        count = self._downloads.count(selection)
        problem = f"it has {count.calculated_count:,} awards, and a download holds {count.maximum_limit:,}"
        if count.calculated_count <= count.maximum_limit:
            task, progress = f"USAspending is preparing {selection}", self._run.ledger.observer.progress
            progress(task, 0, 1)
            job = self._downloads.finished_job(selection)
            progress(task, 1, 1)
            count = self._downloads.count(selection)  # again, as data may have been loaded meanwhile
            # The job's figure only spares a download that it shows to be short. `_load` counts the file's rows.
            if job.total_rows is None or count.admits(job.total_rows):
                yield Part(selection, job, count)
                return
            problem = _shortfall(job.total_rows, count)
        yield from self._split(selection, ask, problem)

    def _split(self, selection: Selection, ask: Ask, problem: str) -> Iterator[Part]:
        halves = _halves(selection)
        if not halves:
            raise Unavailable(
                f"{selection} cannot be fetched whole, or split further: {problem}. It was not loaded. "
                "USAspending gives the same download until its next data load.",
                self._way_past(selection, ask),
            )
        for half in halves:
            yield from self._parts(half, ask)

    def _load(self, part: Part, ask: Ask) -> bool:
        """Whether the next part may follow. The state says which jobs are known, so a rerun loads none twice."""
        run, state = self._run, self._run.state
        file: Location = WebLocation(part.job.file_url, run.web)
        name = file.name
        accepted = [load.event.release for load in state.loads.values() if load.event.release.files[0].name == name]
        rejected = [each.event for each in state.quarantines if each.event.files[0].name == name]
        if any(release.edition in state.releases for release in accepted):
            return True
        if withdrawn := state.set_aside & {*(each.edition for each in accepted), *(each.edition for each in rejected)}:
            run.warn(f"USAspending still gives the download that was withdrawn as {max(withdrawn)}. It is left.")
            run.leave(Pending(max(withdrawn), "withdrawn"))
            return False
        if rejected:
            file = KeptLocation.of(file, rejected[0].files, run.ledger.objects)
        rows = _rows_in(file, state.feed)
        if not part.expected.admits(rows):
            smaller = [*self._split(part.selection, ask, _shortfall(rows, part.expected))]
            return all(self._load(each, ask) for each in smaller)
        try:
            run.load([self._delivery(file, part, ask)])
        except Quarantined as error:
            if error.cause not in WAIVABLE:
                waiting = Remedy("USAspending's next data load will give a new download")
                error.remedies = (waiting, self._way_past(part.selection, ask))
            run.leave(Pending(error.edition, error.cause, error))
            return False
        return True

    def _delivery(self, file: Location, part: Part, ask: Ask) -> Delivery:
        state, selection = self._run.state, part.selection
        [found] = discovery.unmanifested([file], state.feed, None, self._run.ledger.observer)
        if isinstance(found, Undeliverable):
            raise found.error
        # Two jobs may start in one second, and a job is reused for as long as its data is the newest there is.
        used = (each for each in (*state.releases, *state.set_aside) if not is_future(each, now()))
        edition, taken = found.edition, max(used, default="")
        if edition <= taken:
            edition = edition_at(parse_moment(taken) + timedelta(seconds=1), "time")
        # A day that is split by award type is covered only once its last part is in.
        is_last_type = selection.award_types[-1] == self._settings.award_types[-1]
        covered = windows.stretches(day for day in selection.days if is_last_type and day not in ask.late)
        request = {
            "url": shown(self._downloads.search_url),
            "body": self._downloads.request(selection),
            "count": part.expected.calculated_count,
            "part_of": msgspec.to_builtins(ask.window),
            "late": [*ask.late],
        }
        return replace(found, edition=edition, window=covered[0] if covered else None, request=request)

    def _way_past(self, selection: Selection, ask: Ask) -> Remedy:
        """A late day is passed by passing the day that brings it."""
        days = [day_after(day, self._settings.late_days) if day in ask.late else day for day in selection.days]
        run, window = self._run, Window(start=min(days), end=max(days))
        before, after = day_after(window.start, -1), day_after(window.end)
        calls = [run.again(until=before)] if (run.since or "")[:10] <= before else []
        return Remedy(f"To carry on without {span(window)}", [*calls, run.jumping_to(after, until=None)])


def _halves(selection: Selection) -> list[Selection]:
    """By day, then by award type."""
    days, types = selection.days, selection.award_types
    if len(days) > 1:
        middle = (len(days) + 1) // 2
        return [Selection(half, types) for half in (days[:middle], days[middle:])]
    middle = len(types) // 2
    return [Selection(days, half) for half in (types[:middle], types[middle:])] if middle else []


def _shortfall(rows: int, count: Count) -> str:
    return f"its download has {counted(rows, 'row')}, where the count is {count.calculated_count:,}"


def _rows_in(file: Location, feed: Feed) -> int:
    """The job has finished, so its zip should be there, and sound. If it is not, that is worth another run."""
    rows = 0
    try:
        with file.open() as stream:
            for member in archives.award_members(stream, str(file), feed):
                with ZipFile(stream) as archive, archive.open(member) as part:
                    table = csv.reader(TextIOWrapper(part, encoding="utf-8", errors="replace", newline=""))
                    next(table, None)  # the header
                    rows += sum(map(bool, table))
    except Refused as error:
        raise Unavailable(str(error)) from None
    except (BadZipFile, EOFError, zlib.error, csv.Error) as error:
        raise Unavailable(f"{file} is damaged ({error}). It was not loaded.") from None
    return rows
