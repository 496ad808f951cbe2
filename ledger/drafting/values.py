"""What kind of value each column holds, and its field group. The built-in feeds know their own columns."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache

import pyarrow as pa

from ledger.drafting.columns import Columns
from ledger.drafting.findings import Finding, quoted, quoted_list
from ledger.drafting.vocabulary import BOOKKEEPING, GROUP_WORDS, Rank, built_in, has_words, plain
from ledger.errors import clipped, counted
from ledger.intake.checking.rewriting import EXPONENT
from ledger.model.columns import casefold
from ledger.model.feeds.feed import BUILT_IN, FIELD_GROUPS, Values
from ledger.model.feeds.measures import MEASURES
from ledger.model.formats import (
    SCIENTIFIC_FORMAT,
    SOME_DATE,
    date_rewrites,
    matches,
    measure_rewrites,
    parse_amounts,
    parse_dates,
)
from ledger.model.roles import DATE_ROLES

_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}([T ].*)?"
_DATE_FORMATS = (
    "%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%m-%d-%Y", "%d-%m-%Y", "%d.%m.%Y", "%Y/%m/%d", "%Y.%m.%d",
    "%Y%m%d", "%b %d, %Y", "%b %d %Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y",
)  # fmt: skip


def draft_formats(columns: Columns, roles: Mapping[str, str]) -> Iterator[Finding]:
    """How the columns that have roles write amounts and dates, where not plainly. `roles` has their columns."""

    def values(*wanted: str) -> pa.Array:
        found = [columns.values(roles[role]) for role in wanted if role in roles]
        return pa.chunked_array(found, pa.string()).combine_chunks()

    yield from _amount_format(values(*MEASURES))
    yield from _date_format(values(*DATE_ROLES))


def _amount_format(amounts: pa.Array) -> Iterator[Finding]:
    examples = ["1234.56", "$1,234.56", "1 234,56"]
    # `1.000` may be one or a thousand, so it is read as either only where other amounts show which.
    if matches(amounts, r".*,([0-9]{1,2}|[0-9]{4,})\D*").true_count:
        examples.append("1.234,56 €")
    if matches(amounts, r".*([.,][0-9]{4,}|([0-9]{4}|,[0-9]{3})\.[0-9]{3})\D*").true_count:
        examples += [example.replace("56", "5600") for example in examples]
    examples[0] = ""  # the plain form needs no setting
    examples.append(SCIENTIFIC_FORMAT)
    unparsed = {example: parse_amounts(amounts, measure_rewrites(example)).null_count for example in examples}
    best = min(examples, key=lambda example: unparsed[example])
    if unparsed[best]:
        note = f"{counted(unparsed[best], 'amount')} of {len(amounts):,} would be unparsed, and NULL in totals."
        yield Finding("values.amount_format", "check", best or "1234.56", note)
    elif best:
        yield Finding("values.amount_format", "found", best)


def _date_format(values: pa.Array) -> Iterator[Finding]:
    """The format that reads the most. Where two do, as for 3/4/2025, only the user can say."""
    setting, dates = "values.date_format", values.filter(matches(values, SOME_DATE))
    plainly_unparsed = parse_dates(dates).null_count
    if not plainly_unparsed:
        return
    unparsed = {each: parse_dates(dates, date_rewrites(each)).null_count for each in _DATE_FORMATS}
    fewest = min(unparsed.values())
    best = [each for each in _DATE_FORMATS if unparsed[each] == fewest]
    example = quoted(clipped(dates.filter(parse_dates(dates).is_null())[0].as_py()))
    left = f"{counted(fewest, 'date')} of {len(dates):,} would be unparsed."
    if 2 * fewest > len(dates):
        note = f"No usual format reads dates such as {example}. Give theirs, or remove this line and their role."
        yield Finding(setting, "missing", note=note)
    elif fewest == plainly_unparsed:
        yield Finding(setting, "not-found", "%m/%d/%Y", f"{left} One is {example}.", is_asked_for=True)
    elif len(best) > 1:
        yield Finding(setting, "missing", note=f"Choose between {quoted_list(best)}, for dates such as {example}.")
    else:
        yield Finding(setting, "check" if fewest else "found", best[0], left if fewest else "")


def draft_values(columns: Columns, roles: Mapping[str, str], known: Values) -> Iterator[Finding]:
    """`known` is what a built-in feed says of columns with these names."""
    guessed = _bookkeeping(columns, roles)
    if bookkeeping := _present(columns, known.bookkeeping) + guessed:
        is_sure = all(BOOKKEEPING.rank(name) == Rank.SURE for name in guessed)
        note = "Row numbers, pages or fetch times: a change here is no change to the award."
        yield Finding("values.bookkeeping", "found" if is_sure else "check", bookkeeping, note)
    if "content_hash" in roles:
        return  # the rest only steers the ledger's own hash

    money = [name for name in columns.names if _group(name) == "financial" and columns.holds_money(name)]
    if amounts := _merged(_present(columns, known.amounts), money, without=roles.values()):
        yield Finding("values.amounts", "found", amounts, "55000 and 55000.00 are the same here.")
    date_only = _present(columns, known.date_only)
    dated = [name for name in columns.names if _group(name) == "timing" and columns.all_fit(name, _DATE)]
    if dates := _merged(_present(columns, known.dates), dated, without=date_only):
        yield Finding("values.dates", "found", dates, "A file with 5/7/20 here is refused as a spreadsheet's copy.")
    if date_only:
        yield Finding("values.date_only", "found", date_only, "Only the date counts, not the time.")
    yield from _code_widths(columns, known)
    yield from _verbatim(columns, known)


def _bookkeeping(columns: Columns, roles: Mapping[str, str]) -> list[str]:
    """The columns that only count rows or pages, or say when the file was fetched."""

    def is_about_the_delivery(name: str) -> bool:
        rank = BOOKKEEPING.rank(name)
        if rank == Rank.POSSIBLE:  # a page may also be an address
            return columns.all_fit(name, "[0-9]+")
        is_long_enough = any(len(values) > 2 for values in columns.by_file(name))  # 1 and 2 may be anything
        return bool(rank) or columns.stamps_each_file(name) or (is_long_enough and columns.counts_rows(name))

    return [name for name in columns.names if name not in roles.values() and is_about_the_delivery(name)]


def _code_widths(columns: Columns, known: Values) -> Iterator[Finding]:
    widths = {}
    for name in _present(columns, known.code_widths):
        width = known.code_widths[casefold(name)]
        if not columns.any_fit(name, f"[0-9]{{1,{width - 1}}}"):  # another source may leave out the zeros
            widths[name] = width
    if widths:
        yield Finding("values.code_widths", "found", widths, "A file that has lost leading zeros here is refused.")


def _verbatim(columns: Columns, known: Values) -> Iterator[Finding]:
    prose = [name for name in columns.names if re.search("description|title", plain(name))]
    verbatim = _merged(_present(columns, known.verbatim), prose)
    if suspect := [name for name in columns.names if name not in verbatim and columns.any_fit(name, EXPONENT)]:
        note = (
            f"{quoted_list(suspect)} has numbers such as 1.2E+11, so `append` will refuse the file as a spreadsheet's "
            "copy. If the source writes them so, add the column here."
        )
        yield Finding("values.verbatim", "check", verbatim, note)
    elif verbatim:
        yield Finding("values.verbatim", "found", verbatim, "Free text, never taken for a spreadsheet's work.")


def _present(columns: Columns, names: Iterable[str]) -> list[str]:
    """The columns that have one of these names, as the file spells and orders them."""
    wanted = set(map(casefold, names))
    return [name for name in columns.names if casefold(name) in wanted]


def _merged(first: list[str], second: list[str], without: Collection[str] = ()) -> list[str]:
    return [name for name in dict.fromkeys(first + second) if name not in without]


def draft_groups(columns: Columns, roles: Mapping[str, str]) -> Iterator[Finding]:
    ignored = {roles.get("content_hash"), roles.get("change_type"), *_bookkeeping(columns, roles)}
    measures = {roles.get(measure) for measure in MEASURES}
    groups: dict[str, list[str]] = defaultdict(list)
    for name in columns.names:
        if name not in ignored:
            groups["financial" if name in measures else _group(name)].append(name)
    for group in FIELD_GROUPS:
        if group != "other" and groups[group]:
            yield Finding(f"groups.{group}", "found", groups[group])


def _group(name: str) -> str:
    by_word = (group for group, words in GROUP_WORDS.items() if has_words(name, words))
    return _known_groups().get(casefold(name)) or next(by_word, "other")


@cache
def _known_groups() -> dict[str, str]:
    return {
        casefold(name): group for feed in BUILT_IN for group, names in built_in(feed).groups.items() for name in names
    }
