"""Keeping outputs off the objects of any ledger, and off what has been published from one."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ledger.errors import Unavailable, WrongUsage
from ledger.storage.local import LocalStore
from ledger.storage.opening import open_store
from ledger.storage.store import Store

_OWN_FOLDERS = ("log", "events", "transactions", "raw", "index")
_ENTRIES = f"log/{'[0-9]' * 20}.json"
_FIRST_ENTRY = f"log/{'0' * 20}.json"

TARGET_OWNER = "ledger.json"
TARGET_FOLDERS = ("pointers", "publications", "changelog", "changelog-receipts")
_PUBLISHED = (TARGET_OWNER, *TARGET_FOLDERS)
_OWNER_TEXT = re.compile(rb'\{\s*"ledger": "[0-9a-f]{64}"\s*\}\s*')  # anyone may have another file of that name


def require_apart(output: Path | Store, storage_options: Mapping[str, Any] | None = None) -> None:
    """Refuse a file or folder to write that is a ledger, or lies among the objects of a ledger or a publish target."""
    require_off_ledgers(output, storage_options)
    for root in _roots(output, _PUBLISHED, storage_options):
        if _OWNER_TEXT.fullmatch(_read(root, TARGET_OWNER)):
            raise WrongUsage(f"{_name(output)} is where `publish` keeps its own files. Give a place apart from them.")


def require_off_ledgers(output: Path | Store, storage_options: Mapping[str, Any] | None = None) -> None:
    """Refuse only what is a ledger or lies among its objects. This is for a publisher, which writes in a target."""
    itself = LocalStore(output) if isinstance(output, Path) else output
    if any(map(_is_ledger, [itself, *_roots(output, _OWN_FOLDERS, storage_options)])):
        raise WrongUsage(f"{_name(output)} is where a ledger keeps its own objects. Give a place apart from them.")


def _roots(output: Path | Store, names: tuple[str, ...], options: Mapping[str, Any] | None) -> Iterator[Store]:
    """The folders in which the output is, or lies below, one of these names."""
    path = output if isinstance(output, Path) else output.path("")
    if path:
        # Where the path leads, and also as it is spelt, since one of those folders may be a link to another disk.
        for place in (Path(os.path.realpath(path)), Path(os.path.abspath(path))):
            yield from (LocalStore(each.parent) for each in (place, *place.parents) if each.name.lower() in names)
    else:
        scheme, _, key = _name(output).partition("://")
        parts = posixpath.normpath(key).split("/")
        for at in range(1, len(parts)):
            if parts[at] in names:
                yield open_store(f"{scheme}://{'/'.join(parts[:at])}", options)


def _is_ledger(store: Store) -> bool:
    folder = store.path("")
    return any(folder.glob(_ENTRIES)) if folder else bool(_read(store, _FIRST_ENTRY))


def _read(store: Store, key: str) -> bytes:
    try:
        return store.read(key) or b""
    except Unavailable as error:
        if error.transient:
            raise
        return b""  # credentials that reach only the output must still be able to write it


def _name(output: Path | Store) -> str:
    return str(output) if isinstance(output, Path) else output.url
