"""Commands about the ledger itself."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from projections.cli import options

if TYPE_CHECKING:
    from ledger.verification.verify import Verification
    from projections.evidence.checking import ReceiptCheck


def log(ledger: options.LedgerUrl, at: options.At, as_json: options.Json = False) -> None:
    """Who did what, when and why."""
    from ledger.api import Ledger
    from projections.cli.running import Terminal
    from projections.cli.terminal import show
    from projections.cli.texts import story_text
    from projections.story import story

    opened = Ledger(ledger, observer=Terminal())
    history = opened.history(**at)
    steps = story(opened, edition=at["edition"], checkpoint=history.checkpoint)
    show(steps, lambda steps: story_text(steps, history), as_json)


def verify(
    place: Annotated[str, Argument(metavar="LEDGER", help="A ledger; or a pack, a publication or a publish target.")],
    head: Annotated[str | None, Option(metavar="SHA256", help="A head digest that must still be there.")] = None,
    deep: Annotated[bool, Option("--deep", help="Also make every segment and part again.")] = False,
    against: Annotated[str | None, Option(metavar="LEDGER", help="A ledger that must hold the receipt's head.")] = None,
    as_json: options.Json = False,
) -> None:
    """Check a ledger, a pack or a publication for damage."""
    from ledger.api import Ledger
    from ledger.errors import Refused, WrongUsage, counted
    from ledger.storage.opening import open_store
    from projections import verifying
    from projections.cli.running import watching
    from projections.cli.terminal import show
    from projections.cli.texts import verification_text
    from projections.evidence.checking import kind_of, verify_receipts

    store = open_store(place)
    result: Verification | ReceiptCheck
    with watching() as terminal:
        if against or kind_of(store):
            if deep:
                raise WrongUsage("--deep is for a ledger. Every file of a pack or publication is read anyway.")
            result = verify_receipts(store, head=head, ledger=Ledger(against) if against else None, observer=terminal)
            text = _receipts_text(result)
        else:
            result = verifying.verify(Ledger(store, observer=terminal), head=head, deep=deep)
            text = verification_text(result)
    show(result, lambda _: text, as_json)
    if not result.ok:
        raise Refused(f"{place} has {counted(len(result.problems), 'problem')}, the first in {result.problems[0].key}.")


def _receipts_text(result: "ReceiptCheck") -> str:
    from ledger.errors import counted

    checked = (
        f"{counted(result.files, 'file')} ({result.bytes:,} bytes) against {counted(len(result.receipts), 'receipt')}"
    )
    return "\n".join(
        [
            *(f"DAMAGED {each.key} {each.problem}" for each in result.problems),
            *(f"In no receipt, and harmless: {key}" for key in result.unreferenced),
            f"Verified {checked}.\nHead: {result.head}" if result.ok else f"Checked {checked}.",
        ]
    )
