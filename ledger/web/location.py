"""A file or a release behind an https URL."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from tempfile import TemporaryFile
from typing import IO
from urllib.parse import quote, unquote, urlsplit

from ledger.errors import WrongUsage
from ledger.intake.finding.locations import Location
from ledger.model import limits
from ledger.storage.urls import require_usable_credentials, shown
from ledger.web.client import Web


class WebLocation(Location):
    """A file is fetched whole before any of it is read, so that a dropped connection can be retried."""

    is_listable = False

    def __init__(self, url: str, web: Web | None = None, sizes: Mapping[str, int] | None = None) -> None:
        require_usable_credentials(url)
        try:
            self._url = urlsplit(url)
        except ValueError:
            raise WrongUsage(f"{shown(url)} is not a valid URL.") from None
        # GitHub has a release's page under tag/, and its files under download/.
        self._path = re.sub(r"/releases/tag(?=/[^/]+$)", "/releases/download", self._url.path.rstrip("/"))
        self._web = web
        self._sizes = sizes or {}  # by file name
        self._copy: IO[bytes] | None = None

    def __str__(self) -> str:
        return shown(self._at(self._path))

    @property
    def name(self) -> str:
        return "latest" if self._path.endswith("/latest/download") else unquote(self._path.rpartition("/")[2])

    @property
    def parent(self) -> Location:
        return WebLocation(self._at(self._path.rpartition("/")[0]), self._web)

    def child(self, name: str) -> Location:
        return WebLocation(self._at(f"{self._path}/{quote(name)}"), self._web, self._sizes)

    def expecting(self, sizes: Mapping[str, int]) -> Location:
        return WebLocation(self._at(self._path), self._web, {**self._sizes, **sizes})

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The copy stays for `blocks`, since a zip is opened for its edition before it is read."""
        with self._failing():
            self._copy = self._copy or self._open()
        self._copy.seek(0)
        yield self._copy

    def blocks(self) -> Iterator[bytes]:
        with self.open() as file, file:
            self._copy = None
            while block := file.read(limits.MIB):
                yield block

    def read(self, limit: int) -> bytes:
        with self._failing(), self._open(limit) as file:
            return file.read()

    def _open(self, limit: int = limits.FILE_BYTES) -> IO[bytes]:
        size, file = self._sizes.get(self.name), TemporaryFile()  # noqa: SIM115
        try:
            with nullcontext(self._web) if self._web else Web() as web:
                web.download(self._at(self._path), file, limit=min(limit, size or limit), size=size)
        except BaseException:
            file.close()
            raise
        return file

    def _at(self, path: str) -> str:
        return self._url._replace(path=path).geturl()
