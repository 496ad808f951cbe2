"""The file in which an alert remembers the point that it has reported up to."""

import os
from pathlib import Path

import msgspec

from ledger.core import LedgerCore
from ledger.errors import Refused, WrongUsage
from ledger.log.history import History
from ledger.storage.apart import require_apart
from projections.results.formats import replacing

_MOST_BYTES = 4096


class _Remembered(msgspec.Struct, frozen=True):
    checkpoint: int
    head: str  # after a restore, the same checkpoint may be another entry
    edition: str | None = None  # only for the message


def recall(path: Path, ledger: LedgerCore, end: History) -> int | None:
    """The checkpoint in the file, or None if there is no file yet. It must be one that `end` followed from."""
    require_apart(path)
    if not os.access(path.resolve().parent, os.W_OK):  # or else the same alert would be sent at every run
        raise WrongUsage(f"Cannot write {path}: it must be a file in a folder that exists, and that you can write to.")
    try:
        with path.open("rb") as file:
            last = msgspec.json.decode(file.read(_MOST_BYTES), type=_Remembered)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise WrongUsage(f"Cannot read {path}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Refused(
            f"{path} is not a file that an alert wrote. Name a new file, and say where to start with `start=`."
        ) from None
    if not ledger.has_entry(last.checkpoint, last.head):
        raise Refused(
            f"{path} remembers a checkpoint {last.checkpoint} that is not in this ledger's log, so the ledger was "
            f"restored, rebuilt or is another one. Nothing was sent. Delete {path}, and run the alert once with "
            f"`start=` at the backup's last checkpoint, or else at the last edition told, {last.edition or 'none'}."
        )
    if last.checkpoint > end.checkpoint:
        raise WrongUsage(f"{path} is at checkpoint {last.checkpoint} already, past the {end.checkpoint} that is read.")
    return last.checkpoint


def remember(path: Path, end: History) -> None:
    with replacing(path) as file:
        file.write(msgspec.json.encode(_Remembered(end.checkpoint, end.head, end.edition)) + b"\n")
