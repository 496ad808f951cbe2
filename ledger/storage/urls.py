"""Telling paths from URLs, and showing URLs without their secrets."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ledger.errors import WrongUsage

Url = str | os.PathLike[str]


def local_path(url: Url) -> Path | None:
    """A path is taken literally: no glob, no fsspec chain."""
    text = os.fspath(url).removeprefix("file://")
    return None if re.match(r"[a-zA-Z][\w+.:-]*://", text) else Path(text).expanduser()


def shown(url: str) -> str:
    """A URL that is fit for a message or the log: no password, no signature."""
    return re.sub(r"://[^/]*@", "://", re.sub(r"(https?://[^?#]*)[?#].*", r"\1", url))


def filesystem(url: str, options: Mapping[str, Any]) -> tuple[Any, str]:
    import fsspec

    try:
        fs, path = fsspec.url_to_fs(url, **{"skip_instance_cache": True, **options})
    except (ValueError, ImportError) as error:
        raise WrongUsage(f"Cannot open {shown(url)}: {error}") from None
    return fs, path
