"""Syncing from USAspending's own downloads. Each download is an edition."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import msgspec

from ledger.editions import day_after, edition_at, now, parse_moment
from ledger.errors import Quarantined, Refused, Unavailable
from ledger.feeds.feed import UsaSpending
from ledger.intake import discovery
from ledger.intake.delivery import Delivery
from ledger.intake.locations import Location
from ledger.intake.web_location import WebLocation
from ledger.log.events import Window
from ledger.notes import span
from ledger.sync import windows
from ledger.sync.kept import KeptLocation
from ledger.sync.report import Pending
from ledger.sync.run import Run
from ledger.sync.usaspending_api import Downloads, Job, Selection


class Part(NamedTuple):
    """A download that the count has shown to be whole."""

    selection: Selection
    job: Job
    counted: int


class UsaSpendingSync:
    def __init__(self, run: Run, settings: UsaSpending) -> None:
        self._run = run
        self._settings = settings
        self._downloads = Downloads(run.web, settings)

    def sync(self) -> None:
        for window in self._windows():
            parts = [*self._parts(Selection(window, self._settings.award_types))]
            if not all(self._load(part, window) for part in parts):
                return

    def _windows(self) -> list[Window]:
        run, today = self._run, now().date().isoformat()
        releases, since = run.state.in_order(), run.since and run.since[:10]
        reached = max((each.window.end for each in releases if each.window), default=None)
        if since and reached and since > day_after(reached):
            run.require_no_jump(span(Window(start=day_after(reached), end=day_after(since, -1))))
        due = windows.due(releases, since, today, self._settings.overlap_days)
        until = min(today, (run.until or today)[:10])
        if end := self._last_day_with_awards(Window(start=due.uncovered, end=until)):
            return [*windows.pieces(Window(start=due.start, end=end))]
        # The same request as last time gives the same job, which needs no download, unless data was loaded since.
        last = windows.last_asked(releases)
        return [last] if last and (since or "") <= last.end <= until else []

    def _last_day_with_awards(self, window: Window) -> str | None:
        """Days that USAspending has yet to load must not be recorded as covered, or a stall would lose them."""

        def is_empty_from(offset: int) -> bool:
            rest = Window(start=day_after(window.start, offset), end=window.end)
            return not self._downloads.count(Selection(rest, self._settings.award_types)).calculated_count

        days = bisect_left(range(windows.days_in(window)), True, key=is_empty_from)
        return day_after(window.start, days - 1) if days else None

    def _parts(self, selection: Selection) -> Iterator[Part]:
        """A job ends `finished` also when it was cut, at the row limit or by a timeout. Only the count shows it."""
        count = self._downloads.count(selection)
        problem = f"it has {count.calculated_count:,} awards, and a download holds {count.maximum_limit:,}"
        if count.calculated_count <= count.maximum_limit:
            task, progress = f"USAspending is preparing {selection}", self._run.ledger.context.observer.progress
            progress(task, 0, 1)
            job = self._downloads.finished_job(selection)
            progress(task, 1, 1)
            # Counted again, as data may have been loaded meanwhile.
            rows, expected = job.total_rows or 0, self._downloads.count(selection).calculated_count
            if rows == expected or expected < rows < count.maximum_limit:
                yield Part(selection, job, expected)
                return
            problem = f"its download has {rows:,} rows, where the count is {expected:,}"
        halves = _halves(selection)
        if not halves:
            raise Unavailable(
                f"{selection} cannot be fetched whole, or split further: {problem}. Nothing was loaded from its "
                f"window. USAspending gives the same download until its next data load.{self._way_past(selection)}"
            )
        for half in halves:
            yield from self._parts(half)

    def _load(self, part: Part, whole: Window) -> bool:
        """Whether the next part may follow. The state says which jobs are known, so a rerun downloads none twice."""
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
            file = KeptLocation.of(file, rejected[0].files, run.ledger.context.objects)
        is_counted = part.job.total_rows == part.counted
        try:
            run.load([self._delivery(file, part, whole)], "USAspending's count agrees." if is_counted else None)
        except Quarantined as error:
            advice = f"USAspending's next data load will give a new download.{self._way_past(part.selection)}"
            run.leave(Pending(error.edition, error.cause, run.reworded(error, advice)))
            return False
        return True

    def _delivery(self, file: Location, part: Part, whole: Window) -> Delivery:
        state, selection = self._run.state, part.selection
        try:
            [found] = discovery.unmanifested([file], state.feed, None, self._run.ledger.context.observer)
        except Refused as error:  # the job has finished, so its file should be there, and sound
            raise Unavailable(str(error)) from None
        # Two jobs may start in one second, and a job is reused for as long as its data is the newest there is.
        edition, taken = found.edition, max((*state.releases, *state.set_aside), default="")
        if edition <= taken:
            edition = edition_at(parse_moment(taken) + timedelta(seconds=1), "time")
        # A day that is split by award type is covered only once its last part is in.
        completes_window = selection.award_types[-1] == self._settings.award_types[-1]
        request = {
            "url": self._downloads.search_url,
            "body": self._downloads.request(selection),
            "count": part.counted,
            "part_of": msgspec.to_builtins(whole),
        }
        return replace(found, edition=edition, window=selection.window if completes_window else None, request=request)

    def _way_past(self, selection: Selection) -> str:
        run, window = self._run, selection.window
        before, after = day_after(window.start, -1), day_after(window.end)
        commands = [run.command(until=before)] if (run.since or "")[:10] <= before else []
        commands.append(run.command(since=after, until=None, accept_gap="WHY"))
        return "\n".join(["", f"To carry on without {span(window)}:", *commands])


def _halves(selection: Selection) -> list[Selection]:
    """By day, then by award type."""
    days, types = windows.days_in(selection.window), selection.award_types
    if days > 1:
        return [Selection(window, types) for window in windows.pieces(selection.window, (days + 1) // 2)]
    middle = len(types) // 2
    return [Selection(selection.window, half) for half in (types[:middle], types[middle:])] if middle else []
