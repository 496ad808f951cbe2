"""Syncing from USAspending's own downloads. Each download of awards is an edition."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Generic, NamedTuple, TypeVar

import msgspec
import pyarrow as pa

from ledger.errors import Quarantined, Remedy, Unavailable, counted, listed
from ledger.index.fingerprints import NEVER, key_fingerprints
from ledger.intake.finding import discovery
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.locations import Location
from ledger.model.editions import day_after, edition_at, now, parse_moment
from ledger.model.events import Window
from ledger.model.feeds.feed import UsaSpending
from ledger.rules.acceptance import is_future
from ledger.storage.urls import shown
from ledger.sync import windows
from ledger.sync.context import SyncContext
from ledger.sync.kept import KeptLocation
from ledger.sync.selections import ByDay, ByName
from ledger.sync.usaspending_api import Count, Downloads, JobFailed
from ledger.sync.usaspending_files import Contents, NoAwards, contents
from ledger.sync.windows import Ask
from ledger.web.location import WebLocation
from ledger.writing.notes import span
from ledger.writing.remedies import WAIVABLE
from ledger.writing.writer import writing

S = TypeVar("S", ByDay, ByName)

FIRST_DAYS = 90  # how far back a new ledger with filters starts, as a few days of one recipient hold nothing
LARGE_JOB = 100_000  # rows. A job of 110,000 has been seen to fail
FAILED_DAYS = 3  # after jobs have failed for this many days in a row, the service is taken to be down


class Whole(NamedTuple, Generic[S]):
    """A download that has all that was asked for."""

    selection: S
    file: Location | None  # None if the count is 0, which takes no job
    contents: Contents
    expected: Count


class Loaded(NamedTuple, Generic[S]):
    """A download that the history has."""

    selection: S


class Cut(NamedTuple, Generic[S]):
    """What cannot be fetched whole, or split further."""

    selection: S
    problem: str


class _Short(Exception):
    """A download has fewer rows than it should."""


class _Halted(Exception):
    """Nothing more may load. The report says why."""


class UsaSpendingSync:
    def __init__(self, context: SyncContext, settings: UsaSpending) -> None:
        self._context = context
        self._settings = settings
        self._downloads = Downloads(context.web, settings)
        releases = context.state.in_order()
        self._releases_before = len(releases)
        self._since = (context.since or "")[:10]
        self._until = min(now().date().isoformat(), (context.until or "9999")[:10])
        # A day is owed while some of it could not be fetched whole. To jump over it with a reason gives it up.
        owed = windows.owed(releases)
        self._owed = {day for day in owed if day >= self._since or not context.request.accept_gap}
        self._must_record = len(self._owed) < len(owed)  # days are given up, which only a release can record
        self._problems: dict[str, str] = {}  # why a day could not be fetched whole, in this sync
        self._failed_days = 0  # since a job last finished
        self._first_checkpoint = context.state.checkpoint  # marks the releases of this sync
        self._opening_days: set[str] = set()  # with no award, and found before there was a release to record them

    def sync(self) -> None:
        self._downloads.require_known_filters()
        with suppress(_Halted):
            for ask in self._asks():
                self._fetch(ask)
        for days in windows.stretches(self._owed_now()):
            problem = self._problems.get(days.start, f"A part of {span(days)} could not be fetched whole.")
            advice = (
                f"Each run asks again, but gets the same until USAspending's next data load. To give up {span(days)}"
            )
            giving_up = Remedy(advice, [self._context.jumping_to(day_after(days.end), until=None)])
            self._context.leave(days.start, "incomplete", Unavailable(problem, giving_up))

    # What to ask for

    def _asks(self) -> list[Ask]:
        """Days that are owed, and then the new ones."""
        new = self._new_asks()
        asked = {day for ask in new for day in windows.days_of(ask.window)}
        owed = windows.stretches(day for day in self._owed_now() if day not in asked)
        return [ask for days in owed for ask in self._asks_for(days)] + new

    def _asks_for(self, days: Window) -> list[Ask]:
        return list(windows.asks(self._context.state.in_order(), days, self._settings.late_days))

    def _owed_now(self) -> list[str]:
        return sorted(day for day in self._owed if self._since <= day <= self._until or day in self._problems)

    def _new_asks(self) -> list[Ask]:
        context, settings, since = self._context, self._settings, self._since
        releases = context.state.in_order()
        reached = max((each.window.end for each in releases if each.window), default=None)
        if reached and since > day_after(reached):
            context.require_no_jump(span(Window(start=day_after(reached), end=day_after(since, -1))))
        days_back = FIRST_DAYS if settings.filters else settings.overlap_days
        opening = day_after(now().date().isoformat(), -days_back)
        due = windows.due(releases, since, opening, settings.overlap_days)
        if end := self._last_day_with_awards(Window(start=due.uncovered, end=self._until)):
            return self._asks_for(Window(start=due.start, end=end))
        if self._must_record and reached:
            return self._asks_for(Window(start=max(since, reached), end=reached))
        # The same request as last time gives the same job, which needs no download, unless data was loaded since.
        last = windows.last_asked(releases)
        return [last] if last and since <= last.window.end <= self._until else []

    def _last_day_with_awards(self, window: Window) -> str | None:
        """Days that USAspending has yet to load must not be recorded as covered, or a stall would lose them."""
        days, types = windows.days_of(window), self._settings.award_types

        def is_empty_from(at: int) -> bool:
            return not self._downloads.has_loaded(ByDay.modified_on(days[at:], types))

        loaded = bisect_left(range(len(days)), True, key=is_empty_from)
        return days[loaded - 1] if loaded else None

    def _fetch(self, ask: Ask) -> None:
        """A day is covered by its last part, and only once all else that it brings is in."""
        for part in self._parts(ByDay.of(ask, self._settings.award_types, self._settings.late_days)):
            days = part.selection.days
            if isinstance(part, Cut):
                self._owe(days, part.problem)
            elif isinstance(part, Whole):
                self._fetch_corrected(part, ask)
                is_covered = part.selection.is_last and not self._problems.keys() & days
                self._load(part, ask, days, covers=is_covered)
            elif not part.selection.is_last and self._owed.issuperset(days):
                # An earlier sync may have loaded it without its corrections, so the last part must not cover the day.
                self._owe(days, f"An earlier run could not fetch all of {' and '.join(days)} whole.")

    def _fetch_corrected(self, part: Whole[ByDay], ask: Ask) -> None:
        """An award has the dates of its latest action, so only the actions show a change to an earlier one."""
        if not self._releases_before:
            return
        days = part.selection.days
        touched: dict[str, set[str]] = {}
        for actions in self._parts(replace(part.selection, level="transactions")):
            if isinstance(actions, Cut):
                self._owe(days, actions.problem)
            elif isinstance(actions, Whole):
                touched |= actions.contents.awards
        wanted = {key: touched[key] for key in self._held_from_before(touched.keys() - part.contents.awards.keys())}
        is_rerun = False
        for selection in ByName.covering(wanted, self._settings.award_types):
            for named in self._parts(selection):
                if isinstance(named, Cut):
                    self._owe(days, named.problem)
                elif isinstance(named, Whole):
                    self._load(named, ask, days, covers=False)
                else:
                    is_rerun = True
        if not is_rerun and (missing := self._held_from_before(wanted)):
            self._context.warn(f"An action has changed, but USAspending gave no newer summary of {listed(missing)}.")

    def _held_from_before(self, awards: Iterable[str]) -> list[str]:
        """Those that the ledger has, and that this sync has not brought."""
        keys = sorted(awards)
        if not keys:
            return []
        with writing(self._context.ledger) as index:
            feed, history = self._context.state.feed, self._context.state.in_order()
            places = index.last_seen(feed, history, history[-1], key_fingerprints(pa.array(keys))).places
        return [key for key, place in zip(keys, places, strict=True) if NEVER < place < self._releases_before]

    def _owe(self, days: list[str], problem: str) -> None:
        if self._downloads.is_failing and not self._owed.issuperset(days):
            self._failed_days += 1
        self._owed.update(days)
        self._problems = dict.fromkeys(days, problem) | self._problems
        if self._failed_days == FAILED_DAYS:
            self._context.warn("USAspending's jobs keep failing, so the remaining days are left for the next run.")
            raise _Halted

    # Getting it whole

    def _parts(self, selection: S, too_many: int | None = None) -> Iterator[Whole[S] | Cut[S] | Loaded[S]]:
        """The downloads that make up a selection. What does not come whole is asked for in halves.

        A selection of `too_many` rows or more is split without a try.
        """
        too_many = too_many or LARGE_JOB
        count, halves = self._downloads.count(selection), selection.halves()
        rows = count.calculated_count
        if not rows:
            yield Whole(selection, None, Contents(), count)
            return
        noun = "awards" if selection.level == "awards" else "actions"
        problem = f"it has {rows:,} {noun}, and a download holds {count.maximum_limit:,}"
        if rows <= count.maximum_limit and (rows < too_many or not halves):
            try:
                yield self._download(selection)
                return
            except JobFailed as failure:
                problem, too_many = str(failure), rows
            except _Short as short:
                problem = str(short)
        if not halves:
            message = f"Could not fetch {selection} whole, or split it further: {problem}. It was not loaded."
            yield Cut(selection, message)
        for half in halves:
            yield from self._parts(half, too_many)

    def _download(self, selection: S) -> Whole[S] | Loaded[S]:
        """A job ends `finished` also when it was cut. Only the count shows that."""
        task, progress = f"USAspending is preparing {selection}", self._context.ledger.observer.progress
        progress(task, 0, 1)
        try:
            job = self._downloads.finished_job(selection)
        finally:
            progress(task, 1, 1)
        self._failed_days = 0
        count = self._downloads.count_with_untyped(selection)  # again, as data may have been loaded meanwhile
        # The job's figure only spares a download that it shows to be short. The file's own rows decide.
        rows = job.total_rows
        if rows is None or count.admits(rows):
            file = self._unless_loaded(WebLocation(job.file_url, self._context.web))
            if file is None:
                return Loaded(selection)
            found = contents(file, self._context.state.feed if selection.level == "awards" else None)
            if found.rows >= (rows or 0) and count.admits(found.rows):
                return Whole(selection, file, found, count)
            rows = found.rows
        raise _Short(f"its download has {counted(rows, 'row')}, where the count is {count.calculated_count:,}")

    def _unless_loaded(self, file: Location) -> Location | None:
        """The state says which jobs are known, so a rerun loads none twice."""
        context, state, name = self._context, self._context.state, file.name
        accepted = [load.release for load in state.loads.values() if load.release.files[0].name == name]
        quarantined = [each.event for each in state.quarantines if each.event.files[0].name == name]
        if any(release.edition in state.releases for release in accepted):
            return file if self._must_record else None
        editions = [release.edition for release in accepted] + [event.edition for event in quarantined]
        if withdrawn := state.set_aside.intersection(editions):
            context.warn(f"USAspending still gives the download that was withdrawn as {max(withdrawn)}. It is left.")
            context.leave(max(withdrawn), "withdrawn")
            raise _Halted
        return KeptLocation(file, quarantined[0].files, context.ledger.objects) if quarantined else file

    # Loading it

    def _load(self, part: Whole[S], ask: Ask, days: list[str], *, covers: bool) -> None:
        context, shortfall = self._context, part.expected.shortfall(part.contents.rows)
        covered: list[str] = days if covers else []
        owed = self._owed.difference(covered)
        file = part.file or self._file_for_no_awards(covered, owed)
        if file is None:
            self._owed = owed
            return
        window = windows.stretches(sorted({*self._opening_days, *covered}))[-1] if covered else None
        request = {
            "url": shown(self._downloads.search_url),
            "body": self._downloads.request(part.selection),
            "count": part.expected.calculated_count,
            "shortfall": shortfall,
            "part_of": msgspec.to_builtins(ask.window),
            "late": list(ask.late),
            "owed": sorted(owed),
            "run": self._first_checkpoint,
        }
        try:
            context.load([replace(self._delivery(file), window=window, request=request)])
        except Quarantined as error:
            if error.cause not in WAIVABLE:
                waiting = Remedy("USAspending's next data load will give a new download")
                error.remedies = (waiting, self._way_past(Window(start=days[0], end=days[-1])))
            context.leave(error.edition, error.cause, error)
            raise _Halted from None
        self._owed, self._must_record = owed, False
        if shortfall:
            context.warn(
                f"USAspending counts {counted(shortfall, 'award')} more than it gave for {part.selection}. "
                "That is no cut: its search index keeps some deleted awards. The log records the shortfall."
            )

    def _file_for_no_awards(self, covered: list[str], owed: set[str]) -> Location | None:
        """Only a release can record days as covered or owed. None if there is nothing to record, or no header yet."""
        releases = self._context.state.in_order()
        if not releases:
            self._opening_days.update(covered)
            return None
        if owed == set(windows.owed(releases)) and all(windows.covers(releases, day) for day in covered):
            return None
        return NoAwards(releases[-1].header)

    def _delivery(self, file: Location) -> Delivery:
        state = self._context.state
        given = edition_at(now(), "time") if isinstance(file, NoAwards) else None
        [found] = discovery.unmanifested([file], state.feed, given, self._context.ledger.observer)
        if found.error:
            raise found.error
        # Two jobs may start in one second, and a job is reused for as long as its data is the newest there is.
        used = (each for each in (*state.releases, *state.set_aside) if not is_future(each, now()))
        edition, taken = found.edition, max(used, default="")
        if edition <= taken:
            edition = edition_at(parse_moment(taken) + timedelta(seconds=1), "time")
        return replace(found, edition=edition)

    def _way_past(self, days: Window) -> Remedy:
        context, before = self._context, day_after(days.start, -1)
        calls = [context.again(until=before)] if self._since <= before else []
        return Remedy(
            f"To carry on without {span(days)}", [*calls, context.jumping_to(day_after(days.end), until=None)]
        )
