"""What an operator should know about a commit."""

from collections.abc import Iterator, Sequence

from ledger.errors import counted, listed
from ledger.log.history import uncovered_days
from ledger.log.state import State
from ledger.model.columns import casefold
from ledger.model.editions import day_after, edition_at
from ledger.model.events import Accepted, Dismissed, Retrieved, Revised, Window
from ledger.model.feeds.feed import feed_changes
from ledger.rules.schemas import neighbours

_DONE = {"append": "Appended", "backfill": "Backfilled", "replace": "Replaced"}


def headline(event: Accepted) -> str:
    labels = event.labels
    new = "first observed" if labels.left is None else "new"  # a window's awards may be years old
    counts = f"{labels.new:,} {new}, {labels.unchanged:,} unchanged, {labels.updated:,} updated"
    if labels.left is not None:
        counts += f"; {labels.left:,} left, {labels.returned:,} returned"
    return f"{_DONE[event.action]} {event.release.edition}: {counted(event.release.rows, 'row')} ({counts})."


def revision_headline(before: State, event: Revised | Dismissed) -> tuple[str | None, str]:
    """The edition that an event is about, if it is about one, and what it does."""
    if isinstance(event, Dismissed):
        return event.edition, f"Withdrew what was in quarantine for {event.edition}. Its accepted release stays."
    editions = before.editions_with_other_files(event)
    only = editions[0] if len(editions) == 1 else None
    read_again = len(event.editions) - len(editions)
    reading = f" {counted(read_again, 'edition')} had to be read anew." if read_again else ""
    match event.action:
        case "backfill" | "replace":
            several = f"{_DONE[event.action]} {len(editions):,} editions: {listed(editions)}."
            return only, headline(event.accepted[0]) if only else several
        case "withdraw":
            return only, _withdrawal(before, editions)
        case "restore":
            changed = listed(dict.fromkeys([*editions, *event.reopened, *(["the feed"] if event.feed else [])]))
            done = f"Undid checkpoint {event.undoes}" if event.undoes else f"Restored history version {event.version}"
            return None, f"{done}, which changes {changed}.{reading}"
        case "correct-feed":
            return None, f"Corrected the feed: {listed(feed_changes(before.feed, event.feed or before.feed))}.{reading}"


def _withdrawal(before: State, editions: Sequence[str]) -> str:
    held = before.quarantined_editions
    groups = {
        ".": [each for each in editions if each not in held],
        ": both its accepted release and what was in quarantine.": sorted(held & {*editions} & before.releases.keys()),
        " from quarantine, and recorded a gap in its place.": [
            each for each in editions if each not in before.releases
        ],
    }
    return " ".join(f"Withdrew {listed(group)}{ending}" for ending, group in groups.items() if group)


def decisions(event: Accepted) -> Iterator[str]:
    """What the operator decided along with a release, and what the log had to explain."""
    if event.gap:
        yield f"Recorded a gap before {event.gap.before}, open until a `backfill` closes it: {event.gap.reason}"
    if event.closes_gap:
        yield f"Closed the gap before {event.closes_gap}."
    if event.schema_change:
        yield f"Recorded a schema change ({event.schema_change.difference}): {event.schema_change.reason}"
    if event.truncation_reason:
        labels = event.labels
        has_turned_over = labels.unchanged + labels.updated < (labels.left or 0) <= 2 * labels.new
        doubt = "most of its awards are others" if has_turned_over else "it seems truncated"
        yield f"Accepted though {doubt}: {event.truncation_reason}"
    if event.older_reason:
        yield f"Accepted though its modification dates go back: {event.older_reason}"
    if repeated := event.release.repeated_rows:
        yield f"Left out {counted(repeated, 'repeated row')}, with the same key and content as an earlier one."
    if unmatched := event.release.unmatched_rows:
        yield f"Kept {counted(unmatched, 'unmatched row')} in the totals, with a repeated, blank or placeholder key."
    if event.release.trust == "first-sight":
        yield "Its manifest was pinned on first sight."
    if disagreements := event.labels.disagreements:
        yield f"A gap or a revision explains {counted(disagreements, 'label disagreement')}. Both labels are kept."
    if event.release.unparsed_amounts:
        yield _unparsed(event.release.unparsed_amounts)
    if dates := event.release.unparsed_dates:
        yield f"{counted(dates, 'unparsed date')}: kept as text, and not compared as a date."


def notes(state: State, event: Accepted) -> Iterator[str]:
    """All that there is to say of a release, given the state after its commit."""
    release = event.release
    yield from decisions(event)
    header = set(map(casefold, release.header))
    lacking = [f"{name!r} (`{key}`)" for key, name in state.feed.named_columns.items() if casefold(name) not in header]
    # Said when it is news: for a first release, where the feed may be misspelt, and when the header changes.
    if lacking and (event.schema_change or len(state.releases) == 1):
        yield f"It lacks columns that the feed names, so these are blank for its awards: {listed(lacking)}."
    if release.window and uncovered_days(neighbours(state, release.edition)):
        for days in uncovered_days(state.releases.values()):
            if day_after(days.end) == release.window.start or day_after(release.window.end) == days.start:
                yield f"No release's source window covers {span(days)}."


def retrieval_headline(event: Retrieved) -> str:
    origin = "the API" if event.source == "api" else event.files[0].name
    return (
        f"Stored {counted(event.transactions, 'transaction')} of {counted(event.awards, 'award')} from {origin}, "
        f"as of {edition_at(event.retrieved_at, 'time')}."
    )


def retrieval_notes(event: Retrieved) -> Iterator[str]:
    if event.unknown_awards:
        yield f"Unknown to USAspending, so without transactions (ids are exact): {listed(event.unknown_awards)}."
    if event.unparsed_amounts:
        yield _unparsed(event.unparsed_amounts)
    if event.truncation_reason:
        yield f"Accepted although it may lack actions: {event.truncation_reason}"


def _unparsed(amounts: int) -> str:
    return f"{counted(amounts, 'unparsed amount')}: kept as text, and left out of totals."


def span(days: Window) -> str:
    return days.start if days.start == days.end else f"{days.start} to {days.end}"
