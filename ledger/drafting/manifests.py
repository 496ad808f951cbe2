"""A manifest's layout. Digests, sizes and counts are found by their values, and a path must hold in every release."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ledger.drafting import vocabulary as words
from ledger.drafting.findings import Finding, quoted, quoted_list
from ledger.drafting.releases import Manifested, Node, declared_files, key_path, named_steps, nodes, value_at
from ledger.drafting.vocabulary import Rank, label_of
from ledger.errors import Refused
from ledger.intake.finding.manifest import Document, digest_in
from ledger.model import limits
from ledger.model.columns import tidy
from ledger.model.editions import EXAMPLE, EditionKind, edition_at, parse_moment
from ledger.model.feeds.feed import KeyPath, path_of
from ledger.storage.store import sha256

Test = Callable[[Any, Manifested], bool]  # whether a value is right for a setting, in one release


class _EditionScore(NamedTuple):
    """How likely a key is to hold the edition. Earlier fields count for more."""

    name: Rank
    agrees_with_tags: bool
    has_no_other_meaning: bool


class _File(NamedTuple):
    """A file that the newest manifest declares."""

    name: str
    sha256: str
    bytes: int


class ManifestDraft:
    def __init__(self, releases: Sequence[Manifested]) -> None:
        self._releases = releases
        self._newest = releases[-1]
        self._edition = self._find_edition()
        stated = self._value(self._edition)
        self._kind: EditionKind = "time" if stated and len(stated) > len(EXAMPLE["date"]) else "date"
        self._edition_text = edition_at(parse_moment(stated), self._kind) if stated else None

    @property
    def counted_labels(self) -> list[str]:
        """The words of the change counts, which name labels that no sampled row may have."""
        return [word for word in self._value(self._change_counts()) or () if label_of(word)]

    def findings(self, has_labels: bool) -> Iterator[Finding]:
        yield Finding("editions", "found", self._kind)
        yield Finding("manifest.file", "found", self._newest.manifest.name)
        yield self._edition
        yield self._optional("schema_version", words.SCHEMA_VERSION, lambda value, _: isinstance(value, str | int))
        yield self._optional("generated_at", words.GENERATED_AT, _is_moment)
        yield self._optional("record_count", words.ROW_COUNT, lambda value, each: _is_number(value, each.awards.rows))
        yield from self._window()
        yield self._change_counts() if has_labels else Finding("manifest.change_counts", "not-found", note="No labels.")
        yield self._expected("dataset", words.DATASET, _is_text)
        yield self._expected("source_health", words.HEALTH, _is_healthy)
        yield from self._award_file()
        yield from self._schema_file()

    def _value(self, finding: Finding) -> Any:
        path = finding.value
        return value_at(self._newest.document, path) if finding.is_filled and isinstance(path, str | tuple) else None

    def _values(self, path: KeyPath) -> list[Any]:
        """What each release has at a path."""
        return [value_at(each.document, path) for each in self._releases]

    def _holding(self, candidates: Iterable[Node], test: Test) -> dict[KeyPath, Node]:
        """The candidates whose values pass a test in every release, by their paths."""
        paths = {key_path(self._newest.document, node.steps): node for node in candidates if node.steps}
        return {path: node for path, node in paths.items() if all(map(test, self._values(path), self._releases))}

    def _called(self, names: str, test: Test) -> dict[KeyPath, Node]:
        """The keys that have one of these names and pass a test."""

        def is_about_the_awards(node: Node) -> bool:
            """Not the count of one label, nor in another file's entry: either may be the same by chance."""
            if any(map(label_of, node.name.split("_"))):
                return False
            siblings = node.parent.values() if isinstance(node.parent, dict) and len(node.steps) > 1 else ()
            digests = _digests(siblings)
            return not digests or self._newest.awards.sha256 in digests

        named = (node for node in self._newest.nodes if node.is_called(names))
        return self._holding(filter(is_about_the_awards, named), test)

    def _optional(self, setting: str, names: str, test: Test) -> Finding:
        for path in self._called(names, test):
            return Finding(f"manifest.{setting}", "found", path, self._example(path))
        return Finding(f"manifest.{setting}", "not-found", note="Optional.")

    def _example(self, path: KeyPath) -> str:
        return f"Here {quoted_list([str(value_at(self._newest.document, path))])}."

    def _expected(self, setting: str, names: str, test: Test) -> Finding:
        for path in self._called(names, test):
            seen = list(dict.fromkeys(self._values(path)))
            if setting != "dataset" or len(seen) == 1:
                note = "Any other value is quarantined."
                return Finding(f"manifest.{setting}", "found", {"key": path, "expect": seen}, note)
        return Finding(f"manifest.{setting}", "not-found", {"key": "", "expect": [""]}, "Optional.")

    def _find_edition(self) -> Finding:
        moments = self._holding(self._newest.nodes, _is_moment)
        scores = {
            path: self._edition_score(path, node)
            for path, node in moments.items()
            if len(set(self._values(path))) == len(self._releases)  # each release has an edition of its own
        }
        if not scores:
            note = "The key of the release's date. No key holds an ISO date of its own in each manifest read."
            return Finding("manifest.edition", "missing", note=note)
        best, *others = sorted(scores, key=lambda path: scores[path], reverse=True)
        score = scores[best]
        is_telling = score.name == Rank.SURE or (score.name == Rank.LIKELY and score.agrees_with_tags)
        if is_telling and all(scores[other] < score for other in others):
            return Finding("manifest.edition", "found", best, self._example(best))
        note = f"{self._example(best)} It must order the releases."
        if others:
            note += f" Other dates: {quoted_list('.'.join(map(str, moments[path].steps)) for path in others)}."
        return Finding("manifest.edition", "check", best, note)

    def _edition_score(self, path: KeyPath, node: Node) -> _EditionScore:
        days = [moment.replace("-", "")[:8] for moment in self._values(path)]
        tags = [re.sub(r"\D", "", each.manifest.parent.name) for each in self._releases]
        agrees = all(day in tag for day, tag in zip(days, tags, strict=True))
        if node.is_called(f"{words.WINDOW_START}|{words.WINDOW_END}|{words.GENERATED_AT}"):
            return _EditionScore(Rank.NONE, agrees, has_no_other_meaning=False)
        if node.is_called(words.EDITION):
            name = Rank.SURE
        else:
            name = Rank.LIKELY if node.is_called(words.LIKELY_EDITION) else Rank.NONE
        return _EditionScore(name, agrees, has_no_other_meaning=True)

    def _window(self) -> Iterator[Finding]:
        settings = ("manifest.window_start", "manifest.window_end")
        starts, ends = self._called(words.WINDOW_START, _is_moment), self._called(words.WINDOW_END, _is_moment)
        pairs = [(start, end) for start in starts for end in ends if starts[start].parent is ends[end].parent]
        if not pairs:
            yield from (Finding(setting, "not-found", note="Optional.") for setting in settings)
            return
        start, end = pairs[0]
        is_sure = len(pairs) == 1 and "window" in starts[start].name
        for setting, path in zip(settings, (start, end), strict=True):
            if is_sure:
                yield Finding(setting, "found", path, self._example(path))
            else:
                doubt = "It must bound the days of modifications that a release covers."
                yield Finding(setting, "check", path, f"{self._example(path)} {doubt}")

    def _change_counts(self) -> Finding:
        mappings = (node for node in self._newest.nodes if isinstance(node.value, dict))
        labelled = (node for node in mappings if any(map(label_of, node.value)))
        for path in self._holding(labelled, _counts_labels):
            return Finding("manifest.change_counts", "found", path)
        return Finding("manifest.change_counts", "not-found", note="Optional.")

    def _award_file(self) -> Iterator[Finding]:
        awards, rivals = self._newest.awards, self._newest.rivals
        name = self._name("award_file", awards.name, others=[each.awards.name for each in self._releases])
        if rivals:
            ours, next_best = awards.likeness, rivals[0].likeness
            is_close = not ours.has_key or (next_best.has_key and next_best.measures == ours.measures)
            note = f"Passed over {quoted_list(each.name for each in rivals)}. {name.note}".strip()
            name = replace(name, status="check" if is_close else name.status, note=note)
        yield name
        yield from self._digest_and_size("award_file", _File(awards.name, awards.sha256, awards.bytes))

    def _schema_file(self) -> Iterator[Finding]:
        manifest, found = self._newest.manifest, self._newest.nodes
        digests = _digests(node.value for node in found)
        # One digest is the award file's.
        candidates = declared_files(manifest, found, (".json",)) if len(digests) > 1 else []
        for name in candidates:
            try:
                data = manifest.parent.child(name).read(limits.MANIFEST_BYTES)
                columns = _columns_path(Document(name, data), self._newest.awards.header)
            except Refused:  # it is optional, and another JSON file may be anything
                continue
            if sha256(data) in digests and (columns or "schema" in name.lower()):
                yield self._name("schema_file", name)
                yield from self._digest_and_size("schema_file", _File(name, sha256(data), len(data)))
                if columns:
                    yield Finding("manifest.schema_file.columns", "found", columns, "Lists the header, in order.")
                else:
                    yield Finding("manifest.schema_file.columns", "not-found", note="No list in it is the header.")
                return
        yield Finding("manifest.schema_file.name", "not-found", "schema.json", "Optional.")

    def _name(self, table: str, name: str, others: Sequence[str] = ()) -> Finding:
        """How to name a declared file in every release. `others` are the names that it has in them."""
        template = name.replace(self._edition_text, "{edition}") if self._edition_text else name
        has_other_date = re.search(r"\d{6}|\d{4}\D\d\d\D\d\d", template)
        differs = template == name and any(other != name for other in others)
        if not (has_other_date or differs):
            return Finding(f"manifest.{table}.name", "found", template)
        for path in self._holding((node for node in self._newest.nodes if node.value == name), _is_text):
            return Finding(f"manifest.{table}.name_key", "found", path)
        note = "The name seems to change with each release, in a way that {edition} cannot give."
        return Finding(f"manifest.{table}.name", "check", template, note)

    def _digest_and_size(self, table: str, file: _File) -> Iterator[Finding]:
        def path(node: Node) -> KeyPath:
            return key_path(self._newest.document, node.steps, file.name)

        def is_in_its_entry(node: Node) -> bool:
            return "{name}" in path(node)

        found = self._newest.nodes
        digests = [node for node in found if digest_in(node.value) == file.sha256]
        if not digests:
            problem = f"No key holds the SHA-256 of {quoted(file.name)}, {file.sha256}."
            yield Finding(f"manifest.{table}.sha256", "missing", note=f"{problem} If one should, fetch the file again.")
            return
        digest = max(digests, key=is_in_its_entry)
        yield Finding(f"manifest.{table}.sha256", "found", path(digest), "Matches the file.")
        sizes = [node for node in found if _is_number(node.value, file.bytes) and re.search(words.SIZE, node.name)]
        # A total of all files may be the same by chance.
        sizes = [node for node in sizes if is_in_its_entry(node) or node.parent is digest.parent]
        if sizes:
            size = max(sizes, key=is_in_its_entry)
            yield Finding(f"manifest.{table}.bytes", "found", path(size), "Matches the file.")
        else:
            yield Finding(f"manifest.{table}.bytes", "not-found", note="Optional.")


def _columns_path(schema: Document, header: tuple[str, ...]) -> KeyPath | None:
    """The path at which a schema file lists the header: as texts, as a mapping's keys, or under a key of each item."""
    for node in nodes(schema):
        if not isinstance(node.value, list | dict) or len(node.value) != len(header):
            continue
        each_item = [*named_steps(schema, node.steps), "*"]
        first = node.value[0] if isinstance(node.value, list) else None
        candidates = [[*each_item, key] for key in first] if isinstance(first, dict) else [each_item]
        for path in map(path_of, candidates):
            names = value_at(schema, path)
            is_texts = isinstance(names, list) and all(isinstance(name, str) for name in names)
            if is_texts and tuple(map(tidy, names)) == header:
                return path
    return None


def _digests(values: Iterable[Any]) -> set[str]:
    return set(filter(None, map(digest_in, values)))


def _counts_labels(value: Any, release: Manifested) -> bool:
    if not isinstance(value, dict):
        return False
    counts = [str(count) for word, count in value.items() if label_of(word)]
    return all(map(str.isdecimal, counts)) and sum(map(int, counts)) == release.awards.rows


def _is_number(value: Any, number: int) -> bool:
    return str(value) == str(number)


def _is_text(value: Any, _: Manifested) -> bool:
    return isinstance(value, str)


def _is_moment(value: Any, _: Manifested) -> bool:
    with suppress(ValueError, OverflowError):
        return isinstance(value, str) and bool(re.match(r"(19|20)\d\d-?\d\d-?\d\d", value) and parse_moment(value))
    return False


def _is_healthy(value: Any, _: Manifested) -> bool:
    """So that a draft from a failed release never makes failure the expected state."""
    return isinstance(value, str | bool) and bool(re.fullmatch(words.HEALTHY, str(value).lower()))
