"""Keeping outputs off the objects of any ledger."""

import os
import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ledger.errors import Unavailable, WrongUsage
from ledger.storage.opening import open_store
from ledger.storage.store import Store

_OWN_FOLDERS = ("log", "events", "transactions", "raw", "index")
_ENTRIES = f"log/{'[0-9]' * 20}.json"
_FIRST_ENTRY = f"log/{'0' * 20}.json"


def require_apart(output: Path | Store, storage_options: Mapping[str, Any] | None = None) -> None:
    """Refuse a file or folder to write that is a ledger, or lies among a ledger's own objects."""
    if isinstance(output, Path):
        name, is_taken = str(output), _is_taken_on_disk(output)
    elif folder := output.path(""):
        name, is_taken = output.url, _is_taken_on_disk(folder)
    else:
        name, is_taken = output.url, _is_taken_remotely(output, storage_options)
    if is_taken:
        raise WrongUsage(f"{name} is where a ledger keeps its own objects. Give a place apart from them.")


def _is_taken_on_disk(path: Path) -> bool:
    # Where the path leads, and also as it is spelt, since a ledger's own folder may be a link to another disk.
    for place in (Path(os.path.realpath(path)), Path(os.path.abspath(path))):
        roots = [each.parent for each in (place, *place.parents) if each.name.lower() in _OWN_FOLDERS]
        if any(any(root.glob(_ENTRIES)) for root in (place, *roots)):
            return True
    return False


def _is_taken_remotely(store: Store, options: Mapping[str, Any] | None) -> bool:
    scheme, _, path = store.url.partition("://")
    parts = posixpath.normpath(path).split("/")
    roots = ["/".join(parts[:at]) for at in range(1, len(parts)) if parts[at] in _OWN_FOLDERS]
    return any(map(_is_ledger, [store, *(open_store(f"{scheme}://{root}", options) for root in roots)]))


def _is_ledger(store: Store) -> bool:
    try:
        return store.read(_FIRST_ENTRY) is not None
    except Unavailable as error:
        if error.transient:
            raise
        return False  # credentials that reach only the output must still be able to write it
