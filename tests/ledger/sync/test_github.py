import logging
import shutil
from pathlib import Path

import pytest

from ledger.api import Ledger
from ledger.errors import Refused
from ledger.model.feeds.feed import GitHub
from ledger.model.feeds.toml import feed_text
from ledger.sync.github_api import ambient_token
from ledger.web.client import ATTEMPTS
from tests.support.command import all_views, files_in, run
from tests.support.effort import slow
from tests.support.github import SIGNATURE
from tests.support.loopback import Answer, cut, cut_silently, dropped, status
from tests.support.releases import MANIFESTED, Publisher, award, manifested

LEDGER = "my ledger"


def day(number):
    return f"2026-09-{number:02}"


@pytest.fixture
def publisher(tmp_path):
    return Publisher(tmp_path / "upstream")


@pytest.fixture
def make(publisher):
    """Day n brings a new award and changes yesterday's, so that labels reveal a missed day."""
    return lambda n, **more: publisher.publish(day(n), award(f"A{n}", **more), award(f"A{n - 1}", "2.00", **more))


@pytest.fixture
def publish(github, make):
    def publish_days(*days):
        for number in days:
            github.upload(make(number))

    Path("feed.toml").write_text(MANIFESTED.read_text() + github.settings)
    run("init", LEDGER, "--feed", "feed.toml")
    return publish_days


def cron(*options, expect=0):
    return run("sync", LEDGER, "--pin-new", "--json", *options, expect=expect)


def editions():
    return [int(each[-2:]) for each in sorted(Ledger(LEDGER).state().releases)]


def pending(result):
    return {int(each["edition"][-2:]): each["cause"] for each in result.json["pending"]}


def trusts():
    return [release.trust for release in Ledger(LEDGER).history().releases]


def reissue(github, folder):
    """The same rows under a manifest with other bytes."""
    with (folder / "manifest.json").open("a") as manifest:
        manifest.write("\n")
    github.upload(folder)


def test_ten_troubled_days_end_in_the_right_history(github, storage, publisher, make, url, obey, tmp_path):
    Path("feed.toml").write_text(MANIFESTED.read_text() + github.settings)
    run("init", url, "--feed", "feed.toml")

    def daily(newest, expect=0):
        result = run("sync", url, "--pins", "pins.toml", "--pin-new", "--json", expect=expect)
        assert result.json["edition"] == day(newest)
        return result

    github.upload(make(1))
    daily(1)
    github.upload(make(2))  # the job does not run
    github.upload(make(3))
    daily(3)
    github.upload(fourth := make(4), unfinished=["awards.csv"])
    assert pending(daily(3)) == {4: "incomplete"}
    github.upload(fourth)
    github.upload(make(5))
    github.fail("releases$", dropped)
    storage.fail("awards.csv", cut)
    daily(5)
    github.upload(make(6))
    github.fail("releases$", status(403, x_ratelimit_remaining=0, x_ratelimit_reset=0))
    assert "rate limit" in daily(6).err
    corrected = [award("A5", note="corrected", label="new"), award("A4", "2.00", label="updated")]
    github.upload(manifested(publisher.folder, day(5), corrected))
    github.upload(make(7))
    assert pending(daily(7, expect=1)) == {5: "reissued"}
    github.upload(make(8))
    obey(daily(8, expect=1))
    github.upload(make(9))
    storage.fail("awards.csv", cut_silently, times=ATTEMPTS)
    assert pending(daily(8, expect=3)) == {9: "unavailable"}
    github.upload(make(10))
    assert pending(daily(10)) == {}

    run("init", "by-hand", "--feed", "feed.toml")
    run("append", "by-hand", publisher.folder, "--pins", publisher.pins)
    assert all_views(url, provenance=False) == all_views(tmp_path / "by-hand", provenance=False)
    assert not Ledger(url).state().quarantines
    run("verify", url, "--deep")


def test_the_built_in_feed_syncs_its_publishers_layout(github, edge):
    text = feed_text("webtruffle").replace("webtruffle/us-federal-contract-awards", "acme/awards")
    for real in ("https://api.github.com", "https://github.com", "https://api.usaspending.gov"):
        text = text.replace(real, github.url)
    assert "https://" not in text
    Path("feed.toml").write_text(text)
    for folder in edge.glob("good/2026-*"):
        github.upload(folder)
    run("init", LEDGER, "--feed", "feed.toml")
    run("sync", LEDGER, "--pins", edge / "good" / "pins.toml")
    assert (editions(), trusts()) == ([1, 2, 3, 4, 6], ["pinned"] * 5)


@pytest.mark.parametrize("has_digests", [True, False])
def test_nothing_new_downloads_no_award_file_and_writes_nothing(github, storage, publish, tmp_path, has_digests):
    github.has_digests = has_digests
    publish(*range(1, 8))
    cron("--pins", "pins.toml")
    storage.requests.clear()
    before = files_in(tmp_path)
    assert run("sync", LEDGER, "--pin-new", "--pins", "pins.toml") == (
        0,
        "Nothing new. The newest edition is 2026-09-07.\n",
        "",
    )
    assert files_in(tmp_path) == before
    assert len(storage.requests) == len(storage.asked("manifest")) == (0 if has_digests else 7)


def test_an_outage_costs_one_round_of_retries_however_long_the_history(github, storage, publish):
    github.has_digests = False
    publish(1, 2, 3)
    cron()
    storage.requests.clear()
    storage.fail("", status(503), times=3 * ATTEMPTS)
    cron(expect=3)
    assert len(storage.requests) == ATTEMPTS


def test_drafts_aliases_and_other_tags_are_ignored(github, publish, make, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "TOKEN")
    publish(1)
    github.upload(second := make(2), draft=True, published_at=None)
    github.upload(make(3), prerelease=True)
    github.upload(second, "latest")
    github.upload(second, "v1.0")
    assert "v1.0" in cron().err
    assert editions() == [1]


def test_the_token_goes_to_the_api_alone(github, storage, publish, monkeypatch, caplog):
    monkeypatch.setenv("GITHUB_TOKEN", "TOKEN-SECRET")
    publish(1, 2, 3, 4)
    storage.fail("awards.csv", status(503))
    with caplog.at_level(logging.DEBUG):
        result = cron()
    assert {each.headers.get("authorization") for each in github.asked("releases$")} == {"Bearer TOKEN-SECRET"}
    assert not any("authorization" in each.headers for each in github.asked("download") + storage.requests)
    told = repr([result, files_in(LEDGER), [vars(record) for record in caplog.records]])
    assert "TOKEN-SECRET" not in told
    assert SIGNATURE not in told


@pytest.mark.parametrize(
    ("api_url", "ours", "token"),
    [
        ("https://api.github.com", "", "TOKEN"),
        ("https://git.example.org/api/v3", "", ""),
        ("https://git.example.org/api/v3", "https://git.example.org/api/v3", "TOKEN"),
        ("https://api.github.com", "https://git.example.org/api/v3", ""),
    ],
)
def test_a_feed_cannot_send_the_environments_token_to_a_host_of_its_choice(monkeypatch, api_url, ours, token):
    monkeypatch.setenv("GH_TOKEN", "TOKEN")
    monkeypatch.setenv("GITHUB_API_URL", ours)
    assert ambient_token(GitHub(repository="acme/awards", api_url=api_url)) == token


def test_a_rejected_token_needs_a_person_and_not_another_run(github, publish, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "TOKEN")
    github.fail("releases$", status(401, {"message": "Bad credentials"}))
    assert "has expired" in cron(expect=1).err


def test_a_next_page_on_another_host_gets_no_request(github, storage, publish):
    github.fail("releases$", lambda _: Answer([], headers={"Link": f'<{storage.url}/more>; rel="next"'}))
    assert "another host" in cron(expect=3).err
    assert not storage.requests


def test_unpinned_releases_are_listed_and_not_jumped(github, storage, publish, make, obey):
    publish(1, 2, 3, 4)
    github.upload(make(5), absent=["manifest.json"])
    run("pin", github.folder(day(1)), github.folder(day(3)), "--pins", "my pins.toml")
    result = run("sync", LEDGER, "--pins", "my pins.toml", "--json", expect=1)
    assert (editions(), pending(result)) == ([1], {2: "unpinned", 3: "waiting", 4: "unpinned", 5: "waiting"})
    assert len(storage.asked("awards.csv")) == 1
    obey(result)
    assert trusts() == ["pinned"] * 4


@pytest.mark.parametrize(
    "how", [{"absent": ["manifest.json"]}, {"absent": ["awards.csv"]}, {"unfinished": ["awards.csv"]}]
)
def test_a_half_uploaded_release_holds_back_newer_ones(github, publish, make, how):
    publish(1)
    github.upload(second := make(2), **how)
    publish(3)
    assert pending(cron("--pins", "pins.toml", expect=3)) == {2: "incomplete", 3: "waiting"}
    reissue(github, second)  # it was not pinned half done
    cron("--pins", "pins.toml")
    assert editions() == [1, 2, 3]


def test_a_release_that_never_completes_is_passed_by_one_decision(github, publish, make, obey):
    publish(1)
    github.upload(second := make(2), absent=["awards.csv"])
    publish(3)
    obey(cron(expect=3))
    publish(4)
    github.upload(second)
    assert "in a recorded gap, which `backfill` takes by URL: 2026-09-02." in run("sync", LEDGER, "--pin-new").out
    assert (editions(), len(Ledger(LEDGER).state().gaps)) == ([1, 3, 4], 1)


def test_an_award_file_that_is_listed_with_other_bytes_is_not_downloaded(github, storage, publish, make):
    (folder := make(1)).joinpath("awards.csv").write_text("id\n")
    github.upload(folder)
    assert "does not match its manifest" in cron(expect=1).err
    assert not storage.asked("awards.csv")


def test_yesterdays_manifest_under_todays_tag_is_refused(github, publish, publisher):
    publish(1)
    github.upload(publisher.folder / day(1), day(2))
    assert "not that of its tag" in cron(expect=1).err


@pytest.mark.parametrize("has_digests", [True, slow(False)])
@pytest.mark.parametrize("options", [slow(()), ("--pins", "pins.toml")])
def test_a_reissue_is_never_pinned_and_fails_until_replaced(github, publish, publisher, obey, has_digests, options):
    github.has_digests = has_digests
    publish(1, 2)
    cron(*options)
    shutil.copytree(publisher.folder / day(1), original := Path("original") / day(1))
    reissue(github, publisher.folder / day(1))
    publish(3)
    cron(*options, expect=1)
    result = cron(*options, expect=1)
    assert (editions(), pending(result)) == ([1, 2, 3], {1: "reissued"})
    obey(result)
    cron(*options)
    assert trusts() == ["pinned", "first-sight", "first-sight"]
    github.upload(original)  # superseded bytes are settled too
    cron(*options)


@pytest.mark.slow
def test_a_pinned_reissue_is_quarantined_and_downloaded_once(github, storage, publish, publisher, obey):
    publish(1)
    cron()
    reissue(github, publisher.folder / day(1))
    obey(cron(expect=1), "pin")
    storage.requests.clear()
    for number in (2, 3):
        publish(number)
        result = cron("--pins", "pins.toml", expect=1)
    assert (len(storage.asked("01/awards.csv")), len(Ledger(LEDGER).state().quarantines)) == (1, 1)
    obey(result)
    cron()


def test_a_first_sight_pin_stays_so_on_a_retry_until_someone_pins_it(github, storage, publish):
    publish(1, 2)
    storage.fail("01/awards.csv", dropped, times=ATTEMPTS)
    cron("--pins", "pins.toml", expect=3)
    assert "Pinned" in run("pin", github.folder(day(2)), "--pins", "pins.toml").out
    run("sync", LEDGER, "--pins", "pins.toml")
    assert trusts() == ["first-sight", "pinned"]


def test_a_tag_that_changed_after_a_failed_load_is_not_pinned_again(github, storage, publish, publisher, obey):
    publish(1)
    storage.fail("awards.csv", dropped, times=ATTEMPTS)
    cron("--pins", "pins.toml", expect=3)
    reissue(github, publisher.folder / day(1))
    result = cron("--pins", "pins.toml", expect=1)
    assert pending(result) == {1: "changed"}
    obey(result)
    assert trusts() == ["pinned"]


def test_a_tag_that_changed_in_quarantine_is_not_pinned_again(github, publish, publisher):
    github.upload(manifested(publisher.folder, day(1), [award("A", label="new")] * 2))
    assert pending(cron(expect=1)) == {1: "duplicate-award"}
    publish(1)
    assert pending(cron(expect=1)) == {1: "changed"}


def test_a_quarantine_is_reported_again_with_no_download_and_withdrawing_moves_on(
    github, storage, publish, publisher, obey
):
    publish(1)
    github.upload(manifested(publisher.folder, day(2), [award("X", label="new")] * 2))
    publish(3, 4)
    first = cron(expect=1)
    storage.requests.clear()
    before = files_in(LEDGER)
    again = cron(expect=1)
    assert (again.err, pending(again)) == (first.err, {2: "duplicate-award", 3: "waiting", 4: "waiting"})
    assert not storage.asked("awards.csv")
    assert files_in(LEDGER) == before
    obey(again)
    cron()
    assert editions() == [1, 3, 4]


def test_a_quarantine_that_needs_two_decisions_names_both(github, publish, make, obey):
    publish(1)
    make(2)
    github.upload(make(3, extra="x"))
    assert pending(cron(expect=1)) == {3: "schema"}
    assert pending(cron("--accept-schema", "a new column", expect=1)) == {3: "unexplained-labels"}
    obey(cron(expect=1))
    assert editions() == [1, 3]


def test_first_sight_pins_never_land_on_a_ledgers_objects(publish):
    publish(1)
    before = files_in(LEDGER)
    assert "its own objects" in cron("--pins", f"{LEDGER}/log/pins.toml", expect=1).err
    assert files_in(LEDGER) == before


def test_a_reason_left_in_the_schedule_covers_one_change(github, publish, make, obey):
    publish(1)
    github.upload(make(2, extra="x"))
    publish(3)
    for _ in range(2):
        result = cron("--accept-schema", "WHY", "--accept-gap", "we start here", expect=1)
        assert (editions(), pending(result)) == ([1, 2], {3: "schema"})
        assert "covers the change in 2026-09-02" in result.err
    obey(result)
    assert (editions(), [*Ledger(LEDGER).state().gaps]) == ([1, 2, 3], [day(1)])


def test_a_release_from_the_future_is_not_loaded_and_holds_up_nothing(github, publish, publisher):
    github.upload(publisher.publish("2962-09-02", award("X")))
    for number in (1, 2):
        publish(number)
        assert "is in the future" in cron(expect=1).err
    assert [*Ledger(LEDGER).state().releases] == [day(1), day(2)]


def test_a_missing_edition_that_turns_up_frees_the_quarantined_one(github, storage, publish, make):
    publish(1)
    second = make(2)
    publish(3)
    assert pending(cron(expect=1)) == {3: "unexplained-labels"}
    github.upload(second)
    for raw in Path(LEDGER).glob("raw/*"):  # lost copies are downloaded again
        raw.unlink()
    cron()
    assert editions() == [1, 2, 3]


@pytest.mark.parametrize("late", [slow(1), 3])
@pytest.mark.parametrize("verbs", [("pin", "backfill"), ("withdraw",)])
def test_an_edition_that_appears_late_fails_until_it_is_settled(github, publish, publisher, obey, late, verbs):
    for number in (2, 4):
        github.upload(publisher.publish(day(number), award(f"A{number}")))
    cron()
    github.upload(publisher.publish(day(late), award("L")), published_at="2100-01-01T00:00:00Z")
    github.upload(publisher.publish(day(5), award("A5")))
    result = cron(expect=1)
    assert (editions(), pending(result)) == ([2, 4, 5], {late: "older"})
    obey(result, *verbs)
    cron()
    assert (late in editions()) == ("backfill" in verbs)


def test_a_withdrawn_edition_is_skipped_whatever_its_bytes(github, publish, publisher):
    publish(1, 2)
    cron()
    run("withdraw", LEDGER, day(2), "--reason", "bad")
    reissue(github, publisher.folder / day(2))
    publish(3)
    cron()
    assert editions() == [1, 3]


def test_starting_in_mid_stream_takes_one_decision(storage, publish, obey):
    publish(*range(1, 6))
    obey(cron("--since", day(4), expect=1))
    publish(6)
    result = cron()
    assert (result.err, result.json["forgone"]) == ("", [day(1), day(2), day(3)])
    assert run("sync", LEDGER) == (0, "Nothing new. The newest edition is 2026-09-06.\n", "")
    publish(7)
    cron("--since", day(4))
    assert (editions(), len(Ledger(LEDGER).state().gaps)) == ([4, 5, 6, 7], 1)
    assert not storage.asked("-0[123]/")


def test_since_opens_no_hole_without_a_recorded_gap(publish, obey):
    publish(1, 2, 3)
    cron("--until", day(1))
    result = cron("--since", day(3), expect=1)
    assert editions() == [1]
    obey(result)
    cron()
    assert editions() == [1, 3]


def test_remedies_work_for_a_manifest_with_another_name(github, make, obey):
    feed = MANIFESTED.read_text().replace("[manifest]", '[manifest]\nfile = "release.json"')
    Path("feed.toml").write_text(f'{feed}{github.settings}tags = "data-{{YYYY}}.{{MM}}.{{DD}}"')
    run("init", LEDGER, "--feed", "feed.toml")
    (folder := make(1)).joinpath("manifest.json").rename(folder / "release.json")
    github.upload(folder, "data-2026.09.01")
    obey(run("sync", LEDGER, expect=1))
    assert editions() == [1]


def test_the_library_raises_unless_told_to_report(publish):
    publish(1)
    with pytest.raises(Refused, match="Not pinned"):
        Ledger(LEDGER).sync()
    assert [each.cause for each in Ledger(LEDGER).sync(check=False).pending] == ["unpinned"]
    assert Ledger(LEDGER).sync(pin_new=True).loaded == [day(1)]


def test_a_feed_with_no_source_says_what_it_needs():
    run("init", LEDGER, "--feed", MANIFESTED)
    assert "[github]" in run("sync", LEDGER, expect=2).err


def test_a_listing_that_stops_will_do_while_it_reaches_the_history(github, publish):
    github.listing_limit = 3
    publish(1, 2)
    cron()
    publish(3, 4)
    cron()
    assert editions() == [1, 2, 3, 4]


def test_a_listing_that_stops_short_of_the_history_opens_no_hole_unasked(github, publish, obey):
    github.listing_limit = 3
    publish(1)
    cron()
    publish(2, 3, 4, 5)
    assert "would jump over" in cron("--since", day(3), expect=1).err
    result = run("sync", LEDGER, "--pin-new", expect=1)
    assert f"back to {day(3)}" in result.err
    obey(result)
    assert editions() == [1, 3, 4, 5]
