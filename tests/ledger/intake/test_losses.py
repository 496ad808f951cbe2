"""A list that would give a false alert or a wrong total stops with its cause, and one that only looks so loads."""

import shutil
from datetime import date

import pytest

from ledger.api import Ledger
from ledger.errors import Quarantined
from projections.views import Views
from tests.support.awards import FEED, Awards, full, march
from tests.support.command import assert_figures, run
from tests.support.paths import FROZEN
from tests.support.releases import PLAIN, award, plain_file, to_csv

WHOLE = b"id,supplier,amount\nA,S,100.00\nB,S,247500.00\n"
WHY = "a test"


@pytest.fixture
def dated(desk_for, tmp_path):
    (tmp_path / "feed.toml").write_text(FEED.format(releases="window"))
    return desk_for(tmp_path / "feed.toml")


def awards(count, start=0, **changed):
    return [full(f"A{number}", **changed) for number in range(start, start + count)]


# A file that is cut inside its last value


@pytest.mark.parametrize("cut", [WHOLE[:-7], WHOLE[:-10], WHOLE + b"C,S,12"])
def test_a_last_row_that_changes_and_loses_its_line_end_is_refused_until_it_is_accepted(desk, cut):
    desk.append(WHOLE)
    file = desk.file(cut)
    refusal = run("append", desk.ledger.url, file, expect=1).err
    assert "no line end, though 2026-01-10 had one" in refusal
    assert "--accept-truncated" in refusal
    assert_figures(desk.ledger.url, {"obligated_latest": "247600.00"})
    assert "seems truncated: whole" in run("append", desk.ledger.url, file, "--accept-truncated", "whole").out


@pytest.mark.parametrize("end", [b"247500.00", b"247500", b"5\n  ", b"5\n,,", b"5\nTotal,,6", b"5\nA,S,7"])
def test_a_last_row_that_is_whole_needs_no_line_end(desk_for, end):
    desk = desk_for(swap=("[files]", '[files]\nfooter = ["Total"]'))
    desk.append(WHOLE)
    assert desk.append(b"id,supplier,amount\nA,S,7\nB,S," + end)[0] == 0


def test_a_harmless_day_with_no_line_end_leaves_the_next_checked_until_one_is_accepted(desk):
    desk.append(WHOLE)
    desk.append(WHOLE[:-1])
    desk.refuses(WHOLE[:-7], "no line end, though 2026-01-10 had one")
    desk.append(WHOLE[:-7], accept_truncated=WHY)
    assert desk.append(WHOLE[:-8]) == (0, 1, 1)


@pytest.mark.parametrize(("above", "last"), [("247500.00", "5.00"), ("12345678", "500"), ("Complete", "Open")])
def test_a_last_value_that_is_merely_shorter_needs_no_line_end(desk, above, last):
    assert desk.append(to_csv([award(f"A{n}", note=above) for n in range(5)] + [award("B", note=last)])[:-1])[0] == 6


def test_a_source_that_never_ends_its_last_line_loads(desk):
    desk.append(WHOLE[:-1])
    assert desk.append(WHOLE[:-7]) == (0, 1, 1)


def test_the_last_row_is_compared_with_its_last_observation_however_old(desk):
    desk.append(WHOLE)
    desk.append(b"id,supplier,amount\nC,S,1\n")
    assert desk.append(WHOLE[:-1]) == (0, 2, 0)


def test_a_publishers_hash_does_not_vouch_for_a_cut_row(desk_for):
    desk = desk_for(swap=("[columns]", '[columns]\ncontent_hash = "hash"'))
    desk.append(b"id,hash,amount\nA,x,247500.00\n")
    desk.refuses(b"id,hash,amount\nA,x,247", "row 2, column 'amount' is '247'")


def test_a_cut_part_is_refused_and_so_is_a_cut_reissue(desk_for):
    desk = desk_for(swap=("{DD}.csv", "{DD}_{part}.csv"))

    def parts(day, *texts):
        (folder := desk.folder / f"{day}-{len(texts[0])}").mkdir()
        for number, text in enumerate(texts, start=1):
            (folder / f"awards_2026-01-{day}_{number}.csv").write_bytes(text)
        return folder

    second = b"id,supplier,amount\nC,S,1\n"
    desk.append(parts(10, WHOLE, second))
    desk.refuses(parts(11, WHOLE[:-7], second), "_1.csv, row 3.*no line end")
    with pytest.raises(Quarantined, match="no line end"):
        desk.ledger.replace(parts(10, WHOLE[:-7], second), reason=WHY)
    desk.ledger.replace(parts(10, WHOLE.replace(b"100.00", b"9")[:-1], second), reason=WHY)


@pytest.mark.parametrize(("left", "is_refused"), [(20, True), (16, False)])
def test_a_whole_list_that_lacks_its_last_part_is_refused(desk_for, left, is_refused):
    desk = desk_for(
        swap=(
            '[files]\npattern = "awards_{YYYY}-{MM}-{DD}',
            'releases = "snapshot"\n[files]\npattern = "{YYYY}-{MM}-{DD}_{part}',
        )
    )
    (folder := desk.folder / "lists").mkdir()
    for day, rows in ((10, awards(25, start=10)), (11, awards(left, start=10))):
        for at in range(0, len(rows), 10):
            (folder / f"2026-01-{day}_{at // 10 + 1}.csv").write_bytes(to_csv(rows[at : at + 10]))
    result = run("append", desk.ledger.url, folder, expect=int(is_refused))
    assert ("fewer parts than 2026-01-10" in result.err) == is_refused


def test_a_last_value_shorter_than_all_above_it_can_be_accepted_too(desk):
    data = b"id,amount\n" + b"".join(b"A%d,24750%d.00\n" % (n, n) for n in range(5)) + b"B,247"
    desk.refuses(data, "all values above it are longer")
    assert desk.append(data, accept_truncated=WHY) == (6, 0, 0)


@pytest.mark.parametrize("name", ["format-1/plain", "format-2/lists", "format-2/downloads"])
def test_a_ledger_of_an_earlier_format_knows_its_line_end_from_the_stored_file(name, tmp_path):
    ledger = Ledger(shutil.copytree(FROZEN / name, tmp_path / "ledger"))
    row = dict.fromkeys(ledger.history().releases[-1].header, "") | dict.fromkeys(ledger.state().feed.key_columns, "N")
    file = plain_file(tmp_path, "cut", to_csv([row])[:-1])
    with pytest.raises(Quarantined, match="no line end, though"):
        ledger.append(file, edition="2026-04-01", accept_schema=WHY)


# A role's column that loses its values


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("amount", ""),
        ("amount", "-"),
        ("amount", "TBD"),
        ("name", ""),
        ("name", "N/A"),
        ("name", "UNKNOWN"),
        ("name", "n.a."),
        ("name", "#VALUE!"),
        ("end", ""),
        ("end", "TBD"),
    ],
)
def test_a_column_that_turns_blank_or_unreadable_is_refused_until_it_is_accepted(dated, column, value):
    dated.append(awards(30))
    lost = awards(28, **{column: value}) + awards(2, start=28)
    file = dated.file(lost)
    refusal = run("append", dated.ledger.url, file, expect=1).err
    assert f"'{column}' is blank or unparsed for 28 of the 30 awards" in refusal
    assert "--accept-schema" in refusal
    assert dated.append(file, accept_schema=WHY) == (0, 2, 28)
    assert dated.append(lost) == (0, 30, 0)
    assert dated.append(awards(30)) == (0, 2, 28)


def test_it_takes_twenty_lost_values(dated):
    dated.append(awards(19) + awards(30, start=19, name=""))
    dated.append(awards(49, name=""))
    dated.append(awards(20) + awards(29, start=20, name=""))
    dated.refuses(awards(49, name=""), "20 of the 20 awards")


def test_other_awards_that_never_had_a_value_lose_nothing(dated):
    dated.append(awards(30))
    assert dated.append(awards(30) + awards(400, start=30, ceiling="")) == (400, 30, 0)
    assert dated.append(awards(30, start=500, ceiling="")) == (30, 0, 0)


def test_new_awards_neither_hide_a_loss_nor_all_come_without_amounts(dated):
    dated.append(awards(30))
    dated.refuses(awards(30, amount="") + awards(400, start=30), "30 of the 30 awards")
    dated.refuses(awards(30, start=30, amount="", name=""), "'amount' is blank or unparsed for 30 of its 30 rows")


def test_values_are_lost_across_releases_that_lacked_the_awards(dated):
    for start in (0, 10, 20):
        dated.append(awards(10, start))
    dated.append(to_csv([], header=[*full("")]))
    dated.refuses(awards(30, amount=""), "30 of the 30 awards")


def test_a_role_that_was_added_since_the_edition_before_is_checked(desk):
    desk.append([award(f"A{number}", note="Navy") for number in range(30)])
    (feed := desk.folder / "feed.toml").write_text(PLAIN.read_text().replace("[columns]", '[columns]\nagency = "note"'))
    desk.ledger.correct_feed(feed, reason=WHY)
    desk.refuses([award(f"A{number}") for number in range(30)], "'note' is blank or unparsed for 30")


# Dates


@pytest.mark.parametrize("count", [1, 30])
def test_dates_that_are_never_read_stop_the_load_until_the_feed_has_their_format(tmp_path, count):
    lists = Awards(tmp_path)
    file = plain_file(tmp_path, march(1), awards(count, end="3/4/2027"))
    refusal = run("append", lists.url, file, "--accept-schema", WHY, expect=1).err
    assert "cannot be read without a `values.date_format`, such as '3/4/2027'" in refusal
    assert "feed correct" in refusal
    (tmp_path / "feed.toml").write_text(FEED.format(releases="window") + '[values]\ndate_format = "%d/%m/%Y"')
    lists.ledger.correct_feed(tmp_path / "feed.toml", reason=WHY)
    lists.ledger.append(file)
    with Views(lists.url) as views:
        assert views.rows("SELECT DISTINCT end_date FROM changes") == [{"end_date": date(2027, 4, 3)}]


@pytest.mark.parametrize("impossible", [1, 16])
def test_a_format_with_day_and_month_swapped_is_refused(tmp_path, impossible):
    lists = Awards(tmp_path, feed=FEED.format(releases="window") + '[values]\ndate_format = "%m/%d/%Y"')
    with pytest.raises(
        Quarantined, match=f"{impossible} dates? that cannot be read as '%m/%d/%Y', such as '13/3/2027'"
    ):
        lists.load(1, *(full(f"A{day}", end=f"{day}/3/2027") for day in range(1, 13 + impossible)))
    lists.load(2, full("A", end="3/13/2027"), full("B", end="13/3/2027"))  # a slip, where others show the order


def test_dates_that_turn_into_something_else_can_be_accepted_once(dated):
    dated.append(awards(30))
    dated.refuses(awards(30, end="FY27"), "30 dates that cannot be read")
    dated.append(awards(30, end="FY27"), accept_schema=WHY)
    assert dated.append(awards(30, end="FY28")) == (0, 0, 30)


def test_single_unparsed_dates_are_counted_and_told(dated):
    rows = [*awards(3), full("B", end="TBD"), full("C", end="2027-02-30"), full("D", end=""), full("E", modified="?")]
    assert "3 unparsed dates" in run("append", dated.ledger.url, dated.file(rows)).out
    assert "3 unparsed dates" in run("log", dated.ledger.url).out
    dated.append([full("B")])
    assert "2 unparsed dates" in run("summary", dated.ledger.url).out
    assert_figures(dated.ledger.url, {"unparsed_dates": 3}, "--edition", "2026-01-10")
    run("export", dated.ledger.url, dated.folder / "pack")
    dated.append([full("C"), full("E")])
    assert "unparsed date" not in run("summary", dated.ledger.url).out


def test_a_draft_that_cannot_tell_day_from_month_must_be_filled_in(tmp_path):
    draft = run("feed", "draft", plain_file(tmp_path, march(1), [{"award_id": "A", "end_date": "3/4/2027"}]))
    assert 'MISSING values.date_format: Choose between "%m/%d/%Y", "%d/%m/%Y"' in draft.err
    (tmp_path / "feed.toml").write_text(draft.out)
    assert "date_format` is empty" in run("init", tmp_path / "ledger", "--feed", tmp_path / "feed.toml", expect=1).err


def test_one_odd_date_does_not_hide_the_format_from_the_draft(tmp_path):
    days = ["3/24/2027", "3/4/2027", "TBD", "2/30/2027"]
    rows = [{"award_id": f"A{at}", "end_date": day} for at, day in enumerate(days)]
    assert '\ndate_format = "%m/%d/%Y"' in run("feed", "draft", plain_file(tmp_path, march(1), rows)).out


# Subtotals

HEAD = "id,supplier,amount,note\n"
SUBTOTALS = {
    "in the key": "A,Acme,1,x\nB,Acme,2,x\nAcme Total,,3,\nC,Birch,5,x\n",
    "with an underscore": "A,Acme,1,x\nB,Acme,2,x\nAcme_Total,,3,\nC,Birch,5,x\n",
    "with no label": "A,Acme,1,x\nB,Acme,2,x\n,Acme,3,\nC,Birch,5,x\n",
    "with no label, in a list with no details": "A,Acme,1,\nB,Acme,2,\n,Acme,3,\nC,Birch,5,\n",
    "with no label, above its group": "A,Acme,1,\nB,Acme,9,\n,Birch,0.30,\nC,Birch,0.10,\nD,Birch,0.20,\n",
    "with no label, of a group of one": "A,Acme,1,x\nB,Birch,2,x\n,Birch,2,\nC,Cedar,5,x\n",
    "with only an amount": "A,Acme,1.40,x\nB,Acme,2.40,x\n,,4,\n",
    "with no key": "A,Acme,1,x\nB,Acme,2,x\n,Acme Total,3,\nC,Birch,5,x\n",
    "with a key of its own": "A,Acme,1,x\nB,Acme,2,x\nT1,Acme Total,3,\nC,Birch,5,x\n",
    "with a key and details": "A,Acme,1,x\nB,Acme,2,x\nT1,Acme Total,3,x\nC,Birch,5,x\n",
    "of a later group of one": "A,Acme,1,x\nB,Birch,2,x\nT1,Total for BIRCH,2,\nC,Cedar,5,x\n",
    "as the last row": "A,Acme,1,x\nB,Birch,2,x\nT1,Birch - total,2,\n",
    "above its group": "A,Acme,1,x\nB,Acme,9,x\nT1,Birch Total,7,\nC,Birch,5,x\nD,Birch,2,x\n",
    "that is rounded": "A,Acme,1.40,x\nB,Acme,2.40,x\nAcme Total,,4,\nC,Birch,5,x\n",
    "of a group with no column": "A,Acme,1,x\nB,Birch,2,x\nNavy total,,3,\nC,Cedar,5,x\n",
    "with no name": "A,Acme,1,x\nB,Birch,2,x\nT1,Subtotal,3,\nC,Cedar,5,x\n",
    "with nothing else": "A,Acme,1,x\nB,Birch,2,x\nT1,Total,3,\nC,Cedar,5,x\n",
    "in a column with no role": "A,S,1,Navy\nB,S,2,Navy\nT1,,3,Navy Total\nC,S,5,Army\n",
}


@pytest.mark.parametrize("how", SUBTOTALS)
def test_a_subtotal_is_refused_by_its_row_even_where_unmatched_rows_are_kept(desk_for, how):
    desk = desk_for(swap=("[files]", 'releases = "snapshot"\nkeys.repeated = "keep"\n[files]'))
    desk.refuses((HEAD + SUBTOTALS[how]).encode(), "quarantined. awards_.*, row 4, .* a subtotal, not an award")


def test_an_award_that_only_seems_a_subtotal_is_asked_about_until_it_is_accepted_and_then_if_it_changes(desk):
    rows = HEAD + "A,Acme,1,x\nB,Birch,{},x\nC,Groupe Total,{},\n"
    desk.refuses(rows.format(2, 3).encode(), "row 4, column 'supplier' is 'Groupe Total': probably.*accept_schema")
    assert desk.append(rows.format(2, 3).encode(), accept_schema=WHY) == (3, 0, 0)
    assert desk.append(rows.format(2, 3).encode()) == (0, 3, 0)
    desk.refuses(rows.format(4, 5).encode(), "probably a totals row")


def test_a_row_with_its_own_key_and_details_is_no_subtotal(desk):
    rows = "A,Acme,5,Security\nB,Total Security,5,Security\nC,Total Quality Logistics,10,\nD,Leica,3,Station\n"
    assert desk.append(f"{HEAD}{rows}E,Leica,3,Total Station\nF,Bo,6,Subtotal\n".encode()) == (6, 0, 0)


def test_a_row_with_no_key_is_no_subtotal_of_other_suppliers_or_of_one_row_like_it(desk_for):
    desk = desk_for(swap=("[files]", 'releases = "snapshot"\nkeys.repeated = "keep"\n[files]'))
    assert desk.append(f"{HEAD}A,Acme,1,\nB,Acme,2,\n,Birch,3,\nC,Cedar,5,\n,Cedar,5,\n".encode()) == (5, 0, 0)


def test_a_row_with_no_key_is_no_subtotal_unless_it_adds_up_all_its_suppliers_rows_and_no_others(desk_for):
    desk = desk_for(swap=("[files]", 'releases = "snapshot"\nkeys.repeated = "keep"\n[files]'))
    across_suppliers = "A,Acme,1,\nB,Birch,2,\n,Birch,3,\n"
    of_a_part = "C,Cedar,9,\nD,Cedar,10,\nE,Cedar,20,\n,Cedar,30,\n"
    of_nothing = "F,Dale,7,\nG,Dale,-7,\n,Dale,0,\n"
    like_a_neighbour = "H,Elm,50,x\n,Fir,50,\n,Fir,50,\n"
    assert desk.append((HEAD + across_suppliers + of_a_part + of_nothing + like_a_neighbour).encode()) == (13, 0, 0)


def test_a_subtotal_is_noticed_in_a_later_chunk(desk, monkeypatch):
    monkeypatch.setattr("ledger.model.limits.CHUNK_BYTES", 20)
    desk.refuses((HEAD + SUBTOTALS["with a key of its own"]).encode(), "row 4, .* a subtotal")


@pytest.mark.parametrize("key", ['"id"', '["id", "supplier"]'])
@pytest.mark.parametrize("name", ["Total", "TOTAL", "Total Energy Inc", "Groupe Total", "TotalEnergies"])
def test_a_supplier_called_total_loads_even_with_the_amount_of_the_rows_above(desk_for, key, name):
    desk = desk_for(swap=('"id"', key))
    rows = f"A,Acme,1,x\nB,Birch,2,x\nC,{name},3,x\nD,{name},3,x\nE,Elm,4,x\nF,{name},4,\n"
    assert desk.append((HEAD + rows).encode()) == (6, 0, 0)


def test_a_stored_release_with_a_subtotal_still_verifies(desk, monkeypatch):
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr("ledger.intake.checking.strays.Strays._without_subtotals", lambda _, chunk: chunk)
        desk.append((HEAD + SUBTOTALS["in the key"]).encode())
    assert desk.ledger.verify(deep=True).ok
