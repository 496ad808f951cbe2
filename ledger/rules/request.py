"""What the operator asked for."""

from dataclasses import dataclass
from pathlib import Path

from ledger.errors import WrongUsage
from ledger.model.events import Action


@dataclass(frozen=True, kw_only=True)
class Request:
    action: Action = "append"
    reason: str | None = None
    pins: Path | None = None
    edition: str | None = None
    accept_gap: str | None = None
    accept_schema: str | None = None
    accept_truncated: str | None = None
    closes_gap: bool = False

    def __post_init__(self) -> None:
        if self.action != "append":
            require_reason(self.reason)
        for name in ("accept_gap", "accept_schema", "accept_truncated"):
            if (why := getattr(self, name)) is not None:
                require_reason(why, f"--{name.replace('_', '-')}")


def require_reason(reason: str | None, option: str = "--reason") -> None:
    if not (reason and reason.strip()):
        raise WrongUsage(f"{option} needs a reason, which the log keeps.")
