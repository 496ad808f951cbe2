"""Which kind of location a release's path or URL means."""

from collections.abc import Mapping
from typing import Any

from ledger.intake.finding.locations import LocalLocation, Location, RemoteLocation
from ledger.storage.urls import Url, filesystem, local_path


def locate(url: Url | Location, options: Mapping[str, Any] | None = None) -> Location:
    """Where a path or a URL leads."""
    if isinstance(url, Location):
        return url
    if path := local_path(url):
        return LocalLocation(path)
    if str(url).lower().startswith(("https://", "http://")):
        from ledger.web.location import WebLocation  # httpx is slow to import

        return WebLocation(str(url))
    return RemoteLocation(*filesystem(str(url), options or {}))
