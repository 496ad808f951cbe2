"""Reading amounts and dates. Rewrites turn a source's text into the plain form. No float touches money.

A rewrite is an anchored RE2 pattern and its replacement. They are data, so that Arrow and SQL read a value alike.
Text that a pattern does not fit stays as it is, so the plain form is understood in every feed.
"""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Rewrites = tuple[tuple[str, str], ...]

# Tested before any cast, since engines round `1.005` and expand `1e3`.
AMOUNT = r"[+-]?0*[0-9]{1,36}(\.[0-9]{1,2})?"
SHORT_AMOUNT = r"-?[0-9]{1,16}(?:\.[0-9][0-9]?)?"  # nearly all are, and no rewrite changes one
MONEY = pa.decimal128(38, 2)

# A date in the plain form, with any time after it. The group is the day, which must also be in the calendar.
DAY = r"^([1-9][0-9]{3}-[0-9]{2}-[0-9]{2})(?:[T ].*)?$"
SOME_DATE = r"(?s).*[1-9].*"  # in whatever format, unlike `TBD` or `00/00/0000`

# As Java writes an amount from ten million up. The groups are the digits around the point, and the power of ten.
SCIENTIFIC = r"(-?[0-9])(?:\.([0-9]+))?[eE]\+?0?([0-9]|1[0-9])"
SCIENTIFIC_FORMAT = "1.23456E3"

_SPACE = r"[\s\pZ]"
_AMOUNT_EXAMPLE = r"([^\d()+-]*)1([,.'\s]?)234([.,])56(0*)([^\d()+-]*)"
_MONTHS = "January February March April May June July August September October November December"
_DIRECTIVES = {
    "%Y": ("year", "[0-9]{4}"),
    "%y": ("year", "[0-9]{2}"),
    "%m": ("month", "[0-9]{1,2}"),
    "%b": ("month", "[A-Za-z]+"),
    "%B": ("month", "[A-Za-z]+"),
    "%d": ("day", "[0-9]{1,2}"),
}


def rewritten(text: pa.Array, rewrites: Rewrites) -> pa.Array:
    for pattern, replacement in rewrites:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


@cache
def amount_rewrites(example: str) -> Rewrites:
    """From how the source writes 1234.56, such as `$1,234.56` or `1234.5600`. Any other text gives no rewrites."""
    if example == SCIENTIFIC_FORMAT:
        # Pad with zeros, and put the point where the power says. A digit past the cents leaves the amount unparsed.
        shifts = ((rf"^@{power}:(-?[0-9]{{{power + 1}}})([0-9]{{2}})0*$", r"\1.\2") for power in range(20))
        return ((f"^{SCIENTIFIC}$", r"@\3:\1\2" + "0" * 21), *shifts)
    found = re.fullmatch(_AMOUNT_EXAMPLE, example)
    if not found or found[2] == found[3]:
        return ()
    before, separator, point, padding, after = found.groups()
    gap = f"{_SPACE}*"
    prefix, suffix = (f"{gap}(?:{literal(unit.strip())})?{gap}" for unit in (before, after))
    rewrites = [
        (r"^([^0-9]*)\x{2212}", r"\1-"),  # the typographic minus
        # A minus may follow the cents. After a whole number it may only close the amount, as in `1,200-`.
        (rf"^([^-+(]*[{point}][0-9]{{2,}})-([^0-9]*)$", r"-\1\2"),
        # Drop the unit and spaces, and then turn brackets into a minus.
        (rf"^{gap}([-+(]?){prefix}([-(]?){gap}([0-9](?:.*[0-9])?){suffix}(\)?){gap}$", r"\1\2\3\4"),
        (r"^\((.*)\)$", r"-\1"),
    ]
    if separator:  # only between groups of three, so that `1,23` stays unparsed
        group = f"(?:{literal(separator)}([0-9]{{3}}))?"
        rewrites.append((rf"^([+-]?[1-9][0-9]{{0,2}}){group * 7}([{point}][0-9]+)?$", r"\1\2\3\4\5\6\7\8\9"))
    if padding:  # only zeros are dropped, so that nothing is rounded
        rewrites.append((rf"^([+-]?[0-9]+[{point}][0-9]{{2}})0+$", r"\1"))
    if point == ",":
        rewrites.append((r"^([+-]?[0-9]+),([0-9]{1,2})$", r"\1.\2"))
    return tuple(rewrites)


@cache
def measure_rewrites(example: str) -> Rewrites:
    """The same, after reading an accounting zero such as ` $-   `. A dash with no unit may mean "not known".

    The content hash leaves that step out, since stored hashes were made without it.
    """
    found = re.fullmatch(_AMOUNT_EXAMPLE, example)
    declared = [literal(unit.strip()) for unit in (found.group(1, 5) if found else ()) if unit.strip()]
    unit = "|".join([r"\p{Sc}", *declared])
    dash, gap = r"[-\x{2013}\x{2014}\x{2212}]", f"{_SPACE}*"
    zero = f"^{gap}(?:(?:{unit}){gap}{dash}|{dash}{gap}(?:{unit})){gap}$"
    return ((zero, "0"), *amount_rewrites(example))


@cache
def date_rewrites(date_format: str) -> Rewrites:
    """From a strptime format of a year, a month and a day. Any other text gives no rewrites."""
    pieces = re.split("(%.?)", date_format)
    directives = pieces[1::2]
    order = [_DIRECTIVES[each][0] if each in _DIRECTIVES else each for each in directives]
    if sorted(order) != ["day", "month", "year"]:
        return ()
    pattern = "".join(f"({_DIRECTIVES[piece][1]})" if piece in _DIRECTIVES else literal(piece) for piece in pieces)
    between = pieces[2:-1:2]
    if not all(between):  # with nothing between two numbers, only their widths tell them apart
        pattern = pattern.replace("{1,2}", "{2}")
    in_order = "-".join(rf"\{order.index(part) + 1}" for part in ("year", "month", "day"))
    # The mark, @, keeps the later steps off text that did not fit the format.
    rewrites = [(f"^{_SPACE}*{pattern}(?:[T ,].*)?$", f"@{in_order}")]
    if "%y" in directives:  # as POSIX has it
        rewrites += [("^@(69|[7-9][0-9])-", r"@19\1-"), ("^@([0-9]{2})-", r"@20\1-")]
    if "%m" not in directives:
        for number, month in enumerate(_MONTHS.split(), start=1):
            rewrites.append((f"^(@[0-9]+)-(?i:{month[:3]}|{month})-", rf"\1-{number}-"))
    rewrites += [("^(@[0-9]+)-([0-9])-", r"\1-0\2-"), ("^(@.*)-([0-9])$", r"\1-0\2")]  # two digits for month and day
    return (*rewrites, ("^@", ""))


def matches(text: pa.Array, pattern: str) -> pa.Array:
    """Whether each whole value fits the pattern; NULL for a blank."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def may_hold(values: pa.Array, pattern: str) -> bool:
    """False if no value holds the pattern. One search of a column's bytes is far quicker than one of each value."""
    text = values.buffers()[2] or pa.py_buffer(b"")
    offsets = pa.py_buffer(np.array([0, text.size], np.int32))
    as_one_value = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, text])
    return bool(pc.match_substring_regex(as_one_value, pattern).true_count)


def parse_amounts(text: pa.Array, rewrites: Rewrites = ()) -> pa.Array:
    """Decimals, with NULL for whatever is blank or unparsed."""
    return plain_amounts(text, rewrites).cast(MONEY)


def plain_amounts(text: pa.Array, rewrites: Rewrites = ()) -> pa.Array:
    """The same as text in the plain form."""
    if pc.all(matches(text, SHORT_AMOUNT), min_count=0).as_py():
        return text
    plain = rewritten(text, rewrites)
    return pc.if_else(matches(plain, AMOUNT), plain, None)


def parse_dates(text: pa.Array, rewrites: Rewrites = ()) -> pa.Array:
    """Days, with NULL for whatever is blank or unparsed."""
    plain = _by_distinct(text, lambda values: rewritten(values, rewrites)) if rewrites else text
    day = pc.if_else(pc.match_substring_regex(plain, DAY), pc.utf8_slice_codeunits(plain, 0, 10), None)
    return _by_distinct(day, _in_calendar)


def _in_calendar(day: pa.Array) -> pa.Array:
    days = pc.strptime(day, "%Y-%m-%d", "s", error_is_null=True).cast(pa.date32())
    # Written out again, since strptime takes 30 February for a day in March.
    return pc.if_else(pc.equal(days.cast(pa.string()), day), days, None)


def _by_distinct(text: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Dates repeat, so each is converted once."""
    distinct = pc.unique(text)
    return convert(distinct).take(pc.index_in(text, distinct))


def literal(text: str) -> str:
    """A pattern for a text, in whatever spacing."""
    return f"{_SPACE}+".join(map(re.escape, re.split(r"\s+", text)))
