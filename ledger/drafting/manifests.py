"""A manifest's layout. Digests, sizes and counts are found by their values, and a path must hold in every release."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ledger.drafting import vocabulary as words
from ledger.drafting.columns import label_of
from ledger.drafting.documents import Node, joined, key_path, nodes, value_at
from ledger.drafting.findings import Finding, quoted, quoted_list
from ledger.drafting.releases import Manifested, declared_files, digest_in
from ledger.errors import Refused
from ledger.intake.finding.manifest import Document
from ledger.model import limits
from ledger.model.columns import tidy
from ledger.model.editions import EditionKind, edition_at, parse_moment
from ledger.model.feeds.feed import KeyPath
from ledger.storage.store import sha256

Test = Callable[[Any, Manifested], bool]


class ManifestDraft:
    def __init__(self, releases: Sequence[Manifested]) -> None:
        self._releases = releases
        self._newest = releases[-1]
        self._edition = self._find_edition()
        stated = self._value(self._edition)
        self._kind: EditionKind = "time" if stated and len(stated) > len("2026-09-01") else "date"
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
        yield self._optional("record_count", words.ROW_COUNT, lambda value, each: _is(value, each.awards.rows))
        yield from self._window()
        yield self._change_counts() if has_labels else Finding("manifest.change_counts", "not-found", note="No labels.")
        yield self._expected("dataset", words.DATASET, lambda value, _: isinstance(value, str))
        yield self._expected("source_health", words.HEALTH, _is_healthy)
        yield from self._award_file()
        yield from self._schema_file()

    def _value(self, finding: Finding) -> Any:
        path = finding.value
        return value_at(self._newest.document, path) if finding.is_filled and isinstance(path, str | tuple) else None

    def _holding(self, candidates: Sequence[Node], test: Test) -> dict[KeyPath, Node]:
        paths = {key_path(self._newest.document, node.steps): node for node in candidates if node.steps}
        return {
            path: node
            for path, node in paths.items()
            if all(test(value_at(each.document, path), each) for each in self._releases)
        }

    def _called(self, names: str, test: Test) -> dict[KeyPath, Node]:
        """Not in the entry of another file, whose count may be the same by chance, nor among the change counts."""
        newest = self._newest

        def is_ours(node: Node) -> bool:
            siblings = node.parent.values() if isinstance(node.parent, dict) and len(node.steps) > 1 else ()
            digests = {*map(digest_in, siblings)} - {None}
            return not digests or newest.awards.sha256 in digests

        named = [node for node in newest.nodes if node.is_called(names) and is_ours(node)]
        return self._holding([n for n in named if not any(map(label_of, n.name.split("_")))], test)

    def _optional(self, setting: str, names: str, test: Test) -> Finding:
        paths = [*self._called(names, test)]
        if not paths:
            return Finding(f"manifest.{setting}", "not-found", note="Optional.")
        return Finding(f"manifest.{setting}", "found", paths[0], self._example(paths[0]))

    def _example(self, path: KeyPath) -> str:
        return f"Here {quoted_list([str(value_at(self._newest.document, path))])}."

    def _expected(self, setting: str, names: str, test: Test) -> Finding:
        for path in self._called(names, test):
            seen = [*dict.fromkeys(value_at(each.document, path) for each in self._releases)]
            if setting != "dataset" or len(seen) == 1:
                note = "Any other value is quarantined."
                return Finding(f"manifest.{setting}", "found", {"key": path, "expect": seen}, note)
        return Finding(f"manifest.{setting}", "not-found", {"key": "", "expect": [""]}, "Optional.")

    def _find_edition(self) -> Finding:
        def tag_agrees(path: KeyPath) -> bool:
            days = (
                (value_at(each.document, path)[:10].replace("-", "")[:8], re.sub(r"\D", "", each.manifest.parent.name))
                for each in self._releases
            )
            return all(day in tag for day, tag in days)

        def rank(path: KeyPath) -> tuple[int, bool, bool]:
            node = dated[path]
            is_other = node.is_called(f"{words.WINDOW_START}|{words.WINDOW_END}|{words.GENERATED_AT}")
            named = 2 if node.is_called(words.EDITION.sure) else int(node.is_called(words.EDITION.likely))
            return 0 if is_other else named, tag_agrees(path), not is_other

        moments = self._holding([node for node in self._newest.nodes if isinstance(node.value, str)], _is_moment)
        dated = {
            path: node
            for path, node in moments.items()
            if len({value_at(each.document, path) for each in self._releases}) == len(self._releases)
        }
        if not dated:
            note = "The key of the release's date. No key holds an ISO date of its own in each manifest read."
            return Finding("manifest.edition", "missing", note=note)
        best, *others = sorted(dated, key=rank, reverse=True)
        named, agrees, _ = rank(best)
        if (named == 2 or (named and agrees)) and not any(rank(other) == rank(best) for other in others):
            return Finding("manifest.edition", "found", best, self._example(best))
        rest = f" Other dates: {quoted_list('.'.join(map(str, dated[path].steps)) for path in others)}." * bool(others)
        return Finding("manifest.edition", "check", best, f"{self._example(best)} It must order the releases.{rest}")

    def _window(self) -> Iterator[Finding]:
        starts, ends = (self._called(names, _is_moment) for names in (words.WINDOW_START, words.WINDOW_END))
        pairs = [(start, end) for start in starts for end in ends if starts[start].parent is ends[end].parent]
        for side, setting in enumerate(("manifest.window_start", "manifest.window_end")):
            if pairs:
                path, doubt = pairs[0][side], " It must bound the days of modifications that a release covers."
                is_sure = len(pairs) == 1 and "window" in starts[pairs[0][0]].name
                yield Finding(
                    setting, "found" if is_sure else "check", path, self._example(path) + doubt * (not is_sure)
                )
            else:
                yield Finding(setting, "not-found", note="Optional.")

    def _change_counts(self) -> Finding:
        def counts_labels(value: Any, release: Manifested) -> bool:
            counts = [str(n) for word, n in value.items() if label_of(word)] if isinstance(value, dict) else [""]
            return all(map(str.isdecimal, counts)) and sum(map(int, counts)) == release.awards.rows

        labelled = [
            node for node in self._newest.nodes if isinstance(node.value, dict) and any(map(label_of, node.value))
        ]
        for path in self._holding(labelled, counts_labels):
            return Finding("manifest.change_counts", "found", path)
        return Finding("manifest.change_counts", "not-found", note="Optional.")

    def _award_file(self) -> Iterator[Finding]:
        awards, rivals = self._newest.awards, self._newest.rivals
        note = f"Passed over {quoted_list(each.name for each in rivals)}." if rivals else ""
        is_close = any(each.likeness[:2] == awards.likeness[:2] for each in rivals) or not awards.likeness[0]
        return self._declared("award_file", awards.name, awards.sha256, awards.bytes, note, bool(rivals) and is_close)

    def _schema_file(self) -> Iterator[Finding]:
        manifest, digests = self._newest.manifest, {digest_in(node.value) for node in self._newest.nodes}
        for name in declared_files(manifest, self._newest.nodes, (".json",)) if len(digests - {None}) > 1 else ():
            with suppress(Refused):  # it is optional, and another JSON file may be anything
                data = manifest.parent.child(name).read(limits.MANIFEST_BYTES)
                columns = _columns_path(Document(name, data), self._newest.awards.header)
                if sha256(data) in digests and (columns or "schema" in name.lower()):
                    yield from self._declared("schema_file", name, sha256(data), len(data))
                    if columns:
                        yield Finding("manifest.schema_file.columns", "found", columns, "Lists the header, in order.")
                    else:
                        yield Finding("manifest.schema_file.columns", "not-found", note="No list in it is the header.")
                    return
        yield Finding("manifest.schema_file.name", "not-found", "schema.json", "Optional.")

    def _declared(
        self, table: str, name: str, digest: str, size: int, note: str = "", in_doubt: bool = False
    ) -> Iterator[Finding]:
        document, found, at = self._newest.document, self._newest.nodes, f"manifest.{table}"
        template = name.replace(self._edition_text, "{edition}") if self._edition_text else name
        differs = table == "award_file" and template == name and any(r.awards.name != name for r in self._releases)
        varies = differs or bool(re.search(r"\d{6}|\d{4}\D\d\d\D\d\d", template))
        names = self._holding([node for node in found if node.value == name], lambda value, _: isinstance(value, str))
        if varies and names:
            yield Finding(f"{at}.name_key", "check" if in_doubt else "found", next(iter(names)), note)
        else:
            note += " The name seems to change with each release, in a way that {edition} cannot give." * varies
            yield Finding(f"{at}.name", "check" if in_doubt or varies else "found", template, note.strip())

        def paths(candidates: list[Node]) -> list[Node]:
            """Those in the file's own entry first."""
            return sorted(candidates, key=lambda node: "{name}" not in key_path(document, node.steps, name))

        digests = paths([node for node in found if digest_in(node.value) == digest])
        if not digests:
            problem = f"No key holds the SHA-256 of {quoted(name)}, {digest}. If one should, fetch the file again."
            yield Finding(f"{at}.sha256", "missing", note=problem)
            return
        yield Finding(f"{at}.sha256", "found", key_path(document, digests[0].steps, name), "Matches the file.")
        sizes = paths([node for node in found if _is(node.value, size) and re.search(words.SIZE, node.name)])
        # Beside the digest, or under the file's name: a total of all files may be the same by chance.
        for node in sizes:
            if node.parent is digests[0].parent or "{name}" in key_path(document, node.steps, name):
                yield Finding(f"{at}.bytes", "found", key_path(document, node.steps, name), "Matches the file.")
                return
        yield Finding(f"{at}.bytes", "not-found", note="Optional.")


def _columns_path(schema: Document, header: tuple[str, ...]) -> KeyPath | None:
    for node in nodes(schema):
        if isinstance(node.value, list | dict) and len(node.value) == len(header):
            path = key_path(schema, node.steps)
            start = [*path] if isinstance(path, tuple) else path.split(".") if path else []
            first = node.value[0] if isinstance(node.value, list) else None
            for rest in [["*", key] for key in first] if isinstance(first, Mapping) else [["*"]]:
                names = value_at(schema, joined(start + rest))
                if isinstance(names, list) and tuple(tidy(n) if isinstance(n, str) else n for n in names) == header:
                    return joined(start + rest)
    return None


def _is(value: Any, number: int) -> bool:
    return str(value) == str(number)


def _is_moment(value: Any, _: Manifested) -> bool:
    with suppress(ValueError, OverflowError):
        return isinstance(value, str) and bool(re.match(r"(19|20)\d\d-?\d\d-?\d\d", value) and parse_moment(value))
    return False


def _is_healthy(value: Any, _: Manifested) -> bool:
    """So that a draft from a failed release never makes failure the expected state."""
    return isinstance(value, str | bool) and bool(re.fullmatch(words.HEALTHY, str(value).lower()))
