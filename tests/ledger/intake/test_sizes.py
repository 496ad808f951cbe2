"""Large files read as small ones do, and input past a limit is refused."""

import os
import random
import struct

import pytest
import s3fs

from ledger.intake.reading import csv_table
from ledger.intake.reading.forms import open_tables
from ledger.model import limits
from ledger.model.events import Faulty
from ledger.model.feeds.feed import Feed, Roles
from tests.support.command import query
from tests.support.releases import award
from tests.support.sheets import CLEAN, saved


def read(path, data):
    path.write_bytes(data)
    chunks = [*open_tables([("file.csv", path)], Feed(columns=Roles(award_id="k")))[0].chunks()]
    rows = [[value or "" for value in row.values()] for chunk in chunks for row in chunk.table.to_pylist()]
    assert [number for chunk in chunks for number in chunk.rows] == [*range(2, len(rows) + 2)]
    return rows


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("inches", [False, True])
def test_rows_are_the_same_wherever_a_chunk_ends(tmp_path, monkeypatch, line_end, inches):
    chance, pieces = random.Random(4), ["a", "é", '"', ",", "\n", "\r\n", " "]
    rows = [[f"K{n}", *("".join(chance.choices(pieces, k=chance.randrange(5))) for _ in "ab")] for n in range(30)]
    lines = [saved([row], lineterminator="\r\n")[:-2] + line_end.encode() for row in [["k", "a", "b"], *rows]]
    if inches:
        lines = [line.replace(b"K1", b'K1"') for line in lines]
        rows = [[row[0].replace("K1", 'K1"'), *row[1:]] for row in rows]
    monkeypatch.setattr(csv_table, "_BLOCK", 16)
    for size in range(32, 56):
        monkeypatch.setattr(limits, "CHUNK_BYTES", size)
        assert read(tmp_path / "file", b"".join(lines)) == rows


def test_an_open_quote_is_found_wherever_a_chunk_ends(tmp_path, monkeypatch):
    data = b"k,a\n" + b"K,x\n" * 9 + b'K,"x\n' + b"K,x\n" * 9 + b'K,"x"\n' * 9
    for size in range(8, 80):
        monkeypatch.setattr(limits, "CHUNK_BYTES", size)
        with pytest.raises(Faulty, match=r"row 11 .*quote"):
            read(tmp_path / "file", data)


def test_a_release_of_several_segments_is_read_and_checked_as_one(desk, monkeypatch):
    rows = [award(f"A{n}", f"{n}.50", note=f'line {n}\r\nof "many", {"x" * 40}', day="") for n in range(3_000)]
    rows[-5:] = [row | {"day": "2026-01-05"} for row in rows[-5:]]
    assert desk.append(rows) == (3_000, 0, 0)
    monkeypatch.setattr(limits, "CHUNK_BYTES", 100_000)
    assert desk.append(rows[::-1]) == (0, 3_000, 0)
    whole, pieced = desk.ledger.state().in_order()
    assert (len(whole.segments), len(pieced.segments)) == (1, 3)
    assert whole.spellings == pieced.spellings
    assert query(desk.ledger.url, "SELECT sum(obligated) AS total FROM latest_observed") == [{"total": "4500000.00"}]
    desk.refuses([*rows, rows[1] | {"amount": "0"}], "'A1' occurs twice, in rows 3 and 3,002")
    assert desk.append([*rows, rows[1]]) == (0, 3_000, 0)
    desk.refuses([*rows, award("", day="")], "row 3,002, column 'id'")


@pytest.mark.parametrize("past", [0, 1])
def test_the_limits_on_columns_and_fields_are_exact(desk_for, past):
    wide = [award("A", **{f"c{n}": "" for n in range(limits.COLUMNS - 4 + past)})]
    long = [award("A", note="x" * (limits.FIELD_BYTES + past))]
    for rows, cause in [(wide, "2,001 columns, past the limit of 2,000"), (long, "row 2, column 'note'.* the limit")]:
        if past:
            assert len(desk_for().refuses(rows, cause)) < 1000
        else:
            assert desk_for().append(rows) == (1, 0, 0)


def test_a_row_past_the_limit_is_refused(desk):
    fields = {f"c{n}": "x" * limits.FIELD_BYTES for n in range(limits.ROW_BYTES // limits.FIELD_BYTES)}
    desk.refuses([award("A", **fields)], "row 2 is past the limit of 8,388,608 bytes a row")


def test_a_row_that_outgrows_a_chunk_is_refused(desk, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_BYTES", 1000)
    desk.refuses([award("A"), award("B", note="x\n" * 1000)], "row 3 is past the limit")


def test_a_header_past_the_limit_is_refused(desk):
    desk.refuses([award("A", **{"x" * limits.HEADER_BYTES: ""})], "header .* past the limit of 1,048,576 bytes")


def test_a_file_past_the_limit_is_refused_unread(desk, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", limits.MIB)
    file = desk.file(CLEAN)
    os.truncate(file, limits.FILE_BYTES + 1)
    desk.refuses(file, "has 1,048,577 bytes, past the limit of 1,048,576")


def test_a_remote_file_is_refused_as_it_passes_the_limit(desk, s3, monkeypatch):
    url = f"s3://{s3.bucket}/awards_2026-01-10.csv"
    s3fs.S3FileSystem(skip_instance_cache=True).pipe(url, CLEAN)
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    desk.refuses(url, "larger than the limit of 100 bytes")


def test_a_zip_that_unzips_past_the_limit_is_refused_unread(desk, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", limits.MIB)
    desk.refuses(desk.zip({"awards_2026-01-10.csv": bytes(limits.MIB + 1)}), "unzips to 1,048,577 bytes, past the")


def test_a_zip_cannot_unzip_to_more_than_it_declares(desk):
    file = desk.zip({"awards_2026-01-10.csv": CLEAN * 100})
    file.write_bytes(file.read_bytes().replace(struct.pack("<I", len(CLEAN) * 100), struct.pack("<I", len(CLEAN))))
    desk.refuses(file, "damaged")
    assert desk.ledger.state().checkpoint == 0
