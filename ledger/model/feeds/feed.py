"""A feed describes one source. `docs/feeds.md` is the reference for these settings.

The log stores a feed as plain data. Only `load_feed`, where a user enters one, asks for its `problems`. So neither a
setting from a later release nor a stricter check can close a ledger.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from ledger.errors import listed
from ledger.model.columns import casefold, tidy
from ledger.model.editions import EditionKind
from ledger.model.feeds.measures import MEASURES, name_problems
from ledger.model.feeds.patterns import NamePattern
from ledger.model.formats import Rewrites, amount_rewrites, date_rewrites, measure_rewrites

BUILT_IN = ("usaspending", "usaspending-assistance", "webtruffle")
NEWEST_HASH_RECIPE = 2
LABELS = ("new", "unchanged", "updated")
DELIMITERS = (",", ";", "\t", "|")
FIELD_GROUPS = (
    "financial", "timing", "supplier", "agency", "classification", "competition", "set-aside", "location",
    "descriptive", "other",
)  # fmt: skip

KeyPath = str | tuple[str, ...]  # "a.b.c", or a list where a key has a dot in it


def steps_of(path: KeyPath) -> tuple[str, ...]:
    return tuple(path.split(".")) if isinstance(path, str) else path


def path_of(steps: Sequence[str]) -> KeyPath:
    """With dots, unless that would be ambiguous."""
    return tuple(steps) if any("." in step or not step for step in steps) else ".".join(steps)


class Settings(Struct, frozen=True, kw_only=True):
    def problems(self) -> Iterator[str]:
        """What is wrong with these settings, and with the tables inside them."""
        for name in self.__struct_fields__:
            if isinstance(table := getattr(self, name), Settings):
                yield from table.problems()


class DeclaredFile(Settings, frozen=True, kw_only=True):
    """Where a manifest declares one of its files."""

    name: str | None = None
    name_key: KeyPath | None = None
    sha256: KeyPath
    bytes: KeyPath | None = None

    def problems(self) -> Iterator[str]:
        if (self.name is None) == (self.name_key is None):
            yield "Give one of `name` and `name_key`"


class SchemaFile(DeclaredFile, frozen=True, kw_only=True):
    columns: KeyPath | None = None


class Expected(Settings, frozen=True, kw_only=True):
    key: KeyPath
    expect: tuple[str | bool | int, ...]


class ManifestLayout(Settings, frozen=True, kw_only=True):
    file: str = "manifest.json"
    edition: KeyPath
    award_file: DeclaredFile
    schema_file: SchemaFile | None = None
    dataset: Expected | None = None
    source_health: Expected | None = None
    schema_version: KeyPath | None = None
    generated_at: KeyPath | None = None
    window_start: KeyPath | None = None
    window_end: KeyPath | None = None
    record_count: KeyPath | None = None
    change_counts: KeyPath | None = None

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if (self.window_start is None) != (self.window_end is None):
            yield "Give both of `window_start` and `window_end`, or neither"


class FileLayout(Settings, frozen=True, kw_only=True):
    pattern: str | None = None
    records: KeyPath | None = None  # where a JSON object has its list of awards
    delimiter: str = ","
    footer: tuple[str, ...] = ()  # the first filled cell of each row below the last award; `*` is any text
    truncated_at: int | None = None
    wrong_files: dict[str, str] = {}  # a telltale column, and the kind of file that has it

    def problems(self) -> Iterator[str]:
        if self.delimiter not in DELIMITERS:
            yield f"`files.delimiter` must be one of {listed(map(repr, DELIMITERS))}, not {self.delimiter!r}"
        if not all(label.strip("*? ") for label in self.footer):
            yield "`files.footer` has a text that every row would fit"
        if self.pattern:
            yield from NamePattern.problems(self.pattern, "files.pattern")


class SupplierScheme(Settings, frozen=True, kw_only=True):
    scheme: str
    column: str
    normalise: bool = False  # ids that differ only in case, spacing or punctuation are one supplier's


class Roles(Settings, frozen=True, kw_only=True):
    """The source column that plays each role."""

    award_id: str | tuple[str, ...]
    content_hash: str | None = None
    change_type: str | None = None
    obligated: str | None = None
    outlay: str | None = None
    current_value: str | None = None
    potential_value: str | None = None
    piid: str | None = None
    supplier_id: str | None = None
    supplier_id_scheme: str | None = None
    supplier_name: str | None = None
    supplier_uei: str | None = None
    supplier_cage: str | None = None
    supplier_parent_name: str | None = None
    supplier_parent_uei: str | None = None
    agency: str | None = None
    agency_id: str | None = None
    end_date: str | None = None
    url: str | None = None
    modified: str | None = None

    def filled(self) -> dict[str, str]:
        """The roles that one column plays. A key of several columns is not among them."""
        return {role: column for role, column in msgspec.structs.asdict(self).items() if isinstance(column, str)}


class Keys(Settings, frozen=True, kw_only=True):
    """What becomes of rows that have no key of their own."""

    repeated: str = "refuse"  # or "keep", as unmatched rows
    placeholders: tuple[str, ...] = ()  # what the source writes where it has no key
    normalise: bool = False  # keys that differ only in case, or in the `.0` of a whole number, are one

    def problems(self) -> Iterator[str]:
        if self.repeated not in ("refuse", "keep"):
            yield f'`keys.repeated` must be "refuse" or "keep", not {self.repeated!r}'


class Rekeying(Settings, frozen=True, kw_only=True):
    """Keys that once ended in `_` and the value of one column, and now end in that of another."""

    old_suffix: str
    new_suffix: str


class Labels(Settings, frozen=True, kw_only=True):
    """The publisher's word for each label."""

    new: str = "new"
    unchanged: str = "unchanged"
    updated: str = "updated"

    @property
    def words(self) -> tuple[str, str, str]:
        return self.new, self.unchanged, self.updated

    def problems(self) -> Iterator[str]:
        if len(set(self.words)) < len(LABELS):
            yield "The three `labels` must differ"


class Values(Settings, frozen=True, kw_only=True):
    """What kind of value a column holds."""

    amounts: tuple[str, ...] = ()  # besides the measures
    amount_format: str | None = None  # how the source writes 1234.56
    dates: tuple[str, ...] = ()
    date_format: str | None = None  # as for strptime
    date_only: tuple[str, ...] = ()  # only the date part is content
    code_widths: dict[str, int] = {}  # digits that keep their leading zeros
    verbatim: tuple[str, ...] = ()  # free text, never taken for a spreadsheet's work
    bookkeeping: tuple[str, ...] = ()  # about the delivery, not the award
    hash_recipe: int | None = None  # `init` fills it in. A stored feed that lacks it has recipe 1

    def problems(self) -> Iterator[str]:
        if self.hash_recipe not in (None, 1, 2):
            yield "`values.hash_recipe` must be 1 or 2"
        if self.amount_format and not amount_rewrites(self.amount_format):
            yield '`values.amount_format` must be 1234.56 as the source writes it, such as "$1,234.56" or "1.234,56 €"'
        if self.date_format and not date_rewrites(self.date_format):
            yield (
                "`values.date_format` must have a year (%Y or %y), a month (%m, %b or %B) and a day (%d), "
                'and no time, as in "%m/%d/%Y"'
            )


class UsaSpending(Settings, frozen=True, kw_only=True):
    """The API that gives transactions, and downloads to a feed with no manifest."""

    url: str
    award_types: tuple[str, ...] = ("A", "B", "C", "D")
    overlap_days: int = 3  # covered days that each download asks for again
    late_days: int = 90  # a day is asked for once more, this much later; 0 for never
    filters: dict[str, Any] = {}  # further filters of the download API, such as `agencies`

    def problems(self) -> Iterator[str]:
        if not (self.award_types and all(self.award_types)):
            yield "`usaspending.award_types` needs at least one code, and no blank one"
        if not 1 <= self.overlap_days <= 366:
            yield "`usaspending.overlap_days` must be from 1 to 366"
        if not 0 <= self.late_days <= 366:
            yield "`usaspending.late_days` must be from 0 to 366"
        if ours := sorted(self.filters.keys() & {"award_type_codes", "time_period"}):
            yield f"`sync` sets {listed(ours)} itself, so `usaspending.filters` cannot"


class GitHub(Settings, frozen=True, kw_only=True):
    """The repository whose releases `sync` loads."""

    repository: str
    tags: str = "{YYYY}-{MM}-{DD}"  # how a tag states its edition
    api_url: str = "https://api.github.com"
    download_url: str = "https://github.com"

    def problems(self) -> Iterator[str]:
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", self.repository):
            yield "`github.repository` must be written OWNER/NAME"
        yield from NamePattern.problems(self.tags, "github.tags")


class Feed(Settings, frozen=True, kw_only=True):
    name: str = "custom"
    source: str = "usaspending"
    editions: EditionKind = "date"
    releases: str | None = None  # "snapshot" or "window", if the feed says
    caveats: tuple[str, ...] = ()
    amount_name: str | None = None  # what the column `obligated` holds, such as "claimed savings"
    manifest: ManifestLayout | None = None
    files: FileLayout = field(default_factory=FileLayout)
    github: GitHub | None = None
    usaspending: UsaSpending | None = None
    columns: Roles
    keys: Keys = field(default_factory=Keys)
    rekeying: Rekeying | None = None
    further_measures: dict[str, str] = field(default_factory=dict, name="measures")  # each one's source column
    supplier_ids: tuple[SupplierScheme, ...] = ()
    aliases: dict[str, str] = {}  # a name that the source has changed to, and the ledger's name for that column
    labels: Labels = field(default_factory=Labels)
    values: Values = field(default_factory=Values)
    groups: dict[str, tuple[str, ...]] = {}

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        yield from name_problems(self.further_measures, Roles.__struct_fields__)
        if self.releases not in (None, "snapshot", "window"):
            yield f'`releases` must be "snapshot" or "window", not {self.releases!r}'
        key = list(map(casefold, self.key_columns))
        if not (key and all(key)) or len(set(key)) < len(key):
            yield "`columns.award_id` must name a column, or several different ones"
        if self.rekeying and (len(key) > 1 or key == ["award_id"]):
            yield "`rekeying` needs a key of one column, with a name other than award_id"
        if self.keeps_unmatched and (self.manifest or not self.is_snapshot):
            yield '`keys.repeated = "keep"` is for a feed with `releases = "snapshot"` and no `manifest`'
        if self.columns.supplier_id and self.supplier_ids:
            yield "Give `columns.supplier_id` or `supplier_ids`, not both"
        if self.manifest and self.manifest.change_counts and not self.columns.change_type:
            yield "`manifest.change_counts` needs `columns.change_type`"
        if self.manifest and self.files.footer:
            yield "`files.footer` is for a feed with no `manifest`"
        if self.github and not self.manifest:
            yield "`github` needs a `manifest`"
        if unknown := [repr(group) for group in self.groups if group not in FIELD_GROUPS]:
            yield f"`groups` has {listed(unknown)}, but the groups are {', '.join(FIELD_GROUPS)}"
        placed = [casefold(column) for columns in self.groups.values() for column in columns]
        if twice := sorted({column for column in placed if placed.count(column) > 1}):
            yield f"In more than one of `groups`: {listed(twice)}"

    @property
    def is_snapshot(self) -> bool:
        """Each release is the whole list, so an absent award has left."""
        return self.releases == "snapshot"

    @property
    def amount_words(self) -> str:
        """What a text calls the main amount. It fits after "the" and "net change in", and may be singular or plural."""
        return self.amount_name or "obligations"

    @property
    def can_miss_a_release(self) -> bool:
        """Whether each release stands alone: it is the whole list, and has no labels that refer to the one before."""
        return self.is_snapshot and not self.columns.change_type

    @property
    def is_window(self) -> bool:
        """Absence means nothing. A feed that does not say may be neither this nor a snapshot."""
        if self.releases:
            return self.releases == "window"
        return bool(self.usaspending or (self.manifest and self.manifest.window_start))

    @property
    def keeps_unmatched(self) -> bool:
        """A row whose key is repeated, blank or a placeholder is kept, under an id of its own."""
        return self.keys.repeated == "keep"

    @property
    def hash_recipe(self) -> int:
        return self.values.hash_recipe or 1

    def with_default_recipe(self, recipe: int | None) -> "Feed":
        """This feed with a hash recipe, unless it states its own."""
        return replace(self, values=replace(self.values, hash_recipe=self.values.hash_recipe or recipe))

    def our_names(self, header: Iterable[str]) -> tuple[str, ...]:
        """A header with the ledger's name in place of each alias."""
        aliases = {casefold(alias): tidy(name) for alias, name in self.aliases.items()}
        return tuple(aliases.get(casefold(name), name) for name in header)

    @property
    def key_columns(self) -> tuple[str, ...]:
        key = self.columns.award_id
        return (key,) if isinstance(key, str) else key

    @property
    def named_columns(self) -> dict[str, str]:
        """Every column that plays a part, by the setting that names it."""
        roles = {f"columns.{role}": column for role, column in self.columns.filled().items()}
        if not isinstance(self.columns.award_id, str):
            roles |= {f"columns.award_id ({column})": column for column in self.key_columns}
        if self.rekeying:
            roles |= {"rekeying.old_suffix": self.rekeying.old_suffix, "rekeying.new_suffix": self.rekeying.new_suffix}
        measures = {f"measures.{name}": column for name, column in self.further_measures.items()}
        return roles | measures | {f"supplier_ids ({each.scheme})": each.column for each in self.supplier_ids}

    @property
    def role_columns(self) -> frozenset[str]:
        """The folded names of `named_columns`."""
        return frozenset(map(casefold, self.named_columns.values()))

    @property
    def required_columns(self) -> dict[str, str]:
        """The columns that every release must have, by the setting that names them."""
        if self.manifest:  # a publisher's header is fixed, so only the roles that describe an award may be absent
            optional = ("columns.agency", "columns.agency_id", "columns.end_date", "columns.url", "columns.modified")
            return {setting: column for setting, column in self.named_columns.items() if setting not in optional}
        needed = ("columns.award_id", "rekeying", "columns.content_hash", "columns.change_type")
        return {setting: column for setting, column in self.named_columns.items() if setting.startswith(needed)}

    @property
    def measures(self) -> tuple[str, ...]:
        """The four that every ledger's views have, filled or not, then the feed's further ones."""
        return (*MEASURES, *self.further_measures)

    @property
    def measure_columns(self) -> dict[str, str]:
        """The source column of each measure that has one."""
        roles = self.columns.filled()
        return {measure: roles[measure] for measure in MEASURES if measure in roles} | self.further_measures

    @property
    def amount_columns(self) -> frozenset[str]:
        return frozenset(map(casefold, [*self.measure_columns.values(), *self.values.amounts]))

    @property
    def amount_rewrites(self) -> Rewrites:
        """For the content hash, and so for comparing rows."""
        return amount_rewrites(self.values.amount_format or "")

    @property
    def measure_rewrites(self) -> Rewrites:
        return measure_rewrites(self.values.amount_format or "")

    @property
    def date_rewrites(self) -> Rewrites:
        return date_rewrites(self.values.date_format or "")

    @property
    def bookkeeping_columns(self) -> frozenset[str]:
        """Columns whose change is no change to the award."""
        names = [*self.values.bookkeeping, self.columns.content_hash, self.columns.change_type]
        return frozenset(casefold(name) for name in names if name)


def feed_changes(old: Feed, new: Feed) -> list[str]:
    """The settings that differ, by their dotted names."""

    def differing(a: object, b: object, path: str) -> list[str]:
        if isinstance(a, dict) and isinstance(b, dict):
            return [name for key in a | b for name in differing(a.get(key), b.get(key), f"{path}.{key}")]
        return [] if a == b else [path.lstrip(".")]

    return differing(msgspec.to_builtins(old), msgspec.to_builtins(new), "")
