"""The view `changes` and its signals."""

import random
import re
from collections import Counter
from datetime import date
from itertools import accumulate

import pytest

from projections.spans.span import Span
from projections.timeline import timeline
from projections.views import Views
from tests.support import model
from tests.support.awards import FEED, WHY, Awards, full, march
from tests.support.command import query, run
from tests.support.effort import slow
from tests.support.releases import NASA, award

A, B, GRANT = "CONT_AWD_A", "CONT_AWD_B", "ASST_NON_G"


def signals(awards, *options):
    rows = query(awards.url, "SELECT award_id, edition, signals FROM changes", *options)
    return {(row["award_id"], int(row["edition"][-2:])): row["signals"] for row in rows}


@pytest.fixture(scope="module")
def nasa(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nasa")
    roles = '[columns]\nend_date = "End Date"\nmodified = "Latest Modification Date"'
    (folder / "feed.toml").write_text('releases = "snapshot"\n' + NASA.read_text().replace("[columns]", roles))
    run("init", folder / "ledger", "--feed", folder / "feed.toml")
    run("append", folder / "ledger", samples / "real" / "nasa")
    return folder / "ledger"


def test_nasas_lists_give_the_expected_signals_and_totals(nasa, real_expected):
    expected = real_expected["nasa_as_snapshots"]
    rows = query(nasa, "SELECT unnest(signals) AS signal FROM changes")
    assert Counter(row["signal"] for row in rows if row["signal"] != "other") == expected["signals"]
    totals = query(
        nasa,
        """SELECT obligated_latest, (SELECT sum(obligated_change) FROM changes WHERE edition <= t.edition) AS summed
           FROM running_totals AS t ORDER BY edition""",
    )
    assert [row["summed"] for row in totals] == [row["obligated_latest"] for row in totals]
    assert totals[-1]["summed"] == expected["obligated_latest"]


def test_the_day_on_which_25_awards_left_nasas_list_is_told_everywhere(nasa):
    assert re.search("Awards +92 +in the newest list.*Left the list +112.*Returned +87", run("summary", nasa).out, re.S)
    (day,) = query(nasa, "SELECT edition, awards_left FROM releases ORDER BY awards_left DESC, edition DESC LIMIT 1")
    left = run("diff", nasa, "--from", "1d", "--to", day["edition"], "--signal", "left", "--limit", 0, "--json").json
    assert (day["awards_left"], left["dropped"], left["matching"]["awards"]) == (25, 25, 25)
    assert {row["left_in"] for row in left["awards"]} == {day["edition"]}
    key = left["awards"][0]["award_id"]
    assert {"left_in": day["edition"], "returned_in": None} in run("award", nasa, key, "--json").json["absences"]
    assert f"left in {day['edition']}, and has not returned" in run("award", nasa, key).out


def test_each_signal_is_given_and_a_blank_or_unparsed_value_is_blanked(tmp_path):
    later = {
        "raised": {"amount": "11"},
        "cut": {"amount": "9.99"},
        "ceiling_raised": {"ceiling": "100"},
        "ceiling_cut": {"ceiling": "0"},
        "extended": {"end": "2027-01-02 00:00:00"},
        "ended_earlier": {"end": "2026-12-31"},
        "supplier_changed": {"supplier": "S2"},
        "went_back": {"modified": "2025-12-31"},
    }
    unsure = {"blank": {"amount": "", "end": "", "supplier": ""}, "unparsed": {"amount": "n/a", "end": "2026-02-30"}}
    awards = Awards(tmp_path).load(1, *map(full, [*later, *unsure, "same"]))
    awards.load(2, *(full(key, **cells) for key, cells in (later | unsure).items()), full("same", "10"))
    found = {key: names for (key, day), names in signals(awards).items() if day == 2}
    assert found == {key: [key] for key in later} | {key: ["blanked"] for key in unsure}


@pytest.mark.parametrize("releases", [slow("window"), "snapshot"])
def test_a_signal_compares_with_the_last_value_that_was_known(tmp_path, releases):
    awards = Awards(tmp_path, releases).load(1, full("A", "100000"), full("same"), full("B"))
    unknown = {"end": "TBD", "ceiling": "", "supplier": "", "modified": ""}
    awards.load(2, full("A", "TBD", **unknown), full("same", ""), full("B"))
    assert awards.found("1d", "--signal", "blanked") == {"A": ["blanked"], "same": ["blanked"]}
    awards.load(3, full("A", "", **unknown), full("B")).load(4, full("same", ""), full("B"))
    later = {"end": "2026-06-30", "ceiling": "100", "supplier": "S2", "modified": "2025-01-01"}
    awards.load(5, full("A", "1000", **later), full("same"), full("B"))
    expected = ["cut", "ceiling_raised", "ended_earlier", "supplier_changed", "went_back"]
    expected = ["returned", *expected] if releases == "snapshot" else expected
    assert awards.found("1d") == {"A": expected, "same": ["other"]}
    assert signals(awards)["A", 3] == ["other"]
    assert run("award", awards.url, "A", "--json").json["observations"][-1]["signals"] == expected
    (row,) = query(awards.url, "FROM changes WHERE 'cut' IN signals")
    assert (row["obligated_before"], row["obligated"], row["obligated_change"]) == ("100000.00", "1000.00", "1000.00")
    assert (row["end_date_before"], row["supplier_id_before"]) == ("2027-01-01", "S1")


def test_dates_are_read_in_the_feeds_format(tmp_path):
    awards = Awards(tmp_path, feed=FEED.format(releases="window") + '[values]\ndate_format = "%m/%d/%Y"\n')
    awards.load(1, full("A", end="12/31/2026")).load(2, full("A", end="1/2/2027"))
    assert signals(awards)["A", 2] == ["extended"]


def test_a_measure_first_seen_in_a_new_column_moves_the_total_with_no_direction(tmp_path):
    awards = Awards(tmp_path).load(1, {"id": "A", "supplier": "S1"}).load(2, full("A"))
    (row,) = query(awards.url, f"FROM changes WHERE edition = '{march(2)}'")
    assert (row["signals"], row["obligated_before"], row["obligated_change"]) == (["other"], None, "10.00")


def test_an_award_that_left_keeps_its_supplier_agency_and_link(tmp_path):
    awards = Awards(tmp_path, "snapshot").load(1, full("A"), full("B")).load(2, full("B"))
    select = "SELECT supplier_name, agency, url, obligated, obligated_change FROM changes WHERE 'left' IN signals"
    assert [[*row.values()] for row in query(awards.url, select)] == [
        ["Acme, Inc.", "Navy", "https://a.example/A", None, "-10.00"]
    ]


def test_only_a_stored_termination_gives_terminated_and_a_checkpoint_keeps_its_answer(tmp_path):
    awards = Awards(tmp_path).load(1, full(A), full(B), full(GRANT)).load(5, full(A, "0", end=march(3)), full(B, "0"))
    before = signals(awards)
    assert before[A, 5] == ["cut", "ended_earlier"]
    awards.store((A, "F", march(3)), (B, "K", march(3)), (B, "N", march(3)), (GRANT, "E", march(3)))
    assert signals(awards) == before | {(A, 5): ["cut", "ended_earlier", "terminated"]}
    assert signals(awards, "--checkpoint", 2) == before
    awards.store((A, "C", march(3)), (GRANT, "C2", march(2)))
    assert signals(awards) == before | {(GRANT, 5): ["terminated"]}


@pytest.mark.parametrize("releases", [slow("window"), "snapshot"])
def test_changes_match_the_model_and_alerts_add_up_to_them(tmp_path, releases):
    """Through appends, revisions and changing headers: whole, by span, and award by award."""
    chance, keys = random.Random(len(releases)), [f"CONT_AWD_{number}" for number in range(12)]
    awards, history = Awards(tmp_path, releases), {}
    kind = model.Kind(is_snapshot=releases == "snapshot", ledger_hashes=True)

    def rows(day):
        ends = [] if day == 6 else ["2027-01-01", "2027-01-01", "2027-02-01", "soon"]
        return [
            award(key, chance.choice(["1", "1", "2.50", "", "n/a"]), chance.choice(["S1", "S1", "S1", "S2", ""]))
            | ({"end": chance.choice(ends)} if ends else {})
            for key in chance.sample(keys[: 14 - day] if day > 6 else keys, 5)
        ]

    for verb, day in [*(("append", day) for day in (2, 4, 6, 8)), ("backfill", 3), ("replace", 4), ("append", 9)]:
        history[march(day)] = rows(day)
        awards.load(day, *history[march(day)], verb=verb)
    awards.ledger.withdraw(march(2), **WHY)
    del history[march(2)]

    told, ends = Counter(), [*range(awards.ledger.state().checkpoint + 1)]
    for end in ends[1:]:
        span = Span.since(Views(awards.ledger, checkpoint=end).engine, f"checkpoint:{end - 1}")
        gained, lost = (
            Counter(span.engine.sql(f"SELECT award_id, unnest(signals) FROM {table}").fetchall())
            for table in (span.changes, span.retracted)
        )
        told.update(gained)
        told.subtract(lost)
    assert told == Counter((row["award_id"], name) for row in model.changes(history, kind) for name in row["signals"])

    ended = [(key, march(chance.randint(1, 12))) for key in [*keys, *keys[:4]]]
    awards.store(*((key, "F", day) for key, day in ended))
    expected = sorted(model.changes(history, kind, ended), key=lambda row: (row["edition"], row["award_id"]))
    select = f"SELECT {', '.join(expected[0])} FROM {{}} ORDER BY edition, award_id"
    with Views(awards.ledger) as views:
        assert views.rows(select.format("changes")) == expected
        span = views.engine.sql(select.format(Span.since(views.engine, march(4)).changes)).fetchall()
        assert span == [tuple(row.values()) for row in expected if row["edition"] > march(4)]
        moved = views.rows("SELECT sum(obligated_change) AS moved FROM changes GROUP BY edition ORDER BY edition")
        totals = views.rows("SELECT coalesce(obligated_latest, 0) AS total FROM running_totals ORDER BY edition")
        assert [*accumulate(row["moved"] or 0 for row in moved)] == [row["total"] for row in totals]
        for key in keys[::4]:
            own = {row["edition"]: row for row in expected if row["award_id"] == key}
            told = timeline(views, key)
            assert [each.signals for each in told.observations] == [
                own.get(each.edition, {"signals": []})["signals"] for each in told.observations
            ]
            assert told.terminated_on == max(filter(None, (row["terminated_on"] for row in own.values())))


@pytest.mark.slow
def test_a_ledger_made_without_the_roles_gains_its_signals_by_correcting_its_feed(tmp_path):
    feed = FEED.format(releases="window")
    awards = Awards(tmp_path, feed=feed.replace('end_date = "end"\n', "").replace('agency = "agency"\n', ""))
    awards.load(1, full("A")).load(2, full("A", end="2028-01-01"))
    assert awards.found("1d") == {"A": ["other"]}
    (tmp_path / "feed.toml").write_text(feed)
    run("feed", "correct", awards.url, "--feed", tmp_path / "feed.toml", "--reason", "a test")
    assert awards.found("1d", "--agency", "navy") == {"A": ["extended"]}
    awards.diff("checkpoint:2", "--signal", "any", "--exit-code", expect=0)


def test_award_versions_have_the_roles_as_typed_columns_beside_the_sources_text(tmp_path):
    awards = Awards(tmp_path, "snapshot", FEED.format(releases="snapshot").replace('"end"', '"End_Date"'))
    for day, amount in enumerate(["5", "5.00", "7", None, "7"], start=1):
        rows = [full(key, amount or "1", End_Date="2027-01-01", valid_to="x") for key in ("AB" if amount else "B")]
        awards.load(day, *rows)
    with Views(awards.ledger) as views:
        rows = views.rows("FROM award_versions WHERE award_id = 'A' ORDER BY valid_from")
    spans = [(row["valid_from"], row["valid_to"], row["obligated"]) for row in rows]
    assert spans == [(march(1), march(3), 5), (march(3), march(4), 7), (march(5), None, 7)]
    expected = {
        "valid_to_date": date(2026, 3, 3),
        "end_date": date(2027, 1, 1),
        "source_End_Date": "2027-01-01",
        "source_valid_to": "x",
        "piid": "P-A",
        "agency": "Navy",
        "supplier_name": "Acme, Inc.",
        "amount": "5",
    }
    assert {name: rows[0][name] for name in expected} == expected
    assert "source_piid" not in rows[0]


@pytest.mark.parametrize(("setting", "suppliers"), [("", 3), (", normalise = true", 2)])
def test_another_spelling_of_a_name_is_the_same_supplier(tmp_path, setting, suppliers):
    feed = FEED.format(releases="window").replace('supplier_id = "supplier"\n', "")
    awards = Awards(tmp_path, feed=f'supplier_ids = [{{ scheme = "name", column = "name"{setting} }}]\n{feed}')
    awards.load(1, full("A"), full("B"), full("C"), full("D"))
    awards.load(2, full("A", name="ACME INC"), full("B", name="Birch"))
    assert awards.found("1d") == {"A": ["other"], "B": ["supplier_changed"]}
    assert run("summary", awards.url, "--json").json["suppliers"] == suppliers


def test_white_space_is_no_change_and_shows_only_as_an_unhashed_one(tmp_path):
    awards = Awards(tmp_path).load(1, full("A", note="a b"), full("B", note="12"))
    awards.load(2, full("A", note="a\nb"), full("B", "7", note="12.0"))
    assert awards.found("1d") == {"B": ["cut"]}
    assert query(awards.url, "SELECT award_id, field FROM field_changes") == [{"award_id": "B", "field": "amount"}]
    assert query(awards.url, "SELECT award_id, after FROM unhashed_changes") == [{"award_id": "A", "after": "a\nb"}]


@pytest.mark.slow
def test_an_award_whose_key_turns_unmatched_has_not_left_and_is_compared_with_its_last_own_row(tmp_path):
    awards = Awards(tmp_path, feed=FEED.format(releases="snapshot") + '[keys]\nrepeated = "keep"\n')
    awards.load(1, full("A", "100"), full("B")).load(2, full("A", "70"), full("A", "20"), full("B"))
    awards.load(3, full("A", "60"), full("B"))
    select = (
        "SELECT edition, award_id = 'A', signals, obligated_change::INT FROM changes WHERE edition > ? ORDER BY ALL"
    )
    with Views(awards.ledger) as views:
        assert views.query(select, [march(1)]).fetchall() == [
            (march(2), False, ["unmatched"], 20),
            (march(2), False, ["unmatched"], 70),
            (march(2), True, ["unmatched"], -100),
            (march(3), False, ["unmatched"], -70),
            (march(3), False, ["unmatched"], -20),
            (march(3), True, ["unmatched", "cut"], 60),
        ]
        assert (views.summary()["awards_left"], views.summary()["awards_returned"]) == (0, 0)
    assert "2 unmatched rows, worth $90.00" in run("summary", awards.url, "--edition", march(2)).out
    for day in (2, 3):
        pack = run("export", awards.url, tmp_path / str(day), "--edition", march(day), "--json").out
        assert "unmatched = unmatched rows of latest_observed" in pack
