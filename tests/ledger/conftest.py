import csv
import io
import itertools
import re
import zipfile

import pytest

from ledger.api import Ledger
from ledger.errors import Refused
from tests.support.releases import PLAIN, plain_file


class Desk:
    """A ledger of a feed with no manifest, which takes each file as the next day's."""

    def __init__(self, folder, feed):
        self.folder = folder
        self.ledger = Ledger.init(folder / "ledger", feed)
        self._days = itertools.count(10)

    def file(self, data, day=None):
        return plain_file(self.folder, f"2026-01-{day or next(self._days):02}", data)

    def append(self, release, **options):
        """How many awards were new, unchanged and updated."""
        if isinstance(release, bytes | list):
            release = self.file(release)
        (outcome,) = self.ledger.append(release, **options)
        return outcome.labels.new, outcome.labels.unchanged, outcome.labels.updated

    def refuses(self, release, cause, **options):
        before = self.ledger.state().releases
        with pytest.raises(Refused) as refusal:
            self.append(release, **options)
        assert re.search(cause, str(refusal.value), re.S), refusal.value
        assert self.ledger.state().releases == before
        return str(refusal.value)

    def zip(self, members, name="download.zip"):
        with zipfile.ZipFile(self.folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, data in members.items():
                archive.writestr(member, data)
        return self.folder / name


@pytest.fixture
def desk_for(tmp_path_factory):
    """Takes a feed, or changes to the text of the plain one."""

    def make(feed=PLAIN, *, more="", swap=("", "")):
        folder = tmp_path_factory.mktemp("desk")
        if more or swap[0]:
            text, feed = feed.read_text().replace(*swap), folder / "feed.toml"
            feed.write_text(f"{text}\n{more}")
        return Desk(folder, feed)

    return make


@pytest.fixture
def desk(desk_for):
    return desk_for()


@pytest.fixture(scope="session")
def real_rows(samples):
    """The header and the rows of the real downloads."""
    rows = []
    for path in sorted((samples / "real" / "downloads").iterdir()):
        with zipfile.ZipFile(path) as archive:
            name = next(name for name in archive.namelist() if "Summaries" in name)
            header, *body = csv.reader(io.StringIO(archive.read(name).decode(), newline=""))
        rows += body
    return header, rows


@pytest.fixture
def sleeps(monkeypatch):
    """Waits are recorded, and take no time."""
    waits = []
    monkeypatch.setattr("ledger.web.client.sleep", waits.append)
    monkeypatch.setattr("ledger.web.client.monotonic", lambda: 1000 + sum(waits))
    return waits
