"""What kind of value each column holds, and its field group. The built-in feeds know their own columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from ledger.drafting.columns import holds_money
from ledger.drafting.findings import Finding, quoted_list
from ledger.drafting.samples import Columns
from ledger.drafting.vocabulary import BOOKKEEPING, GROUP_WORDS, built_in, plain
from ledger.errors import counted
from ledger.intake.checking.rewriting import EXPONENT
from ledger.model.amounts import matches, parse_amounts
from ledger.model.columns import fold
from ledger.model.feeds.feed import BUILT_IN, FIELD_GROUPS, MEASURES, Values
from ledger.model.formats import amount_rewrites, date_rewrites, parse_dates

_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}([T ].*)?"
_DATE_FORMATS = (
    "%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%m-%d-%Y", "%d-%m-%Y", "%d.%m.%Y", "%Y/%m/%d", "%Y.%m.%d",
    "%Y%m%d", "%b %d, %Y", "%b %d %Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y",
)  # fmt: skip


def draft_formats(columns: Columns, roles: Mapping[str, Finding]) -> Iterator[Finding]:
    """How the columns that have roles write amounts and dates, where not plainly."""

    def values(*wanted: str) -> pa.Array:
        found = [columns.values(str(roles[role].value)) for role in wanted if roles[role].is_filled]
        return pa.chunked_array(found, pa.string()).combine_chunks()

    yield from _amount_format(values(*MEASURES))
    yield from _date_format(values("end_date", "modified"))


def _amount_format(amounts: pa.Array) -> Iterator[Finding]:
    examples = ["", "$1,234.56", "1 234,56"]
    # `1.000` may be one or a thousand, so it is read as either only where other amounts show which.
    if matches(amounts, r".*,[0-9]{1,2}\D*").true_count:
        examples.append("1.234,56 €")
    elif matches(amounts, r".*(\.[0-9]{4,}|([0-9]{4}|,[0-9]{3})\.[0-9]{3})\D*").true_count:
        examples += ["1234.5600", "$1,234.5600"]
    unparsed = {example: parse_amounts(amounts, amount_rewrites(example)).null_count for example in examples}
    best = min(examples, key=lambda example: unparsed[example])
    if unparsed[best]:
        note = f"{counted(unparsed[best], 'amount')} of {len(amounts):,} would be unparsed, and NULL in totals."
        yield Finding("values.amount_format", "check", best or "1234.56", note)
    elif best:
        yield Finding("values.amount_format", "found", best)


def _date_format(dates: pa.Array) -> Iterator[Finding]:
    if not parse_dates(dates).null_count:
        return
    fit = [each for each in _DATE_FORMATS if not parse_dates(dates, date_rewrites(each)).null_count]
    if len(fit) == 1:
        yield Finding("values.date_format", "found", fit[0])
    else:
        note = f"Some dates of `end_date` or `modified` would be unparsed. Formats that fit: {quoted_list(fit)}."
        yield Finding("values.date_format", "not-found", "%m/%d/%Y", note, is_asked_for=True)


def bookkeeping(columns: Columns, roles: Mapping[str, Finding]) -> list[str]:
    """By name; or a time that is the same in all rows of a file, and another in each file."""

    def stamps_each_file(name: str) -> bool:
        files = columns.by_file(name)
        if len(files) < 2 or any(len(values) < 2 or len(pc.unique(values)) > 1 for values in files):
            return False
        return len(pc.unique(columns.values(name))) == len(files) and columns.all_fit(name, r".*20[0-9]{2}.*")

    taken = {each.value for each in roles.values() if each.is_filled}
    return [name for name in columns.names if name not in taken and (BOOKKEEPING.rank(name) or stamps_each_file(name))]


def draft_values(columns: Columns, roles: Mapping[str, Finding], known: Values) -> Iterator[Finding]:
    """`known` is what a built-in feed says of columns with these names."""

    def among(names: tuple[str, ...]) -> list[str]:
        return [name for name in columns.names if fold(name) in map(fold, names)]

    guessed = bookkeeping(columns, roles)
    if ignored := among(known.bookkeeping) + guessed:
        is_sure = all(BOOKKEEPING.rank(name) == 2 for name in guessed)
        note = "About the delivery, so a change here is no change to the award."
        yield Finding("values.bookkeeping", "found" if is_sure else "check", ignored, note)
    if roles["content_hash"].is_filled:
        return  # the rest only steers the ledger's own hash
    taken = {each.value for each in roles.values() if each.is_filled}
    money = (name for name in columns.names if _group(name) == "financial" and holds_money(columns, name))
    amounts = [name for name in dict.fromkeys([*among(known.amounts), *money]) if name not in taken]
    date_only = among(known.date_only)
    dated = (name for name in columns.names if _group(name) == "timing" and columns.all_fit(name, _DATE))
    dates = [name for name in dict.fromkeys([*among(known.dates), *dated]) if name not in date_only]
    widths = {name: known.code_widths[fold(name)] for name in columns.names if fold(name) in known.code_widths}
    # Another source may write these codes without their zeros.
    widths = {name: width for name, width in widths.items() if not columns.fitting(name, f"[0-9]{{1,{width - 1}}}")}
    prose = (name for name in columns.names if re.search("description|title", plain(name)))
    verbatim = [*dict.fromkeys([*among(known.verbatim), *prose])]
    for setting, names, note in (
        ("amounts", amounts, "55000 and 55000.00 are the same here."),
        ("dates", dates, "A file with 5/7/20 here is refused as a spreadsheet's copy."),
        ("date_only", date_only, "Only the date counts, not the time."),
        ("code_widths", widths, "A file that has lost leading zeros here is refused."),
    ):
        if names:
            yield Finding(f"values.{setting}", "found", names, note)
    if suspect := [name for name in columns.names if name not in verbatim and columns.fitting(name, EXPONENT)]:
        note = (
            f"{quoted_list(suspect)} has numbers such as 1.2E+11, so `append` will refuse the file as a spreadsheet's "
            "copy. If the source writes them so, add the column here."
        )
        yield Finding("values.verbatim", "check", verbatim, note)
    elif verbatim:
        yield Finding("values.verbatim", "found", verbatim, "Free text, never taken for a spreadsheet's work.")


def draft_groups(columns: Columns, roles: Mapping[str, Finding]) -> Iterator[Finding]:
    filled = {role: each.value for role, each in roles.items() if each.is_filled}
    ignored = (filled.get("content_hash"), filled.get("change_type"), *bookkeeping(columns, roles))
    groups: dict[str, list[str]] = defaultdict(list)
    for name in columns.names:
        if name not in ignored:
            groups["financial" if name in map(filled.get, MEASURES) else _group(name)].append(name)
    for group in FIELD_GROUPS:
        if group != "other" and groups[group]:
            yield Finding(f"groups.{group}", "found", groups[group])


def _group(name: str) -> str:
    by_word = (group for group, words in GROUP_WORDS.items() if re.search(f"(^|_)({words})(_|$)", plain(name)))
    return _known_groups().get(fold(name)) or next(by_word, "other")


@cache
def _known_groups() -> dict[str, str]:
    return {fold(name): group for feed in BUILT_IN for group, names in built_in(feed).groups.items() for name in names}
