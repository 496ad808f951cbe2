"""Running the command in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from ledger.storage.derived import stem_of
from ledger.storage.store import file_sha256
from projections.cli.main import main
from projections.engine.parts import PARTS, part_named
from projections.views import Views

LOAD_PROVENANCE = ("downloaded_at", "loaded_at", "checkpoint", "action", "files", "trust")


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*arguments, expect=0):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline=""), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main([str(each) for each in arguments])
    out.flush()
    result = Result(ended.value.code, out.buffer.getvalue().decode(), err.getvalue())
    assert expect in (None, result.code), result.out + result.err
    return result


def load(verb, ledger, release, *options, expect=0):
    """With the pins file that lies in or beside the release's folder."""
    pins = next(each / "pins.toml" for each in (release, release.parent) if (each / "pins.toml").exists())
    reason = () if verb == "append" else ("--reason", "a test")
    return run(verb, ledger, release, "--pins", pins, *reason, *options, expect=expect)


def query(ledger, sql, *options):
    return run("query", ledger, sql, "--format", "json", *options).json


def assert_figures(ledger, expected, *options):
    found = run("summary", ledger, "--json", *options).json
    assert {name: found[name] for name in expected} == expected


def all_views(ledger, *, provenance=True, **point):
    """Every row of every view, in a fixed order. Not the changelog, in which an undone revision still shows."""
    with Views(ledger, **point) as views:
        found = {name: views.rows(f"FROM {name} ORDER BY ALL") for name in views.names if name != "changelog"}
    if not provenance:
        found["releases"] = [{k: v for k, v in row.items() if k not in LOAD_PROVENANCE} for row in found["releases"]]
    return found


def files_in(folder):
    """Every file's bytes, to see that nothing was written."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def parts_in(folder):
    """The parts in a cache or a ledger, as each table's name with the releases of its parts."""
    found = {}
    for path in sorted([*Path(folder).glob("*/views/*"), *Path(folder).glob("index/parts/*")]):
        part = part_named(stem_of(path.name))
        found.setdefault(part.table, []).append((part.releases.start, part.releases.stop))
    return {name: sorted(runs) for name, runs in found.items()}


def sealed_again(part):
    """Give an altered part in a ledger the name that makes its seal hold. Returns its key."""
    name = PARTS.file_name(stem_of(part.name), file_sha256(part))
    part.rename(part.with_name(name))
    return f"index/parts/{name}"
