"""GitHub's releases on loopback: a paged API, and public downloads that redirect to signed URLs on a second server."""

import hashlib
import random
import re
from datetime import UTC, datetime

from tests.support.loopback import Answer, Server, redirect

SIGNATURE = "SIGNED-SECRET"


class Storage(Server):
    def answer(self, asked):
        if "authorization" in asked.headers or asked.query.get("sig") != SIGNATURE:
            return Answer(b"<Error/>", 401)
        return super().answer(asked)


class GitHub(Server):
    page_size = 3
    listing_limit = 1000
    retired_versions = ("2022-11-28",)

    def __init__(self, storage):
        super().__init__()
        self.storage = storage
        self.releases = {}
        self.has_digests = True

    @property
    def settings(self):
        return f'\n[github]\nrepository = "acme/awards"\napi_url = "{self.url}"\ndownload_url = "{self.url}"\n'

    def folder(self, tag):
        return f"{self.url}/acme/awards/releases/download/{tag}"

    def upload(self, folder, tag=None, *, unfinished=(), absent=(), **fields):
        """Publish a folder's files. Doing so again replaces the release's assets."""
        tag, assets = tag or folder.name, []
        for file in sorted(each for each in folder.iterdir() if each.name not in absent):
            data, is_done = file.read_bytes(), file.name not in unfinished
            digest = f"sha256:{hashlib.sha256(data).hexdigest()}" if self.has_digests and is_done else None
            state = "uploaded" if is_done else "starter"
            assets.append({"name": file.name, "size": len(data), "state": state, "digest": digest})
            self.storage.pages[f"/{tag}/{file.name}"] = data if is_done else Answer(status=404)
        release = {"id": len(self.releases) + 1, "tag_name": tag, "draft": False, "prerelease": False}
        published = {"published_at": datetime(2020, 1, 1, tzinfo=UTC).isoformat()}
        self.releases[tag] = self.releases.get(tag, release | published) | {"assets": assets} | fields

    def answer(self, asked):
        if match := re.fullmatch("/acme/awards/releases/download(/.+)", asked.path):
            return redirect(f"{self.storage.url}{match[1]}?sig={SIGNATURE}")
        if asked.path not in ("/repos/acme/awards/releases", "/repositories/1/releases"):
            return super().answer(asked)
        releases = [each for each in self.releases.values() if not each["draft"] or "authorization" in asked.headers]
        page = int(asked.query.get("page", 1))
        end = page * self.page_size
        if asked.headers.get("x-github-api-version") in self.retired_versions:
            return Answer({"message": "Gone"}, 410)
        if end - self.page_size >= self.listing_limit:
            return Answer({"message": f"Only the first {self.listing_limit} results are available."}, 422)
        listed = releases[-self.listing_limit :]
        random.Random(7).shuffle(listed)
        link = {"Link": f'<{self.url}/repositories/1/releases?page={page + 1}>; rel="next"'}
        # Each page repeats one release, as when another is published between two requests.
        return Answer(listed[max(end - self.page_size - 1, 0) : end], headers=link if end < len(releases) else {})
