"""Lists as people keep them load through an unedited draft, with their right totals."""

import tomllib

import pytest

from ledger import Ledger
from tests.support.command import assert_figures, query, run

WHOLE = ("--releases", "snapshot")


def lists(tmp_path, *texts):
    (folder := tmp_path / "lists").mkdir()
    for day, text in enumerate(texts, start=1):
        (folder / f"list-2026-01-0{day}.csv").write_text(text)
    return folder


def load(tmp_path, folder, *options):
    """Returns the ledger, the drafted settings, and what the draft asked."""
    drafted, feed, ledger = run("feed", "draft", folder, *options), tmp_path / "feed.toml", tmp_path / "ledger"
    feed.write_text(drafted.out, encoding="utf-8")
    run("init", ledger, "--feed", feed)
    run("append", ledger, folder)
    return ledger, tomllib.loads(drafted.out), drafted.err


@pytest.mark.parametrize(
    ("series", "key", "figures"),
    [
        ("counter-columns", "contract_id", {"awards": 4, "new": 4, "unchanged": 3, "updated": 0}),
        ("long-footer", "Award ID", {"awards": 3, "obligated_latest": "1281086.00"}),
        ("draft-gaps", ["FAIN", "Award Number"], {"awards": 4, "suppliers": 2, "obligated_latest": "525010.00"}),
        ("placeholder-key", "piid", {"awards": 5, "unmatched": 4, "obligated_latest": "3331290357.00"}),
        ("renamed-amount", "id", {"updated": 1, "obligated_latest": "110.00"}),
    ],
)
def test_a_series_loads_as_drafted(tmp_path, samples, series, key, figures):
    ledger, feed, _ = load(tmp_path, samples / "series" / series, *WHOLE)
    assert feed["columns"]["award_id"] == key
    assert_figures(ledger, figures)


def test_a_key_that_nearly_holds_is_taken_only_for_a_whole_list(tmp_path):
    rows = "A1,May,1\nB2,May,2\nC3,May,4\nC3,June,8\nD4,May,16\nN/A,May,32\n"
    folder = lists(tmp_path, f"contract_no,signed,amount\n{rows}")
    asked = run("feed", "draft", folder).err
    assert "MISSING columns.award_id" in asked
    assert '"contract_no" has a placeholder in some rows (1 of 6) and repeats within a list (2 of 6)' in asked
    assert '"contract_no" with "signed" has a placeholder in some rows (1 of 6).' in asked
    ledger, feed, _ = load(tmp_path, folder, *WHOLE)
    assert feed["keys"] == {"repeated": "keep", "placeholders": ["N/A"]}
    assert_figures(ledger, {"awards": 6, "unmatched": 3, "obligated_latest": "63.00"})


def test_a_key_that_follows_awards_beats_one_that_is_made_anew_for_each_list(tmp_path):
    folder = lists(tmp_path, "id,piid,line_no\nx1,A1,4\nx2,B2,5\n", "id,piid,line_no\nx3,A1,4\nx4,C3,5\n")
    assert tomllib.loads(Ledger.draft_feed(folder).text)["columns"]["award_id"] == "piid"


@pytest.mark.parametrize(
    "options", [["--column=award_id=lot", "--column=award_id=site"], ["--column=award_id=lot,site"]]
)
def test_a_key_of_several_columns_can_be_given(tmp_path, options):
    ledger, _, _ = load(tmp_path, lists(tmp_path, "lot,site,amount\na,x,1\na,y,2\nb,x,4\n"), *options)
    assert [row["award_id"] for row in query(ledger, "FROM latest_observed ORDER BY 1")] == ["a|x", "a|y", "b|x"]


@pytest.mark.parametrize("faulty", ["", "<html>Bad Gateway</html>", "Bad Gateway\nnginx\n", 'id,amount\nA1,1\nA1,"2'])
def test_one_faulty_version_does_not_stop_the_draft(tmp_path, faulty):
    drafted = run("feed", "draft", lists(tmp_path, "id,amount\nA1,1\nB2,2\n", faulty))
    assert tomllib.loads(drafted.out)["columns"] == {"award_id": "id", "obligated": "amount"}
    assert "Passed over a file: list-2026-01-02.csv" in drafted.err


def test_json_under_a_comment_is_not_taken_for_csv(tmp_path):
    (file := tmp_path / "list.json").write_text('// exported\n[{"id": "A1", "amount": 1}]')
    assert "not valid JSON at line 1" in run("feed", "draft", file, expect=1).err


def test_a_file_of_actions_with_its_key_given_adds_up_the_actions(tmp_path):
    header = (
        "contract_transaction_unique_key,contract_award_unique_key,federal_action_obligation,total_dollars_obligated"
    )
    folder = lists(tmp_path, f"{header}\nT1,CONT_AWD_A,10,15\nT2,CONT_AWD_A,5,15\n")
    ledger, _, _ = load(tmp_path, folder, "--column=award_id=contract_transaction_unique_key")
    assert_figures(ledger, {"awards": 2, "obligated_latest": "15.00"})


def test_another_column_in_the_same_place_is_no_alias(tmp_path):
    folder = lists(tmp_path, "id,savings\nA1,5\nB2,6\n", "id,status\nA1,open\nB2,shut\n")
    assert "aliases" not in tomllib.loads(Ledger.draft_feed(folder).text)


def test_a_list_is_told_in_its_own_words(tmp_path):
    text = 'id,Company Name,Claimed Savings\nA1,"Acme, Inc.",5\nB2,ACME INC,6\n'
    ledger, _, _ = load(tmp_path, lists(tmp_path, text, text.replace("6", "7")), *WHOLE)
    assert_figures(ledger, {"suppliers": 1, "memberships": 4, "obligated_latest": "12.00"})
    told = run("summary", ledger).out + run("suppliers", ledger).out
    assert "2 lists" in told
    assert told.count("claimed savings") == 3
    assert not [word for word in ("membership", "content state", "double", "obligat") if word in told.lower()]
