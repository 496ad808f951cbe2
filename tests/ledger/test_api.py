"""The methods of `Ledger` that only pass a call on, and what all of them make of their arguments."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ledger import Ledger
from ledger.errors import Refused, WrongUsage
from tests.support.command import files_in
from tests.support.github import GitHub, Storage
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, plain_file, to_csv


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened = Ledger.init("ledger", PLAIN, cache="cache")
    opened.append(plain_file(Path("in"), "2026-09-01", [award("A")]))
    return opened


def test_a_drafted_feed_starts_a_ledger(tmp_path):
    plain_file(tmp_path / "in", "2026-09-01", [award("A"), award("B")])
    draft = Ledger.draft_feed(tmp_path / "in", columns={"award_id": "id"}, releases="snapshot")
    (tmp_path / "feed.toml").write_text(draft.text)
    ledger = Ledger.init(tmp_path / "ledger", tmp_path / "feed.toml")
    assert [outcome.labels.new for outcome in ledger.append(tmp_path / "in")] == [2]

    (tmp_path / "shown.toml").write_text(ledger.show_feed())
    assert ledger.correct_feed(tmp_path / "shown.toml", reason="the same")[0].status == "unchanged"


def test_init_narrows_what_sync_asks_for(tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", "usaspending", recipient="Acme")
    assert ledger.state().feed.usaspending.filters["recipient_search_text"] == ["Acme"]


def test_pin_and_sync(tmp_path):
    publisher = Publisher(tmp_path / "upstream")
    with Storage() as storage, GitHub(storage) as github:
        (tmp_path / "feed.toml").write_text(MANIFESTED.read_text() + github.settings)
        ledger = Ledger.init(tmp_path / "ledger", tmp_path / "feed.toml")
        for day in ("2026-09-01", "2026-09-02", "2026-09-03"):
            github.upload(publisher.publish(day, award("A")))
        assert list(ledger.pin(tmp_path / "upstream", pins=tmp_path / "pins.toml").values()) == [True] * 3

        with ledger.dry_run() as rehearsal:
            assert len(rehearsal.sync(pin_new=True, pins=tmp_path / "unwritten.toml").loaded) == 3
        assert not (tmp_path / "unwritten.toml").exists()

        report = ledger.sync(pins=tmp_path / "pins.toml", until=pd.Timestamp("2026-09-02"))
        assert report.loaded == ["2026-09-01", "2026-09-02"]
        assert ledger.sync(pins=tmp_path / "pins.toml").loaded == ["2026-09-03"]


def test_verify_is_true_or_false(ledger):
    assert ledger.verify()
    next(Path("ledger/events").iterdir()).write_bytes(b"damaged")
    assert not ledger.verify()


def test_a_feed_is_not_given_as_its_text(ledger):
    with pytest.raises(WrongUsage, match="Save it to a file"):
        ledger.correct_feed(ledger.show_feed(), reason="a test")


def test_fresh_is_true_or_false(ledger, monkeypatch):
    monkeypatch.setattr("ledger.sync.freshness.now", lambda: datetime(2026, 9, 3, 12, tzinfo=UTC))
    assert ledger.fresh("2d")
    assert not ledger.fresh(timedelta(hours=1))


@pytest.mark.parametrize("day", [date(2026, 9, 2), datetime(2026, 9, 2), pd.Timestamp("2026-09-02")])
def test_a_date_names_an_edition(ledger, day):
    Path("today.csv").write_bytes(to_csv([award("B")]))
    assert ledger.append("today.csv", edition=day)[0].edition == "2026-09-02"
    assert ledger.history(edition=day - timedelta(1)).edition == "2026-09-01"
    ledger.withdraw(day, reason="a test")
    assert ledger.history().edition == "2026-09-01"
    ledger.restore(history_version=np.int64(1), reason="a test")
    assert ledger.history().edition == "2026-09-02"


def test_an_instant_is_no_edition_of_a_feed_of_dates(ledger):
    with pytest.raises(WrongUsage, match="is not an edition of this feed"):
        ledger.withdraw(datetime(2026, 9, 1, 17), reason="a test")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ledger: ledger.append("in", acept_gap="why"), "no keyword `acept_gap`. Did you mean `accept_gap`?"),
        (lambda ledger: ledger.append("in", accept_gap=True), "`accept_gap` of Ledger.append() must be text, not"),
        (lambda ledger: ledger.append("in", dry_run="no"), "must be True or False, not str"),
        (lambda ledger: ledger.append("in", action="replace"), "no keyword `action`"),
        (lambda ledger: ledger.append(["in"]), "Each of the releases of Ledger.append() must be text or a path"),
        (lambda ledger: ledger.withdraw("2026-09-01"), "missing a required argument: 'reason'"),
        (lambda ledger: ledger.withdraw(20260901, reason="why"), "must be text or a date, not int"),
        (lambda ledger: ledger.restore(history_version=True, reason="why"), "must be an integer, not bool"),
        (lambda ledger: ledger.fetch_transactions(["A", None]), "Each item in `award_ids`"),
        (lambda ledger: Ledger.init("other", PLAIN, storage_option={}), "Did you mean `storage_options`?"),
        (lambda ledger: Ledger.draft_feed("in", releases="list"), "must be 'snapshot' or 'window'"),
    ],
)
def test_a_wrong_call_is_named_and_writes_nothing(ledger, call, message):
    before = files_in(".")
    with pytest.raises(WrongUsage) as raised:
        call(ledger)
    assert message in str(raised.value)
    assert isinstance(raised.value, TypeError)
    assert files_in(".") == before


def test_a_wrong_call_repeats_no_secret():
    for wrong in (["https://me:hunter2@example.com/a"], {"secret": "hunter2"}):
        with pytest.raises(WrongUsage) as raised:
            Ledger(wrong)
        assert "hunter2" not in str(raised.value)


def test_a_remedy_is_a_call_that_runs(ledger):
    with pytest.raises(Refused) as raised:
        ledger.append(plain_file(Path("early"), "2026-08-31", [award("B")]))
    eval(str(raised.value.remedies[0].calls[0]), {"ledger": ledger})
    assert len(ledger.history().releases) == 2
