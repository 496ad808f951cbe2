"""Which changes someone wants to see, as one value that gives a condition on rows of `changes`."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import TypedDict

from ledger.arguments import Texts, at_least_one
from ledger.errors import WHY, Call, Refused, Remedy, WrongUsage, counted, listed
from ledger.log.history import History
from ledger.log.point import At
from ledger.model.feeds.feed import BUILT_IN, Feed
from ledger.model.feeds.toml import load_feed
from ledger.model.formats import AMOUNT
from ledger.storage.urls import Url
from projections.engine.engine import Engine
from projections.projectors.changes import PARENT_ROLES
from projections.projectors.names import NAMES
from projections.projectors.signals import SIGNAL_ROLES, SIGNALS, without_smaller
from projections.results.display import money
from projections.scanning import sql
from projections.scanning.scan import key_of
from projections.selecting.watch_file import read_watch_file

# From SQL for a value and for a table of texts, SQL for each `text` that fits the value.
_Test = Callable[[str, str], str]
Amount = str | Decimal | int | float


class FilterOptions(TypedDict, total=False):
    """The keywords of `Filters.of`."""

    signal: Texts
    supplier: Texts
    agency: Texts
    award: Texts
    watch: Url | None
    lasted: int | None
    min: Amount | None


@dataclass(frozen=True)
class Filters:
    """A change must fit each kind of filter that is given, and any one of its values."""

    signals: tuple[str, ...] = ()
    suppliers: tuple[str, ...] = ()
    agencies: tuple[str, ...] = ()
    awards: tuple[str, ...] = ()
    watched: tuple[str, ...] = ()  # awards and suppliers
    watch: Path | None = None  # `checked` reads it into `watched`, since its headings may be the ledger's own
    unknown_entries: tuple[str, ...] = ()  # those of `watched` that fit no award of the ledger
    lasted: int = 0  # the further editions that a change must have stood for. The `Span` applies it
    min: Decimal | None = None  # the smallest movement of money that counts

    @classmethod
    def of(
        cls,
        *,
        signal: Texts = None,
        supplier: Texts = None,
        agency: Texts = None,
        award: Texts = None,
        watch: Url | None = None,
        lasted: int | None = None,
        min: Amount | None = None,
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
            watch=None if watch is None else Path(watch),
            lasted=lasted or 0,
            min=None if min is None else parse_amount(min, "min"),
        )

    def __bool__(self) -> bool:
        return any((self.signals, self.watch, self.lasted, self.min, self._texts_by_kind()))

    @property
    def is_narrowing(self) -> bool:
        """Whether any change can fall outside them. None does for the signal `any` alone."""
        return bool(self.lasted) or self.condition() != "true"

    def __str__(self) -> str:
        """In words, such as `signal cut or left; supplier "acme"`."""
        parts = [f"signal {' or '.join(self.signals)}"] if self.signals else []
        for kind, texts in self._texts_by_kind().items():
            if kind == "watch":
                unknown = f", with {len(self.unknown_entries):,} not in the ledger" if self.unknown_entries else ""
                parts.append(f"a watch list of {len(texts):,}{unknown}")
            else:
                parts.append(f"{kind} {_quoted(texts, ' or ')}")
        if self.lasted:
            parts.append(f"changes that lasted {counted(self.lasted, 'further edition')}")
        if self.min:
            parts.append(f"changes other than rises and cuts under {money(self.min)}")
        return "; ".join(parts)

    def kept_signals(self) -> str:
        """SQL for the signals of a row of `changes`, less the movements of money that are too small."""
        return without_smaller(self.min) if self.min else "signals"

    def condition(self) -> str:
        """SQL over the columns of `changes`. An award that changed hands fits both its suppliers, and both agencies."""
        conditions = [_fits(kind, texts, with_earlier=True) for kind, texts in self._texts_by_kind().items()]
        if self.signals and "any" not in self.signals:
            conditions.insert(0, f"list_has_any({self.kept_signals()}, {sql.texts(self.signals)})")
        elif self.min:
            conditions.insert(0, f"len({self.kept_signals()}) > 0")
        return f"coalesce({' AND '.join(conditions)}, false)" if conditions else "true"

    def checked(self, engine: Engine) -> "Filters":
        """A copy with the watch file read. A filter that fits nothing is refused, or it would pass for a quiet day.

        The whole ledger counts, whatever the views' point. So a quiet day is no error, nor is an award that has left.
        """
        self._require_roles(engine.history.feed, engine.ledger.url)
        if "terminated" in self.signals and not engine.ledger.newest().retrievals:
            problem = "Only stored transactions show a termination, and this ledger has none yet."
            if self.signals == ("terminated",):
                raise Refused(problem, Remedy("Store some", [Call("load_transactions", engine.ledger.url)]))
            engine.ledger.observer.warning(problem)
        filters = (
            replace(self, watched=read_watch_file(self.watch, engine.ledger.newest().feed)) if self.watch else self
        )
        unknown = filters._texts_by_kind()
        if not unknown or not engine.ledger.newest().releases:
            return filters
        for history in _history_versions(engine):
            unknown = _not_in(engine, history, unknown)
            if not (problems := filters._problems(unknown)):
                break
        else:
            raise Refused(f"{' '.join(problems)} Check the spelling, or query the view latest_observed for it.")
        entries = unknown.get("watch", ())
        if entries:
            engine.ledger.observer.warning(f"No award in this ledger fits these watch entries: {_quoted(entries)}.")
        return replace(filters, unknown_entries=entries)

    def _texts_by_kind(self) -> dict[str, tuple[str, ...]]:
        kinds = {"supplier": self.suppliers, "agency": self.agencies, "award": self.awards, "watch": self.watched}
        return {kind: texts for kind, texts in kinds.items() if texts}

    def _problems(self, unknown: dict[str, tuple[str, ...]]) -> list[str]:
        """A watch list may be ahead of the source, so it is enough that one of its entries fits."""
        problems = []
        for kind, texts in unknown.items():
            if kind != "watch" and texts:
                problems.append(f"No award in this ledger fits `{kind}=` {_quoted(texts, ' or ')}.")
            elif kind == "watch" and texts == self.watched:
                entries = listed(f'"{text}"' for text in texts)
                problems.append(f"No award in this ledger fits any entry of the watch file {self.watch}: {entries}.")
        return problems

    def _require_roles(self, feed: Feed, ledger: str) -> None:
        if ("left" in self.signals or "returned" in self.signals) and not feed.is_snapshot:
            raise Refused(
                "Awards leave and return only where each release is the whole list, which this ledger's feed does not "
                'say. If that is so, give it releases = "snapshot", with `correct_feed`.'
            )
        for signal in self.signals:
            if signal in SIGNAL_ROLES:
                require_role(feed, ledger, SIGNAL_ROLES[signal], f"`signal={signal}`")
        if self.min and not has_role(feed, "potential_value"):
            require_role(feed, ledger, "obligated", "`min=`")
        if self.suppliers and not has_suppliers(feed):
            require_role(feed, ledger, "supplier_name", "`supplier=`")
        if self.agencies:
            require_role(feed, ledger, "agency", "`agency=`")
            has_code = any(text.isdecimal() for text in self.agencies)
            if has_code and "name" in str(feed.columns.agency).lower():  # a column of names would never hold it
                require_role(feed, ledger, "agency_id", "A code in `agency=`")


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


def bare_piid(piid: str) -> str:
    """SQL for a PIID whatever its case, hyphens and spaces."""
    return f"upper(replace(replace({piid}, '-', ''), ' ', ''))"


def is_supplier(texts: Sequence[str]) -> str:
    """SQL for whether one of some texts is the id of a supplier or its parent, or part of either's name."""
    return _fits("supplier", texts, with_earlier=False)


def _history_versions(engine: Engine) -> Iterator[History]:
    """The newest first. An earlier one has the releases that were withdrawn or replaced since."""
    yield engine.ledger.newest()
    for version in range(engine.ledger.newest().history_version - 1, 0, -1):
        yield engine.ledger.history(At(history_version=version))


def _not_in(engine: Engine, history: History, wanted: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Of each kind of filter, the texts that fit no award of a history."""
    unknown = {}
    with engine.working("Checking the filters"):
        names = engine.scan.of(history).view(NAMES.name)
        for kind, texts in wanted.items():
            for role, test in _TESTS[kind]:
                if texts:
                    values = f"(SELECT value FROM {names} WHERE role = '{role}')"
                    select = f"SELECT DISTINCT text FROM {values}, LATERAL ({test('value', _table(texts))})"
                    found = {text for (text,) in engine.execute(select).fetchall()}
                    texts = tuple(text for text in texts if text not in found)
            unknown[kind] = texts
    return unknown


def _fits(kind: str, texts: Sequence[str], *, with_earlier: bool) -> str:
    """SQL for whether a row fits any of a filter's texts. As a subquery, a test runs once for each distinct value."""
    conditions = []
    for role, test in _TESTS[kind]:
        has_earlier = with_earlier and role not in ("award_id", "piid", *PARENT_ROLES)
        for column in (role, f"{role}_before") if has_earlier else (role,):
            conditions.append(f"EXISTS ({test(column, _table(texts))})")
    return f"({' OR '.join(conditions)})"


def _is_id(value: str, texts: str) -> str:
    return f"SELECT text FROM {texts} WHERE lower(text) = lower({value})"


def _is_id_without_scheme(value: str, texts: str) -> str:
    """A supplier's id may start with its scheme, as in uei:."""
    return _is_id(f"regexp_replace({value}, '^[^:]*:', '')", texts)


def _is_key(value: str, texts: str) -> str:
    """The id of an unmatched row is its key, with an ending."""
    return _is_id(f"CASE WHEN ends_with({value}, ')') THEN {key_of(value)} END", texts)


def _is_piid(value: str, texts: str) -> str:
    return f"SELECT text FROM {texts} WHERE {bare_piid('text')} = {bare_piid(value)}"


def _is_part(value: str, texts: str) -> str:
    def plain(text: str) -> str:
        return rf"lower(regexp_replace(nfc_normalize({text}), '[\s\pZ]+', ' ', 'g'))"

    return f"SELECT text FROM {texts} WHERE contains({plain(value)}, {plain('text')})"


def _is_whole_words(value: str, texts: str) -> str:
    """There may be many texts, so only those whose longest word the value has are tried."""

    def spaced(text: str) -> str:
        return rf"' ' || trim(regexp_replace(lower(nfc_normalize({text})), '[^\pL\pN]+', ' ', 'g')) || ' '"

    longest = "list_max(list_transform(string_split(words, ' '), lambda word: {size: length(word), word: word})).word"
    return f"""
        SELECT text
        FROM (SELECT phrase, unnest(string_split(phrase, ' ')) AS word FROM (SELECT {spaced(value)} AS phrase))
        JOIN (SELECT *, {longest} AS word FROM (SELECT text, {spaced("text")} AS words FROM {texts})) USING (word)
        WHERE contains(phrase, words)
    """


_AWARD_TESTS = [("award_id", _is_id), ("award_id", _is_key), ("piid", _is_piid)]
_SUPPLIER_ID_TESTS = [("supplier_id", _is_id), ("supplier_id", _is_id_without_scheme), ("supplier_parent_uei", _is_id)]
_SUPPLIER_NAMES = ("supplier_name", "supplier_parent_name")
# The roles that each kind of filter looks at, and how. Selecting changes and checking a filter both go by this.
_TESTS: dict[str, Sequence[tuple[str, _Test]]] = {
    "supplier": [*_SUPPLIER_ID_TESTS, *((role, _is_part) for role in _SUPPLIER_NAMES)],
    "agency": [("agency_id", _is_id), ("agency", _is_part)],
    "award": _AWARD_TESTS,
    # By whole words, so that a short id is not taken for part of a name.
    "watch": [*_AWARD_TESTS, *_SUPPLIER_ID_TESTS, *((role, _is_whole_words) for role in _SUPPLIER_NAMES)],
}


def _quoted(texts: Sequence[str], separator: str = ", ") -> str:
    return separator.join(f'"{text}"' for text in texts)


def _table(texts: Sequence[str]) -> str:
    return f"unnest({sql.texts(texts)}) AS wanted(text)"


def parse_amount(given: Amount, option: str) -> Decimal:
    text = f"{given:f}" if isinstance(given, Decimal) else str(given)
    if not re.fullmatch(AMOUNT, text) or text.startswith("-"):
        raise WrongUsage(f"`{option}=` takes an amount such as 1000 or 0.50, not {text!r}.")
    return Decimal(text)


def _texts(given: Texts, option: str) -> tuple[str, ...]:
    texts = tuple(text.strip() for text in at_least_one(given, option))
    if not all(texts):
        raise WrongUsage(f"`{option}=` was given no text.")
    return texts
