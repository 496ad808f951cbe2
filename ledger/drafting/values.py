"""What kind of value each column holds, and its field group. The built-in feeds know their own columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from ledger.drafting.columns import Columns, holds_money
from ledger.drafting.findings import Finding, quoted_list
from ledger.drafting.vocabulary import BOOKKEEPING, GROUP_WORDS, plain
from ledger.intake.checking.rewriting import EXPONENT
from ledger.model.columns import fold
from ledger.model.feeds.feed import BUILT_IN, FIELD_GROUPS, MEASURES, Feed, load_feed

_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}([T ].*)?"


@cache
def built_in(name: str) -> Feed:
    return load_feed(name)


def draft_values(columns: Columns, roles: Mapping[str, Finding]) -> Iterator[Finding]:
    if bookkeeping := [name for name in columns.names if BOOKKEEPING.rank(name)]:
        is_sure = all(BOOKKEEPING.rank(name) == 2 for name in bookkeeping)
        note = "About the delivery, so a change here is no change to the award."
        yield Finding("values.bookkeeping", "found" if is_sure else "check", bookkeeping, note)
    if roles["content_hash"].is_filled:
        return  # the rest only steers the ledger's own hash
    known = built_in("usaspending").values

    def among(names: tuple[str, ...]) -> list[str]:
        return [name for name in columns.names if fold(name) in map(fold, names)]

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
    groups: dict[str, list[str]] = defaultdict(list)
    for name in columns.names:
        if name not in (filled.get("content_hash"), filled.get("change_type")) and not BOOKKEEPING.rank(name):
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
