"""An offer: a published release, with the edition that its tag states."""

from functools import cached_property

from ledger.errors import Refused, Remedy, Unavailable, listed
from ledger.intake.finding import discovery
from ledger.intake.finding.delivery import Delivery, release_id
from ledger.intake.finding.pins import Pin, is_alias, pin_of
from ledger.model import limits
from ledger.model.events import Trust
from ledger.model.feeds.feed import Feed
from ledger.model.feeds.patterns import NamePattern
from ledger.sync.context import SyncContext
from ledger.sync.github_api import Published, folder_url, list_releases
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
        """`trust` is that of `pin`. A file that the listing shows to be wrong is refused with no download."""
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


def offers(context: SyncContext, token: str | None) -> list[Offer]:
    """In edition order."""
    feed = context.state.feed
    assert feed.github is not None
    pattern = NamePattern(feed.github.tags, feed.editions)
    listing = list_releases(context.web, feed.github, token)
    found, others = [], []
    for published in sorted(listing.releases, key=lambda each: each.id):
        if is_alias(published.tag_name):
            continue
        if named := pattern.read(published.tag_name):
            found.append(Offer(named.edition, published, feed, context.web))
        else:
            others.append(published.tag_name)
    if others:
        misfit = f"{feed.github.tags} (`github.tags`): {listed(others)}."
        if not found:
            raise Refused(f"No tag of {feed.github.repository} fits {misfit}")
        context.warn(f"Passed over tags that do not fit {misfit}")
    found.sort(key=lambda offer: offer.edition)
    if listing.is_cut and found:
        _require_reach(context, found[0].edition)
    return found


def _require_reach(context: SyncContext, oldest: str) -> None:
    """A listing that is cut will do if it goes back to where the history ends."""
    newest = context.state.newest
    if newest and oldest <= newest:
        return
    if oldest > (context.since or ""):
        raise Refused(
            f"GitHub lists only the newest releases of this repository, back to {oldest}. Earlier ones may be missing.",
            Remedy("`append` takes those by URL. To carry on without them", [context.jumping_to(oldest)]),
        )
    if newest:
        context.require_no_jump(f"any releases between {newest} and {oldest}")
