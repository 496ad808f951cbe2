"""The names of measures. Each becomes columns of the views, unquoted in SQL, so not every name will do."""

import re
from collections.abc import Collection, Iterator

from ledger.model import limits

MEASURES = ("obligated", "outlay", "current_value", "potential_value")

# The columns of the views and of their SQL, and the shapes of those that they derive from a measure's name.
_OURS = re.compile(
    r"(awards|first|last|previous|next|has|is|source|supplier|published|updates?|label|history|file)_.*"
    r"|.*_(awards|latest|newest|memberships|nonblank|parsed|before|after|change|text|edition|id|count|hash)"
    r"|.*_(unparsed|went)"
    r"|(edition|release|award|membership|supplier|signal|state|content_state|checkpoint)s?"
    r"|edition_date|generated_at|updated_awards|filename|source|sign|label|status|field|measure|population"
    r"|new|unchanged|updated|added|returned|dropped|changed|newest|replaces"
    r"|terminated_on|rowid"
)

# What DuckDB or Snowflake reserves.
_KEYWORDS = """
    account all alter analyse analyze and anti any array as asc asof asymmetric at authorization between bigint binary
    bit boolean both by case cast char character check coalesce collate collation column columns concurrently connect
    connection constraint create cross current current_date current_time current_timestamp current_user database dec
    decimal default deferrable delete desc describe distinct do drop else end except exists extract false fetch float
    following for foreign freeze from full generated glob grant group grouping grouping_id gscluster having ilike in
    increment initially inner inout insert int integer intersect interval into is isnull issue join lambda lateral
    leading left like limit localtime localtimestamp map minus national natural nchar none not notnull null nullif
    numeric offset on only or order organization out outer overlaps overlay pivot pivot_longer pivot_wider placing
    position positional precision primary qualify real references regexp returning revoke right rlike row rows sample
    schema select semi set setof show similar smallint some start struct substring summarize symmetric table
    tablesample then time timestamp to trailing treat trigger trim true try_cast tuple union unique unpack unpivot
    update user using values varchar variadic verbose view when whenever where window with xmlattributes xmlconcat
    xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable
"""


def name_problems(names: Collection[str], roles: Collection[str]) -> Iterator[str]:
    if len(names) > limits.MEASURES:
        yield f"`measures` has {len(names):,} entries, past the limit of {limits.MEASURES}"
    for name in names:
        if not re.fullmatch("[a-z][a-z0-9_]{0,39}", name):
            yield f"The measure {name!r} needs a name like loan_value: up to 40 small letters, digits and _"
        elif name in roles:
            yield f"`{name}` is a role, so it belongs under `columns`, not `measures`"
        elif name in _KEYWORDS.split() or _OURS.fullmatch(name):
            yield f"SQL or the views have a use for the name `{name}`. Give the measure another"
