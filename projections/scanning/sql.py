"""Pieces of SQL. Users' text goes through `name` or `literal`, and so stays text."""

import glob
import json
from collections.abc import Iterable, Mapping
from decimal import Context
from pathlib import Path

from ledger.model.formats import AMOUNT, DAY, SHORT_AMOUNT, Rewrites

MONEY = "DECIMAL(38,2)"
EXACT = Context(prec=80)  # for such amounts in Python, whose default rounds at 28 digits


def name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def names(texts: Iterable[str]) -> str:
    return ", ".join(map(name, texts))


def literal(text: str | None) -> str:
    return "NULL::VARCHAR" if text is None else "'" + text.replace("'", "''") + "'"


def parquet(paths: Iterable[Path]) -> str:
    """Exactly these files: no globbing, and no column from a `key=value` folder."""
    files = ", ".join(literal(_unglobbed(path)) for path in paths)
    return f"read_parquet([{files}], hive_partitioning = false)"


def _unglobbed(path: Path) -> str:
    """DuckDB splits a pattern at a backslash, even one inside a name. It then finds nothing, and tries it as a path."""
    return str(path) if "\\" in path.as_posix() else glob.escape(str(path))


def amount(text: str, rewrites: Rewrites = ()) -> str:
    """The amount in a text, or NULL. Nearly all fit 18 digits, which DuckDB parses many times quicker than 38."""
    plain = rewritten(text, rewrites)
    return (
        f"CASE WHEN regexp_full_match({text}, '{SHORT_AMOUNT}') THEN {text}::DECIMAL(18,2)::{MONEY} "
        f"WHEN regexp_full_match({plain}, '{SHORT_AMOUNT}') THEN {plain}::DECIMAL(18,2)::{MONEY} "
        f"WHEN regexp_full_match({plain}, '{AMOUNT}') THEN {plain}::{MONEY} END"
    )


def day(text: str, rewrites: Rewrites) -> str:
    """The date in a text, or NULL."""
    return f"try_cast(regexp_extract({rewritten(text, rewrites)}, {literal(DAY)}, 1) AS DATE)"


def normalised(text: str) -> str:
    """A name whatever its case, spacing and punctuation. NULL if nothing else is in it."""
    return rf"nullif(regexp_replace(lower({text}), '[^\pL\pM\pN]+', '', 'g'), '')"


def rewritten(text: str, rewrites: Rewrites) -> str:
    """A source's own way to write a value, turned into the plain one."""
    for pattern, replacement in rewrites:
        text = f"regexp_replace({text}, {literal(pattern)}, {literal(replacement)})"
    return text


def numbers(values: Iterable[int]) -> str:
    """A list, as one text, which DuckDB plans far quicker than thousands of literals."""
    return f"('{list(values)}'::BIGINT[])"


def texts(values: Iterable[str]) -> str:
    """Likewise."""
    return f"""from_json({literal(json.dumps(list(values)))}, '["VARCHAR"]')"""


def no_rows(columns: Mapping[str, str]) -> str:
    """An empty table with columns of these types."""
    return f"(SELECT {', '.join(f'NULL::{kind} AS {name(each)}' for each, kind in columns.items())} LIMIT 0)"
