"""`sync` as a library call."""

from typing import TYPE_CHECKING

from ledger.errors import Call, WrongUsage
from ledger.intake.finding.pins import pins_path
from ledger.model.editions import cutoff, now, parse_edition
from ledger.model.feeds.feed import Feed, UsaSpending
from ledger.rules.acceptance import is_future
from ledger.rules.request import Request
from ledger.storage.urls import Url
from ledger.sync.context import Report, SyncContext
from ledger.sync.freshness import future_error
from ledger.sync.github import GitHubSync
from ledger.sync.github_api import ambient_token
from ledger.sync.usaspending import UsaSpendingSync
from ledger.web.client import Web

if TYPE_CHECKING:
    from ledger.api import Ledger


def sync(
    ledger: "Ledger",
    *,
    pins: Url | None = None,
    pin_new: bool = False,
    since: str | None = None,
    until: str | None = None,
    accept_gap: str | None = None,
    accept_schema: str | None = None,
    accept_truncated: str | None = None,
    token: str | None = None,
    check: bool = True,
) -> Report:
    """Load what the feed's source has and the history lacks.

    `token` goes to the feed's GitHub API, in place of the environment's. Without `check`, a release that
    cannot be loaded is in the report's `pending` and raises nothing.
    """
    state = ledger.state()
    feed = state.feed
    if since is not None:
        since = parse_edition(since, feed.editions)
    if until is not None:
        until = parse_edition(cutoff(until) if feed.editions == "time" else until, feed.editions)
    if since and until and since > until:
        raise WrongUsage("`since=` is later than `until=`.")
    request = Request(
        pins=pins_path(pins) if pins else None,
        accept_gap=accept_gap,
        accept_schema=accept_schema,
        accept_truncated=accept_truncated,
        made_by=Call("sync", ledger.url, options={"pin_new": pin_new, "since": since, "until": until}),
    )
    if state.newest and is_future(state.newest, now()):
        raise future_error(ledger.url, state.newest)
    with Web(ledger.core.observer) if feed.github else Web.for_usaspending(ledger.core.observer) as web:
        context = SyncContext(ledger.core, web, request, pin_new, since, until)
        if feed.github:
            GitHubSync(context).sync((token or ambient_token(feed.github)).strip())
        else:
            UsaSpendingSync(context, _usaspending_settings(feed, has_pins=bool(pins or pin_new))).sync()
    if check:
        context.report.check()
    return context.report


def _usaspending_settings(feed: Feed, *, has_pins: bool) -> UsaSpending:
    if feed.manifest or not (feed.usaspending and feed.editions == "time" and feed.files.pattern):
        needs = "a [github] table" if feed.manifest else '[usaspending], editions = "time" and `files.pattern`'
        raise WrongUsage(
            f"The {feed.name} feed has no source to sync from: it needs {needs}. "
            "See docs/sync.md; `correct_feed` changes a ledger's feed."
        )
    if feed.is_snapshot:
        raise WrongUsage(
            f"The {feed.name} feed is of whole lists, but `sync` fetches only the awards that changed lately: "
            "all others would seem to have left."
        )
    if has_pins:
        raise WrongUsage(f"The {feed.name} feed has no manifests to pin. Leave out `pins=` and `pin_new=`.")
    return feed.usaspending
