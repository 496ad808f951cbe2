"""The names of measures. Each becomes columns of the views, so it must not clash with their other columns."""

import re
from collections.abc import Collection, Iterator

from ledger.model import limits

MEASURES = ("obligated", "outlay", "current_value", "potential_value")

# The columns of the views and of their SQL, and the shapes of those that they derive from a measure's name.
_OURS = re.compile(
    r"(awards|first|last|previous|next|has|is|source|supplier|published|updates?|label|history|file)_.*"
    r"|.*_(awards|latest|newest|memberships|nonblank|parsed|before|after|change|text|edition|id|count|hash)"
    r"|.*_(unparsed|went|unmatched)"
    r"|(edition|release|award|membership|supplier|signal|state|content_state|checkpoint)s?"
    r"|edition_date|generated_at|updated_awards|filename|source|sign|label|status|field|measure|population"
    r"|new|unchanged|updated|added|returned|dropped|changed|newest|replaces|unmatched"
    r"|terminated_on|rowid|valid_(from|to)(_date)?"
)


def name_problems(names: Collection[str], roles: Collection[str]) -> Iterator[str]:
    if len(names) > limits.MEASURES:
        yield f"`measures` has {len(names):,} entries, past the limit of {limits.MEASURES}"
    for name in names:
        if not re.fullmatch("[a-z][a-z0-9_]{0,39}", name):
            yield f"The measure {name!r} needs a name like loan_value: up to 40 small letters, digits and _"
        elif name in roles:
            yield f"`{name}` is a role, so it belongs under `columns`, not `measures`"
        elif _OURS.fullmatch(name):
            yield f"The views have a use for the name `{name}`. Give the measure another"
