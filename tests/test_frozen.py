"""A ledger stored by a release opens, whole, in every later one. Nothing under tests/frozen is ever changed."""

import hashlib
import io
import json
import re
import runpy
import shutil
import subprocess
import sys
import tarfile
from typing import get_args

import pytest
from msgspec.structs import replace

from ledger import errors
from ledger.api import Ledger
from ledger.log.entry import FORMAT
from ledger.model.events import Created, Event
from ledger.transactions.retrieving import load_transactions
from tests.support.command import files_in, query, run
from tests.support.effort import slow_except
from tests.support.paths import FROZEN, ROOT, SCRIPTS
from tests.support.releases import PLAIN, award, manifested, plain_file
from tests.support.transactions import action, download

RELEASED = 3  # the newest format that a release has written. Freeze a ledger of the next before releasing it.
READER = SCRIPTS / "read_ledger.py"
LEDGERS = sorted(str(path.parent.relative_to(FROZEN)) for path in FROZEN.glob("format-*/*/log"))
WHY = "a test"

read_without_our_code = runpy.run_path(str(READER))["totals"]


def answers(name):
    """For each checkpoint: what `summary`, and some queries, gave when the ledger was frozen."""
    return [json.loads(line) for line in (FROZEN / f"{name}.jsonl").read_text().splitlines()]


def assert_gives(ledger, answer):
    point = ("--checkpoint", answer["summary"]["checkpoint"])
    assert answer["summary"].items() <= run("summary", ledger, "--json", *point).json.items()
    for sql, rows in answer["queries"].items():
        assert query(ledger, sql, *point) == rows


def release(ledger, folder, edition, award_id):
    """A release of one new award that suits any of the frozen feeds, and the options that load it."""
    state = ledger.state()
    feed, header = state.feed, state.in_order()[-1].header
    if not feed.manifest:
        row = dict.fromkeys(header, "") | dict.fromkeys(feed.key_columns, award_id) | {feed.columns.obligated: "7.00"}
        return plain_file(folder, award_id, [row]), {"edition": edition, "accept_schema": WHY}
    schema = json.dumps({"columns": header}).encode()
    declared = {"schema": "1", "made": f"{edition}T06:00:00Z", "health": "ok", "dataset": "awards"}
    rows = [award(award_id, "7.00", label="new")]
    path = manifested(folder / award_id, edition, rows, schema_sha256=hashlib.sha256(schema).hexdigest(), **declared)
    (path / "schema.json").write_bytes(schema)
    return path, {"pins": folder / award_id / "pins.toml"}


def commit_each_kind(ledger, folder):
    def load(verb, edition, award_id, **options):
        path, needed = release(ledger, folder, edition, award_id)
        verb(path, accept_truncated=f"only {award_id}", **needed, **options)

    load(ledger.append, "2026-04-02", "N1", accept_gap=WHY)
    load(ledger.backfill, "2026-04-01", "N2", reason=WHY)
    load(ledger.backfill, "2026-04-01", "N2", reason=WHY, closes_gap=True)
    with pytest.raises(errors.Quarantined):
        load(ledger.append, "2026-04-02", "N3")
    ledger.withdraw("2026-04-02", reason=WHY, quarantined=True)
    ledger.restore(history_version=1, reason=WHY)
    ledger.correct_feed(replace(ledger.state().feed, caveats=("A new caveat.",)), reason=WHY)
    load(ledger.backfill, "2026-01-01", "N4", reason=WHY)
    newest_frozen = max(each.edition for each in ledger.history().releases if each.edition < "2026-04")
    load(ledger.replace, newest_frozen, "N5", reason=WHY)
    ledger.withdraw(ledger.history().releases[1].edition, reason=WHY)
    load_transactions(ledger, download(folder, "2026-04-03", [action("N1")]))


def test_every_released_format_has_a_frozen_ledger():
    assert {name.split("/")[0] for name in LEDGERS} == {f"format-{number + 1}" for number in range(RELEASED)}
    assert FORMAT in (RELEASED, RELEASED + 1)


@pytest.mark.parametrize(
    "name", slow_except(LEDGERS, "format-1/plain", "format-1/manifested", "format-2/lists", "format-3/committed")
)
def test_a_frozen_ledger_verifies_and_gives_its_last_answers(name):
    run("verify", FROZEN / name, "--deep", "--head", answers(name)[-1]["summary"]["head"])
    assert len(run("log", FROZEN / name, "--json").json) == len(answers(name))
    assert_gives(FROZEN / name, answers(name)[-1])


@pytest.mark.parametrize("name", slow_except(LEDGERS, "format-1/plain"))
def test_a_frozen_ledger_takes_each_kind_of_commit_and_keeps_its_answers_at_every_checkpoint(name, tmp_path):
    folder, frozen = shutil.copytree(FROZEN / name, tmp_path / "ledger"), answers(name)
    ledger = Ledger(folder)
    commit_each_kind(ledger, tmp_path / "in")
    added = ledger.entries()[len(frozen) :]
    assert {type(entry.event) for entry in added} == set(get_args(Event)) - {Created}
    assert {entry.format for entry in added} == {FORMAT}

    run("verify", folder, "--deep", "--head", frozen[-1]["summary"]["head"])
    assert read_without_our_code(folder).items() <= run("summary", folder, "--json").json.items()
    for answer in frozen:
        assert_gives(folder, answer)


def test_the_release_of_format_2_refuses_format_3_by_its_version(tmp_path):
    source = subprocess.run(["git", "-C", ROOT, "archive", "0ec0985", "ledger", "projections"], capture_output=True)
    if source.returncode:
        pytest.skip("this checkout lacks the commit of 0.2.0")
    with tarfile.open(fileobj=io.BytesIO(source.stdout)) as archive:
        archive.extractall(tmp_path / "old", filter="data")
    old = [sys.executable, "-c", "from projections.cli.main import main; main()"]  # imports from the working folder
    file = plain_file(tmp_path, "2026-04-01", [award("A")])
    for name, first_entry in {"revised": 0, "continued": 10}.items():
        ledger = shutil.copytree(FROZEN / "format-3" / name, tmp_path / name)
        result = subprocess.run([*old, "append", ledger, file], cwd=tmp_path / "old", capture_output=True, text=True)
        assert result.returncode == 1
        assert (
            f"{first_entry:020}.json is in ledger format 3, and this award-ledger reads up to format 2" in result.stderr
        )
        assert files_in(ledger) == files_in(FROZEN / "format-3" / name)


@pytest.mark.parametrize("name", LEDGERS)
def test_a_reader_with_none_of_our_code_agrees(name):
    assert not re.search(r"^(from|import) (ledger|projections)", READER.read_text(), re.M)
    for checkpoint, answer in enumerate(answers(name)):
        found = read_without_our_code(FROZEN / name, checkpoint)
        assert found == {key: answer["summary"][key] for key in ("editions", "awards", "obligated_latest", *found)}


@pytest.mark.parametrize(
    ("example", "amounts", "total"),
    [("$1,234.56", ["$1,000", "($2.50)", "-$1", "1,23"], "996.50"), ("1.234,56 €", ["1.000,5 €", "7"], "1007.50")],
)
def test_that_reader_knows_whole_lists_and_formatted_amounts(tmp_path, example, amounts, total):
    feed = f'releases = "snapshot"\n{PLAIN.read_text()}\n[values]\namount_format = "{example}"\n'
    (tmp_path / "feed.toml").write_text(feed)
    ledger = Ledger.init(tmp_path / "ledger", tmp_path / "feed.toml")
    rows = [award(f"A{number}", amount) for number, amount in enumerate(amounts)]
    ledger.append(plain_file(tmp_path, "2026-01-01", [*rows, award("gone")]), plain_file(tmp_path, "2026-01-02", rows))
    expected = {"editions": 2, "awards": len(rows), "obligated_latest": total}
    assert json.loads(subprocess.check_output([sys.executable, READER, ledger.url, "2"])) == expected
    assert expected.items() <= run("summary", ledger.url, "--json").json.items()


def test_a_frozen_ledger_still_hashes_its_awards_the_same(tmp_path):
    ledger = Ledger(shutil.copytree(FROZEN / "format-1" / "plain", tmp_path / "ledger"))
    same = award("A", "+027500.0", note="CAFÉ\r\n東京", Edition="2", added="y")
    (outcome,) = ledger.append(plain_file(tmp_path, "2026-04-01", [same]))
    assert outcome.labels.unchanged == 1


def test_a_frozen_ledger_still_checks_the_publishers_labels(tmp_path):
    ledger = Ledger(shutil.copytree(FROZEN / "format-1" / "manifested", tmp_path / "ledger"))
    same = manifested(tmp_path, "2026-04-01", [award("A", "7.00", label="unchanged")])
    assert ledger.append(same, pins=tmp_path / "pins.toml")[0].labels.disagreements == 0
