"""Which views and rows may be published, as Parquet and as Iceberg alike."""

from collections.abc import Collection, Iterable

from ledger.core import LedgerCore
from ledger.errors import Refused, WrongUsage, listed
from ledger.log.history import History
from projections.engine.engine import Engine
from projections.projectors.changelog.rows import CHANGELOG, require_no_edition
from projections.publishing.receipt import READING_TRANSACTIONS, public_url
from projections.scanning import sql

# In these, the sum of a column counts each award once.
DEFAULT_VIEWS = ("latest_observed", "suppliers", "releases")


def chosen_views(engine: Engine, names: Iterable[str], drop: Collection[str]) -> list[str]:
    """Those named, or else the defaults."""
    chosen = list(dict.fromkeys(names)) or [name for name in DEFAULT_VIEWS if name not in drop]
    if both := [name for name in chosen if name in drop]:
        raise WrongUsage(f"{both[0]} cannot be both published and dropped.")
    if drop and engine.history.is_cut:
        raise WrongUsage("An earlier edition gets no pointer, so there is nothing to drop a view from.")
    if CHANGELOG.name in chosen:
        require_no_edition(engine.history)
    require_publishable(engine, chosen)
    return chosen


def still_dropped(dropped: Iterable[str], names: Collection[str]) -> list[str]:
    """A view may have been dropped for what it shows, so being a default does not bring it back. Only its name does."""
    return [name for name in dropped if name not in names]


def require_known(names: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise WrongUsage(f"There is no view {unknown[0]!r}. The views are: {listed(known, 50)}.")


def require_publishable(engine: Engine, names: Collection[str]) -> None:
    require_known(names, engine.projectors)
    shows_retrievals = engine.history.retrievals and any(name in READING_TRANSACTIONS for name in names)
    if "transactions" in names or shows_retrievals:
        _require_named_cutoff(engine.history)


def require_in_log(ledger: LedgerCore, checkpoint: int, head: str, where: str) -> None:
    """What is already published must come from this very log, and not from a fork of it."""
    if not ledger.has_entry(checkpoint, head):
        raise Refused(
            f"{where} holds a checkpoint {checkpoint} that is not in the log of {ledger.url}. Either a copy of this "
            "ledger published it, or the log has lost its tail. Publish from that copy, or start this output and its "
            'readers afresh, as "After a restore" in docs/operations.md tells.'
        )


def public_rows(engine: Engine, name: str) -> str:
    """SQL for a view as others may see it. Only `releases` holds anything of the machine that loaded it."""
    engine.define(name)
    if name != "releases":
        return f"FROM {sql.name(name)}"
    urls = {public_url(file.url) for release in engine.history.releases for file in release.files}
    url = f"CASE WHEN list_contains({sql.texts(urls)}, file.url) THEN file.url END"
    files = f"list_transform(files, lambda file: struct_update(file, url := {url}))"
    return f"SELECT * REPLACE ({files} AS files) FROM releases"


def _require_named_cutoff(history: History) -> None:
    """Transactions stop at the day that was asked for, but a publication is named by the edition that it reached."""
    day = history.last_action_date
    if day and not (history.is_cut and history.edition and history.edition.startswith(day)):
        remedy = f"Give `edition={history.edition}`" if history.is_cut else "Leave out `edition=`"
        raise WrongUsage(
            f"The transactions would stop at {day}, which the publication's name would not show. {remedy}."
        )
