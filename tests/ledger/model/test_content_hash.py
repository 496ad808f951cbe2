"""The ledger's own content hash is a stored format."""

import hashlib
import itertools

import pytest

from tests.support.command import query, run
from tests.support.releases import PLAIN, award

VALUES = '[values]\namounts = ["fee"]\ndate_only = ["modified"]\nbookkeeping = ["fetched"]'


@pytest.mark.parametrize(
    ("setting", "count", "note"), [("hash_recipe = 1", "012.00", "Café\xa0\n東京\n"), ("", "012", "Café東京")]
)
def test_the_hash_is_the_documented_one(desk_for, setting, count, note):
    desk = desk_for(more=f"{VALUES}\n{setting}")
    desk.append(
        "id,amount,supplier,Note  Two,fee,modified,fetched,count\n"
        'A,+055000.5,,"Café\xa0\r\n東京\r",1e3,2026-01-05 09:30:00+00,today,012.00\n'.encode()
    )
    # amount, count, fee, id, modified, note two, supplier
    fields = ["55000.50", count, "1e3", "A", "2026-01-05", note, ""]
    expected = hashlib.sha256(b"\xff".join(field.encode() for field in fields)).hexdigest()
    assert query(desk.ledger.url, "SELECT content_hash FROM memberships") == [{"content_hash": expected}]


def test_a_feed_that_names_no_recipe_leaves_the_ledger_its_own(desk_for):
    for desk, recipe in (desk_for(), 2), (desk_for(more="[values]\nhash_recipe = 1"), 1):
        assert "Nothing changed" in run("init", desk.ledger.url, "--feed", PLAIN).out
        assert desk.ledger.correct_feed(PLAIN, reason="same")[0].status == "unchanged"
        assert f"hash_recipe = {recipe}" in desk.ledger.show_feed()


@pytest.mark.parametrize(
    ("column", "one", "other", "is_update"),
    [
        ("amount", "55000", "55000.00", False),
        ("amount", "-0.0", "0", False),
        ("amount", "+" + "0" * 80 + "5.5", "5.50", False),
        ("fee", "7", "7.0", False),
        ("modified", "2026-01-05", "2026-01-05 09:30:00+00", False),
        ("modified", "2026-01-05T08:00:00", "2026-01-05 09:30:00", False),
        ("note", "a\nb", "a\r\nb", False),
        ("note", "North west", " Northwest\u2003", False),
        ("note", "-12", "-12.0", False),
        ("note", "1.5", "1.50", True),
        ("note", "v1", "v1.0", True),
        ("fetched", "Monday", "Tuesday", False),
        ("amount", "90071992547409.93", "90071992547409.92", True),
        ("amount", "9" * 36 + ".99", "9" * 36 + ".98", True),
        ("amount", "1.005", "1.01", True),
        ("amount", "1e3", "1000", True),
        ("amount", "", "0", True),
        ("modified", "2026-01-05", "2026-01-06 00:00:00", True),
        ("note", "007", "7", True),
        ("note", "", "null", True),
        ("note", "a", "A", True),
    ],
)
def test_meaning_makes_an_update_and_spelling_does_not(desk_for, column, one, other, is_update):
    desk, row = desk_for(more=VALUES), award("A", fee="", modified="", fetched="")
    desk.append([row | {column: one}])
    assert desk.append([row | {column: other}]) == (0, not is_update, is_update)


def test_text_cannot_move_between_fields_unnoticed(desk):
    texts = ["", "a", "aa", ",", "\0", "\x1f", "ÿ", '"', "a,", "aÿ"]
    pairs = [*itertools.product(texts, repeat=2)]
    by_text = {}
    for note, supplier in pairs:
        by_text.setdefault(note + supplier, []).append((note, supplier))
    moved = [group for group in by_text.values() if len(group) > 1]
    for side, labels in enumerate([(len(moved), 0, 0), (0, 0, len(moved))]):
        rows = [award(f"A{n}", note=group[side][0], supplier=group[side][1]) for n, group in enumerate(moved)]
        assert desk.append(rows) == labels


def test_a_column_added_later_is_compared_from_then_on(desk):
    desk.append([award("A")])
    later = desk.file([award("A", extra="x")])
    desk.refuses(later, "it adds 'extra'")
    assert "1 unchanged" in run("append", desk.ledger.url, later, "--accept-schema", "new").out
    assert desk.append([award("A", extra="y")]) == (0, 0, 1)
    assert query(desk.ledger.url, "SELECT extra FROM latest_observed") == [{"extra": "y"}]


def test_a_dropped_column_updates_nothing(desk):
    desk.append([award("A"), award("B", note="x")])
    assert desk.append(b"id,amount,supplier\nA,1,S1\nB,1,S1\n", accept_schema="gone") == (0, 2, 0)


def test_a_real_download_is_unchanged_by_timestamps_column_order_and_trailing_zeros(desk_for, real_rows):
    header, rows = real_rows
    desk, then = desk_for("usaspending"), [dict(zip(header, row, strict=True)) for row in rows[:50]]
    now = [dict(reversed(row.items())) for row in then]
    for row in then:
        row["last_modified_date"] = row["last_modified_date"][:10]
        row["total_obligated_amount"] = row["total_obligated_amount"].removesuffix(".00")
    desk.append(then, edition="2026-01-01T00:00:00")
    assert desk.append(now, edition="2026-01-02T00:00:00") == (0, 50, 0)
