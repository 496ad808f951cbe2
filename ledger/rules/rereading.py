"""Whether a release's stored rows are still what its files make, once the feed has changed."""

from ledger.model.columns import casefold
from ledger.model.events import Release
from ledger.model.feeds.feed import Feed, Roles, feed_changes

# A setting that is not named here reads the files again, so a new one is safe until someone shows that it need not.
_NEVER_IN_ROWS = (
    *("name", "source", "caveats", "amount_name", "github", "usaspending", "manifest.", "groups.", "labels."),
    *("files.truncated_at", "files.wrong_files."),
    *("values.dates", "values.date_format", "values.code_widths.", "values.verbatim"),
    *("supplier_ids", "measures."),
    *(f"columns.{role}" for role in Roles.__struct_fields__ if role not in ("award_id", "content_hash", "change_type")),
)
_IN_SOME_ROWS = (  # `needs_rereading` and `respelt_columns` tell in which
    *("aliases.", "files.pattern", "releases"),
    *("values.bookkeeping", "values.amounts", "values.amount_format", "values.date_only"),
)


def needs_rereading(release: Release, old: Feed, new: Feed) -> bool:
    """True unless it is certain that only `respelt_columns` can differ. The release was read under `old`."""
    changed = [each for each in feed_changes(old, new) if not _is_among(each, _NEVER_IN_ROWS)]
    if not all(_is_among(each, _IN_SOME_ROWS) for each in changed):
        return True
    comparison_changed = "releases" in changed or old.bookkeeping_columns != new.bookkeeping_columns
    if (release.repeated_rows or release.unmatched_rows) and (comparison_changed or respelt_columns(release, old, new)):
        return True  # which rows are repeats, and the ids of unmatched ones, depend on how rows compare
    if "files.pattern" in changed and any(file.role == "zip" for file in release.files):
        return True
    # The header has the old aliases applied.
    renamed = {alias for alias, _ in new.aliases.items() - old.aliases.items()}
    renamed |= {name for _, name in old.aliases.items() - new.aliases.items()}
    # Leaving a hashed column out of comparisons needs no new hash. Taking one in does.
    hashed_now = old.bookkeeping_columns - new.bookkeeping_columns
    unhashed = hashed_now.difference(release.recipe.columns) if release.recipe else frozenset()
    return not unhashed.union(map(casefold, renamed)).isdisjoint(map(casefold, release.header))


def respelt_columns(release: Release, old: Feed, new: Feed) -> set[str]:
    """The hashed columns that the two feeds spell by other rules. Their values show whether a hash changes."""
    columns = set(map(casefold, old.values.date_only)) ^ set(map(casefold, new.values.date_only))
    columns |= old.amount_columns ^ new.amount_columns
    if old.amount_rewrites != new.amount_rewrites:
        columns |= new.amount_columns
    return columns.intersection(release.recipe.columns if release.recipe else (), map(casefold, release.header))


def _is_among(setting: str, names: tuple[str, ...]) -> bool:
    """A name that ends in a dot stands for the settings in that table, but not for adding or removing the table."""
    return any(
        f"{setting}.".startswith(f"{name}.") or (name.endswith(".") and setting.startswith(name)) for name in names
    )
