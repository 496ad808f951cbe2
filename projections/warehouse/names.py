"""Names that need no quotes in either warehouse."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from ledger.errors import WrongUsage

_LONGEST = 100
# What Snowflake or DuckDB reserves, or would take for something other than a column.
_RESERVED = """
    account all alter analyse analyze and anti any array as asc asof asymmetric at authorization between binary both by
    case cast check collate collation column columns concurrently connect connection constraint create cross current
    current_date current_time current_timestamp current_user database default deferrable delete desc describe distinct
    do drop else end except exists false fetch following for foreign freeze from full generated glob grant group
    gscluster having ilike in increment initially inner insert intersect into is isnull issue join lambda lateral
    leading left like limit localtime localtimestamp map match_condition minus natural not notnull null of offset on
    only or order organization outer overlaps pivot pivot_longer pivot_wider placing positional primary qualify
    references regexp returning revoke right rlike row rowid rows sample schema select semi set show similar some start
    struct summarize symmetric table tablesample then to trailing trigger true try_cast tuple union unique unpack
    unpivot update using values variadic verbose view when whenever where window with
"""
RESERVED = frozenset(_RESERVED.split())


def is_safe(name: str) -> bool:
    return bool(re.fullmatch("[a-z][a-z0-9_]*", name)) and len(name) <= _LONGEST and name not in RESERVED


def table_name(text: str) -> str:
    if not is_safe(text.lower()):
        raise WrongUsage(
            f"{text!r} cannot name the table. Use a letter, then letters, digits and underscores, "
            f"at most {_LONGEST} in all, and no word that SQL reserves."
        )
    return text.lower()


def safe_names(source_names: Sequence[str], ours: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """A free name for each source column, in their order."""
    used = {*ours, *taken}
    given = {}
    # A column whose name is already safe keeps it, wherever it stands in the header.
    for source_name in sorted(source_names, key=lambda name: name.lower() != _plain(name)):
        stem = _plain(source_name)
        if stem in ours or not is_safe(stem):
            stem = f"source_{stem or 'column'}"
        name, number = stem, 1
        while name in used:
            number += 1
            name = f"{stem}_{number}"
        used.add(name)
        given[source_name] = name
    return {source_name: given[source_name] for source_name in source_names}


def _plain(name: str) -> str:
    """Small letters without accents, digits, and an underscore for anything else."""
    letters = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    return re.sub("[^a-z0-9]+", "_", letters.casefold()).strip("_")[:_LONGEST]
