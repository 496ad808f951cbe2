"""A feed describes one source. `docs/feeds.md` is the reference for these settings."""

import tomllib
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct, field

from ledger.errors import Refused, WrongUsage, listed
from ledger.model.columns import fold, tidy
from ledger.model.editions import EditionKind
from ledger.model.feeds.patterns import NamePattern

BUILT_IN = ("usaspending", "webtruffle")
MEASURES = ("obligated", "outlay", "current_value", "potential_value")
LABELS = ("new", "unchanged", "updated")

FieldGroup = Literal[
    "financial", "timing", "supplier", "agency", "classification", "competition", "set-aside", "location", "descriptive"
]
Text = Annotated[str, Meta(min_length=1)]
KeyPath = Text | tuple[str, ...]  # "a.b.c", or a list where a key has a dot in it


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Unknown keys are refused, so that a misspelt setting cannot switch a check off."""


class DeclaredFile(Settings, frozen=True, kw_only=True):
    """Where a manifest declares one of its files."""

    name: Text | None = None
    name_key: KeyPath | None = None
    sha256: KeyPath
    bytes: KeyPath | None = None

    def __post_init__(self) -> None:
        if (self.name is None) == (self.name_key is None):
            raise ValueError("Give one of `name` and `name_key`")


class SchemaFile(DeclaredFile, frozen=True, kw_only=True):
    columns: KeyPath | None = None


class Expected(Settings, frozen=True, kw_only=True):
    key: KeyPath
    expect: tuple[str | bool | int, ...]


class ManifestLayout(Settings, frozen=True, kw_only=True):
    file: Text = "manifest.json"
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

    def __post_init__(self) -> None:
        if (self.window_start is None) != (self.window_end is None):
            raise ValueError("Give both of `window_start` and `window_end`, or neither")


class FileLayout(Settings, frozen=True, kw_only=True):
    pattern: Text | None = None
    delimiter: Literal[",", ";", "\t", "|"] = ","
    truncated_at: int | None = None
    wrong_files: dict[str, str] = {}  # a telltale column, and the kind of file that has it


class SupplierScheme(Settings, frozen=True, kw_only=True):
    scheme: Text
    column: Text


class Roles(Settings, frozen=True, kw_only=True):
    """The source column that plays each role."""

    award_id: Text
    content_hash: Text | None = None
    change_type: Text | None = None
    obligated: Text | None = None
    outlay: Text | None = None
    current_value: Text | None = None
    potential_value: Text | None = None
    piid: Text | None = None
    supplier_id: Text | None = None
    supplier_id_scheme: Text | None = None
    supplier_name: Text | None = None
    supplier_uei: Text | None = None
    supplier_cage: Text | None = None
    supplier_parent_name: Text | None = None
    supplier_parent_uei: Text | None = None

    def filled(self) -> dict[str, str]:
        return {role: column for role, column in msgspec.structs.asdict(self).items() if column}


class Labels(Settings, frozen=True, kw_only=True):
    """The publisher's word for each label."""

    new: Text = "new"
    unchanged: Text = "unchanged"
    updated: Text = "updated"

    @property
    def words(self) -> tuple[str, str, str]:
        return self.new, self.unchanged, self.updated


class Values(Settings, frozen=True, kw_only=True):
    """What kind of value a column holds."""

    amounts: tuple[str, ...] = ()  # besides the four measures
    dates: tuple[str, ...] = ()
    date_only: tuple[str, ...] = ()  # only the date part is content
    code_widths: dict[str, int] = {}  # digits that keep their leading zeros
    verbatim: tuple[str, ...] = ()  # free text, never taken for a spreadsheet's work
    bookkeeping: tuple[str, ...] = ()  # about the delivery, not the award


class UsaSpending(Settings, frozen=True, kw_only=True):
    """The API that gives transactions, and downloads to a feed with no manifest."""

    url: Text
    award_types: Annotated[tuple[Text, ...], Meta(min_length=1)] = ("A", "B", "C", "D")
    overlap_days: Annotated[int, Meta(ge=1, le=366)] = 3  # covered days that each download asks for again
    late_days: Annotated[int, Meta(ge=0, le=366)] = 90  # a day is asked for once more, this much later; 0 for never
    filters: dict[str, Any] = {}  # further filters of the download API, such as `agencies`

    def __post_init__(self) -> None:
        if ours := sorted(self.filters.keys() & {"award_type_codes", "time_period"}):
            raise ValueError(f"`sync` sets {listed(ours)} itself, so `usaspending.filters` cannot")


class GitHub(Settings, frozen=True, kw_only=True):
    """The repository whose releases `sync` loads."""

    repository: Annotated[str, Meta(pattern=r"^[\w.-]+/[\w.-]+$")]
    tags: Text = "{YYYY}-{MM}-{DD}"  # how a tag states its edition
    api_url: Text = "https://api.github.com"
    download_url: Text = "https://github.com"


class Feed(Settings, frozen=True, kw_only=True):
    name: Text = "custom"
    source: Text = "usaspending"
    editions: EditionKind = "date"
    caveats: tuple[str, ...] = ()
    manifest: ManifestLayout | None = None
    files: FileLayout = field(default_factory=FileLayout)
    github: GitHub | None = None
    usaspending: UsaSpending | None = None
    columns: Roles
    supplier_ids: tuple[SupplierScheme, ...] = ()
    aliases: dict[str, Text] = {}  # a name that the source has changed to, and the ledger's name for that column
    labels: Labels = field(default_factory=Labels)
    values: Values = field(default_factory=Values)
    groups: dict[FieldGroup, tuple[str, ...]] = {}

    def __post_init__(self) -> None:
        if self.columns.supplier_id and self.supplier_ids:
            raise ValueError("Give `columns.supplier_id` or `supplier_ids`, not both")
        if self.manifest and self.manifest.change_counts and not self.columns.change_type:
            raise ValueError("`manifest.change_counts` needs `columns.change_type`")
        if len(set(self.labels.words)) < len(LABELS):
            raise ValueError("The three `labels` must differ")
        if self.files.pattern:
            NamePattern(self.files.pattern, self.editions)
        if self.github:
            if not self.manifest:
                raise ValueError("`github` needs a `manifest`")
            try:
                NamePattern(self.github.tags, self.editions)
            except ValueError as error:
                raise ValueError(str(error).replace("files.pattern", "github.tags")) from None
        placed = [fold(column) for columns in self.groups.values() for column in columns]
        if twice := sorted({column for column in placed if placed.count(column) > 1}):
            raise ValueError(f"In more than one of `groups`: {listed(twice)}")

    def our_names(self, header: Iterable[str]) -> tuple[str, ...]:
        aliases = {fold(alias): tidy(name) for alias, name in self.aliases.items()}
        return tuple(aliases.get(fold(name), name) for name in header)

    @property
    def required_columns(self) -> dict[str, str]:
        """The columns that every release must have, by the setting that names them."""
        roles = {f"columns.{role}": column for role, column in self.columns.filled().items()}
        return roles | {f"supplier_ids ({each.scheme})": each.column for each in self.supplier_ids}

    @property
    def measure_columns(self) -> dict[str, str]:
        return {role: column for role, column in self.columns.filled().items() if role in MEASURES}

    @property
    def amount_columns(self) -> frozenset[str]:
        return frozenset(map(fold, [*self.measure_columns.values(), *self.values.amounts]))

    @property
    def bookkeeping_columns(self) -> frozenset[str]:
        """Columns whose change is no change to the award."""
        names = [*self.values.bookkeeping, self.columns.content_hash, self.columns.change_type]
        return frozenset(fold(name) for name in names if name)


FIELD_GROUPS: tuple[str, ...] = (*get_args(FieldGroup), "other")


def feed_text(name: str | Path) -> str:
    """The TOML of a built-in feed, or of a user's file."""
    if name in BUILT_IN:
        return files(__package__).joinpath(f"{name}.toml").read_text(encoding="utf-8")
    if not Path(name).is_file():
        raise WrongUsage(f"{name} is neither a built-in feed ({listed(BUILT_IN)}) nor a file.")
    try:
        return Path(name).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Refused(f"The feed {name} is not UTF-8 text. Save it as UTF-8.") from None


def load_feed(feed: Feed | str | Path) -> Feed:
    if isinstance(feed, Feed):
        return feed
    try:
        return msgspec.convert(tomllib.loads(feed_text(feed)), Feed)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise Refused(f"The feed {feed} is not valid: {error}. The settings are listed in docs/feeds.md.") from None


def feed_changes(old: Feed, new: Feed) -> list[str]:
    """The settings that differ, by their dotted names."""

    def differing(a: object, b: object, path: str) -> list[str]:
        if isinstance(a, dict) and isinstance(b, dict):
            return [name for key in a | b for name in differing(a.get(key), b.get(key), f"{path}.{key}")]
        return [] if a == b else [path.lstrip(".")]

    return differing(msgspec.to_builtins(old), msgspec.to_builtins(new), "")
