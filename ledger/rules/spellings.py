"""How columns spell their values, and whether a release spells them as its neighbours do.

A spreadsheet's copy says the same in other text, so its awards would show as updated. One file alone cannot
show that, since a source may well write `1/31/26`. Two releases that contradict each other do.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ledger.errors import listed
from ledger.log.state import State
from ledger.model.columns import casefold
from ledger.model.events import Release


class Spelling(NamedTuple):
    """A column has it if nearly all its values fit `usual`, and a few show `telltale`."""

    shown: str
    usual: str
    telltale: str = ".*"


_DAY, _TIME = r"\d{4}-\d\d-\d\d", r"( \d\d?:.*)?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_PLAIN = r"-?(0|[1-9]\d*)(\.\d+)?"
LOCAL_DATE = (
    rf"(\d\d?[/.-]\d\d?[/.-](\d\d|\d{{4}})|\d{{4}}[/.]\d\d?[/.]\d\d?|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}"
    rf"|([A-Za-z]+, )?{_MONTH} \d\d?, \d{{4}}){_TIME}"
)

# The words are stored in the log. No pattern may tell one digit from another, except for zero.
SPELLINGS = {
    "iso": Spelling("dates like 2026-01-31", rf"{_DAY}([T ]\d\d:.*)?"),
    "local": Spelling("dates in a local spelling", LOCAL_DATE),
    "digits": Spelling("numbers like 46053", r"[1-9]\d{4}(\.\d+)?"),
    "day": Spelling("dates with no time", _DAY),
    "time": Spelling("times like 2026-01-31 09:30", rf"{_DAY} \d\d:.*"),
    "t-time": Spelling("times like 2026-01-31T09:30", rf"{_DAY}T\d\d:.*"),
    "01/02/2026": Spelling("dates like 01/02/2026", rf"\d\d/\d\d/\d{{4}}{_TIME}", r"(\d\d/)?0\d/.*"),
    "1/2/2026": Spelling("dates like 1/2/2026", rf"[1-9]\d?/[1-9]\d?/\d{{4}}{_TIME}", r"(\d+/)?\d/.*"),
    "1/2/26": Spelling("dates like 1/2/26", rf"\d\d?/\d\d?/\d\d{_TIME}"),
    "12": Spelling("numbers like 12", r"-?(0|[1-9]\d*)(\.\d*[1-9])?", r"-?[1-9]\d*"),
    "12.0": Spelling("numbers like 12.0", r"-?\d+\.\d+", r"-?[1-9]\d*\.\d*0"),
    "1234": Spelling("numbers like 1234", _PLAIN, r"-?[1-9]\d{3,}(\.\d+)?"),
    "1,234": Spelling("numbers like 1,234", r"-?\d{1,3}(,\d{3})*(\.\d+)?", r"-?\d+(,\d{3})+(\.\d+)?"),
    "1.5": Spelling("a decimal point", _PLAIN, r"-?\d+\.\d+"),
    "1,5": Spelling("a decimal comma", r"-?[\d.]+(,\d\d?)?", r"-?[\d.]+,\d\d?"),
    "$5": Spelling("a currency sign", r"[-(]?[$€£] ?-?[\d,.]+\)?"),
    "t/f": Spelling("t and f", "t|f"),
    "T/F": Spelling("T and F", "T|F"),
    "true": Spelling("true and false", "true|false"),
    "True": Spelling("True and False", "True|False"),
    "TRUE": Spelling("TRUE and FALSE", "TRUE|FALSE"),
}
_SHOWN = {word: spelling.shown for word, spelling in SPELLINGS.items()} | {
    "padded": "spaces around its values",
    "bare": "no spaces around its values",
    "blank": "blanks",
    "NA": "NA and no blanks",
    "zeros": "codes with leading zeros",
    "widths": "shorter codes with no leading zeros",
}
# A column that has one word of a group in one release cannot have another in the next.
_RIVALS = (
    {"iso", "local", "digits"},
    {"day", "time", "t-time"},
    {"01/02/2026", "1/2/2026", "1/2/26"},
    {"12", "12.0", "$5"},
    {"1234", "1,234", "$5"},
    {"1.5", "1,5", "$5"},
    {"t/f", "T/F", "true", "True", "TRUE"},
    {"padded", "bare"},
    {"blank", "NA"},
    {"zeros", "widths"},
)


def spelling_difference(state: State, release: Release) -> str | None:
    """None if each column is spelt as on one side at least, so that a backfill may fall on either side of a change."""
    if not release.spellings:
        return None
    history = state.in_order()  # the release that this one replaces leaves the history, so it is not compared
    earlier = [each for each in reversed(history) if each.edition < release.edition]
    later = [each for each in history if each.edition > release.edition]
    differences = []
    for name in release.header:
        for word in release.spellings.get(casefold(name), "").split():
            on_each_side = (_first_answer(side, casefold(name), word) for side in (earlier, later))
            nearest = [answer for answer in on_each_side if answer]
            if nearest and not any(_agree(word, other) for _, other in nearest):
                edition, other = nearest[0]
                differences.append(f"{name!r} has {_shown(word)}, where {edition} has {_shown(other)}")
                break
    return listed(differences, 3) if differences else None


def _first_answer(releases: Sequence[Release], column: str, word: str) -> tuple[str, str] | None:
    """The first edition that has `word` or a rival for a column, and which. One with too few values has neither."""
    kind = _kind(word)
    rivals = {each for group in _RIVALS if kind in group for each in group}
    for release in releases:
        for other in release.spellings.get(column, "").split():
            if _kind(other) in rivals:
                return release.edition, other
    return None


def _agree(one: str, other: str) -> bool:
    if _kind(one) == _kind(other):
        return True
    if _kind(one) not in ("zeros", "widths"):
        return False
    # `zeros=5` against `widths=3,4,5`. A ZIP code of 5 digits is not one of 9 that has lost 4.
    without_zeros, with_zeros = (one, other) if _kind(one) == "widths" else (other, one)
    widths, [full] = _numbers(without_zeros), _numbers(with_zeros)
    return max(widths) > full or not any(full - 3 <= width < full for width in widths)


def _kind(word: str) -> str:
    return word.partition("=")[0]


def _numbers(word: str) -> list[int]:
    return [int(number) for number in word.partition("=")[2].split(",")]


def _shown(word: str) -> str:
    return _SHOWN[_kind(word)]
