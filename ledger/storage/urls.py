"""Telling paths from URLs, and showing URLs without their secrets."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ledger.errors import WrongUsage, without_credentials

Url = str | os.PathLike[str]


def local_path(url: Url) -> Path | None:
    """A path is taken literally: no glob, no fsspec chain."""
    text = os.fspath(url).removeprefix("file://")
    return None if re.match(r"[a-zA-Z][\w+.:-]*://", text) else Path(text).expanduser()


def shown(url: str) -> str:
    """A URL that is fit for a message or the log: no password, no signature."""
    # In HTTP, all after a ? or # goes. Elsewhere those may be part of a name, so only what looks like a query does.
    return re.sub(r"(https?://[^?#]*)[?#].*|(://[^?\s]*)\?\w+=.*", r"\1\2", without_credentials(url))


def require_usable_credentials(url: str) -> None:
    """A client that cannot find the credentials in a URL takes them for its host or path, and repeats them."""
    is_chain = re.match(r"\w+::|.*::\w+://", url)  # of fsspec, as in `zip::s3://bucket/ledger.zip`
    links = url.split("::") if is_chain else [url]
    for link in links:
        if re.match(r"(s3a?|gc?s)://", link, re.I) and link != shown(link):
            raise WrongUsage(
                f"The URL of {shown(link)} holds credentials, which a bucket does not take there. "
                "Give them in the environment, as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        as_a_client_strips_it = re.sub(r"://[^/?#\s]*@", "://", link, count=1)
        if without_credentials(link) != as_a_client_strips_it:
            raise WrongUsage(f"The password in the URL of {shown(link)} must be percent-encoded, as in %2F for /.")


def filesystem(url: str, options: Mapping[str, Any]) -> tuple[Any, str]:
    import fsspec

    require_usable_credentials(url)
    try:
        fs, path = fsspec.url_to_fs(url, **{"skip_instance_cache": True, **options})
    except (ValueError, ImportError) as error:
        raise WrongUsage(f"Cannot open {shown(url)}: {shown(str(error))}") from None
    return fs, path
