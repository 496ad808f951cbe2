"""A feed file, drafted from a release or from several."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from ledger.drafting.columns import Columns
from ledger.drafting.files import draft_files, draft_versions, name_pattern
from ledger.drafting.findings import Finding, Status, quoted, quoted_list, render
from ledger.drafting.keys import Key, draft_key
from ledger.drafting.manifests import ManifestDraft
from ledger.drafting.releases import read_manifested
from ledger.drafting.roles import draft_amount_name, draft_labels, draft_roles, draft_suppliers
from ledger.drafting.values import draft_formats, draft_groups, draft_values
from ledger.drafting.vocabulary import GENERATED_ID, ROLES, built_in, plain
from ledger.errors import WrongUsage, counted, listed
from ledger.intake.finding.git import GitFile
from ledger.intake.finding.locations import Location
from ledger.locating import locate
from ledger.model.feeds.feed import Feed
from ledger.storage.scratch import needing_room
from ledger.storage.urls import Url

_DOWNLOADS = ("usaspending", "usaspending-assistance")


@dataclass(frozen=True, repr=False)
class Draft:
    text: str  # the feed file
    findings: list[Finding]
    passed_over: list[str]  # what is wrong with each file that could not be read

    def __repr__(self) -> str:
        return self.text

    @property
    def open_points(self) -> list[Finding]:
        """What the user must fill in, or should confirm."""
        return [each for each in self.findings if each.status in ("missing", "check") or each.is_asked_for]


def draft_feed(
    release: Url | Location,
    *,
    git: Url | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    award_file: str | None = None,
    suppliers_by_name: bool = False,
    releases: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Draft:
    """From a manifest or its folder, a table, a zip, a folder of these, or a path in the repository `git`."""
    if releases not in (None, "snapshot", "window"):
        raise WrongUsage(f"`releases=` takes snapshot or window, not {releases!r}.")
    given_key, given = _given_columns(columns or {})
    layout: list[Finding] = []  # the settings that find and read a release's files
    with needing_room("copy the release"), ExitStack() as closing:
        manifested = []
        if git is not None:
            samples, layout = draft_versions(closing.enter_context(GitFile(git, str(release))), given_key)
        elif manifested := read_manifested(location := locate(release, storage_options), award_file, given_key):
            samples = [each.awards for each in manifested]
        else:
            samples, layout = draft_files(location, award_file, given_key)
        content = Columns(samples, given_key)

    if manifested and content.faults:  # the draft reads each manifest by its file
        raise content.faults[0]

    kind = releases or (None if git is None else "snapshot")  # a file that is overwritten is nearly always whole
    is_whole_list = kind == "snapshot" and not manifested
    key, evidence = draft_key(content.keys, content.given_key, is_whole_list)
    key_columns = [content.named(name) for name in evidence.columns] if evidence else []
    roles = draft_roles(content, given, key_columns)
    filled = {role: str(finding.value) for role, finding in roles.items() if finding.is_filled}
    filled |= {f"award_id ({name})": name for name in key_columns}
    # What a built-in feed knows of USAspending's downloads holds for any file with their key.
    known = next((feed for feed in map(built_in, _DOWNLOADS) if feed.columns.award_id == key.value), None)

    counted_labels = []
    if manifested:
        manifest = ManifestDraft(manifested)
        counted_labels = manifest.counted_labels
        layout += manifest.findings(has_labels="change_type" in filled)
        layout += _github(manifested[-1].manifest.parent)
    else:
        layout += _file_checks(content, known)
    newest = content.samples[-1]
    if newest.layout.delimiter != ",":
        layout.append(Finding("files.delimiter", "found", newest.layout.delimiter))
    if newest.other_lists:
        note = f"Only this list is read. Passed over {quoted_list(newest.other_lists)}."
        layout.append(Finding("files.records", "check", newest.layout.records, note))
    elif newest.layout.records:
        layout.append(Finding("files.records", "found", newest.layout.records, "The list of awards in each file."))
    has_window = any(each.setting == "manifest.window_start" and each.is_filled for each in layout)

    findings = [
        *_identity(newest.name, content, key),
        *draft_amount_name(roles["obligated"]),
        _releases(evidence, kind, is_given=bool(releases)),
        *layout,
        *draft_suppliers(content, roles, suppliers_by_name),
        *_api(content, key, known, is_settled=bool(kind or has_window)),
        key,
        *roles.values(),
        *_keys(content, evidence, is_whole_list),
        *_aliases(content),
        *_of_grants(content, known),
        *draft_labels(content, roles["change_type"], counted_labels),
        *draft_formats(content, filled),
        *draft_values(content, filled, (known or built_in("usaspending")).values),
        *draft_groups(content, filled),
    ]
    return Draft(render(_introduction(content), findings), findings, [fault.message for fault in content.faults])


def _given_columns(columns: Mapping[str, str | Sequence[str]]) -> tuple[list[str], dict[str, str]]:
    """The key's columns, and the column of each other role."""
    if unknown := columns.keys() - ROLES.keys():
        raise WrongUsage(f"There is no role {listed(sorted(unknown))}. The roles are: {listed(ROLES, 20)}.")
    given = {role: [names] if isinstance(names, str) else list(names) for role, names in columns.items()}
    key = list(filter(None, given.pop("award_id", [])))
    if several := [role for role, names in given.items() if len(names) != 1]:
        raise WrongUsage(f"Give {listed(several)} one column. Only award_id can have several.")
    return key, {role: names[0] for role, names in given.items()}


def _introduction(columns: Columns) -> Iterator[str]:
    files = f"{counted(len(columns.samples), 'file')}, the last of them {quoted(columns.samples[-1].name)}"
    yield f"A feed, drafted from {counted(columns.rows, 'row')} in {files}. Review it before `init`."
    if columns.faults:
        yield f"Passed over {counted(len(columns.faults), 'file')} that could not be read."
    yield ""
    yield "MISSING: must be filled in. CHECK: in force, but it rests on a name. NOT FOUND: optional."
    yield "Columns in no field group count as `other`."


def _releases(key: Key | None, kind: str | None, is_given: bool) -> Finding:
    """A window that is wide enough looks like a whole list, so the overlap cannot decide."""
    overlap = key.overlap if key else ""
    if is_given:
        return Finding("releases", "found", kind, f"As given. {overlap}".strip())
    choice = 'It is "snapshot" if each file is the whole list, or "window" if an absent award means nothing.'
    status: Status = "check" if kind else "not-found"
    return Finding("releases", status, kind or "", f"{choice} {overlap}".strip(), is_asked_for=True)


def _keys(columns: Columns, key: Key | None, is_whole_list: bool) -> Iterator[Finding]:
    if is_whole_list:
        yield Finding("keys.repeated", "found", "keep", "A row with no key of its own counts in totals, as unmatched.")
    if key and key.placeholders:
        texts = sorted(columns.placeholders[key.columns[0]])
        yield Finding("keys.placeholders", "check", texts, "What the source writes where it has no key.")


def _aliases(columns: Columns) -> Iterator[Finding]:
    for new, first in columns.aliases.items():
        yield Finding(f"aliases.{new}", "check", first, "Seems renamed: it has that column's place and values.")


def _holds_generated_ids(columns: Columns, key: Finding, before: str = "") -> bool:
    return isinstance(key.value, str) and columns.all_fit(key.value, f"{before}{GENERATED_ID}.*")


def _identity(file: str, columns: Columns, key: Finding) -> Iterator[Finding]:
    stem = file.rpartition("/")[2].removesuffix(".gz").rpartition(".")[0]
    before_date = re.split(r"(?:\d\d[-_. ]){2}\d{4}|\d{4}", stem)[0]
    name = plain(before_date).replace("_", "-") or "custom"
    yield Finding("name", "found", name)
    yield Finding("source", "found", "usaspending" if _holds_generated_ids(columns, key, before=".*") else name)
    yield Finding("caveats", "not-found", ["Not an inventory: ..."], "What readers of a summary should be told.")


def _github(folder: Location) -> Iterator[Finding]:
    address = re.search(r"/github\.com/([\w.-]+/[\w.-]+)/releases/download/([^/]+)$", str(folder))
    if address and (tags := name_pattern(unquote(address[2]))):
        yield Finding("github.repository", "found", address[1], "Where `sync` looks for releases.")
        yield Finding("github.tags", "found", tags, f"Gives the edition of the tag {quoted(folder.name)}.")
    else:
        yield Finding("github.repository", "not-found", "OWNER/REPO", "`sync` needs this, and tags that hold a date.")
        yield Finding("github.tags", "not-found", "{YYYY}-{MM}-{DD}", "How a tag states its edition.")


def _file_checks(columns: Columns, known: Feed | None) -> Iterator[Finding]:
    if footer := list(dict.fromkeys(label for each in columns.samples for label in each.layout.footer)):
        yield Finding("files.footer", "check", footer, "Last rows that start so are left out. They must be no awards.")
    if known:
        yield Finding("files.truncated_at", "found", known.files.truncated_at, "USAspending cuts a download here.")
        others = {column: kind for column, kind in known.files.wrong_files.items() if column not in columns.names}
        yield Finding("files.wrong_files", "found", others)


def _api(columns: Columns, key: Finding, known: Feed | None, is_settled: bool) -> Iterator[Finding]:
    """A feed with this table counts as a window by default, so it is filled in only once that question `is_settled`."""
    api = (known or built_in("usaspending")).usaspending
    assert api is not None
    if _holds_generated_ids(columns, key) and is_settled:
        yield Finding("usaspending.url", "found", api.url, "Where `transactions` asks for actions.")
        if known:
            yield Finding("usaspending.award_types", "found", api.award_types)
    else:
        note = "For `transactions`, if the keys are USAspending's ids alone, as in CONT_AWD_... Set `releases` too."
        yield Finding("usaspending.url", "not-found", api.url, note)


def _of_grants(columns: Columns, known: Feed | None) -> Iterator[Finding]:
    """What USAspending's assistance files have besides: two forms of key, and further measures."""
    if known is None:
        return
    rekeying = known.rekeying
    if rekeying and rekeying.old_suffix in columns.names and rekeying.new_suffix in columns.names:
        yield Finding("rekeying.old_suffix", "found", rekeying.old_suffix, "Keys ended in this until mid-2025.")
        yield Finding("rekeying.new_suffix", "found", rekeying.new_suffix)
    for measure, column in known.further_measures.items():
        if column in columns.names:
            yield Finding(f"measures.{measure}", "found", column)
