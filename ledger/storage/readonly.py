"""Any other fsspec filesystem, for reading. fsspec promises no atomic create, so none can take a commit."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NoReturn

from ledger.errors import Refused, Unavailable
from ledger.storage.store import Listed, Store
from ledger.storage.urls import filesystem, shown


class ReadOnlyStore(Store):
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self.url = shown(url)
        self._fs, root = filesystem(url, options)
        self._root = f"{root.rstrip('/')}/" if root else ""

    def read(self, key: str) -> bytes | None:
        try:
            return bytes(self._fs.cat_file(self._root + key))
        except (FileNotFoundError, KeyError):  # archives raise KeyError
            return None
        except OSError as error:
            raise Unavailable(f"Could not read {key} in {self.url}: {shown(str(error))}.") from None

    def list(self, folder: str, after: str = "") -> list[Listed]:
        try:
            self._fs.invalidate_cache()
            found = self._fs.find(self._root + folder, detail=True)
        except OSError as error:
            raise Unavailable(f"Could not list {folder} in {self.url}: {shown(str(error))}.") from None
        listed = (
            Listed(name.removeprefix(self._root), info["size"], datetime.now(UTC)) for name, info in found.items()
        )
        return sorted(item for item in listed if item.key > after)

    def _refuse(self, key: str, data: bytes = b"", digest: str = "") -> NoReturn:
        raise Refused(f"{self.url} can only be read: writing needs the atomic create of a local folder or of S3.")

    create = overwrite = delete = _refuse
