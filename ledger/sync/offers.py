"""An offer: a published release, with the edition that its tag states."""

from collections.abc import Iterator
from functools import cached_property

from ledger.errors import Refused, Remedy, Unavailable, listed
from ledger.intake.finding import discovery
from ledger.intake.finding.delivery import Delivery, release_id
from ledger.intake.finding.pins import Pin, is_alias, pin_of
from ledger.model import limits
from ledger.model.events import Trust
from ledger.model.feeds.feed import Feed
from ledger.model.feeds.patterns import NamePattern
from ledger.sync.github_api import Published, folder_url, list_releases
from ledger.sync.run import Run
from ledger.web.client import Web
from ledger.web.location import WebLocation


class Incomplete(Unavailable):
    """The publisher is still uploading."""


class Offer:
    def __init__(self, edition: str, published: Published, feed: Feed, web: Web) -> None:
        assert feed.github is not None
        assert feed.manifest is not None
        self.edition = edition
        self.tag = published.tag_name
        self.published_at = published.published_at
        self._feed = feed
        self._assets = published.uploaded
        self._manifest_name = feed.manifest.file
        self.has_manifest = self._manifest_name in self._assets
        sizes = {name: asset.size for name, asset in self._assets.items()}
        self.folder = WebLocation(folder_url(feed.github, self.tag), web, sizes)

    @cached_property
    def pin(self) -> Pin:
        """What the manifest is now. It is fetched only if the listing has no digest."""
        self._require(self._manifest_name)
        asset = self._assets[self._manifest_name]
        return Pin(self.tag, asset.size, asset.sha256) if asset.sha256 else pin_of(self.tag, self._manifest)

    @property
    def release_id(self) -> str:
        return release_id(self.edition, [self.pin.sha256])

    def delivery(self, trust: Trust) -> Delivery:
        """`trust` is that of `pin`. What the listing shows to be unfit is refused with no download."""
        if pin_of(self.tag, self._manifest) != self.pin:
            raise Incomplete(f"The manifest of {self.tag} is not the one that GitHub lists: it is being replaced.")
        delivery, files = discovery.described(self.folder, self._manifest, trust, self._feed)
        if delivery.edition != self.edition:
            raise Refused(f"The manifest of {self.folder} is for edition {delivery.edition}, not that of its tag.")
        self._require(*(file.name for file in files))
        for file in files:
            asset = self._assets[file.name]
            if file.bytes not in (None, asset.size) or asset.sha256 not in (None, file.sha256):
                raise Refused(
                    f"{self.folder.child(file.name)} does not match its manifest: GitHub lists another size or "
                    "digest. Nothing was stored. It loads once the publisher has put it right."
                )
        return delivery

    @cached_property
    def _manifest(self) -> bytes:
        return self.folder.child(self._manifest_name).read(limits.MANIFEST_BYTES)

    def _require(self, *names: str) -> None:
        if missing := [name for name in names if name not in self._assets]:
            raise Incomplete(
                f"{self.tag} is not fully uploaded: it lacks {listed(missing)}, and has {listed(self._assets)}."
            )


def offers(run: Run, token: str | None) -> Iterator[Offer]:
    """In edition order."""
    feed = run.state.feed
    assert feed.github is not None
    pattern = NamePattern(feed.github.tags, feed.editions)
    listing = list_releases(run.web, feed.github, token)
    releases = [each for each in listing.releases if not is_alias(each.tag_name)]
    editions = {each.id: named.edition for each in releases if (named := pattern.read(each.tag_name))}
    if others := [each.tag_name for each in releases if each.id not in editions]:
        misfit = f"{feed.github.tags} (`github.tags`): {listed(others)}."
        if not editions:
            raise Refused(f"No tag of {feed.github.repository} fits {misfit}")
        run.warn(f"Passed over tags that do not fit {misfit}")
    if listing.is_cut and editions:
        _require_reach(run, min(editions.values()))
    for published in sorted((each for each in releases if each.id in editions), key=lambda r: (editions[r.id], r.id)):
        yield Offer(editions[published.id], published, feed, run.web)


def _require_reach(run: Run, oldest: str) -> None:
    """A listing that is cut will do if it goes back to where the history ends."""
    newest = run.state.newest
    if newest and oldest <= newest:
        return
    if oldest > (run.since or ""):
        raise Refused(
            f"GitHub lists only the newest releases of this repository, back to {oldest}. Earlier ones may be missing.",
            Remedy("`append` takes those by URL. To carry on without them", [run.jumping_to(oldest)]),
        )
    if newest:
        run.require_no_jump(f"any releases between {newest} and {oldest}")
