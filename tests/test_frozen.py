"""A ledger stored by a release opens, whole, in every later one. Nothing under tests/frozen is ever changed."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ledger.api import Ledger
from ledger.log.entry import FORMAT
from tests.support.command import query, run
from tests.support.releases import PLAIN, award, manifested, plain_file

RELEASED = 2  # the newest format that a release has written. Freeze a ledger of the next before releasing it.
FROZEN = Path(__file__).parent / "frozen"
READER = FROZEN.parent.parent / "scripts" / "read_ledger.py"
LEDGERS = sorted(str(path.parent.relative_to(FROZEN)) for path in FROZEN.glob("format-*/*/log"))


def answers(name):
    """For each checkpoint: what `summary`, and some queries, gave when the ledger was frozen."""
    return [json.loads(line) for line in (FROZEN / f"{name}.jsonl").read_text().splitlines()]


def test_every_released_format_has_a_frozen_ledger():
    assert {Path(name).parent.name for name in LEDGERS} == {f"format-{number + 1}" for number in range(RELEASED)}
    assert FORMAT in (RELEASED, RELEASED + 1)


@pytest.mark.parametrize("name", LEDGERS)
def test_a_frozen_ledger_gives_its_answers_at_every_checkpoint(name):
    run("verify", FROZEN / name, "--deep", "--head", answers(name)[-1]["summary"]["head"])
    assert len(run("log", FROZEN / name, "--json").json) == len(answers(name))
    for checkpoint, answer in enumerate(answers(name)):
        assert (
            answer["summary"].items()
            <= run("summary", FROZEN / name, "--json", "--checkpoint", checkpoint).json.items()
        )
        for sql, rows in answer["queries"].items():
            assert query(FROZEN / name, sql, "--checkpoint", checkpoint) == rows


@pytest.mark.parametrize("name", LEDGERS)
def test_a_reader_with_none_of_our_code_agrees(name):
    assert not re.search(r"^(from|import) (ledger|projections)", READER.read_text(), re.M)
    for checkpoint, answer in enumerate(answers(name)):
        found = json.loads(subprocess.check_output([sys.executable, READER, FROZEN / name, str(checkpoint)]))
        assert found == {key: answer["summary"][key] for key in ("editions", "awards", "obligated_latest")}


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
    assert json.loads(subprocess.check_output([sys.executable, READER, ledger.url])) == expected
    assert expected.items() <= run("summary", ledger.url, "--json").json.items()


def test_a_frozen_ledger_still_hashes_its_awards_the_same(tmp_path):
    ledger = Ledger(shutil.copytree(FROZEN / "format-1" / "plain", tmp_path / "ledger"))
    same = award("A", "+027500.0", note="CAFÉ\r\n東京", Edition="2", added="y")
    (outcome,) = ledger.append(plain_file(tmp_path, "2026-04-01", [same]))
    assert outcome.labels.unchanged == 1


def test_a_frozen_ledger_still_checks_labels_and_takes_revisions(tmp_path):
    ledger = Ledger(shutil.copytree(FROZEN / "format-1" / "manifested", tmp_path / "ledger"))
    release = manifested(tmp_path, "2026-04-01", [award("A", "7.00", label="unchanged")])
    assert ledger.append(release, pins=tmp_path / "pins.toml")[0].labels.disagreements == 0
    ledger.restore(history_version=1, reason="a test")
    assert ledger.verify(deep=True).ok
