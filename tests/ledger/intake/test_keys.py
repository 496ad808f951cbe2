"""Rows with no key of their own, keys that are spelt in another way, and rows that are a second header."""

import pytest

from tests.support.command import query
from tests.support.releases import award

KEEPING = ("[files]", 'releases = "snapshot"\nkeys = { repeated = "keep", placeholders = ["N/A"] }\n[files]')


def ids(desk):
    return sorted(row["award_id"] for row in query(desk.ledger.url, "SELECT award_id FROM latest_observed"))


def test_ids_do_not_depend_on_chunks_or_on_the_order_of_rows(desk_for, monkeypatch):
    desk = desk_for(swap=KEEPING)
    rows = [award(*each) for each in (("A", "1"), ("B", "3"), ("", "9"), ("n/a", "20"), ("A", "50"), ("B", "3.0"))] * 2
    assert desk.append(rows) == (7, 0, 0)
    assert [each.partition("(")[0] for each in ids(desk)] == ["", "", "A ", "A ", "B", "n/a ", "n/a "]
    monkeypatch.setattr("ledger.model.limits.CHUNK_BYTES", 16)
    assert desk.append(rows[::-1]) == (0, 7, 0)
    assert [(each.repeated_rows, each.unmatched_rows) for each in desk.ledger.history().releases] == [(5, 6)] * 2


def test_unmatched_rows_that_change_are_not_missing_but_those_that_go_are(desk_for):
    desk = desk_for(swap=KEEPING)
    desk.append([award("A"), *[award("N/A", "5")] * 9])
    assert desk.append([award("A"), *[award("N/A", "6")] * 9]) == (9, 1, 0)
    desk.refuses([award("A"), award("N/A", "6")], "lacks 8 of the 10 awards .* probably truncated")


def test_a_publishers_labels_do_not_stop_unmatched_rows(desk_for):
    desk = desk_for(swap=KEEPING)
    feed = desk.folder / "feed.toml"
    feed.write_text(feed.read_text().replace("[columns]", '[columns]\nchange_type = "label"'))
    desk.ledger.correct_feed(feed, reason="a test")
    desk.append([award("A", "1", label="new"), award("A", "5", label="new")])
    assert desk.append([award("A", "1", label="unchanged"), award("A", "6", label="updated")]) == (1, 1, 0)
    assert desk.append([award("A", "1", label="unchanged")]) == (1, 0, 0)


def test_a_window_refuses_a_placeholder_and_is_not_told_to_keep_it(desk_for):
    desk = desk_for(swap=("[files]", 'releases = "window"\nkeys.placeholders = ["N/A"]\n[files]'))
    assert "keep" not in desk.refuses([award("A"), award("N/A")], "row 3.*the award key is a placeholder")


@pytest.mark.parametrize(("old", "new"), [("AB1", "ab1"), ("ab1", "Ab1"), ("12", "12.0"), ("12.0", "12")])
def test_a_respelt_key_is_noticed_in_a_window_however_long_ago_it_was_seen(desk, old, new):
    desk.append([award(old)])
    desk.append([award("C")])
    desk.refuses([award(new)], f"'{old}' is now '{new}'")
    assert desk.append([award(old), award(new)]) == (1, 1, 0)  # side by side, they are two awards


@pytest.mark.parametrize("row", ["varchar(20),decimal(12),text", ",USD,", "---,---,---", "numéro,montant,fournisseur"])
def test_a_second_header_is_named(desk_for, row):
    desk_for(swap=KEEPING).refuses(f"id,amount,supplier\n{row}\nA1,5,S\n".encode(), "row 2.* a second header row")


def test_a_column_that_becomes_bookkeeping_makes_repeats_of_unmatched_rows(desk_for):
    desk = desk_for(swap=KEEPING)
    desk.append([award("A", note="page 1"), award("A", note="page 2")])
    feed = desk.folder / "feed.toml"
    feed.write_text(feed.read_text() + '[values]\nbookkeeping = ["note"]')
    desk.ledger.correct_feed(feed, reason="a test")
    assert ids(desk) == ["A"]
