"""Syncing from USAspending's own downloads. Each download of awards is an edition."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Generic, NamedTuple, TypeVar

import msgspec
import pyarrow as pa

from ledger.errors import Quarantined, Refused, Remedy, Unavailable, counted, listed
from ledger.index.fingerprints import NEVER, Fingerprints
from ledger.intake.finding import discovery
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.locations import Location
from ledger.model.editions import day_after, edition_at, now, parse_moment
from ledger.model.events import Window
from ledger.model.feeds.feed import UsaSpending
from ledger.rules.acceptance import is_future
from ledger.storage.urls import shown
from ledger.sync import windows
from ledger.sync.kept import KeptLocation
from ledger.sync.run import SyncRun
from ledger.sync.selections import ByDay, ByName
from ledger.sync.usaspending_api import Downloads
from ledger.sync.usaspending_files import Contents, contents
from ledger.sync.windows import Ask
from ledger.web.location import WebLocation
from ledger.writing.notes import span
from ledger.writing.remedies import WAIVABLE
from ledger.writing.writer import writing

S = TypeVar("S", ByDay, ByName)

FIRST_DAYS = 90  # how far back a new ledger with filters starts, as a few days of one recipient hold nothing


class Whole(NamedTuple, Generic[S]):
    """A download that has all that was asked for."""

    selection: S
    file: Location
    contents: Contents
    expected: int  # rows, by the count


class Cut(NamedTuple, Generic[S]):
    """What cannot be fetched whole, or split further."""

    selection: S
    problem: str


class _Halted(Exception):
    """Nothing more may load. The report says why."""


class UsaSpendingSync:
    def __init__(self, run: SyncRun, settings: UsaSpending) -> None:
        self._run = run
        self._settings = settings
        self._downloads = Downloads(run.web, settings)
        releases = run.state.in_order()
        self._releases_before = len(releases)
        self._since = (run.since or "")[:10]
        self._until = min(now().date().isoformat(), (run.until or "9999")[:10])
        # A day is owed while some of it could not be fetched whole. To jump over it with a reason gives it up.
        owed = windows.owed(releases)
        self._owed = {day for day in owed if day >= self._since or not run.request.accept_gap}
        self._must_record = len(self._owed) < len(owed)  # days are given up, which only a release can record
        self._problems: dict[str, str] = {}  # why a day could not be fetched whole, in this run

    def sync(self) -> None:
        with suppress(_Halted):
            for ask in self._asks():
                self._fetch(ask)
        for days in windows.stretches(self._owed_now()):
            problem = self._problems.get(days.start, f"A part of {span(days)} could not be fetched whole.")
            advice = (
                f"Each run asks again, but gets the same until USAspending's next data load. To give up {span(days)}"
            )
            giving_up = Remedy(advice, [self._run.jumping_to(day_after(days.end), until=None)])
            self._run.leave(days.start, "incomplete", Unavailable(problem, giving_up))

    # What to ask for

    def _asks(self) -> list[Ask]:
        """Days that are owed, and then the new ones."""
        new = self._new_asks()
        asked = {day for ask in new for day in windows.days_of(ask.window)}
        owed = windows.stretches(day for day in self._owed_now() if day not in asked)
        return [ask for days in owed for ask in self._asks_for(days)] + new

    def _asks_for(self, days: Window) -> list[Ask]:
        return list(windows.asks(self._run.state.in_order(), days, self._settings.late_days))

    def _owed_now(self) -> list[str]:
        return sorted(day for day in self._owed if self._since <= day <= self._until or day in self._problems)

    def _new_asks(self) -> list[Ask]:
        run, settings, since = self._run, self._settings, self._since
        releases = run.state.in_order()
        if settings.filters and not releases and not self._downloads.knows_filters():
            raise Refused(
                f"No award at USAspending matches the feed's filters, {settings.filters}. "
                "Spell an agency in full, as the site does. Then start a new ledger, or use `correct_feed`."
            )
        reached = max((each.window.end for each in releases if each.window), default=None)
        if reached and since > day_after(reached):
            run.require_no_jump(span(Window(start=day_after(reached), end=day_after(since, -1))))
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
                continue
            self._fetch_corrected(part, ask)
            is_covered = part.selection.is_last and not self._problems.keys() & days
            self._load(part, ask, days, Window(start=days[0], end=days[-1]) if is_covered else None)

    def _fetch_corrected(self, part: Whole[ByDay], ask: Ask) -> None:
        """An award has the dates of its latest action, so only the actions show a change to an earlier one."""
        if not self._releases_before:
            return
        days = part.selection.days
        touched: dict[str, set[str]] = {}
        for actions in self._parts(replace(part.selection, level="transactions")):
            if isinstance(actions, Cut):
                self._owe(days, actions.problem)
            else:
                touched |= actions.contents.awards
        wanted = {key: touched[key] for key in self._held_from_before(touched.keys() - part.contents.awards.keys())}
        for selection in ByName.covering(wanted, self._settings.award_types):
            for named in self._parts(selection):
                if isinstance(named, Cut):
                    self._owe(days, named.problem)
                else:
                    self._load(named, ask, days, None)
        if missing := self._held_from_before(wanted):
            self._run.warn(f"An action has changed, but USAspending gave no newer summary of {listed(missing)}.")

    def _held_from_before(self, awards: Iterable[str]) -> list[str]:
        """Those that the ledger has, and that this run has not brought."""
        keys = sorted(awards)
        if not keys:
            return []
        texts = pa.array(keys)
        with writing(self._run.ledger.context) as index:
            feed, history = self._run.state.feed, self._run.state.in_order()
            places = index.last_seen(feed, history, history[-1], Fingerprints.of(texts, texts).keys).places
        return [key for key, place in zip(keys, places, strict=True) if NEVER < place < self._releases_before]

    def _owe(self, days: list[str], problem: str) -> None:
        self._owed.update(days)
        self._problems = dict.fromkeys(days, problem) | self._problems

    # Getting it whole

    def _parts(self, selection: S) -> Iterator[Whole[S] | Cut[S]]:
        """The downloads that make up a selection, less those that the history has.

        A job ends `finished` also when it was cut. Only the count shows that, and then each half is asked for.
        """
        count = self._downloads.count(selection)
        noun = "awards" if selection.level == "awards" else "actions"
        problem = f"it has {count.calculated_count:,} {noun}, and a download holds {count.maximum_limit:,}"
        if count.calculated_count <= count.maximum_limit:
            task, progress = f"USAspending is preparing {selection}", self._run.ledger.observer.progress
            progress(task, 0, 1)
            job = self._downloads.finished_job(selection)
            progress(task, 1, 1)
            count = self._downloads.count(selection)  # again, as data may have been loaded meanwhile
            # The job's figure only spares a download that it shows to be short. The file's own rows decide.
            rows = job.total_rows
            if rows is None or count.admits(rows):
                file = self._unless_loaded(WebLocation(job.file_url, self._run.web))
                if file is None:
                    yield from self._still_owed(selection)
                    return
                found = contents(file, self._run.state.feed if selection.level == "awards" else None)
                if found.rows >= (rows or 0) and count.admits(found.rows):
                    yield Whole(selection, file, found, count.calculated_count)
                    return
                rows = found.rows
            problem = f"its download has {counted(rows, 'row')}, where the count is {count.calculated_count:,}"
        halves = selection.halves()
        if not halves:
            message = f"Could not fetch {selection} whole, or split it further: {problem}. It was not loaded."
            yield Cut(selection, message)
        for half in halves:
            yield from self._parts(half)

    def _still_owed(self, loaded: S) -> Iterator[Cut[S]]:
        """An earlier run may have loaded a part without its corrections. Then the day's last part must not cover it."""
        if isinstance(loaded, ByDay) and not loaded.is_last and self._owed.issuperset(loaded.days):
            yield Cut(loaded, f"An earlier run could not fetch all of {' and '.join(loaded.days)} whole.")

    def _unless_loaded(self, file: Location) -> Location | None:
        """The state says which jobs are known, so a rerun loads none twice."""
        run, state, name = self._run, self._run.state, file.name
        accepted = [load.event.release for load in state.loads.values() if load.event.release.files[0].name == name]
        quarantined = [each.event for each in state.quarantines if each.event.files[0].name == name]
        if any(release.edition in state.releases for release in accepted):
            return file if self._must_record else None
        editions = [release.edition for release in accepted] + [event.edition for event in quarantined]
        if withdrawn := state.set_aside.intersection(editions):
            run.warn(f"USAspending still gives the download that was withdrawn as {max(withdrawn)}. It is left.")
            run.leave(max(withdrawn), "withdrawn")
            raise _Halted
        return KeptLocation(file, quarantined[0].files, run.ledger.objects) if quarantined else file

    # Loading it

    def _load(self, part: Whole[S], ask: Ask, days: list[str], covered: Window | None) -> None:
        run, shortfall = self._run, max(part.expected - part.contents.rows, 0)
        owed = self._owed.difference(days if covered else ())
        request = {
            "url": shown(self._downloads.search_url),
            "body": self._downloads.request(part.selection),
            "count": part.expected,
            "shortfall": shortfall,
            "part_of": msgspec.to_builtins(ask.window),
            "late": list(ask.late),
            "owed": sorted(owed),
        }
        try:
            run.load([replace(self._delivery(part.file), window=covered, request=request)])
        except Quarantined as error:
            if error.cause not in WAIVABLE:
                waiting = Remedy("USAspending's next data load will give a new download")
                error.remedies = (waiting, self._way_past(Window(start=days[0], end=days[-1])))
            run.leave(error.edition, error.cause, error)
            raise _Halted from None
        self._owed, self._must_record = owed, False
        if shortfall:
            run.warn(
                f"USAspending counts {counted(shortfall, 'award')} more than it gave for {part.selection}. "
                "That is no cut: its search index keeps some deleted awards. The log records the shortfall."
            )

    def _delivery(self, file: Location) -> Delivery:
        state = self._run.state
        [found] = discovery.unmanifested([file], state.feed, None, self._run.ledger.observer)
        if found.error:
            raise found.error
        # Two jobs may start in one second, and a job is reused for as long as its data is the newest there is.
        used = (each for each in (*state.releases, *state.set_aside) if not is_future(each, now()))
        edition, taken = found.edition, max(used, default="")
        if edition <= taken:
            edition = edition_at(parse_moment(taken) + timedelta(seconds=1), "time")
        return replace(found, edition=edition)

    def _way_past(self, days: Window) -> Remedy:
        run, before = self._run, day_after(days.start, -1)
        calls = [run.again(until=before)] if self._since <= before else []
        return Remedy(f"To carry on without {span(days)}", [*calls, run.jumping_to(day_after(days.end), until=None)])
