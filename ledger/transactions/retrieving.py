"""The two ways to store transactions. Either supersedes what was retrieved of an award before."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from ledger.core import LedgerCore
from ledger.errors import WHY, Call, Refused, Remedy, WrongUsage, clipped, counted, listed
from ledger.intake import download
from ledger.intake.finding.spool import Spool
from ledger.intake.replies import Replies, actions_in
from ledger.locating import locate
from ledger.log.state import Retrieval, State
from ledger.model.editions import EXAMPLE, edition_at, now, parse_moment
from ledger.model.events import Retrieved, SourceFile
from ledger.model.feeds.feed import Feed
from ledger.model.limits import SEARCH_PAGE
from ledger.model.transactions import Staging
from ledger.observer import Outcome
from ledger.rules.request import require_reason
from ledger.storage.scratch import needing_room, scratch_folder
from ledger.storage.urls import Url, shown
from ledger.transactions.endpoint import Endpoint
from ledger.transactions.superseding import Effect, current_actions, effect_of
from ledger.web.client import Web
from ledger.writing.notes import retrieval_headline, retrieval_notes
from ledger.writing.writer import writing

if TYPE_CHECKING:
    from ledger.api import Ledger

BATCH = 25  # awards to a commit, so that a failure late in a long run keeps what came before
_EXAMPLE = f"`retrieved_at={EXAMPLE['time']}`"
_CLOCK_SKEW = timedelta(minutes=5)


def load_transactions(
    ledger: "Ledger", *files: Url, retrieved_at: str | None = None, accept_truncated: str | None = None
) -> Outcome:
    """Store one download: a zip, a CSV, or its parts. It dates from `retrieved_at`, its name or its zip."""
    if accept_truncated is not None:
        require_reason(accept_truncated, "accept_truncated")
    core = ledger.core
    given = None if retrieved_at is None else _moment(retrieved_at)
    with _staging(core) as folder:
        locations = [locate(file, core.storage_options) for file in files]
        found = download.Download(locations, folder, core.observer)
        stated = given or found.named_time
        if stored := _stored_before(core.log.state, found, stated):
            return _already(core, found, stored)
        staged = found.stage()
        moment = _require_past(found.name, stated or (found.zipped_at and min(found.zipped_at, now())))
        if not staged.transactions:
            return core.report("unchanged", f"{found.name} has no transactions. Nothing changed.")
        sources, raw = found.spool.compress()
        event = _event("file", staged, moment, map(_as_transactions, sources))
        # Each turn of the loop after the first follows a commit by another writer.
        while not (stored := _stored_before(core.log.state, found, moment)):
            effect = effect_of(staged, moment, current_actions(core, staged.award_ids))
            if len(effect.dropped) and not stated:
                raise Refused(
                    f"{found.name} would drop {_actions_of(effect.dropped)}, and only the time stamp in its zip says "
                    f"that it is the newer. Give the time of the download in UTC, as in {_EXAMPLE}."
                )
            doubt = _at_row_limit(staged.transactions) or _filtered_by_date(effect)
            if doubt and not accept_truncated:
                options = {"retrieved_at": retrieved_at, "accept_truncated": WHY}
                call = Call("load_transactions", ledger.url, list(map(str, locations)), options)
                raise Refused(f"{found.name} {doubt}", Remedy("If it is whole", [call]))
            event = replace(event, truncation_reason=accept_truncated if doubt else None)
            if core.commit(event, raw | staged.paths):
                return _report(core, event, effect)
        return _already(core, found, stored)


def fetch_transactions(ledger: "Ledger", award_ids: Iterable[str]) -> list[Outcome]:
    """Ask the API for each award's actions. Stops at the first failure; the batches before it stay."""
    core, wanted = ledger.core, list(dict.fromkeys(award_ids))
    url = api_url(ledger.state().feed)
    # The API would take digits for another award's internal number, and answer anything else with nothing.
    if odd := [repr(each) for each in wanted if not each.startswith(("CONT_", "ASST_"))]:
        raise WrongUsage(
            f"The API takes USAspending's generated award ids, which start CONT_ or ASST_, and not {listed(odd)}. "
            "`award` finds the id of a PIID."
        )
    current = current_actions(core, pa.array(wanted, pa.string()))
    outcomes = []
    with Web.for_usaspending(core.observer) as web:
        endpoint = Endpoint(web, url)
        for start in range(0, len(wanted), BATCH):
            with _staging(core) as folder:
                moment = now()  # a batch dates from its start, since it may miss whatever came later
                batch = []
                for award_id in wanted[start : start + BATCH]:
                    batch.append(endpoint.read(award_id))
                    core.observer.progress("Fetching transactions", start + len(batch), len(wanted))
                event, staged = _commit_replies(core, endpoint, batch, moment, folder)
                outcomes.append(_report(core, event, effect_of(staged, moment, current)))
    return outcomes


def _commit_replies(
    core: LedgerCore, endpoint: Endpoint, batch: list[Replies], moment: datetime, folder: Path
) -> tuple[Retrieved, Staging]:
    rows, staged, spool = actions_in(batch), Staging(folder), Spool(folder)
    staged.add(rows)
    without_actions = rows.filter(pc.is_null(rows["transaction_id"]))["award_id"].to_pylist()
    unknown = tuple(each for each in without_actions if not endpoint.knows(each))
    spool.copy("replies", "replies.json", shown(endpoint.url), [msgspec.json.encode(batch)])
    sources, raw = spool.compress()
    event = replace(_event("api", staged, moment, sources), unknown_awards=unknown)
    while not core.commit(event, raw | staged.paths):
        pass  # no other entry can make this one wrong: times, not log order, say which is current
    return event, staged


def api_url(feed: Feed) -> str:
    if feed.usaspending is None:
        raise WrongUsage(
            f"The {feed.name} feed names no API to fetch transactions from. Load a download instead, or give "
            "the feed a [usaspending] table with its `url`, through `correct_feed`."
        )
    return feed.usaspending.url


@contextmanager
def _staging(core: LedgerCore) -> Iterator[Path]:
    with writing(core), needing_room("stage the transactions"), scratch_folder() as folder:
        yield folder


def _moment(text: str) -> datetime:
    try:
        return parse_moment(text).replace(microsecond=0)
    except (ValueError, OverflowError):
        raise WrongUsage(f"`retrieved_at=` takes a UTC time such as {EXAMPLE['time']}, not {text!r}.") from None


def _require_past(name: str, moment: datetime | None) -> datetime:
    if moment is None:
        raise Refused(
            f"The name of {name} does not say when it was downloaded, which decides what it supersedes. "
            f"Give the time in UTC, as in {_EXAMPLE}."
        )
    if moment > now() + _CLOCK_SKEW:
        raise Refused(
            f"{name} is dated {edition_at(moment, 'time')} UTC, in the future, so no retrieval until then could "
            "supersede it. Give the right time with `retrieved_at=`."
        )
    return moment


def _stored_before(state: State, found: download.Download, moment: datetime | None) -> Retrieval | None:
    """The same bytes at another time are news: the source may have gone back to them."""
    for each in reversed(state.retrievals):
        digests = [file.sha256 for file in each.event.files if file.role == "transactions"]
        if digests == found.digests and moment in (None, each.event.retrieved_at):
            return each
    return None


def _already(core: LedgerCore, found: download.Download, stored: Retrieval) -> Outcome:
    return core.report("unchanged", f"{found.name} was stored at checkpoint {stored.checkpoint}. Nothing changed.")


def _at_row_limit(rows: int) -> str | None:
    if rows % SEARCH_PAGE:
        return None
    return (
        f"has exactly {rows:,} rows, and USAspending cuts a download or starts another part at a multiple of "
        f"{SEARCH_PAGE:,}, so its awards probably lack actions. "
        "Give every part, or download fewer awards at a time."
    )


def _filtered_by_date(effect: Effect) -> str | None:
    missed = effect.out_of_range
    if not len(missed):
        return None
    return (
        f"has actions from {effect.days.start} to {effect.days.end} only, and would drop {_actions_of(missed)} from "
        "other days, since a retrieval replaces an award's whole set. Download again with no date filter, or "
        "fetch these awards from the API."
    )


def _actions_of(rows: pa.Table) -> str:
    awards = pc.unique(rows["award_id"]).sort().to_pylist()
    return f"{counted(len(rows), 'stored action')} of {counted(len(awards), 'award')} ({listed(map(clipped, awards))})"


def _as_transactions(file: SourceFile) -> SourceFile:
    return replace(file, role="transactions") if file.role == "awards" else file


def _event(source: Literal["file", "api"], staged: Staging, moment: datetime, files: Iterable[SourceFile]) -> Retrieved:
    return Retrieved(
        source=source,
        retrieved_at=moment,
        awards=len(staged.award_ids),
        transactions=staged.transactions,
        unparsed_amounts=staged.unparsed_amounts,
        files=tuple(files),
        segments=tuple(staged.segments),
    )


def _report(core: LedgerCore, event: Retrieved, effect: Effect) -> Outcome:
    notes = list(retrieval_notes(event))
    if effect.outdated:
        notes.append(f"A newer retrieval stands for {counted(effect.outdated, 'award')} of these.")
    if len(effect.dropped):
        notes.append(
            f"Dropped {_actions_of(effect.dropped)}, which this retrieval lacks. "
            f"Checkpoint {core.log.state.checkpoint - 1} reads as before."
        )
    return core.report("committed", retrieval_headline(event), notes=notes)
