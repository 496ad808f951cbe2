"""Award actions: stored from a download or the API, superseded by time, and set against balances."""

import csv
import re
import zipfile
from collections import defaultdict
from datetime import date

import pytest
from msgspec.structs import replace

from ledger.api import Ledger
from ledger.errors import Damaged
from ledger.model import limits
from ledger.storage.opening import open_store
from ledger.transactions import endpoint, retrieving
from ledger.verification.rederiving import rederive_transactions
from projections.reconciliation import Terms, comparison
from projections.views import Views
from tests.support import loopback
from tests.support.command import all_views, files_in, query, run
from tests.support.downloads import BLOCKED
from tests.support.loopback import skipping_waits
from tests.support.releases import PLAIN, award, plain_file, to_csv
from tests.support.transactions import TransactionsApi, action, download

A, B, C = "CONT_AWD_A", "CONT_AWD_B", "CONT_AWD_C"


@pytest.fixture
def api():
    with TransactionsApi() as server, skipping_waits():
        yield server


@pytest.fixture
def ledger(tmp_path, api):
    """On 2 February A falls from 100 to 70, B stays, and C is first observed."""
    plain_file(tmp_path / "in", "2026-02-01", [award(A, "100.00"), award(B, "5.00")])
    plain_file(tmp_path / "in", "2026-02-02", [award(A, "70.00"), award(B, "5", note="edited"), award(C, "9.00")])
    Ledger.init(tmp_path / "ledger", api.feed(tmp_path)).append(tmp_path / "in")
    return tmp_path / "ledger"


def stored(ledger, *options):
    rows = query(ledger, "SELECT award_id, modification, amount FROM transactions ORDER BY ALL", *options)
    return [tuple(row.values()) for row in rows]


def reconciled(ledger, *options):
    return run("transactions", ledger, *options, "--json").json["reconciliation"]


def statuses(ledger, *options):
    return {each["award_id"]: each["status"] for each in reconciled(ledger, "--no-fetch", *options)["unreconciled"]}


def real_files(samples):
    return sorted((samples / "real" / "transactions").iterdir())


def assert_real_figures(found, expected):
    differences = {each["award_id"]: each["balance_minus_actions"] for each in found["unreconciled"]}
    assert {name: (found | {"balance_minus_actions": differences})[name] for name in expected} == expected


def test_the_real_download_reconciles_all_but_six_awards(url, samples, real_expected):
    summaries, actions = real_files(samples)
    run("init", url, "--feed", "usaspending")
    run("append", url, summaries)
    assert_real_figures(reconciled(url, "--file", actions), real_expected["transactions"])
    printed = run("transactions", url, "--no-fetch").out
    assert "98 of 104 awards reconcile" in printed
    assert all(award_id in printed for award_id in real_expected["transactions"]["balance_minus_actions"])
    run("verify", url, "--deep")


def test_the_api_and_the_download_give_the_same_rows(tmp_path, api, samples, real_expected):
    summaries, actions = real_files(samples)
    api.awards = defaultdict(list)
    with actions.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            api.awards[row["contract_award_unique_key"]].append(row)
    feed = tmp_path / "feed.toml"
    feed.write_text(run("feed", "show", "usaspending").out.replace("https://api.usaspending.gov", api.url))
    ledger = Ledger.init(tmp_path / "ledger", feed)
    assert ledger.state().feed.usaspending.url == api.url
    ledger.append(summaries)
    ledger.load_transactions(actions)
    rows = "SELECT * EXCLUDE (amount_text, retrieved_at, retrieved_from, checkpoint) FROM transactions ORDER BY ALL"
    from_file = query(ledger.url, rows)

    assert_real_figures(reconciled(ledger.url, *api.awards), real_expected["transactions"])

    assert query(ledger.url, "SELECT DISTINCT retrieved_from FROM transactions") == [{"retrieved_from": "api"}]
    assert query(ledger.url, rows) == from_file


def test_transactions_change_no_award_view_and_keep_the_cache_warm(ledger, tmp_path, cache):
    before, history, events = all_views(ledger), Ledger(ledger).history(), files_in(ledger / "events")
    assert before.pop("transactions") == []
    parts = files_in(cache)

    run("transactions", ledger, "--file", download(tmp_path, "2026-03-01", [action(A, amount="70")]))

    with Views(ledger) as views:
        assert (views.history.digest, views.history.history_version) == (history.digest, history.history_version)
    after = all_views(ledger)
    assert len(after.pop("transactions")) == 1
    assert after == before
    assert files_in(cache) == parts
    assert files_in(ledger / "events") == events
    assert "Stored 1 transaction of 1 award from Contracts_" in run("log", ledger).out


def test_the_newest_retrieval_of_each_award_stands_whatever_the_load_order(ledger, tmp_path):
    first = download(tmp_path, "2026-03-01", [action(A, "0"), action(A, "1"), action(B)])
    second = download(tmp_path, "2026-03-03", [action(A, "2", "-3.50")])
    late = download(tmp_path, "2026-03-02", [action(A, "9"), action(B, amount="5")])
    for file in (first, second):
        run("transactions", ledger, "--file", file)
    assert "A newer retrieval stands for 1 award" in run("transactions", ledger, "--file", late).out

    assert stored(ledger) == [(A, "2", "-3.50"), (B, "0", "5.00")]
    assert stored(ledger, "--checkpoint", 4) == [(A, "2", "-3.50"), (B, "0", "1.00")]
    assert stored(ledger, "--checkpoint", 3) == [(A, "0", "1.00"), (A, "1", "1.00"), (B, "0", "1.00")]
    assert stored(ledger, "--checkpoint", 2) == []


def test_a_source_that_goes_back_to_earlier_bytes_is_followed(ledger, tmp_path):
    for day, amount in (("2026-03-01", "1.00"), ("2026-03-02", "2.00"), ("2026-03-03", "1.00")):
        Ledger(ledger).load_transactions(download(tmp_path, day, [action(A, amount=amount)]))
    assert query(ledger, "SELECT amount, retrieved_at FROM transactions") == [
        {"amount": "1.00", "retrieved_at": "2026-03-03T12:00:00"}
    ]


def test_the_same_download_again_writes_nothing_zipped_or_renamed(ledger, tmp_path):
    file = download(tmp_path, "2026-03-01", [action(A)])
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(file, file.name)
        archive.writestr("Contracts_Subawards_2026-03-01_H12M00S05_1.csv", "subaward_number\n")
    (tmp_path / "copy.csv").write_bytes(file.read_bytes())
    run("transactions", ledger, "--file", tmp_path / "all.zip")
    before = files_in(ledger)
    for again in (tmp_path / "all.zip", file, tmp_path / "copy.csv"):
        assert "Nothing changed" in run("transactions", ledger, "--file", again).out
    assert files_in(ledger) == before


@pytest.mark.parametrize(("rival_day", "status"), [("2026-03-01", "unchanged"), ("2026-03-02", "committed")])
def test_a_writer_that_loses_the_race_decides_again(ledger, tmp_path, monkeypatch, rival_day, status):
    ours, theirs = (download(tmp_path, day, [action(A, day)]) for day in ("2026-03-01", rival_day))
    store, rivals = open_store(ledger, None), [theirs]
    create = store.create

    def racing(key, data, digest):
        if key.startswith("log/") and rivals:
            Ledger(ledger).load_transactions(rivals.pop())
        return create(key, data, digest)

    monkeypatch.setattr(store, "create", racing)
    assert Ledger(store).load_transactions(ours).status == status
    assert stored(ledger) == [(A, rival_day, "1.00")]
    assert len(Ledger(ledger).state().retrievals) == 1 + (status == "committed")


def test_an_award_split_over_parts_and_segments_keeps_all_its_actions(ledger, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_BYTES", 1000)
    rows = [action(A, f"P{number}", "0.70") for number in range(100)]
    one, two = download(tmp_path, "2026-03-01", rows[:60]), download(tmp_path, "2026-03-01", rows[60:], part=2)
    assert "parts must run from 1" in run("transactions", ledger, "--file", two, expect=1).err
    assert reconciled(ledger, "--file", two, "--file", one)["reconciled"] == 1
    assert len(Ledger(ledger).state().retrievals[0].event.segments) > 2


def test_a_download_that_ends_where_a_slow_search_stops_needs_a_reason(ledger, tmp_path):
    file = download(tmp_path, "2026-03-01", [action(A, str(number)) for number in range(10_000)])
    assert "--accept-truncated" in run("transactions", ledger, "--file", file, expect=1).err
    run("transactions", ledger, "--file", file, "--accept-truncated", "counted on the site")
    assert "counted on the site" in run("log", ledger).out


def test_a_file_must_say_when_it_was_retrieved(ledger, tmp_path):
    file = download(tmp_path, "2026-03-01", [action(A)]).rename(tmp_path / "actions.csv")
    assert "--retrieved-at" in run("transactions", ledger, "--file", file, expect=1).err
    assert "in the future" in run("transactions", ledger, "--file", file, "--retrieved-at", "2999-01-01", expect=1).err
    run("transactions", ledger, "--file", file, "--retrieved-at", "2026-03-01T07:00:00-05:00")
    assert query(ledger, "SELECT retrieved_at FROM transactions") == [{"retrieved_at": "2026-03-01T12:00:00"}]


GOOD = to_csv([action(A)])
WRONG = {
    "an award summaries file": b"contract_award_unique_key,total_obligated_amount\nA,1\n",
    "an assistance transactions file": b"assistance_transaction_unique_key,action_date\nA,2026-01-01\n",
    "a monthly delta file": to_csv([action(A, correction_delete_ind="D")]),
    "a server's error page": b"<!DOCTYPE html>\n<title>504</title>",
    "a server's error reply": b'{"detail": "Gateway Timeout"}',
    "is empty": b"",
    "it lacks 'action_date'": GOOD.replace(b"action_date", b"day"),
    "row 2 has 7 fields": GOOD.replace(b",PARTS", b""),
    "'1/1/26': not a date written YYYY-MM-DD. A spreadsheet": to_csv([action(A, day="1/1/26")]),
    "'2026-02-30': not a date": to_csv([action(A, day="2026-02-30")]),
    "'1,000.00': not plain digits": to_csv([action(A, amount="1,000.00")]),
    "'1.005': not plain digits": to_csv([action(A, amount="1.005")]),
    "lost its leading zeros": to_csv([action(A, "0001") | {"modification_number": "1"}]),
    "R's NA": to_csv([action(A, action_type_code="NA")]),
    "row 3, column 'contract_award_unique_key': the award key is blank": to_csv([action(A), action("")]),
    "spaces around it": to_csv([action(f"{A} ")]),
    "occurs twice, in rows 2 and 4": to_csv([action(A), action(B), action(A, amount="2")]),
}


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_file_is_named_and_nothing_is_stored(ledger, tmp_path, cause):
    before = files_in(ledger)
    assert cause in run("transactions", ledger, "--file", download(tmp_path, "2026-03-01", WRONG[cause]), expect=1).err
    assert files_in(ledger) == before


UNTIDY = {
    "semicolons": GOOD.replace(b",", b";"),
    "a title": b"Transactions\n" + GOOD,
    "spaces": GOOD.replace(b",", b", "),
    "a totals row": GOOD + b"Total,,,1.00,,,,\n",
    "a row twice": to_csv([action(A), action(A)]),
}


@pytest.mark.parametrize("how", UNTIDY)
def test_an_untidy_download_is_read_as_a_release_is(ledger, tmp_path, how):
    Ledger(ledger).load_transactions(download(tmp_path, "2026-03-01", UNTIDY[how]))
    assert stored(ledger) == [(A, "0", "1.00")]
    assert Ledger(ledger).verify(deep=True).ok


def zipped(path, rows, *stamp):
    """As the page of one award gives it."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("Contract_A_TransactionHistory_1.csv", (*stamp, 9, 0, 0)), to_csv(rows))
        archive.writestr("Contract_A_Sub-Awards_1.csv", "subaward_number\n1\n")
    return path


def test_a_zip_is_dated_by_its_name_or_else_by_its_stamp_which_cannot_drop_actions(ledger, tmp_path):
    def retrieved(file, **options):
        result = run("transactions", ledger, "--file", file, **options)
        return result.err, str(Ledger(ledger).state().retrievals[-1].event.retrieved_at)

    both = [action(A, "0"), action(A, "1")]
    warning, moment = retrieved(zipped(tmp_path / "A_2026-03-01_H12M00S00123456.zip", both, 2026, 6, 1))
    assert "Passed over Contract_A_Sub-Awards_1.csv" in warning
    assert moment == "2026-03-01 12:00:00+00:00"
    assert retrieved(zipped(tmp_path / "A.zip", both[::-1], 2026, 3, 2))[1] == "2026-03-02 09:00:00+00:00"
    assert "only the time stamp" in retrieved(zipped(tmp_path / "A.zip", both[:1], 2026, 3, 3), expect=1)[0]
    assert "does not say when" in retrieved(zipped(tmp_path / "A.zip", both[:1], 1980, 1, 1), expect=1)[0]


def test_a_grants_actions_come_from_the_api(tmp_path, api):
    grant = "ASST_NON_1_049"
    api.awards = {grant: [action(grant, "", "100"), action(grant, "001", "-30")]}
    ledger = Ledger.init(tmp_path / "ledger", api.feed(tmp_path))
    ledger.append(plain_file(tmp_path, "2026-02-01", [award(grant, "70")]))
    assert reconciled(ledger.url, grant)["reconciled"] == 1


def test_a_download_with_no_rows_changes_nothing(ledger, tmp_path):
    assert "has no transactions" in run("transactions", ledger, "--file", download(tmp_path, "2026-03-01", [])).out
    assert Ledger(ledger).state().retrievals == []


def test_source_text_and_large_amounts_are_exact(ledger, tmp_path):
    odd, text = "CONT_AWD_O'HARE/1%", ' CAFÉ "N",\r\n東京\\ '
    rows = [action(odd, "0001", "90071992547409.93", transaction_description=text)]
    found = reconciled(
        ledger, odd, "--file", download(tmp_path, "2026-03-01", b"\xef\xbb\xbf" + to_csv(rows) + b",,,,,,,\n")
    )
    assert found["unreconciled"][0]["actions_total"] == "90071992547409.93"
    assert query(ledger, "SELECT award_id, modification, description FROM transactions") == [
        {"award_id": odd, "modification": "0001", "description": text}
    ]


def test_an_edition_stops_the_actions_at_its_day_and_chooses_the_balance(ledger, tmp_path):
    rows = [action(A, "0", "100", "2026-02-01"), action(A, "1", "-30", "2026-02-02"), action(A, "2", "5", "2026-02-20")]
    run("transactions", ledger, "--file", download(tmp_path, "2026-03-01", rows))
    assert [len(stored(ledger, "--edition", day)) for day in ("2026-02-01", "2026-02-02", "2026-02-20")] == [1, 2, 3]
    assert len(stored(ledger)) == 3
    assert statuses(ledger) == statuses(ledger, "--edition", "2026-02-01") == {}

    (late,) = reconciled(ledger, "--no-fetch", "--cutoff", "2026-02-20")["unreconciled"]
    assert (late["status"], late["balance_minus_actions"], late["later_actions"]) == ("differs", "-5.00", 0)
    assert statuses(ledger, "--cutoff", "2026-02-20", "--tolerance", "4.99") == {A: "differs"}
    assert statuses(ledger, "--cutoff", "2026-02-20", "--tolerance", "5") == {}
    with Views(ledger) as views:
        compared = comparison(views, terms=Terms(cutoff=date(2026, 2, 1))).select("actions, later_actions")
        assert compared.fetchall() == [(1, 2)]


def test_revisions_leave_transactions_alone(ledger, tmp_path):
    run("transactions", ledger, "--file", download(tmp_path, "2026-03-01", [action(C, amount="9")]))
    run("withdraw", ledger, "2026-02-02", "--reason", "a test")
    assert statuses(ledger) == {C: "no-balance"}
    assert statuses(ledger, "--history-version", 1) == {}


def test_with_no_ids_only_moved_awards_are_fetched_largest_first(ledger, tmp_path, api):
    api.awards = {A: [action(A, "0", "100"), action(A, "1", "-30")], B: [action(B)], C: [action(C)]}
    assert reconciled(ledger)["reconciled"] == 1
    assert "No obligation moved in 2026-02-01" in run("transactions", ledger, "--edition", "2026-02-01").out
    run("append", ledger, plain_file(tmp_path, "2026-02-03", [award(A, "71"), award(B, ""), award(C, "-9")]))
    assert "3 awards moved" in run("transactions", ledger, "--max-awards", 2).err
    assert [each.body["award_id"] for each in api.requests] == [A, C, B]


def test_a_firewall_stops_the_fetch_at_once(ledger, api):
    api.fail("", lambda _: BLOCKED)
    assert "firewall" in run("transactions", ledger, A, expect=3).err
    assert len(api.requests) == 1


def test_every_page_is_read_in_an_order_without_ties(ledger, api):
    api.awards = {A: [action(A, f"P{number}", "0.01") for number in range(7000)]}
    found = reconciled(ledger, A)
    assert (found["transactions"], found["reconciled"], len(api.requests)) == (7000, 1, 2)


def test_pages_that_repeat_an_action_are_read_again_and_then_given_up(ledger, api, monkeypatch):
    monkeypatch.setattr(endpoint, "PAGE_ROWS", 2)
    api.awards = {A: [action(A, f"P{number}") for number in range(3)]}

    def another_comes_first(answer):
        api.awards[A].insert(0, action(A, f"N{len(api.awards[A])}"))
        return answer

    api.fail("transactions", another_comes_first)
    assert reconciled(ledger, A)["transactions"] == 4
    api.fail("transactions", another_comes_first, times=6)
    assert "repeated a transaction" in run("transactions", ledger, A, expect=3).err
    assert len(stored(ledger)) == 4


def test_amounts_from_json_are_never_rounded(ledger, api):
    amounts = ["0.1", "9007199254740.93", "1e16", "1.005", ""]
    api.awards = {A: [action(A, str(number), amount) for number, amount in enumerate(amounts)]}
    assert "1 unparsed amount" in run("transactions", ledger, A).out
    assert [row[2] for row in stored(ledger)] == ["0.10", "9007199254740.93", "10000000000000000.00", None, None]
    assert statuses(ledger) == {A: "unparsed"}


def test_an_empty_retrieval_supersedes_and_an_unknown_award_is_named(ledger, tmp_path, api):
    run("transactions", ledger, "--file", download(tmp_path, "2026-03-01", [action(A), action(B)]))
    api.awards = {A: []}
    (outcome,) = Ledger(ledger).fetch_transactions([A, "CONT_AWD_TY/PO?"])
    assert outcome.notes == (
        "Unknown to USAspending, so without transactions (ids are exact): CONT_AWD_TY/PO?.",
        f"Dropped 1 stored action of 1 award ({A}), which this retrieval lacks. Checkpoint 3 reads as before.",
    )
    run("transactions", ledger, "--file", download(tmp_path, "2026-03-02", [action(A)]))

    assert stored(ledger) == [(B, "0", "1.00")]
    assert statuses(ledger) == {A: "no-actions", B: "differs"}
    assert statuses(ledger, C) == {C: "not-retrieved"}


def test_passing_faults_are_retried(ledger, api):
    api.awards = {A: [action(A, amount="70")]}
    for fault in (loopback.status(429), loopback.status(502), loopback.dropped, loopback.cut_silently):
        api.fail("transactions", fault)
    assert reconciled(ledger, A)["reconciled"] == 1


@pytest.mark.parametrize("fault", [loopback.status(503), loopback.status(200, {"results": []})])
def test_a_failed_read_supersedes_nothing_and_keeps_earlier_batches(ledger, tmp_path, api, monkeypatch, fault):
    monkeypatch.setattr(retrieving, "BATCH", 1)
    run("transactions", ledger, "--file", download(tmp_path, "2026-03-01", [action(B)]))
    api.awards = {A: [action(A)], B: []}
    api.fail("transactions", lambda answer: answer)
    api.fail("transactions", fault, times=100)
    run("transactions", ledger, A, B, expect=3)
    assert stored(ledger) == [(A, "0", "1.00"), (B, "0", "1.00")]


@pytest.mark.parametrize(
    "options",
    [
        ["12345"],
        [A, "--tolerance", "1e2"],
        [A, "--cutoff", "May"],
        [A, "--checkpoint", 1],
        [A, "--retrieved-at", "2026"],
    ],
)
def test_wrong_usage_asks_nothing_of_the_api(ledger, api, options):
    run("transactions", ledger, *options, expect=2)
    assert api.requests == []


def test_a_feed_with_no_api_says_so(tmp_path):
    run("init", tmp_path, "--feed", PLAIN)
    for ids in ([], [A]):
        assert "[usaspending]" in run("transactions", tmp_path, *ids, expect=2).err
    assert "nothing to reconcile" in run("transactions", tmp_path, "--no-fetch").out


def test_damage_is_named_by_verify_and_never_read(ledger, tmp_path, api):
    api.awards = {B: [action(B)]}
    run("transactions", ledger, "--file", download(tmp_path, "2026-03-01", [action(A)]))
    run("transactions", ledger, B)
    for retrieval in Ledger(ledger).state().retrievals:
        (segment,), (file,) = retrieval.event.segments, retrieval.event.files
        for key in (segment.key, file.raw.key):
            data = (ledger / key).read_bytes()
            (ledger / key).write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
            assert f"DAMAGED {key}" in run("verify", ledger, expect=1).out
            if key == segment.key:
                assert key in run("query", ledger, "FROM transactions", expect=1).err
            (ledger / key).write_bytes(data)


def test_segments_are_made_again_from_their_raw_files(ledger, tmp_path, api):
    api.awards = {B: [action(B)]}
    opened = Ledger(ledger)
    opened.load_transactions(download(tmp_path, "2026-03-01", [action(A)]))
    opened.fetch_transactions([B])
    events = [each.event for each in opened.state().retrievals]
    for event, other in (events, reversed(events)):
        rederive_transactions(event, "the entry", opened.core.objects)
        with pytest.raises(Damaged, match="does not hold the transactions"):
            rederive_transactions(replace(event, segments=other.segments), "the entry", opened.core.objects)


def test_a_download_filtered_by_date_does_not_displace_the_whole_set(ledger, tmp_path):
    whole = [action(A, "0", "100", "2024-05-01"), action(A, "1", "-30", "2026-02-02"), action(B, day="2020-01-01")]
    run("transactions", ledger, "--file", download(tmp_path, "2026-03-01", whole))
    before, files, this_year = stored(ledger), files_in(ledger), download(tmp_path, "2026-03-02", whole[1:2])

    refusal = run("transactions", ledger, "--file", this_year, expect=1).err
    assert f"2026-02-02 only, and would drop 1 stored action of 1 award ({A})" in refusal
    assert files_in(ledger) == files

    printed = run("transactions", ledger, "--file", this_year, "--accept-truncated", "deleted at source").out
    assert "deleted at source" in printed
    assert "Checkpoint 3 reads as before" in printed
    assert (stored(ledger), stored(ledger, "--checkpoint", 3)) == (before[1:], before)


def test_actions_that_a_retrieval_drops_are_counted_once(ledger, tmp_path, api):
    whole = [action(A, modification) for modification in "012"]
    run("transactions", ledger, "--file", download(tmp_path, "2026-03-01", whole))
    fewer = run("transactions", ledger, "--file", download(tmp_path, "2026-03-03", whole[:2])).out
    assert f"Dropped 1 stored action of 1 award ({A})" in fewer
    assert "Dropped" not in run("transactions", ledger, "--file", download(tmp_path, "2026-03-02", whole[:1])).out
    api.awards[A] = []
    assert "Dropped 2 stored actions" in run("transactions", ledger, A).out


def test_a_difference_is_blamed_only_on_what_can_explain_it(ledger, tmp_path, api):
    old = run("transactions", ledger, "--file", download(tmp_path, "2026-02-01", [action(A, amount="100")])).out
    assert "older than the balance" in old
    assert "its filters" in old
    api.awards[A] = [action(A, amount="100")]
    fresh = run("transactions", ledger, A).out
    assert "1 differs" in fresh
    assert not re.search("older than|its filters", fresh)


def test_a_timeline_shows_an_unparsed_action_as_delivered(ledger, api):
    api.awards[A] = [action(A, amount="1.005")]
    run("transactions", ledger, A)
    assert "1.005 (unparsed)" in run("award", ledger, A).out
