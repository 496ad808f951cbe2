"""A delivery: a release that has been found, and not yet read."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ledger.errors import LedgerError
from ledger.intake.finding.locations import Location
from ledger.model.events import Release, Trust, Window


@dataclass(frozen=True, kw_only=True)
class Delivery:
    edition: str
    locations: tuple[Location, ...]  # a manifest's folder, a zip, or CSV parts in order
    manifest: bytes | None = None  # already matched with its pin
    trust: Trust = "unpinned"
    window: Window | None = None
    request: dict[str, Any] | None = None
    stored: Release | None = None  # if it is read again to verify it: checks added since then do not apply
    error: LedgerError | None = None  # why it cannot be read: raised in its turn, once earlier editions have loaded


def release_id(edition: str, digests: Iterable[str]) -> str:
    """A release is its edition and its manifest, or its award files: so a zip and its CSV are one release."""
    return hashlib.sha256(" ".join([edition, *digests]).encode()).hexdigest()
