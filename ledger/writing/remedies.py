"""The ways on from a refused release, by its cause. Every loading command takes its advice from here."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import tomli_w

from ledger.errors import WHY, Call, Remedy
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.pins import pinning
from ledger.log.state import State, is_same_download
from ledger.model.editions import day_after
from ledger.model.events import Action, Fault
from ledger.rules.request import Request, reasons_of
from ledger.rules.schemas import probable_renames


class Waiver(NamedTuple):
    keyword: str
    advice: str
    other_copy: str = ""  # what to try first, unless the file is a version in git, which has no other copy


WAIVABLE = {  # by the cause of a fault
    "schema": Waiver("accept_schema", "If the change is real, record it"),
    "spelling": Waiver(
        "accept_schema",
        "If the source has changed, record it",
        "Load this file as it was downloaded, or `replace` the other edition with its download",
    ),
    "lost-values": Waiver(
        "accept_schema", "If the source has really dropped these values, record it", "Fetch it again"
    ),
    "last-line": Waiver("accept_truncated", "If it is known to be whole", "Download it again"),
    "unexplained-labels": Waiver("accept_gap", "Load the missing editions first, or carry on without them"),
    "truncated": Waiver(
        "accept_truncated", "If it is known to be whole", "Download it again, and see that nothing limits its rows"
    ),
    "turnover": Waiver(
        "accept_truncated",
        "If the same awards have other keys, choose a lasting key with `correct_feed`. If they have really left",
    ),
    "respelt-keys": Waiver(
        "accept_schema",
        "To take them as the same awards, set `normalise = true` in the feed's `[keys]`, with `correct_feed`. "
        "If they are other awards, record it",
    ),
    "doubtful-row": Waiver("accept_schema", "If these are awards, record it", "Remove what is no award from the file"),
    "misdated": Waiver("accept_older", "If the source has really gone back to older records"),
}
_MISPLACED: dict[str, tuple[Action, str]] = {
    "reissued": ("replace", "To make this the edition's release"),
    "older": ("backfill", "To add it in its place"),
    "withdrawn": ("backfill", "To load it"),
    "no-edition": ("backfill", "To add it"),
}
_OF_COLUMNS = ("schema", "spelling", "lost-values", "missing-role")  # what a renamed column can cause
_HINTS = {
    "missing-role": "If the source has dropped the column, give the feed another in its place, with `correct_feed`",
    "unread-dates": (
        "Give the feed the `values.date_format` that the source uses, such as '%m/%d/%Y' or '%d/%m/%Y', with "
        "`correct_feed`, and load the file again. If the column holds no days, take its role out of the feed"
    ),
    "future": "If the file's name is mistyped, rename it. If this machine's clock is wrong, set it",
}


@dataclass(frozen=True)
class Advisor:
    """Gives the remedies for a fault of one delivery, as calls that keep the options of the request."""

    ledger: str
    state: State
    request: Request
    delivery: Delivery

    def remedies(self, fault: Fault, header: Sequence[str] = ()) -> list[Remedy]:
        """`header` is the release's, if it was read that far."""
        renames = probable_renames(self.state, self.delivery.edition, header) if fault.cause in _OF_COLUMNS else {}
        return [self._aliasing(renames), *self._by_cause(fault)] if renames else self._by_cause(fault)

    def _aliasing(self, renames: dict[str, str]) -> Remedy:
        lines = tomli_w.dumps({"aliases": renames}).splitlines()[bool(self.state.feed.aliases) :]
        advice = [
            "The source has probably renamed a column. Save what `show_feed` prints as feed.toml, with these aliases:",
            *(f"  {line}" for line in lines),
            "Then correct the feed, and load the file again",
        ]
        return Remedy("\n".join(advice), [Call("correct_feed", self.ledger, (), {"feed": "feed.toml", "reason": WHY})])

    def _by_cause(self, fault: Fault) -> list[Remedy]:
        cause = fault.cause
        if cause == "misdated":
            return [*self._redating(str(fault.examples[0]["newest_modification"])), self._waiving(cause)]
        if cause in WAIVABLE:
            return [*(self._giving_up() if self.request.git else ()), self._waiving(cause)]
        if cause in _MISPLACED:
            return [self._revising(*_MISPLACED[cause])]
        if cause == "behind-future":
            return [withdrawing_future(self.ledger, str(self.state.newest))]
        hints = [Remedy(_HINTS[cause])] if cause in _HINTS else []
        if cause in ("duplicate-award", "blank-award-id"):
            hints = self._keeping_unmatched(fault)
        return hints + self._giving_up()

    def _keeping_unmatched(self, fault: Fault) -> list[Remedy]:
        feed = self.state.feed
        if feed.manifest or feed.is_window:
            return []
        advice = "To keep such rows in the totals, as unmatched, "
        if not feed.is_snapshot:
            advice = f'If each file is the whole list, give the feed `releases = "snapshot"`. {advice}'
        advice += 'set `repeated = "keep"` in the feed\'s `[keys]`, with `correct_feed`'
        if fault.cause == "duplicate-award" and len(feed.key_columns) == 1:
            key = json.dumps(fault.examples[0]["award_id"], ensure_ascii=False)
            advice += f". If the source writes {key} where it has no key, add `placeholders = [{key}]` there too"
        return [Remedy(advice)]

    def backfilling(self) -> "Advisor":
        """For a release that later ones will have overtaken when the advice is read."""
        return replace(self, request=self._as_revision("backfill"))

    def _as_revision(self, action: Action) -> Request:
        """A path in git stands for all its versions, so the edition must choose one."""
        request = self.request.as_revision(action)
        return replace(request, edition=self.delivery.edition) if request.git else request

    def _giving_up(self) -> list[Remedy]:
        """Withdrawing the release from quarantine, if it is still there."""
        edition = self.delivery.edition
        if edition not in self.state.quarantined_editions:
            return []
        options = {"quarantined": edition in self.state.releases, "reason": WHY}
        withdraw = Call("withdraw", self.ledger, [edition], options)
        advice = (
            "To carry on without this version"
            if self.request.git
            else "Load a sound copy, or carry on without this release"
        )
        return [Remedy(advice, [withdraw])]

    def _waiving(self, cause: str) -> Remedy:
        waiver, advice, other_copy = WAIVABLE[cause]
        if other_copy and not self.request.git:
            advice = f"{other_copy}. {advice}"
        if covered := self.request.spent.get(waiver):
            advice = (
                f"The reason for `{waiver}=` covers the change in {covered.release.edition}, "
                f"and another change needs another reason. {advice}"
            )
        needed = {each: new_reason(self.state, each) for each in (waiver, *self._waivers_needed_before())}
        return Remedy(advice, [self._call(self.request.waiving(needed | self.request.waivers))])

    def _waivers_needed_before(self) -> list[str]:
        """An attempt with other options may have found a further fault, which holds until the history changes."""
        changed = max((load.entry.number for load in self.state.loads.values()), default=0)
        faults = (
            each.event.fault
            for each in self.state.in_quarantine
            if each.event.edition == self.delivery.edition and each.checkpoint > changed
        )
        return [WAIVABLE[fault.cause].keyword for fault in faults if fault.cause in WAIVABLE]

    def _redating(self, modified: str) -> list[Remedy]:
        """A download is from the day of its newest modification or soon after, unless the history has it already."""
        state, edition = self.state, self.delivery.edition
        files = [each.event.files for each in state.quarantines if each.event.edition == edition][-1]
        is_loaded = any(is_same_download(files, release.files) for release in state.releases.values())
        days = [modified, day_after(modified)] if state.feed.editions == "date" else [f"{modified}T23:59:59"]
        free = [each for each in days if each < edition and each not in state.releases]
        if is_loaded or not free or self.request.git:
            return self._giving_up()
        request = replace(self.request.as_revision("backfill"), edition=free[0])
        return [Remedy("Load it under the date of its download, which is about this", [self._call(request)])]

    def _revising(self, action: Action, advice: str) -> Remedy:
        request = self._as_revision(action)
        if self.delivery.trust != "first-sight":
            return Remedy(advice, [self._call(request)])
        return pinning(f"{advice}, if you trust it", self.ledger, self.state.feed, self.delivery.locations, request)

    def _call(self, request: Request) -> Call:
        return request.call(self.ledger, [each.argument for each in self.delivery.locations])


def new_reason(state: State, waiver: str) -> str:
    """The placeholder for a reason. If the plain one was once used unchanged, it is spent, so it gets a number."""
    is_spent = any(reasons_of(load.event)[waiver] == WHY for load in state.loads.values())
    return f"{WHY}-{len(state.loads)}" if is_spent else WHY


def withdrawing_future(ledger: str, edition: str) -> Remedy:
    return Remedy(
        "Withdraw it, and then load its file under the right date",
        [Call("withdraw", ledger, [edition], {"reason": WHY})],
    )
