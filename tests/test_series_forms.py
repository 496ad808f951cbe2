"""Series in the forms in which people keep them, each with its right answer."""

import json

import pytest

from tests.support.command import assert_figures, query, run
from tests.support.repository import Repository


def drafted(folder, *source):
    (folder / "feed.toml").write_text(run("feed", "draft", *source, "--releases", "snapshot").out)
    run("init", folder / "ledger", "--feed", folder / "feed.toml")
    return folder / "ledger"


def test_an_array_through_git(samples, tmp_path):
    repository = Repository(tmp_path / "theirs", "list.json")
    for file in sorted((samples / "series" / "json-array").iterdir()):
        repository.commit(file.stem[-10:], file.read_bytes())
    source = "list.json", "--git", repository.folder
    ledger = drafted(tmp_path, *source, "--column", "award_id=piid", "--column", "obligated=amount")
    run("append", ledger, *source)
    totals = query(ledger, "SELECT edition, obligated_latest::VARCHAR FROM running_totals ORDER BY edition")
    assert [tuple(row.values()) for row in totals] == [
        ("2026-01-01T00:00:00", "480400.00"),
        ("2026-01-02T00:00:00", "470400.50"),
    ]
    assert query(ledger, "SELECT signals FROM changes WHERE edition > '2026-01-02'") == [{"signals": ["cut"]}]


def test_wrapped_records(samples, tmp_path):
    folder = samples / "series" / "json-wrapped"
    ledger = drafted(tmp_path, folder, "--column", "obligated=amount")
    run("append", ledger, folder)
    assert_figures(ledger, {"awards": 2, "obligated_latest": "100.00"})


@pytest.mark.parametrize(("name", "cause"), [("no-header", "has no header"), ("backslash-quotes", "with a backslash")])
def test_a_refusal_names_its_cause(samples, tmp_path, name, cause):
    [file] = (samples / "series" / name).iterdir()
    assert cause in run("feed", "draft", file, expect=1).err
    (tmp_path / "feed.toml").write_text('columns.award_id = "id"')
    run("init", tmp_path / "ledger", "--feed", tmp_path / "feed.toml")
    assert cause in run("append", tmp_path / "ledger", file, "--edition", "2026-01-01", expect=1).err


HHS = """
releases = "snapshot"
editions = "time"
keys.repeated = "keep"
columns = { award_id = ["FAIN", "Award Number"], obligated = "Total Amount Obligated" }
values = { amount_format = "$1,234.56", bookkeeping = ["page"] }
aliases = { "Obligation Document Numbers" = "Award Number", OPDIV = "Awarding Office", Country = "Recipient Country" }
"""


def test_the_whole_list_of_terminated_grants_through_git(samples, tmp_path):
    repository, ledger = Repository(tmp_path / "theirs"), tmp_path / "ledger"
    expected, before = json.loads((samples / "series" / "hhs-terminations.json").read_text()), None
    for file in sorted((samples / "series" / "hhs-terminations").iterdir()):
        repository.commit(file.stem[-10:], file.read_bytes(), "--allow-empty")
        if file.read_bytes() == before:  # git has no version for that day
            del expected[file.stem[-10:]]
        before = file.read_bytes()
    (tmp_path / "feed.toml").write_text(HHS)
    run("init", ledger, "--feed", tmp_path / "feed.toml")
    append = "append", ledger, repository.path, "--git", repository.folder
    assert "2026-02-21T00:00:00 is quarantined" in run(*append, expect=1).err
    run(*append, "--accept-truncated", "new award numbers", "--accept-schema", "no amounts")

    figures = "edition[:10] AS day, awards, coalesce(obligated_latest, 0)::VARCHAR AS obligated_latest, unmatched"
    found = {row.pop("day"): row for row in query(ledger, f"SELECT {figures} FROM running_totals")}
    assert found == expected
