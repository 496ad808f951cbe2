"""Which changes someone wants to see, as one value that gives a condition on rows of `changes`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from ledger.arguments import Texts, at_least_one
from ledger.errors import WHY, Call, Refused, Remedy, WrongUsage, listed
from ledger.model.feeds.feed import BUILT_IN, Feed, load_feed
from ledger.storage.urls import Url
from projections.engine import sql
from projections.projectors.changes import SIGNAL_ROLES, SIGNALS
from projections.watch_file import read_watch_file

_TWINS = ("", "_before")  # suffixes: a column as it is after a change, and as it was before


class FilterOptions(TypedDict, total=False):
    """The keywords of `Filters.of`."""

    signal: Texts
    supplier: Texts
    agency: Texts
    award: Texts
    watch: Url | None


@dataclass(frozen=True)
class Filters:
    """A change must fit each kind of filter that is given, and any one of its values."""

    signals: tuple[str, ...] = ()
    suppliers: tuple[str, ...] = ()
    agencies: tuple[str, ...] = ()
    awards: tuple[str, ...] = ()
    watched: tuple[str, ...] = ()  # awards and suppliers

    @classmethod
    def of(
        cls,
        *,
        signal: Texts = None,
        supplier: Texts = None,
        agency: Texts = None,
        award: Texts = None,
        watch: Url | None = None,
    ) -> "Filters":
        """As the command takes them: signals may have commas between them, and `watch` names a file."""
        given = (name for each in _texts(signal, "signal") for name in each.split(","))
        names = [name.strip().lower().replace("-", "_") for name in given]
        if unknown := [repr(name) for name in names if name not in (*SIGNALS, "any")]:
            raise WrongUsage(f"There is no signal {listed(unknown)}. The signals are {', '.join(SIGNALS)}, and any.")
        return cls(
            tuple(dict.fromkeys(names)),
            _texts(supplier, "supplier"),
            _texts(agency, "agency"),
            _texts(award, "award"),
            read_watch_file(Path(watch)) if watch is not None else (),
        )

    def __bool__(self) -> bool:
        return any((self.signals, self.suppliers, self.agencies, self.awards, self.watched))

    def __str__(self) -> str:
        """In words, such as `signal cut or left; supplier "acme"`."""
        kinds = {"supplier": self.suppliers, "agency": self.agencies, "award": self.awards}
        parts = [f"signal {' or '.join(self.signals)}"] if self.signals else []
        for kind, texts in kinds.items():
            if texts:
                quoted = " or ".join(f'"{text}"' for text in texts)
                parts.append(f"{kind} {quoted}")
        if self.watched:
            parts.append(f"a watch list of {len(self.watched):,}")
        return "; ".join(parts)

    def condition(self) -> str:
        """SQL over the columns of `changes`. An award that changed hands fits both its suppliers, and both agencies."""
        conditions = " AND ".join(f"({each})" for each in self._conditions())
        return f"coalesce({conditions}, false)" if conditions else "true"

    def require(self, feed: Feed, ledger: str) -> None:
        """Refuse a filter that nothing in this feed could ever fit, since silence would pass for good news."""
        if ("left" in self.signals or "returned" in self.signals) and not feed.is_snapshot:
            raise Refused(
                "Awards leave and return only where each release is the whole list, which this ledger's feed does not "
                'say. If that is so, give it releases = "snapshot", with `correct_feed`.'
            )
        for signal in self.signals:
            if signal in SIGNAL_ROLES:
                require_role(feed, ledger, SIGNAL_ROLES[signal], f"`signal={signal}`")
        if self.suppliers:
            require_suppliers(feed, ledger, "`supplier=`")
        if self.agencies:
            require_role(feed, ledger, "agency", "`agency=`")
            has_code = any(text.isdecimal() for text in self.agencies)
            if has_code and "name" in str(feed.columns.agency).lower():  # a column of names would never hold it
                require_role(feed, ledger, "agency_id", "A code in `agency=`")

    def _conditions(self) -> Iterator[str]:
        if self.signals and "any" not in self.signals:
            yield f"list_has_any(signals, {_list(self.signals)})"
        if self.suppliers:
            yield " OR ".join(is_supplier(self.suppliers, twin) for twin in _TWINS)
        if self.agencies:
            ids = (f"lower(agency_id{twin}) IN {_lowered(self.agencies)}" for twin in _TWINS)
            yield " OR ".join([*ids, *(_has_part(f"agency{twin}", self.agencies) for twin in _TWINS)])
        if self.awards:
            yield _is_award(self.awards)
        if self.watched:  # by whole words, so that a short id is not taken for part of a name
            ids = (_is_supplier_id(self.watched, twin) for twin in _TWINS)
            names = (_has_words(f"supplier_name{twin}", self.watched) for twin in _TWINS)
            yield " OR ".join([_is_award(self.watched), *ids, *names])


def has_role(feed: Feed, role: str) -> bool:
    return role in feed.columns.filled() or (role == "supplier_id" and bool(feed.supplier_ids))


def has_suppliers(feed: Feed) -> bool:
    return has_role(feed, "supplier_id") or has_role(feed, "supplier_name")


def require_role(feed: Feed, ledger: str, role: str, wanted_by: str) -> None:
    """`ledger` is its URL, for the remedy. `wanted_by` is the option that needs the role."""
    if has_role(feed, role):
        return
    if feed.name in BUILT_IN and has_role(load_feed(feed.name), role):
        source = feed.name
        advice = "The built-in feed has it now. If the ledger's is that one, unedited, take it up"
    else:
        source = "feed.toml"
        advice = f"Save what `feed show` prints for the ledger as {source}, add `{role}` under [columns], and run"
    raise Refused(
        f"{wanted_by} needs the role `{role}`, for which this ledger's feed names no column.",
        Remedy(advice, [Call("correct_feed", ledger, options={"feed": source, "reason": WHY})]),
    )


def require_suppliers(feed: Feed, ledger: str, wanted_by: str) -> None:
    if not has_role(feed, "supplier_id"):
        require_role(feed, ledger, "supplier_name", wanted_by)


def bare_piid(piid: str) -> str:
    """SQL for a PIID whatever its case, hyphens and spaces."""
    return f"upper(replace(replace({piid}, '-', ''), ' ', ''))"


def is_supplier(texts: Sequence[str], twin: str = "") -> str:
    """SQL for whether one of some texts is a supplier's id, or part of its name."""
    return f"{_is_supplier_id(texts, twin)} OR {_has_part(f'supplier_name{twin}', texts)}"


def _is_supplier_id(texts: Sequence[str], twin: str) -> str:
    """With its scheme, as in uei:, or without."""
    ids = _lowered(texts)
    whole = f"lower(supplier_id{twin})"
    return f"{whole} IN {ids} OR regexp_replace({whole}, '^[^:]*:', '') IN {ids}"


def _is_award(texts: Sequence[str]) -> str:
    return (
        f"lower(award_id) IN {_lowered(texts)} "
        f"OR {bare_piid('piid')} IN (SELECT {bare_piid('text')} FROM {_table(texts)})"
    )


def _has_part(column: str, texts: Sequence[str]) -> str:
    """Whether a column contains one of the texts. As a subquery, it runs once for each distinct value."""

    def plain(text: str) -> str:
        return rf"lower(regexp_replace(nfc_normalize({text}), '[\s\pZ]+', ' ', 'g'))"

    return f"EXISTS (FROM {_table(texts)} WHERE contains({plain(column)}, {plain('text')}))"


def _has_words(column: str, texts: Sequence[str]) -> str:
    """Whether a name has one of many texts as whole words. Only those whose longest word it has are tried."""

    def spaced(text: str) -> str:
        return rf"' ' || trim(regexp_replace(lower(nfc_normalize({text})), '[^\pL\pN]+', ' ', 'g')) || ' '"

    longest = "list_max(list_transform(string_split(words, ' '), lambda word: {size: length(word), word: word})).word"
    return f"""EXISTS (
        FROM (SELECT phrase, unnest(string_split(phrase, ' ')) AS word FROM (SELECT {spaced(column)} AS phrase))
        JOIN (SELECT words, {longest} AS word FROM (SELECT {spaced("text")} AS words FROM {_table(texts)})) USING (word)
        WHERE contains(phrase, words)
    )"""


def _lowered(texts: Sequence[str]) -> str:
    return f"(SELECT lower(text) FROM {_table(texts)})"


def _table(texts: Sequence[str]) -> str:
    return f"unnest({_list(texts)}) AS wanted(text)"


def _list(texts: Sequence[str]) -> str:
    """As one literal, which DuckDB plans far quicker than thousands."""
    return f"""from_json({sql.literal(json.dumps(list(texts)))}, '["VARCHAR"]')"""


def _texts(given: Texts, option: str) -> tuple[str, ...]:
    texts = tuple(text.strip() for text in at_least_one(given, option))
    if not all(texts):
        raise WrongUsage(f"`{option}=` was given no text.")
    return texts
