"""The contract of `deliver`, on both warehouses."""

import shutil
from decimal import Decimal

import pytest

from ledger.api import Ledger
from ledger.errors import Unavailable
from tests.support.command import run
from tests.support.effort import slow
from tests.support.releases import NASA, PLAIN, award, plain_file
from tests.support.warehouses import DuckDbTarget, fake_snowflake

pytestmark = pytest.mark.warm

ONE, TWO, THREE = "2026-09-01", "2026-09-02", "2026-09-03"
WHY = {"reason": "a test"}
SMALLER = WHY | {"accept_truncated": "a test"}

# For what is decided before or above the code that differs between warehouses.
on_either = pytest.mark.parametrize("target", ["duckdb"], indirect=True)
# The other tests run on fakesnow in CI only.
always_on_both = pytest.mark.parametrize("target", ["duckdb", "snowflake"], indirect=True)


@pytest.fixture(params=["duckdb", slow("snowflake")])
def target(request, tmp_path):
    if request.param == "duckdb":
        yield DuckDbTarget(tmp_path / "it's [a] warehouse.duckdb")
    else:
        with fake_snowflake(tmp_path) as account:
            yield account


@pytest.fixture
def release(tmp_path):
    return lambda edition, *rows: plain_file(tmp_path / "releases", edition, [*rows])


@pytest.fixture
def ledger(tmp_path, release):
    """A changes, B repeats, C is absent from the second edition, and D is new in it."""
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    ledger.append(
        release(ONE, award("A", "55000"), award("B", "0.5", note="naïve 🚀 'x' \\ $1\n"), award("C", "")),
        release(TWO, award("A", "27500"), award("B", "0.5", note="naïve 🚀 'x' \\ $1\n"), award("D", "-" + "9" * 36)),
    )
    return ledger


def sent(result):
    """Rows sent, inserted, updated and retracted."""
    assert result["status"] == "applied"
    receipt = result["receipt"]
    return receipt["sent"], *(receipt["effect"][each] for each in ("inserted", "updated", "retracted"))


@always_on_both
def test_deliveries_1_2_2_1_leave_the_table_at_2(target, ledger):
    first, second = ("--edition", ONE), ("--checkpoint", 2)
    assert sent(target.deliver(ledger.url, *first)) == (3, 3, 0, 0)
    target.assert_equals(ledger, edition=ONE)
    assert sent(target.deliver(ledger.url, *second)) == (3, 1, 2, 0)
    contents = target.contents()
    assert [target.deliver(ledger.url, *point)["status"] for point in (second, first)] == ["replayed", "older"]
    assert target.contents() == contents
    target.assert_equals(ledger)
    assert target.column("obligated")["A"] == Decimal("27500.00")
    assert target.column("batch_id") == {"A": 2, "B": 2, "C": 1, "D": 2}
    assert [each["point"]["edition"] for each in target.receipts()] == [ONE, TWO]


@pytest.mark.slow
@on_either
def test_a_later_edition_is_newer_even_from_an_earlier_checkpoint(target, ledger, release):
    ledger.append(release(THREE, award("E")))
    target.deliver(ledger.url, "--edition", ONE)
    assert sent(target.deliver(ledger.url, "--checkpoint", 2)) == (3, 1, 2, 0)
    target.assert_equals(ledger, checkpoint=2)


def test_the_table_follows_each_revision_and_gets_only_the_difference(target, ledger, release, tmp_path):
    def follows(*expected):
        assert sent(target.deliver(ledger.url)) == expected
        target.assert_equals(ledger)

    follows(4, 4, 0, 0)
    ledger.replace(release(TWO, award("A", "1"), award("E")), **SMALLER)
    follows(4, 1, 2, 1)  # B goes back to the first edition, and D was never there
    assert target.column("edition") == {"A": TWO, "B": ONE, "C": ONE, "E": TWO}
    ledger.withdraw(TWO, **WHY)
    follows(2, 0, 1, 1)
    assert target.deliver(ledger.url, "--history-version", 2)["status"] == "older"
    ledger.restore(history_version=1, **WHY)
    follows(3, 1, 2, 0)
    ledger.backfill(release("2026-08-31", award("D"), award("F")), **WHY)
    follows(2, 1, 1, 0)  # only the first edition of D changes
    (tmp_path / "feed.toml").write_text(PLAIN.read_text().replace('supplier_id = "supplier"', 'outlay = "amount"'))
    ledger.correct_feed(tmp_path / "feed.toml", **WHY)
    follows(5, 0, 5, 0)
    (tmp_path / "feed.toml").write_text('caveats = ["x"]\n' + (tmp_path / "feed.toml").read_text())
    ledger.correct_feed(tmp_path / "feed.toml", **WHY)
    follows(0, 0, 0, 0)


@on_either
def test_an_early_edition_of_a_new_version_retracts_nothing_that_still_stands(target, ledger, release):
    target.deliver(ledger.url)
    ledger.replace(release(ONE, award("A")), **SMALLER)
    assert target.deliver(ledger.url, "--edition", ONE)["status"] == "older"
    target.assert_equals(ledger, history_version=1)


def test_a_table_can_start_empty_and_be_emptied(target, tmp_path, release):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    assert sent(target.deliver(ledger.url)) == (0, 0, 0, 0)
    ledger.append(release(ONE, award("A")))
    assert sent(target.deliver(ledger.url)) == (1, 1, 0, 0)
    ledger.withdraw(ONE, **WHY)
    assert sent(target.deliver(ledger.url)) == (1, 0, 0, 1)
    assert target.column("edition") == {}


def test_names_do_not_shift_when_the_schema_grows_or_shrinks(target, tmp_path, release):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    awkward = {"Source": "a", "Award ID": "b", "COVID-19": "c", "order": "d", "1862_x": "e", 'it\'s "$x" ?': "f"}
    names = ["source_source", "source_award_id", "covid_19", "source_order", "source_1862_x", "it_s_x"]
    ledger.append(release(ONE, award("A", **awkward)))
    target.deliver(ledger.url)
    before = target.names()
    assert [before[name] for name in awkward] == names
    ledger.append(release(TWO, {"covid_19": "g", **award("B", **awkward)}), accept_schema="a test")
    assert sent(target.deliver(ledger.url)) == (1, 1, 0, 0)
    target.assert_equals(ledger)
    ledger.replace(release(TWO, award("B", **awkward, **{"covid 19": "h"})), accept_schema="a test", **WHY)
    target.deliver(ledger.url)
    assert target.names() == before | {"covid_19": "covid_19_2", "covid 19": "covid_19_3"}
    assert target.column("source") == {"A": "usaspending", "B": "usaspending"}
    target.assert_equals(ledger)


@on_either
def test_a_malformed_amount_stops_the_delivery_until_it_is_accepted(target, ledger, release):
    ledger.append(release(THREE, award("E", "1.005")))
    assert "E: amount = 1.005" in target.deliver(ledger.url, expect=1)
    assert target.contents() == ([], [])
    receipt = target.deliver(ledger.url, "--accept-malformed", "asked the agency")["receipt"]
    assert {"parsed": 3, "blank": 1, "malformed": 1}.items() < receipt["amounts"]["obligated"].items()
    assert target.receipts() == [receipt]
    assert receipt["accept_malformed"] == "asked the agency"
    assert (target.column("obligated")["E"], target.column("amount")["E"]) == (None, "1.005")
    ledger.append(release("2026-09-04", award("E", "1.005")))
    target.deliver(ledger.url)
    ledger.append(release("2026-09-05", award("E", "1.005"), award("A", "1e3")))
    assert "in 1 award:\n  A: amount = 1e3" in target.deliver(ledger.url, expect=1)


@on_either
def test_another_ledger_a_fork_and_a_stale_copy_are_refused(target, ledger, release, tmp_path):
    copy = Ledger(shutil.copytree(ledger.url, tmp_path / "copy"))
    other = Ledger.init(tmp_path / "other", PLAIN)
    other.append(tmp_path / "releases")
    ledger.append(release(THREE, award("E")))
    target.deliver(ledger.url)
    contents = target.contents()
    assert "from another ledger" in target.deliver(other.url, "--repair", expect=1)
    assert "has not reached" in target.deliver(copy.url, expect=1)
    copy.append(release(THREE, award("F")), release("2026-09-04", award("G")))
    assert "from a fork" in target.deliver(copy.url, expect=1)
    assert sent(target.deliver(other.url, "--table", "Other")) == (4, 4, 0, 0)
    assert target.contents() == contents


EDITS = {
    "UPDATE awards SET obligated = 0 WHERE award_id = 'C'": "altered: C",
    "UPDATE awards SET note = '' WHERE award_id = 'C'": "altered: C",
    "UPDATE awards SET award_id = 'Z' WHERE award_id = 'C'": "missing: C; not in the ledger: Z",
    "INSERT INTO awards SELECT * FROM awards WHERE award_id = 'A'": "more than one row for some keys, such as A",
    "ALTER TABLE awards DROP COLUMN supplier_id": "it has lost supplier_id",
    "DROP TABLE awards": "missing: ",
}


@pytest.mark.slow
def test_a_replay_finds_each_edit_by_hand_and_a_repair_undoes_it(target, ledger):
    target.deliver(ledger.url)
    for edit, message in EDITS.items():
        target.execute(edit)
        assert message in target.deliver(ledger.url, expect=1)
        assert target.deliver(ledger.url, "--repair")["receipt"]["repair"]
    target.assert_equals(ledger)


def test_an_edit_by_hand_stops_a_new_batch_until_it_is_repaired(target, ledger):
    target.deliver(ledger.url, "--edition", ONE)
    for edit, message in {
        "UPDATE awards SET obligated = 0 WHERE award_id = 'C'": "altered: C",
        "UPDATE awards SET batch_id = 2 WHERE award_id = 'A'": "A claims to be of a batch",
        "INSERT INTO awards SELECT * FROM awards WHERE award_id = 'B'": "more than one row for some keys, such as B",
    }.items():
        target.execute(edit)
        contents = target.contents()
        refusal = target.deliver(ledger.url, expect=1)
        assert message in refusal
        assert "--repair" in refusal
        assert target.contents() == contents
    target.deliver(ledger.url, "--repair")
    target.assert_equals(ledger)


def test_an_edit_that_moves_no_total_is_found_by_the_whole_comparison(target, ledger, release):
    target.deliver(ledger.url, "--edition", ONE)
    target.execute("UPDATE awards SET note = 'edited' WHERE award_id = 'C'")
    assert "altered: C" in target.deliver(ledger.url, "--verify", expect=1)
    assert sent(target.deliver(ledger.url)) == (3, 1, 2, 0)


@on_either
def test_a_row_that_arrives_altered_stops_the_delivery(target, ledger):
    def alter(statement, send):
        result = send()
        if statement.startswith('INSERT INTO "awards" '):
            send("UPDATE awards SET note = 'altered on its way' WHERE award_id = 'D'")
        return result

    target.deliver(ledger.url, "--edition", ONE)
    with target.intercepting(alter):
        assert "altered: D" in target.deliver(ledger.url, expect=1)
    target.assert_equals(ledger, edition=ONE)


@on_either
def test_changed_rows_are_told_from_those_only_seen_again(target, ledger):
    target.deliver(ledger.url, "--edition", ONE)
    assert "1 inserted, 1 changed, 1 only seen again, 0 retracted" in run("deliver", ledger.url, target.url).out


def test_an_award_that_leaves_a_whole_list_is_retracted_and_further_measures_are_typed(target, tmp_path, release):
    feed = 'releases = "snapshot"\n' + PLAIN.read_text()
    (tmp_path / "with.toml").write_text(f'{feed}\n[measures]\nsavings = "note"\n')
    (tmp_path / "without.toml").write_text(feed)
    ledger = Ledger.init(tmp_path / "ledger", tmp_path / "with.toml")
    for edition, keys, effect in [(ONE, "ABC", (3, 3, 0, 0)), (TWO, "AB", (3, 0, 2, 1)), (THREE, "AC", (3, 1, 1, 1))]:
        ledger.append(release(edition, *(award(key, note="2.50") for key in keys)))
        assert sent(target.deliver(ledger.url)) == effect
        target.assert_equals(ledger)
    assert target.column("first_edition") == {"A": ONE, "C": ONE}
    assert target.column("savings") == {"A": Decimal("2.50"), "C": Decimal("2.50")}
    ledger.correct_feed(tmp_path / "without.toml", **WHY)
    target.deliver(ledger.url)
    assert target.column("savings") == {"A": None, "C": None}


def add_measures(ledger, folder, measures):
    (folder / "feed.toml").write_text(f"{PLAIN.read_text()}\n[measures]\n{measures}\n")
    ledger.correct_feed(folder / "feed.toml", **WHY)


@pytest.mark.parametrize(
    ("measure", "column", "options"), [slow("order", "order", ["--repair"]), ("fee", "measure_fee", [])]
)
def test_a_measure_that_a_feed_correction_adds_gets_a_column(target, tmp_path, release, measure, column, options):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    ledger.append(release(ONE, award("A", Fee="2.50"), award("B", Fee="")))
    target.deliver(ledger.url)
    add_measures(ledger, tmp_path, f'{measure} = "Fee"')
    told = run("deliver", ledger.url, target.url, *options).out
    assert (f"{measure} is in the column {column}" in told) == (measure != column)
    assert target.column(column) == {"A": Decimal("2.50"), "B": None}
    ledger.append(
        release(TWO, award("B", Fee="4.00", **{column.replace("_", " ").title(): "x"})), accept_schema="a test"
    )
    assert target.deliver(ledger.url, "--verify")["receipt"]["amounts"][measure]["total"] == "6.50"
    assert target.column(column) == {"A": Decimal("2.50"), "B": Decimal("4.00")}
    assert target.column("fee") == {"A": "2.50", "B": "4.00"}
    assert target.column(f"source_{column}") == {"A": None, "B": "x"}
    ledger.correct_feed(PLAIN, **WHY)
    target.deliver(ledger.url, "--verify")
    assert (target.column(column), target.column("fee")) == ({"A": None, "B": None}, {"A": "2.50", "B": "4.00"})


@pytest.mark.parametrize("measure", [slow("paid"), "note"])
def test_a_measure_that_is_taken_back_before_it_was_delivered_stops_nothing(target, tmp_path, release, measure):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    ledger.append(release(ONE, award("A", note="TBD")))
    target.deliver(ledger.url)
    add_measures(ledger, tmp_path, f'{measure} = "note"')
    assert "malformed amount" in target.deliver(ledger.url, expect=1)
    ledger.correct_feed(PLAIN, **WHY)
    assert sent(target.deliver(ledger.url, "--verify")) == (0, 0, 0, 0)


def test_a_row_that_lost_its_batch_id_is_still_updated(target, ledger):
    target.deliver(ledger.url, "--edition", ONE)
    target.execute("ALTER TABLE awards DROP COLUMN batch_id")
    target.deliver(ledger.url)
    target.assert_equals(ledger)


def test_a_repair_sends_only_what_was_damaged(target, ledger):
    target.deliver(ledger.url)
    assert target.deliver(ledger.url, "--repair")["status"] == "replayed"
    target.execute("UPDATE awards SET edition_date = '2020-01-01' WHERE award_id = 'B'")
    assert sent(target.deliver(ledger.url, "--repair")) == (1, 1, 0, 0)
    target.assert_equals(ledger)


@on_either
def test_tables_and_columns_that_are_not_ours_are_left_alone(target, ledger):
    target.execute("CREATE TABLE mine AS SELECT 'A' AS award_id")
    assert "--table" in target.deliver(ledger.url, "--table", "mine", "--repair", expect=1)
    assert target.rows("SELECT * FROM mine") == [{"award_id": "A"}]
    target.deliver(ledger.url, "--edition", ONE)
    target.execute("ALTER TABLE awards ADD COLUMN remark VARCHAR")
    assert "no delivery made: remark" in target.deliver(ledger.url, "--repair", expect=1)


@pytest.mark.slow
def test_a_failure_at_any_write_leaves_the_last_batch_whole(target, ledger, release):
    target.deliver(ledger.url)
    ledger.replace(release(TWO, award("A", "2", extra="x"), award("E", extra="y")), accept_schema="a test", **SMALLER)
    failed = []

    def fail_once(statement, send):
        step = " ".join(statement.split()[:3]).split("_")[0]
        if not statement.startswith(("SELECT", "ROLLBACK")) and step not in failed:
            failed.append(step)
            raise Unavailable("The line went dead.")
        return send()

    def fail_receipt(statement, send):
        if statement.lower().startswith('insert into "awards_batches"'):
            raise KeyboardInterrupt
        return send()

    with target.intercepting(fail_once):
        while (code := run("deliver", ledger.url, target.url, expect=None).code) == 3:
            assert target.column("edition") == {"A": TWO, "B": TWO, "C": ONE, "D": TWO}
            assert len(target.receipts()) == 1
    assert code == 0
    assert {"ALTER", "BEGIN", "UPDATE", "INSERT", "COMMIT"} < {step.split()[0] for step in failed}
    assert target.names()["extra"] == "extra"
    target.assert_equals(ledger)
    ledger.withdraw(TWO, **WHY)
    with target.intercepting(fail_receipt):
        target.deliver(ledger.url, expect=3)
    target.assert_equals(ledger, history_version=2)
    target.deliver(ledger.url)
    target.assert_equals(ledger)


@on_either
def test_a_commit_whose_reply_is_lost_is_not_applied_twice(target, ledger):
    def lose_reply(statement, send):
        rows = send()
        if statement == "COMMIT":
            raise Unavailable("The line went dead.")
        return rows

    target.deliver(ledger.url, "--edition", ONE)
    with target.intercepting(lose_reply):
        assert "not known whether" in target.deliver(ledger.url, expect=3)
    assert target.deliver(ledger.url)["status"] == "replayed"
    assert len(target.receipts()) == 2


@on_either
def test_real_column_names_arrive_with_their_values(target, samples, tmp_path):
    nasa = Ledger.init(tmp_path / "nasa", NASA)
    nasa.append(*sorted((samples / "real" / "nasa").glob("*.csv"))[:2])
    target.deliver(nasa.url)
    target.assert_equals(nasa)
    assert {"Source": "source_source", "Award ID": "source_award_id"}.items() < target.names().items()


def test_all_286_columns_of_a_download_arrive(target, samples, tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", "usaspending")
    ledger.append(min((samples / "real" / "downloads").glob("*.zip")))
    target.deliver(ledger.url)
    target.assert_equals(ledger)
    assert target.names()["1862_land_grant_college"] == "source_1862_land_grant_college"


@pytest.mark.slow
def test_the_article_corpus_gives_its_published_figures(target, article_ledger):
    target.deliver(article_ledger)
    # Without the cast, fakesnow adds up floats.
    assert target.rows("SELECT COUNT(*) AS awards, SUM(obligated::DECIMAL(38,2)) AS total FROM awards") == [
        {"awards": 82_743, "total": Decimal("173612813504.62")}
    ]
