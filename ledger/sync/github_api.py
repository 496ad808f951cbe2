"""A repository's releases, as GitHub's REST API lists them."""

import os
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from msgspec import Struct

from ledger.errors import Refused, Unavailable
from ledger.model.feeds.feed import GitHub
from ledger.storage.urls import shown
from ledger.web.client import Declined, Web, is_loopback

PAGES = 100  # of 100 releases: GitHub lists no more
# No version is named: each one is retired in time, and without one GitHub answers in the oldest that it has.
_HEADERS = {"Accept": "application/vnd.github+json"}


class Asset(Struct, frozen=True):
    name: str
    size: int
    state: str
    digest: str | None = None  # null for older uploads

    @property
    def sha256(self) -> str | None:
        algorithm, _, digest = (self.digest or "").partition(":")
        return digest.lower() if algorithm == "sha256" else None


class Published(Struct, frozen=True):
    id: int
    tag_name: str
    draft: bool
    prerelease: bool
    assets: tuple[Asset, ...]
    published_at: datetime | None = None

    @property
    def uploaded(self) -> dict[str, Asset]:
        return {asset.name: asset for asset in self.assets if asset.state == "uploaded"}


class Listing(NamedTuple):
    releases: list[Published]  # without drafts and prereleases
    is_cut: bool  # GitHub has more than it lists. Users report that it leaves out the oldest


def ambient_token(github: GitHub) -> str:
    """The environment's token, if it is meant for this API. Whoever wrote the feed chose the host."""
    ours = os.environ.get("GITHUB_API_URL") or "https://api.github.com"
    host = urlsplit(github.api_url).hostname or ""
    if host != urlsplit(ours).hostname and not is_loopback(host):
        return ""
    return os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN", "")


def list_releases(web: Web, github: GitHub, token: str | None) -> Listing:
    """Every page that GitHub gives, since the order is undocumented."""
    first = url = f"{github.api_url.rstrip('/')}/repos/{github.repository}/releases?per_page=100"
    found: dict[int, Published] = {}
    is_cut = True
    for _ in range(PAGES):
        try:
            page = web.json(url, list[Published], headers=_HEADERS, token=token)
        except Declined as error:
            if error.status == 422 and found:  # "Only the first 1000 results are available."
                break
            if error.status == 404:
                raise Refused(f"{error} Check the feed setting `github.repository`: it must be public.") from None
            raise
        found |= {release.id: release for release in page.body}
        if not page.next_url:
            is_cut = False
            break
        url = page.next_url
        if urlsplit(url)[:2] != urlsplit(first)[:2]:
            raise Unavailable(f"The next page of {shown(first)} is on another host, which is not followed.")
    return Listing([release for release in found.values() if not (release.draft or release.prerelease)], is_cut)


def folder_url(github: GitHub, tag: str) -> str:
    """The public address, which takes no token and redirects to a signed one."""
    return f"{github.download_url.rstrip('/')}/{github.repository}/releases/download/{quote(tag, safe='')}"
