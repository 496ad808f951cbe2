"""Wrong files, zips and parts."""

import random
import re
import shlex
import zipfile

import pytest

from ledger.errors import Refused
from ledger.model.feeds.toml import load_feed
from tests.support.command import run
from tests.support.releases import award, to_csv
from tests.support.sheets import ALL_NEW, CLEAN, saved

TIME = "2026-02-25_H19M04S41_1.csv"
SUMMARIES = f"Contracts_PrimeAwardSummaries_{TIME}"
EDITION = "2026-02-25T19:04:41"
WRONG = {
    f"Contracts_PrimeTransactions_{TIME}": (
        b"contract_transaction_unique_key,contract_award_unique_key\r\nT,A\r\n",
        "a contract transactions file",
    ),
    f"Assistance_PrimeAwardSummaries_{TIME}": (b"assistance_award_unique_key,award_id_fain\r\n", "an assistance file"),
    f"Contracts_Subawards_{TIME}": (b"prime_award_unique_key,subaward_number\r\n", "a subawards file"),
    "error.csv": (b'\n<!DOCTYPE html>\n<html lang="en"><title>502</title>', "an HTML page"),
    "reply.csv": (b'{"detail": "Not found"}', "a JSON object with no list"),
    "nothing.csv": (b"", "empty"),
    "blank.csv": (b"\xef\xbb\xbf\r\n", "empty"),
    "workbook.csv": (b"PK\x03\x04\x14\x00", "a zip or a spreadsheet workbook"),
}


@pytest.fixture
def parts(desk_for):
    return desk_for(swap=("{DD}.csv", "{DD}_{part}.csv"))


def written(desk, files):
    folder = desk.folder / "files"
    folder.mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def numbered(**parts):
    return {f"awards_2026-01-10_{name[1:]}.csv": to_csv(rows) for name, rows in parts.items()}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_file_is_named_as_what_it_is(desk_for, name):
    desk, (data, kind) = desk_for("usaspending"), WRONG[name]
    folder = written(desk, {name: data, SUMMARIES: data})
    desk.refuses(folder / name, f"is {kind}", edition=EDITION)
    desk.refuses(folder / SUMMARIES, f"is {kind}")
    desk.refuses(desk.zip({SUMMARIES: data}), f"is {kind}")
    for edition in (None, EDITION):
        desk.refuses(desk.zip({name: data}), f"wrong download.*{name} \\({kind}", edition=edition)


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_file_is_not_asked_for_its_edition(desk_for, name):
    desk, (data, kind) = desk_for("usaspending"), WRONG[name]
    desk.refuses(written(desk, {name: data}) / name, f"is {kind}")


def test_a_renamed_award_file_is_asked_for_its_edition(desk):
    file = written(desk, {"latest.csv": CLEAN}) / "latest.csv"
    desk.refuses(file, "does not state its edition")
    assert desk.append(file, edition="2026-01-10") == ALL_NEW


def test_the_real_transactions_file_is_named(desk_for, samples):
    (file,) = (samples / "real" / "transactions").glob("*PrimeTransactions*")
    desk_for("usaspending").refuses(file, "a contract transactions file", edition=EDITION)


@pytest.mark.parametrize(
    ("data", "what"), [(b"", "is empty"), (b"<html>", "is an HTML"), (CLEAN, "is not a zip"), (None, "cut short")]
)
def test_a_zip_that_is_none_is_named(desk, data, what):
    file = desk.zip({"awards_2026-01-10.csv": CLEAN})
    file.write_bytes(file.read_bytes()[:-30] if data is None else data)
    desk.refuses(file, f"cannot be unzipped: it .*{what}")


def test_a_zip_with_a_password_is_named(desk):
    file = desk.zip({"awards_2026-01-10.csv": CLEAN})
    data = bytearray(file.read_bytes())
    data[data.index(b"PK\x01\x02") + 8] |= 1
    file.write_bytes(data)
    desk.refuses(file, "protected by a password")


def test_a_damaged_zip_is_refused_or_gives_the_same_release(desk, sweep):
    file = desk.zip({"awards_2026-01-10.csv": CLEAN})
    desk.append(file)
    whole, chance, refusals = file.read_bytes(), random.Random(4), 0
    offsets = sweep(range(len(whole)), 100)
    for at in offsets:
        file.write_bytes(whole[:at] + bytes([whole[at] ^ chance.randrange(1, 256)]) + whole[at + 1 :])
        try:
            desk.ledger.append(file)
        except Refused:
            refusals += 1
    assert refusals > len(offsets) / 2
    assert desk.ledger.state().checkpoint == 1


@pytest.mark.parametrize("folder", ["../../", "/", "..\\..\\", "C:\\Downloads\\", "inner/"])
def test_a_name_in_a_zip_never_becomes_a_path(desk, folder):
    file = desk.zip({f"{folder}awards_2026-01-10.csv": CLEAN, "__MACOSX/._awards_2026-01-10.csv": b"\0"})
    assert desk.append(file) == ALL_NEW
    assert [each.name for each in desk.ledger.state().in_order()[0].files] == ["download.zip", "awards_2026-01-10.csv"]
    run("verify", desk.ledger.url, "--deep")


@pytest.mark.parametrize("other", ["awards_2026-01-11.csv", "copy/awards_2026-01-10.csv"])
def test_a_zip_of_two_releases_is_refused(desk, other):
    desk.refuses(desk.zip({"awards_2026-01-10.csv": CLEAN, other: CLEAN}), "holds more than one release")


def test_a_real_zip_and_its_unzipped_folder_are_one_release(desk_for, samples):
    file, desk = max((samples / "real" / "downloads").iterdir()), desk_for("usaspending")
    with zipfile.ZipFile(file) as archive:
        archive.extractall(desk.folder / "unzipped")
    desk.append(file)
    assert "already in the history" in run("append", desk.ledger.url, desk.folder / "unzipped").out


def test_parts_make_one_release_zipped_or_not(parts):
    files = numbered(**{f"p{n}": [award(f"A{n}")] for n in range(11, 0, -1)})
    assert parts.append(written(parts, files)) == (11, 0, 0)
    assert "already in the history" in run("append", parts.ledger.url, parts.zip(files)).out
    run("verify", parts.ledger.url, "--deep")


A, B, C = award("A"), award("B"), award("C")
BAD_PARTS = {
    "the first is missing": (numbered(p2=[A]), "parts must run from 1 up, but are 2"),
    "one is missing": (numbered(p1=[A], p3=[B]), "but are 1, 3"),
    "one comes twice": (numbered(p1=[A], p01=[A]), "but are 1, 1"),
    "headers differ": (numbered(p1=[A], p2=[B | {"more": ""}]), "_2.csv does not agree with .*_1.csv: it adds 'more'"),
    "a key is in two": (
        numbered(p1=[A], p2=[B, C], p3=[award("C", "2")]),
        "row 3 of \\S+_2.csv and row 2 of \\S+_3.csv",
    ),
    "a key is twice in a later one": (numbered(p1=[A], p2=[B, C, award("B", "2")]), "rows 2 and 4 of \\S+_2.csv"),
    "a later one has a fault": (numbered(p1=[A], p2=[B, award("")]), "_2.csv, row 3, column 'id'"),
}


@pytest.mark.parametrize("how", BAD_PARTS)
def test_parts_that_make_no_release_are_refused_with_the_file_and_row(parts, how):
    files, cause = BAD_PARTS[how]
    parts.refuses(written(parts, files), cause)
    parts.refuses(parts.zip(files), cause)


def test_a_download_at_the_sources_cap_needs_a_decision(desk_for):
    assert load_feed("usaspending").files.truncated_at == 500_000
    desk = desk_for(swap=("[files]", "[files]\ntruncated_at = 2"))
    refusal = run("append", desk.ledger.url, desk.file([A, B]), expect=1).err
    assert "exactly 2 rows, where the source cuts a download: it is probably truncated" in refusal
    command = shlex.split(refusal.splitlines()[-1])
    assert "Accepted though it seems truncated" in run(*command[1:]).out
    assert desk.append([A]) == (0, 1, 0)
    assert desk.append([A, B, C]) == (1, 2, 0)


GRANTS = {
    f"Assistance_PrimeAwardSummaries_{TIME}": b"assistance_award_unique_key,award_id_fain\r\nASST_NON_1_049,1\r\n"
}
OTHERS = GRANTS | {
    "notes.txt": b"a,b\n1,2\n",
    "book.xlsx": b"PK",
    "awards.json": b"[]",
    f"Contracts_Subawards_{TIME}": b"prime_award_unique_key,subaward_number\r\n",
    "guide.pdf": b"%PDF",
}


@pytest.mark.parametrize("zipped", [False, True])
def test_every_file_with_rows_that_is_passed_over_is_named(desk_for, zipped):
    desk, files = desk_for("usaspending"), {SUMMARIES: b"contract_award_unique_key\nCONT_AWD_A\n"} | OTHERS
    warnings = run("append", desk.ledger.url, desk.zip(files) if zipped else written(desk, files)).err
    assert [name for name in files if name in warnings] == [*GRANTS, "notes.txt", "book.xlsx", "awards.json"]
    assert (
        "which has rows. It is an assistance file (grants and loans, for the feed usaspending-assistance)" in warnings
    )


def test_a_folder_too_deep_to_be_searched_is_named(desk):
    folder = written(desk, {"awards_2026-01-10.csv": CLEAN})
    (folder / "2025" / "12").mkdir(parents=True)
    (folder / "2025" / "12" / "awards_2025-12-31.csv").write_bytes(CLEAN)
    assert f"Passed over {folder / '2025' / '12'}" in run("append", desk.ledger.url, folder).err


@pytest.mark.parametrize(
    "name", ["awards_2026-01-12_0148.csv", "awards_2026-01-32_0141.csv", "awards_2026-1-2_0141.tsv"]
)
def test_a_name_that_differs_only_in_its_digits_is_never_passed_over(desk_for, name):
    desk = desk_for(swap=("{DD}.csv", "{DD}_0141.csv"))
    files = {"awards_2026-01-10_0141.csv": CLEAN, name: CLEAN}
    for release in (desk.zip(files), written(desk, files)):
        assert re.search(f"{name}.* only in its digits", run("append", desk.ledger.url, release, expect=1).err)


def test_a_table_may_have_another_suffix_unless_the_patterns_own_is_there_too(desk):
    files = {"awards_2026-01-10.txt": saved(delimiter="|"), "awards_2026-01-11.csv": CLEAN}
    result = run("append", desk.ledger.url, written(desk, files | {"awards_2026-01-11.txt": b"A note\nof two lines\n"}))
    assert [release.rows for release in desk.ledger.state().in_order()] == [5, 5]
    assert "Passed over" in result.err


def test_a_renamed_file_in_a_zip_is_found_by_its_header(desk):
    file = desk.zip({"export.csv": CLEAN, "readme.txt": b"About these files"})
    desk.refuses(file, "does not state its edition: the name export.csv")
    assert desk.append(file, edition="2026-01-10") == ALL_NEW
    assert desk.ledger.verify(deep=True).ok
