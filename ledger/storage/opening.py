"""Which store a URL means. Remote ones are imported late, since s3fs takes a while to load."""

from collections.abc import Mapping
from typing import Any

from ledger.storage.local import LocalStore
from ledger.storage.store import Store
from ledger.storage.urls import Url, local_path, require_usable_credentials


def open_store(url: Url | Store, options: Mapping[str, Any] | None = None) -> Store:
    if isinstance(url, Store):
        return url
    if path := local_path(url):
        return LocalStore(path)
    if str(url).startswith(("s3://", "s3a://")):
        from ledger.storage.s3 import S3Store

        require_usable_credentials(str(url))
        return S3Store(str(url), options or {})
    from ledger.storage.readonly import ReadOnlyStore

    return ReadOnlyStore(str(url), options or {})
