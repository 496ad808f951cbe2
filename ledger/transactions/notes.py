"""What an operator should know about a retrieval."""

from collections.abc import Iterator

from ledger.errors import counted, listed
from ledger.model.editions import edition_at
from ledger.model.events import Retrieved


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
        yield f"{counted(event.unparsed_amounts, 'unparsed amount')}: kept as text, and NULL in totals."
    if event.truncation_reason:
        yield f"Accepted although it may lack actions: {event.truncation_reason}"
