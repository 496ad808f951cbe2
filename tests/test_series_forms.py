"""Series in the forms in which people keep them, each with its right answer."""

import json
import runpy

import pytest

from tests.support.command import assert_figures, query, run
from tests.support.paths import SCRIPTS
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


def test_names_that_differ_in_case_or_punctuation_are_one_supplier(samples, tmp_path):
    folder = samples / "series" / "name-case-punctuation"
    ledger = drafted(tmp_path, folder)
    run("append", ledger, folder)
    assert query(ledger, "SELECT award_id FROM changes WHERE 'supplier_changed' IN signals") == [{"award_id": "C-3"}]


def test_amounts_with_exponents_count_exactly_or_are_refused_with_the_setting(tmp_path):
    amounts = ["1.0E7", "1.234567891E7", "-2.5e+08", "1e+16", "1.2345678912E7", "9.50"]  # the fifth is past the cents
    file = tmp_path / "list-2026-01-01.json"
    file.write_text("\n".join(f'{{"id": "A-{at}", "amount": {each}}}' for at, each in enumerate(amounts)))
    ledger = drafted(tmp_path, file)
    run("append", ledger, file)
    total = "9999999772345688.41"
    assert_figures(ledger, {"obligated_latest": total})
    assert runpy.run_path(str(SCRIPTS / "read_ledger.py"))["totals"](ledger)["obligated_latest"] == total
    assert [row["amount"] for row in query(ledger, "FROM latest_observed ORDER BY award_id")] == amounts

    (tmp_path / "feed.toml").write_text('columns = { award_id = "id", obligated = "amount" }')
    run("init", tmp_path / "plain", "--feed", tmp_path / "feed.toml")
    assert "'1.23456E3'" in run("append", tmp_path / "plain", file, "--edition", "2026-01-01", expect=1).err


def test_the_advice_for_a_csv_amount_with_an_exponent_gets_it_counted(tmp_path):
    ledger, feed, file = tmp_path / "ledger", tmp_path / "feed.toml", tmp_path / "list.csv"
    file.write_text("id,amount\nA-1,1.25E+03\nB-2,7\n")
    roles = 'columns = { award_id = "id", obligated = "amount" }\n'
    feed.write_text(roles)
    run("init", ledger, "--feed", feed)
    advice = run("append", ledger, file, "--edition", "2026-01-01", expect=1).err
    assert "`values.verbatim` and set `values.amount_format` to '1.23456E3'" in advice

    feed.write_text(roles + 'values = { verbatim = ["amount"], amount_format = "1.23456E3" }')
    run("feed", "correct", ledger, "--feed", feed, "--reason", "exponents")
    run("append", ledger, file, "--edition", "2026-01-01")
    assert_figures(ledger, {"obligated_latest": "1257.00"})


def test_a_second_list_is_told_and_a_renamed_one_takes_an_alias(tmp_path):
    awards = [{"id": "A-1", "amount": 5}, {"id": "B-2", "amount": 7}]
    (tmp_path / "list-2026-01-01.json").write_text(json.dumps({"results": awards}))
    (tmp_path / "list-2026-01-02.json").write_text(json.dumps({"leases": awards[:1], "data": awards}))
    ledger, feed = drafted(tmp_path, tmp_path), tmp_path / "feed.toml"
    assert 'CHECK: Only this list is read. Passed over "leases"' in feed.read_text()
    files = sorted(tmp_path.glob("*.json"))
    assert "`[aliases]`" in run("append", ledger, *files, expect=1).err
    feed.write_text(feed.read_text() + '\n[aliases]\nresults = "data"')
    run("feed", "correct", ledger, "--feed", feed, "--reason", "renamed")
    run("append", ledger, *files)
    assert_figures(ledger, {"editions": 2, "obligated_latest": "12.00"})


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
