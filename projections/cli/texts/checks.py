"""The log, and what `verify` found."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ledger.errors import counted
from ledger.log.history import History
from ledger.log.point import stamp
from ledger.verification.verify import Verification

if TYPE_CHECKING:  # `log` should not wait for the outputs to load
    from projections.evidence.checking import ReceiptCheck

_INDENT = " " * 12


def log_text(entries: Sequence[Mapping[str, Any]], history: History) -> str:
    lines = []
    for entry in entries:
        lead = f"{entry['checkpoint']:>5}  v{entry['history_version']:<3} {stamp(entry['time'])}  {entry['actor']}"
        lines.append(f"{lead}  {entry['message']}")
        if entry["reason"]:
            lines.append(f"{_INDENT}Reason: {entry['reason']}")
        lines += [f"{_INDENT}{note}" for note in entry["notes"]]
    held = dict.fromkeys(
        each["edition"] for each in entries if each["action"] == "quarantine" and not each["resolved_by"]
    )
    gaps = [f"{'at' if gap.skipped else 'before'} {gap.before}" for gap in history.gaps]
    lines += [
        "",
        f"In quarantine: {', '.join(held) or 'nothing'}",
        f"Open gaps: {', '.join(gaps) or 'none'}",
        f"Head: {history.head}",
    ]
    return "\n".join(lines)


def verification_text(result: Verification) -> str:
    objects = f"{counted(result.objects, 'object')} ({result.bytes:,} bytes)"
    return _findings(result, f"the log through checkpoint {result.checkpoint}, and {objects}", "Unreferenced")


def receipts_text(result: "ReceiptCheck") -> str:
    files = f"{counted(result.files, 'file')} ({result.bytes:,} bytes)"
    return _findings(result, f"{files} against {counted(len(result.receipts), 'receipt')}", "In no receipt")


def _findings(result: "Verification | ReceiptCheck", checked: str, stray: str) -> str:
    lines = [f"DAMAGED {each.key} {each.problem}" for each in result.problems]
    lines += [f"{stray}, and harmless: {key}" for key in result.unreferenced]
    lines.append(f"Verified {checked}.\nHead: {result.head}" if result.ok else f"Checked {checked}.")
    return "\n".join(lines)
