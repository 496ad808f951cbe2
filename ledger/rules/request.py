"""What the operator asked for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ledger.errors import WHY, Call, Refused, WrongUsage
from ledger.model.events import Accepted, Action

# A waiver is an option that lets a release in despite a fault. Its reason covers one change, and is then spent.
WAIVERS = ("accept_gap", "accept_schema", "accept_truncated", "accept_older")


@dataclass(frozen=True, kw_only=True)
class Request:
    action: Action = "append"
    reason: str | None = None
    pins: Path | None = None
    edition: str | None = None
    git: str | None = None
    accept_gap: str | None = None
    accept_schema: str | None = None
    accept_truncated: str | None = None
    accept_older: str | None = None
    closes_gap: bool = False
    spent: Mapping[str, Accepted] = field(default_factory=dict)  # waivers taken out, and what their reasons cover
    made_by: Call | None = None  # where that names more than one release, or none, as `sync` does

    def __post_init__(self) -> None:
        if self.action != "append":
            require_reason(self.reason)
        for waiver, reason in self.waivers.items():
            require_reason(reason, waiver)

    @property
    def waivers(self) -> dict[str, str]:
        return {waiver: reason for waiver in WAIVERS if (reason := getattr(self, waiver)) is not None}

    def waiving(self, reasons: Mapping[str, Any]) -> "Request":
        return replace(self, **reasons)

    def as_revision(self, action: Action) -> "Request":
        """For a remedy that loads one release, with the same options, by a revision."""
        return replace(self, action=action, reason=self.reason or WHY, made_by=None)

    def call(self, ledger: str, releases: Sequence[str] = ()) -> Call:
        """This request as a call that can be made again."""
        if self.made_by:
            return self.made_by._replace(options={**self.made_by.options, "pins": self.pins, **self.waivers})
        revising = {"reason": self.reason, "closes_gap": self.closes_gap and self.action == "backfill"}
        finding = {"git": self.git, "pins": self.pins, "edition": self.edition}
        return Call(self.action, ledger, releases, {**finding, **self.waivers, **revising})

    def less_spent(self, accepted: Iterable[Accepted]) -> "Request":
        """Without the reasons that came in with these releases. The log tells which, so a rerun agrees."""
        given = self.waivers
        spent: dict[str, Accepted] = {}
        for event in accepted:
            used = reasons_of(event)
            spent |= {waiver: event for waiver, reason in given.items() if used[waiver] == reason}
        return replace(self.waiving(dict.fromkeys(spent)), spent={**self.spent, **spent})


def reasons_of(event: Accepted) -> dict[str, str | None]:
    """The reason that a release needed for each waiver."""
    return {
        "accept_gap": event.gap.reason if event.gap else None,
        "accept_schema": event.schema_change.reason if event.schema_change else None,
        "accept_truncated": event.truncation_reason,
        "accept_older": event.older_reason,
    }


def require_reason(reason: str | None, keyword: str = "reason") -> None:
    if not (reason and reason.strip()):
        raise WrongUsage(f"`{keyword}=` needs a reason, which the log keeps.")


def require_checkpoint(checkpoint: int, expected: int | None) -> None:
    if expected not in (None, checkpoint):
        raise Refused(
            f"The ledger is at checkpoint {checkpoint}, not at {expected} as `if_checkpoint=` requires. "
            "Nothing was committed. See `log` for what happened, and do the dry run again."
        )
