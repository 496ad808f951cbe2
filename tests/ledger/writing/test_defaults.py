"""With no options, a slip costs a refusal and never a wrong history."""

import re
from datetime import UTC, datetime

import pytest

from ledger import Ledger
from ledger.errors import Quarantined, Refused
from ledger.observer import Observer
from tests.support.command import assert_figures, files_in, load, run
from tests.support.effort import slow
from tests.support.loopback import Server
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, plain_file, to_csv

WHY = ("--reason", "a test")


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Ledger.init(tmp_path / "ledger", PLAIN)


def awards(count, start=0, **more):
    return [award(f"A{number}", **more) for number in range(start, start + count)]


def editions(ledger):
    return [int(each[-2:]) for each in sorted(ledger.state().releases)]


# One reason, one change


@pytest.mark.parametrize(
    ("third", "cause"),
    [(awards(5, note="2026-01-31"), "schema"), (awards(5, note="1/31/26", extra="x"), "spelling")],
    ids=["lost column", "respelt"],
)
def test_a_reason_covers_one_change_of_schema_however_often_it_is_run(ledger, tmp_path, third, cause):
    for day, rows in enumerate([awards(5, note="2026-01-31"), awards(5, note="2026-01-31", extra="x"), third], 1):
        last = plain_file(tmp_path / "in", f"2026-03-0{day}", rows)
    for _ in range(2):
        result = run("append", ledger.url, "in", "--accept-schema", "a new column", "--json", expect=1)
        assert (editions(ledger), result.json["error"]["cause"], ledger.state().checkpoint) == ([1, 2], cause, 3)
        assert "--accept-schema covers the change in 2026-03-02" in result.err
    run("append", ledger.url, last, "--accept-schema", "another change")
    assert editions(ledger) == [1, 2, 3]


def test_a_reason_left_in_a_daily_append_waives_nothing_more(ledger, tmp_path):
    days = [awards(5), awards(5, extra="x"), awards(5, extra="x"), awards(5)]
    results = [
        run("append", ledger.url, plain_file(tmp_path, f"2026-03-0{day}", rows), "--accept-schema", "new", expect=None)
        for day, rows in enumerate(days, 1)
    ]
    assert ([each.code for each in results], editions(ledger)) == ([0, 0, 0, 1], [1, 2, 3])
    assert ["was used for 2026-03-02" in each.err for each in results] == [False, False, True, True]


def test_a_gaps_reason_left_in_a_daily_append_does_not_switch_off_the_label_check(tmp_path):
    publisher, ledger = Publisher(tmp_path / "in"), Ledger.init(tmp_path / "ledger", MANIFESTED).url
    load("append", ledger, publisher.publish("2026-03-01", award("A")), "--accept-gap", "we start here")
    wrong = publisher.publish("2026-03-02", award("A", label="updated"))
    assert "labelled updated but" in load("append", ledger, wrong, "--accept-gap", "we start here", expect=1).err


def test_a_reason_covers_one_truncation(tmp_path):
    (tmp_path / "feed.toml").write_text(PLAIN.read_text().replace("[files]", "[files]\ntruncated_at = 3"))
    ledger = Ledger.init(tmp_path / "ledger", tmp_path / "feed.toml")
    for day, count in enumerate([2, 3, 3], 1):
        plain_file(tmp_path / "in", f"2026-03-0{day}", awards(count))
    for _ in range(2):
        with pytest.raises(Quarantined, match="exactly 3 rows"):
            ledger.append(tmp_path / "in", accept_truncated="counted")
        assert [load.event.truncation_reason for load in ledger.state().loads.values()] == [None, "counted"]


# The future


def set_clock(monkeypatch, *moment):
    for module in ("writing.loading", "sync.api", "sync.freshness"):
        monkeypatch.setattr(f"ledger.{module}.now", lambda: datetime(*moment, tzinfo=UTC))


@pytest.mark.parametrize("verb", ["append", "backfill", "replace"])
@pytest.mark.parametrize("edition", ["2026-03-03", "2062-03-01"])
def test_the_future_is_refused_with_a_days_allowance(ledger, tmp_path, monkeypatch, verb, edition):
    set_clock(monkeypatch, 2026, 3, 1, 10)
    ledger.append(plain_file(tmp_path, "2026-03-02", awards(1)))
    before, options = files_in(ledger.url), WHY if verb != "append" else ()
    for release in ([plain_file(tmp_path, edition, awards(1))], ["awards_2026-03-02.csv", "--edition", edition]):
        assert f"{edition} is in the future" in run(verb, ledger.url, *release, *options, expect=1).err
    assert files_in(ledger.url) == before


def test_a_stored_future_opens_and_is_never_fresh(ledger, tmp_path, monkeypatch):
    set_clock(monkeypatch, 2062, 3, 1)
    ledger.append(mistyped := plain_file(tmp_path, "2062-03-01", awards(2)))
    set_clock(monkeypatch, 2026, 3, 2)
    assert_figures(ledger.url, {"edition": "2062-03-01", "awards": 2})
    assert "Nothing changed" in run("append", ledger.url, mistyped).out
    today = plain_file(tmp_path, "2026-03-02", awards(1))
    for words in (["fresh", ledger.url, "--max-age", "2d"], ["append", ledger.url, today]):
        assert f"award-ledger withdraw {ledger.url} 2062-03-01" in run(*words, expect=1).err
    run("withdraw", ledger.url, "2062-03-01", *WHY)
    run("append", ledger.url, today)
    run("fresh", ledger.url, "--max-age", "2d")


# Revisions


@pytest.mark.parametrize("away", ["withdraw", slow("replace")])
@pytest.mark.parametrize("back", ["restore", slow("load")])
def test_a_revision_that_is_undone_explains_no_label(tmp_path, away, back):
    publisher, ledger = Publisher(tmp_path / "in"), Ledger.init(tmp_path / "ledger", MANIFESTED).url
    load("append", ledger, first := publisher.publish("2026-03-01", award("A")))
    if away == "withdraw":
        run("withdraw", ledger, "2026-03-01", *WHY)
    else:
        load("replace", ledger, Publisher(tmp_path / "again").publish("2026-03-01", award("A", "2")))
    if back == "restore":
        run("restore", ledger, "--history-version", 1, *WHY)
    else:
        load("backfill" if away == "withdraw" else "replace", ledger, first)
    wrong = publisher.publish("2026-03-02", award("A", label="updated"))
    assert "labelled updated but is unchanged" in load("append", ledger, wrong, expect=1).err


@pytest.mark.parametrize("verb", ["replace", "backfill"])
@pytest.mark.parametrize(("rows", "lost"), [(awards(30), 84), (awards(114, 58), 58), ([], 114), (awards(57), None)])
def test_losing_more_than_half_of_an_editions_awards_needs_a_reason(ledger, tmp_path, verb, rows, lost):
    ledger.append(plain_file(tmp_path, "2026-03-01", awards(114)))
    if verb == "backfill":
        ledger.withdraw("2026-03-01", reason="a test")
    reissue, revise = plain_file(tmp_path, "2026-03-01", rows), getattr(ledger, verb)
    if lost:
        with pytest.raises(Quarantined, match=f"lacks {lost} of the 114 awards"):
            revise(reissue, reason="a test")
    revise(reissue, reason="a test", accept_truncated="they were mistakes")
    assert ledger.entries()[-1].event.decisions["2026-03-01"].truncation_reason == (lost and "they were mistakes")


@pytest.mark.parametrize("is_withdrawn", [False, slow(True)])
def test_backfilling_a_folder_does_not_undo_a_correction(ledger, tmp_path, is_withdrawn):
    files = [plain_file(tmp_path / "in", f"2026-03-0{day}", [award(f"A{day}")]) for day in (1, 2, 3)]
    ledger.append(files[1])
    ledger.replace(plain_file(tmp_path / "in" / "corrected", "2026-03-02", [award("A2", "5")]), reason="a test")
    if is_withdrawn:
        ledger.withdraw("2026-03-02", reason="a test")
    assert "has since been replaced" in run("backfill", ledger.url, "in", *WHY).out
    assert_figures(ledger.url, {"editions": 3, "obligated_latest": "7.00"})


def test_a_replaced_original_comes_back_only_when_it_is_singled_out(ledger, tmp_path):
    files = [plain_file(tmp_path / "in", f"2026-03-0{day}", [award(f"A{day}")]) for day in (1, 2)]
    ledger.append(files[1])
    ledger.replace(plain_file(tmp_path, "2026-03-02", [award("A2", "5")]), reason="a test")
    ledger.withdraw("2026-03-02", reason="a test")
    ledger.backfill(tmp_path / "in", reason="a test")
    assert editions(ledger) == [1]
    ledger.backfill(files[1], reason="a test")
    assert editions(ledger) == [1, 2]


# Surroundings


def test_an_observers_own_error_is_not_blamed_on_the_temporary_folder(ledger, tmp_path):
    class Gone(Observer):
        def outcome(self, outcome):
            raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        Ledger(ledger.url, observer=Gone()).append(plain_file(tmp_path, "2026-03-01", awards(1)))


@pytest.mark.parametrize("secret", ["hunter2", "hun/ter2", "hun@ter2/hun"])
@pytest.mark.parametrize("form", ["s3://KEY:{}@bucket/a", "simplecache::s3://KEY:{}@bucket/a", "s3://bucket/a?key={}"])
def test_no_command_repeats_or_stores_the_credentials_in_a_url(ledger, tmp_path, s3, form, secret):
    url, release = form.format(secret), Publisher(tmp_path / "in").publish("2026-03-01", award("A"))
    ledger.append(plain_file(tmp_path, "2026-03-01", awards(1)))
    before = files_in(tmp_path)
    for words in (
        ["init", url, "--feed", PLAIN],
        ["summary", url],
        ["verify", url],
        ["sync", url, "--json"],
        ["feed", "show", url],
        ["feed", "draft", url],
        ["append", ledger.url, url, "--json"],
        ["publish", ledger.url, "--to", url],
        ["export", ledger.url, url],
        ["demo", url],
        ["transactions", ledger.url, "--file", url],
        ["pin", release, "--pins", url, "--feed", MANIFESTED],
        ["init", "other", "--feed", url],
    ):
        result = run(*words, expect=2)
        assert not re.search("KEY:|hun|ter2", result.out + result.err), words
    assert (files_in(tmp_path), s3.requests) == (before, [])


def test_a_password_reaches_its_server_and_nothing_else(ledger):
    with Server() as server:
        server.pages["/awards_2026-03-01.csv"] = to_csv(awards(1))
        url = f"{server.url}/awards_2026-03-01.csv"
        loaded = run("append", ledger.url, url.replace("//", "//user:hunter%2F2@"))
        unusable = run("append", ledger.url, url.replace("//", "//user:hunter/2@"), expect=2)
    assert ["authorization" in each.headers for each in server.requests] == [True]
    assert "hunter" not in repr([loaded, unusable, files_in(ledger.url)])


def test_a_feed_with_a_password_in_a_url_never_reaches_the_log(ledger, tmp_path):
    (tmp_path / "feed.toml").write_text(PLAIN.read_text() + '[usaspending]\nurl = "http://me:hunter2@127.0.0.1:9"')
    for call in (lambda: Ledger.init("other", "feed.toml"), lambda: ledger.correct_feed("feed.toml", reason="a test")):
        with pytest.raises(Refused, match=r"http://127\.0\.0\.1:9 has a password"):
            call()
