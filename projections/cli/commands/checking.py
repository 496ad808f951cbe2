"""Commands about the state of the ledger itself."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ledger.errors import Refused, WrongUsage, counted
from projections.cli import options
from projections.cli.remedies import error_text
from projections.cli.running import observing, open_ledger, open_views, reading
from projections.cli.terminal import say, say_json, show

if TYPE_CHECKING:
    from ledger import Ledger
    from ledger.sync.freshness import Freshness
    from ledger.verification.verify import Verification
    from projections.evidence.checking import ReceiptCheck


def log(ledger: options.LedgerUrl, at: options.At, as_json: options.Json = False) -> None:
    """Show who did what, when and why.

    Each line starts with its checkpoint and history version. The last lines give the quarantines and the open gaps.

    Examples:
        award-ledger log my-ledger
    """
    from projections.cli.texts.checks import log_text

    with open_views(ledger, at) as views:
        entries = views.log()
    show(entries, lambda entries: log_text(entries, views.history), as_json)


def fresh(ledger: options.LedgerUrl, max_age: Annotated[str, options.MAX_AGE], as_json: options.Json = False) -> None:
    """Fail if the newest edition is too old.

    It also fails while a newer release is in quarantine. It reads only the log, so a monitor can run it often.

    Examples:
        award-ledger fresh my-ledger --max-age 2d
    """
    with observing() as terminal:
        found = open_ledger(ledger, terminal).fresh(max_age)
    if as_json:
        say_json(freshness_json(found))
    if found.errors:
        raise found.errors[0]
    if not as_json:
        say(str(found))


def freshness_json(found: "Freshness") -> dict[str, object]:
    return {
        "fresh": found.is_fresh,
        "edition": found.edition,
        "age_seconds": None if found.age is None else int(found.age.total_seconds()),
        "max_age_seconds": int(found.max_age.total_seconds()),
        "quarantined": found.quarantined,
    }


def verify(
    place: Annotated[
        str, Argument(metavar="PLACE", help="A ledger, an evidence pack, a publication, or all that `publish` wrote.")
    ],
    head: Annotated[
        str | None, Option(metavar="SHA256", help="A head that you noted from `log`, which must still be there.")
    ] = None,
    deep: Annotated[bool, Option("--deep", help="Also make all stored rows again from the source's files.")] = False,
    against: Annotated[
        str | None, Option(metavar="LEDGER", help="The ledger that a pack or a publication must have come from.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Check a ledger, a pack or a publication for damage.

    Examples:
        award-ledger verify my-ledger --deep
        award-ledger verify pack --against my-ledger
    """
    from projections import has_receipts, verify_receipts
    from projections.cli.texts.checks import receipts_text, verification_text

    result: Verification | ReceiptCheck
    with observing() as terminal:
        if against or has_receipts(place):
            if deep:
                raise WrongUsage("--deep is for a ledger. Every file of a pack or publication is read anyway.")
            source = open_ledger(against, terminal) if against else None
            result = verify_receipts(place, head=head, ledger=source, observer=terminal)
            text = receipts_text(result)
        else:
            result = _verify_ledger(open_ledger(place, terminal), head, deep)
            text = verification_text(result)
    show(result, lambda _: text, as_json)
    if not result.ok:
        raise Refused(f"{place} has {counted(len(result.problems), 'problem')}, the first in {result.problems[0].key}.")


def _verify_ledger(ledger: "Ledger", head: str | None, deep: bool) -> "Verification":
    from projections import Views

    try:
        views = Views(ledger)
    except Refused:  # a damaged log has no views, and `verify` lists the damage
        return ledger.verify(head=head, deep=deep)
    with views:
        return views.verify(head=head, deep=deep)


def rebuild(
    ledger: options.LedgerUrl,
    view: Annotated[list[str] | None, Option(metavar="NAME", help="A view. Repeatable. By default, all.")] = None,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Build the views again from nothing.

    Views keep themselves up to date, so this is seldom needed. One that fails stops no other.

    Examples:
        award-ledger rebuild my-ledger --view suppliers
    """
    with reading(ledger, at) as views:
        errors = views.rebuild(view or ())
    messages = {name: error_text(error) if error else None for name, error in errors.items()}
    if as_json:
        say_json(messages)
    else:
        say("\n".join(f"{name}: {message or 'built'}" for name, message in messages.items()))
    for error in errors.values():
        if error:
            raise error
