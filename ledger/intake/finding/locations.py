"""Where delivered files are read from."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

from ledger.errors import LedgerError, Refused, Unavailable
from ledger.intake.reading.forms import delivered_header
from ledger.intake.reading.table import Header
from ledger.model.feeds.feed import Feed
from ledger.model.limits import MIB
from ledger.storage.urls import shown


class File(ABC):
    """Bytes with a name. `str()` gives a form that is safe to print and to log."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def open(self) -> AbstractContextManager[IO[bytes]]: ...

    def blocks(self) -> Iterator[bytes]:
        with self.open() as file:
            while block := file.read(MIB):
                yield block

    def header(self, feed: Feed) -> Header:
        with self.open() as file:
            return delivered_header(self.name, file, feed)


class Location(File):
    """A file or a folder that a path or a URL names."""

    is_listable = True  # if not, it is taken to be whichever of the two is wanted

    @property
    def argument(self) -> str:
        """What stands for it in a call."""
        return str(self)

    @property
    def parent(self) -> "Location":
        """A file that lies in no folder, such as a version in git, is its own parent and its own child."""
        return self

    def child(self, name: str) -> "Location":
        return self

    def _children(self) -> list["Location"] | None:
        return None

    @abstractmethod
    def _open(self) -> IO[bytes]: ...

    def expecting(self, sizes: Mapping[str, int]) -> "Location":
        """This folder, knowing its files' sizes: over a network, a shorter one is a failed download."""
        return self

    def children(self) -> list["Location"] | None:
        """What a folder holds, hidden files apart. None for a file."""
        with self._failing():
            found = self._children()
        return found and sorted((each for each in found if not each.name.startswith(".")), key=str)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._failing():
            file = self._open()
        with file:
            yield file

    def blocks(self) -> Iterator[bytes]:
        with self._failing():
            yield from super().blocks()

    def read(self, limit: int) -> bytes:
        return b"".join(at_most(limit, self.blocks(), str(self)))

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except LedgerError:
            raise
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
            raise Refused(f"{self} is missing: there is no such file.") from error
        except Exception as error:  # remote filesystems raise their clients' own errors
            reason = shown(str(getattr(error, "strerror", None) or error))
            raise Unavailable(f"Could not read {self}: {reason}.") from error


def at_most(limit: int, blocks: Iterable[bytes], shown: str, refusal: Refused | None = None) -> Iterator[bytes]:
    size = 0
    for block in blocks:
        size += len(block)
        if size > limit:
            raise refusal or Refused(f"{shown} is larger than the limit of {limit:,} bytes for such a file.")
        yield block


def files_among(children: Iterable[Location]) -> list[Location]:
    """A folder's files, and those one level down, where a browser has unzipped each download into its own folder."""
    files = []
    for child in children:
        inside = child.children()
        files += [child] if inside is None else inside
    return files


class LocalLocation(Location):
    def __init__(self, path: Path) -> None:
        self._path = path.resolve() if path.name in ("", "..") else path.absolute()

    def __str__(self) -> str:
        return str(self._path).encode(errors="replace").decode()

    @property
    def name(self) -> str:
        return self._path.name.encode(errors="replace").decode()

    @property
    def parent(self) -> Location:
        return LocalLocation(self._path.parent)

    def child(self, name: str) -> Location:
        return LocalLocation(self._path / name)

    def _children(self) -> list[Location] | None:
        self._path.stat()
        return [LocalLocation(each) for each in self._path.iterdir()] if self._path.is_dir() else None

    def _open(self) -> IO[bytes]:
        return self._path.open("rb")


class RemoteLocation(Location):
    def __init__(self, fs: Any, path: str, is_file: bool | None = None) -> None:
        self._fs = fs
        self._path = path.rstrip("/")
        self._is_file = is_file

    def __str__(self) -> str:
        return shown(self._fs.unstrip_protocol(self._path))

    @property
    def name(self) -> str:
        return self._path.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return RemoteLocation(self._fs, self._path.rpartition("/")[0], is_file=False)

    def child(self, name: str) -> Location:
        return RemoteLocation(self._fs, f"{self._path}/{name}")

    def _children(self) -> list[Location] | None:
        if self._is_file or (self._is_file is None and self._fs.info(self._path)["type"] == "file"):
            return None
        items = (item for item in self._fs.ls(self._path, detail=True) if item["name"].rstrip("/") != self._path)
        return [RemoteLocation(self._fs, item["name"], item["type"] == "file") for item in items]

    def _open(self) -> IO[bytes]:
        file: IO[bytes] = self._fs.open(self._path, "rb")
        return file
