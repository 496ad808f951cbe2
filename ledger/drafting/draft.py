"""A feed file, drafted from a release or from several."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

from ledger.api import locate
from ledger.drafting.columns import Columns, distinct, draft_roles, draft_suppliers, label_of, label_words
from ledger.drafting.files import draft_files, name_pattern
from ledger.drafting.findings import Finding, quoted, quoted_list, render
from ledger.drafting.manifests import ManifestDraft
from ledger.drafting.releases import read_manifested
from ledger.drafting.samples import Sample
from ledger.drafting.values import built_in, draft_groups, draft_values
from ledger.drafting.vocabulary import GENERATED_ID, plain
from ledger.errors import Unavailable, counted
from ledger.intake.finding.locations import Location
from ledger.model.feeds.feed import LABELS
from ledger.storage.urls import Url


@dataclass(frozen=True)
class Draft:
    text: str  # the feed file
    findings: list[Finding]

    @property
    def open_points(self) -> list[Finding]:
        """What the user must fill in, or should confirm."""
        return [each for each in self.findings if each.status in ("missing", "check")]


def draft_feed(
    release: Url | Location,
    *,
    columns: Mapping[str, str] | None = None,
    award_file: str | None = None,
    suppliers_by_name: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> Draft:
    """From a manifest or its folder, a CSV, a zip, or a folder of these. `columns` gives roles their columns."""
    location = locate(release, storage_options)
    layout: list[Finding] = []
    try:
        with TemporaryDirectory(prefix="award-ledger-") as scratch:
            if releases := read_manifested(location, award_file, Path(scratch)):
                samples = [each.awards for each in releases]
            else:
                samples, layout = draft_files(location, award_file, Path(scratch))
            found = Columns(samples)
    except OSError as error:
        raise Unavailable(f"Could not copy the release: {error}. Set TMPDIR to a folder with room.") from error
    roles = draft_roles(found, columns or {})
    counted_labels: list[str] = []
    if releases:
        manifest = ManifestDraft(releases)
        layout, counted_labels = [*manifest.findings(roles["change_type"].is_filled)], manifest.counted_labels
        layout += _github(releases[0].manifest.parent)
    if samples[0].delimiter != ",":
        layout.append(Finding("files.delimiter", "found", samples[0].delimiter))
    findings = [
        *_identity(samples[0].name, found, roles["award_id"]),
        *layout,
        *draft_suppliers(found, roles, suppliers_by_name),
        *_usaspending(samples[0], found, roles["award_id"], has_manifest=bool(releases)),
        *roles.values(),
        *_labels(found, roles["change_type"], counted_labels),
        *draft_values(found, roles),
        *draft_groups(found, roles),
    ]
    return Draft(render([*_introduction(samples, found)], findings), findings)


def _introduction(samples: Sequence[Sample], columns: Columns) -> Iterator[str]:
    names = quoted_list(dict.fromkeys(each.name for each in samples))
    yield f"A feed, drafted from {counted(columns.rows, 'row')} in {counted(len(samples), 'file')}: {names}."
    yield "Review it before `award-ledger init`, since the key and the hash cannot change once rows are stored."
    if any(each.header != samples[0].header for each in samples):
        yield "Their headers differ. Only the columns that all have are used, and `append` will need --accept-schema."
    yield ""
    yield "MISSING: must be filled in. CHECK: in force, but it rests on a name or has a rival. NOT FOUND: optional."
    yield "Columns in no field group count as `other`."


def _holds_generated_ids(columns: Columns, key: Finding, before: str = "") -> bool:
    return key.is_filled and columns.all_fit(str(key.value), f"{before}{GENERATED_ID}.*")


def _identity(file: str, columns: Columns, key: Finding) -> Iterator[Finding]:
    stem = re.split(r"\d{4}", file.rpartition("/")[2].rpartition(".")[0])[0]
    name = plain(stem).replace("_", "-") or "custom"
    yield Finding("name", "found", name)
    yield Finding("source", "found", "usaspending" if _holds_generated_ids(columns, key, ".*") else name)
    yield Finding("caveats", "not-found", ["Not an inventory: ..."], "What readers of a summary should be told.")


def _github(folder: Location) -> Iterator[Finding]:
    address = re.search(r"/github\.com/([\w.-]+/[\w.-]+)/releases/download/([^/]+)$", str(folder))
    if address and (tags := name_pattern(unquote(address[2]))):
        yield Finding("github.repository", "found", address[1], "Where `sync` looks for releases.")
        yield Finding("github.tags", "found", tags, f"Gives the edition of the tag {quoted(folder.name)}.")
    else:
        yield Finding("github.repository", "not-found", "OWNER/REPO", "`sync` needs this, and tags that hold a date.")
        yield Finding("github.tags", "not-found", "{YYYY}-{MM}-{DD}", "How a tag states its edition.")


def _usaspending(sample: Sample, columns: Columns, key: Finding, has_manifest: bool) -> Iterator[Finding]:
    feed = built_in("usaspending")
    assert feed.usaspending is not None
    if not has_manifest and feed.columns.award_id in sample.header:
        yield Finding("files.truncated_at", "found", feed.files.truncated_at, "USAspending cuts a download here.")
        yield Finding("files.wrong_files", "found", feed.files.wrong_files)
    if _holds_generated_ids(columns, key):
        yield Finding("usaspending.url", "found", feed.usaspending.url, "Where `transactions` asks for actions.")
    else:
        note = "`transactions` needs keys that are USAspending's generated ids alone, as in CONT_AWD_..."
        yield Finding("usaspending.url", "not-found", feed.usaspending.url, note)


def _labels(columns: Columns, change_type: Finding, counted_labels: Sequence[str]) -> Iterator[Finding]:
    if not change_type.is_filled:
        return
    seen = distinct(columns, str(change_type.value))
    words = (label_words(counted_labels) or {}) | {label: word for word in seen if (label := label_of(word))}
    unknown = [word for word in seen if word not in words.values()]
    for label in LABELS:
        if label in words:
            yield Finding(f"labels.{label}", "found", words[label])
        elif unknown:
            yield Finding(f"labels.{label}", "missing", note=f"The column also has {quoted_list(unknown)}.")
        else:
            yield Finding(f"labels.{label}", "check", label, "No row that was read has this label.")
