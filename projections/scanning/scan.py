"""A history's segments, derived tables and views as SQL. Nothing here knows about order: that is the fold's job."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from ledger.errors import WrongUsage, listed
from ledger.log.history import History
from ledger.model.columns import casefold, renames
from ledger.model.events import Release, Segment
from ledger.model.feeds.feed import LABELS, Feed, SupplierScheme
from ledger.model.keys import UNMATCHED
from ledger.model.segments import stored_names
from projections.scanning import sql
from projections.scanning.refs import EditionsRef, Refs, SegmentsRef, TableRef, ViewRef

ROW_BITS = 32  # a membership's `_position` is its release's number, then its row in these bits

# A content hash in 64 bits. Only those of one award are compared, so two are equal by chance once in 10**19.
# SHA-1 is the quickest of DuckDB's digests, and its `hash` is neither strong nor the same in every version.
DIGEST = "('0x' || left(sha1({}), 16))::UBIGINT"

Text = Callable[[str | None], str]  # SQL for the text of a source column, from its name
_Layout = frozenset[tuple[str, str]]  # each source column's folded name, with its name in a segment

# With the measures, every name that an award-grain view has of its own. A source column with one of them is renamed.
OUR_COLUMNS = frozenset(
    {
        *("award_id", "content_hash", "supplier_id", "release_id", "_position", "_release", "_until"),
        *(f"{which}edition{form}" for which in ("", "first_", "last_", "previous_") for form in ("", "_date")),
        *("first_generated_at", "last_generated_at", "membership_count", "change_type", "reconstructed_change"),
    }
)
CARRIED_ROLES = ("agency", "agency_id", "end_date", "modified")
_VERBATIM_ROLES = ("award_id", "content_hash", "supplier_id", "change_type")
_NO_SEGMENT = (
    "(SELECT 0 AS file_index, 0 AS file_row_number, '' AS award_id, '' AS content_hash, '' AS release_id, "
    "NULL::VARCHAR AS edition LIMIT 0)"
)


class PlacedSegment(NamedTuple):
    start: int  # the position of its first row
    release: Release
    segment: Segment


def first_position(release: int) -> int:
    return release << ROW_BITS


def release_of(position: str) -> str:
    """SQL for the number of the release that a position is in."""
    return f"({position} >> {ROW_BITS})::INTEGER"


def is_unmatched_row(feed: Feed, award_id: str = "award_id") -> str:
    """SQL for whether an id is that of a row with no key of its own."""
    if not feed.keeps_unmatched:
        return "false"
    return f"(ends_with({award_id}, ')') AND regexp_matches({award_id}, {sql.literal(UNMATCHED)}))"


def key_of(award_id: str) -> str:
    """SQL for the key that a row has in its file."""
    return f"regexp_replace({award_id}, {sql.literal(UNMATCHED)}, '')"


def carried(feed: Feed) -> dict[str, str]:
    """The narrow columns that the fold remembers of an observation, with their types.

    So neither a total nor a signal needs an old segment. A role has an underscore, which leaves its name to projectors.
    """
    texts = ["supplier_id", "supplier_id_scheme", "supplier_name", *(f"{each}_unparsed" for each in feed.measures)]
    texts += [f"_{role}" for role in _carried_roles(feed)]
    return dict.fromkeys(feed.measures, sql.MONEY) | dict.fromkeys(texts, "VARCHAR")


def _carried_roles(feed: Feed) -> dict[str, str]:
    return {role: column for role, column in feed.columns.filled().items() if role in CARRIED_ROLES}


class Scan:
    """`_release` numbers the releases from 0 in edition order. `_position` numbers the memberships, and rises with it.

    Running SQL checks every segment that it names, so name no more releases than are needed.
    `known_columns` has the folded name of every column that any release of the ledger has had.
    """

    def __init__(self, history: History, refs: Refs, known_columns: Collection[str]) -> None:
        self.history = history
        self.refs = refs
        self.known_columns = known_columns
        self.feed = history.feed
        self.releases = range(len(history.releases))
        self.shared_columns = ("award_id", "content_hash", "supplier_id", *self.feed.measures)
        self.our_columns = OUR_COLUMNS | set(self.feed.measures)

    def of(self, history: History) -> "Scan":
        """Another history of the same ledger. SQL from both can be joined."""
        return Scan(history, self.refs, self.known_columns)

    # Names

    @cached_property
    def source_names(self) -> dict[str, str]:
        """The union of the releases' columns: each one's first spelling, by its folded name."""
        names: dict[str, str] = {}
        for header in dict.fromkeys(release.header for release in self.history.releases):
            for name in header:
                names.setdefault(casefold(name), name)
        return names

    @cached_property
    def source_columns(self) -> dict[str, str]:
        """Each source column's name in the views, by its folded name."""
        roles = self.feed.columns.filled()
        shared = [role for role in _VERBATIM_ROLES if casefold(roles.get(role, "")) == role]
        renamed = renames(list(self.source_names.values()), self.our_columns, shared)
        return {folded: renamed.get(name, name) for folded, name in self.source_names.items()}

    def column(self, source_name: str | None, table: str = "", *, optional: bool = False) -> str:
        """SQL for a source column's text in `wide` rows. It is NULL at a point where no release has the column."""
        if source_name and not optional:
            self.require_column(source_name)
        name = self.source_columns.get(casefold(source_name or ""))
        if not name:
            return sql.literal(None)
        return f"{table}.{sql.name(name)}" if table else sql.name(name)

    def role(self, role: str, table: str = "") -> str:
        """The same for the column that plays a role or gives a measure; NULL if the feed names none."""
        return self.column(self.column_of(role), table, optional=True)

    def column_of(self, role: str) -> str | None:
        return (self.feed.columns.filled() | self.feed.measure_columns).get(role)

    def require_column(self, source_name: str) -> None:
        """Refuse a name that no release has ever had. It is likely a typing mistake, which NULL would hide."""
        if self.known_columns and casefold(source_name) not in self.known_columns:
            raise WrongUsage(
                f"No release of this ledger has the column {source_name!r}. Pass optional=True if it may yet come. "
                f"The columns are: {listed(self.source_names.values(), 300)}."
            )

    def award_columns(self, table: str, extra: dict[str, str]) -> str:
        """The select list of an award-grain view: what all share, then its own, then the source's."""
        ours = {name: f"{table}.{sql.name(name)}" for name in self.shared_columns} | extra
        theirs = [f"{table}.{sql.name(name)}" for name in self.source_columns.values() if name not in ours]
        return ", ".join([*(f"{value} AS {sql.name(name)}" for name, value in ours.items()), *theirs])

    # Tables

    @property
    def editions(self) -> str:
        """What the log says of each release."""
        return self.refs.placeholder(EditionsRef(self.history))

    def table(self, name: str, releases: range) -> str:
        """The rows of a derived table: those of some releases or, if its rows are merged, as of the last of them."""
        return self.refs.placeholder(TableRef(self.history, name, releases))

    def view(self, name: str) -> str:
        return self.refs.placeholder(ViewRef(self.history, name))

    def added_to(self, name: str, releases: range) -> str:
        """The rows that some releases add to a view that only grows."""
        return self.refs.placeholder(ViewRef(self.history, name, releases))

    def files(self, segments: Iterable[Segment]) -> str:
        return self.refs.placeholder(SegmentsRef(tuple(segments)))

    def wide(self, releases: Iterable[int]) -> str:
        """These releases' memberships, with every source column."""

        def values(text: Text) -> dict[str, str]:
            ours = {
                "edition_date": "left(segment.edition, 10)::DATE",
                "release_id": "segment.release_id",
                "change_type": text(self.feed.columns.change_type),
                "supplier_id": self._supplier_id(text),
                **{measure: self._amount(text, measure) for measure in self.feed.measures},
            }
            taken = {*ours, *self.shared_columns}
            return ours | {name: text(folded) for folded, name in self.source_columns.items() if name not in taken}

        return self._memberships(self.segments(releases), values)

    def narrow(
        self, releases: Iterable[int], awards: str | None = None, columns: Mapping[str, str | None] | None = None
    ) -> str:
        """The same with only the label, the `carried` columns, and some source columns under new names.

        `awards` is SQL for the ids to keep. Where a measure's text is no amount, its `_unparsed` column has that text.
        """
        feed = self.feed

        def values(text: Text) -> dict[str, str]:
            return {
                "published_label": self._published_label(text),
                "supplier_id": self._supplier_id(text),
                "supplier_id_scheme": self._supplier_scheme(text),
                "supplier_name": text(feed.columns.supplier_name),
                **{measure: self._amount(text, measure) for measure in feed.measures},
                **{f"{measure}_unparsed": text(self.column_of(measure)) for measure in feed.measures},
                **{f"_{role}": text(source_name) for role, source_name in _carried_roles(feed).items()},
                **{name: text(source_name) for name, source_name in (columns or {}).items()},
            }

        rows = self._memberships(self.segments(releases), values, awards)
        unparsed = (
            f"CASE WHEN {sql.name(each)} IS NULL THEN {each}_unparsed END AS {each}_unparsed" for each in feed.measures
        )
        return f"(SELECT * REPLACE ({', '.join(unparsed)}) FROM {rows})"

    def texts(self, segments: Sequence[PlacedSegment], columns: Mapping[str, str]) -> str:
        """These segments' memberships, with only some source columns under new names."""
        return self._memberships(segments, lambda text: {name: text(source) for name, source in columns.items()})

    def segments(self, releases: Iterable[int]) -> list[PlacedSegment]:
        placed = []
        for number in releases:
            release, start = self.history.releases[number], first_position(number)
            for segment in release.segments:
                placed.append(PlacedSegment(start, release, segment))
                start += segment.rows
        return placed

    def _memberships(
        self, segments: Sequence[PlacedSegment], values: Callable[[Text], dict[str, str]], awards: str | None = None
    ) -> str:
        if not segments:
            # The names stand in as text, so that even with no rows this SQL shows which settings it reads.
            return f"({_select(_NO_SEGMENT, [], values(lambda name: sql.literal(name and casefold(name))))})"
        selects = []
        for layout, group in _by_layout(segments).items():
            files, starts = self.files(each.segment for each in group), [each.start for each in group]
            select = _select(files, starts, values(partial(_stored_text, dict(layout))))
            selects.append(f"{select} WHERE segment.award_id IN ({awards})" if awards else select)
        return f"({' UNION ALL '.join(selects)})"

    # What the feed's roles give

    def _amount(self, text: Text, measure: str) -> str:
        column = self.column_of(measure)
        return sql.amount(text(column), self.feed.measure_rewrites) if column else f"NULL::{sql.MONEY}"

    def _supplier_id(self, text: Text) -> str:
        prefixed = [f"{sql.literal(each.scheme + ':')} || {_id_in(each, text)}" for each in self.feed.supplier_ids]
        return f"coalesce({', '.join([text(self.feed.columns.supplier_id), *prefixed])})"

    def _supplier_scheme(self, text: Text) -> str:
        roles = self.feed.columns
        schemes = [(text(roles.supplier_id), text(roles.supplier_id_scheme))]
        schemes += [(_id_in(each, text), sql.literal(each.scheme)) for each in self.feed.supplier_ids]
        return f"CASE {' '.join(f'WHEN {value} IS NOT NULL THEN {scheme}' for value, scheme in schemes)} END"

    def _published_label(self, text: Text) -> str:
        """The publisher's label in our words."""
        label = text(self.feed.columns.change_type)
        words = zip(self.feed.labels.words, LABELS, strict=True)
        cases = " ".join(f"WHEN {sql.literal(theirs)} THEN '{ours}'" for theirs, ours in words)
        return f"CASE {label} {cases} ELSE {label} END"


def _id_in(scheme: SupplierScheme, text: Text) -> str:
    return sql.normalised(text(scheme.column)) if scheme.normalise else text(scheme.column)


def _by_layout(segments: Sequence[PlacedSegment]) -> dict[_Layout, list[PlacedSegment]]:
    """Groups of segments that have the same columns, and so can share a reader."""
    groups = defaultdict(list)
    layouts: dict[object, _Layout] = {}  # worked out once for each header, which thousands of releases may share
    for placed in segments:
        header = placed.release.header, *placed.release.renamed.items()
        if header not in layouts:
            layouts[header] = frozenset(stored_names(placed.release).items())
        groups[layouts[header]].append(placed)
    return groups


def _stored_text(stored: Mapping[str, str], source_name: str | None) -> str:
    name = stored.get(casefold(source_name or ""))
    return f"segment.{sql.name(name)}" if name else sql.literal(None)


def _select(files: str, starts: Sequence[int], values: Mapping[str, str]) -> str:
    start = f"{sql.numbers(starts)}[file_index::BIGINT + 1]"
    columns = {
        "_position": f"{start} + file_row_number",
        "_release": release_of(start),
        **{fact: f"segment.{fact}" for fact in ("award_id", "content_hash", "edition")},
        **values,
    }
    listing = ", ".join(f"{value} AS {sql.name(name)}" for name, value in columns.items())
    return f"SELECT {listing} FROM {files} AS segment"
