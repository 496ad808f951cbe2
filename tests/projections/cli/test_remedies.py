"""Every remedy that a loading command prints gets the user further when it is run as printed."""

import re
import shlex
from pathlib import Path

import pytest

from ledger import Ledger
from ledger.writing import remedies
from tests.support.command import run
from tests.support.effort import slow, slow_except
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, plain_file

LEDGER, FOLDER = "our ledger", Path("the folder")
WHY = ("--reason", "a test")


def day(number):
    return f"2026-03-{number:02}"


def rows(count=4, **more):
    return [award(f"A{number}", **{"note": "2026-01-31", **more}) for number in range(count)]


def plain(second, *, loaded=(), count=4):
    """Three days in a folder, the second with other rows. Some days were loaded from sound files before."""
    ledger = Ledger.init(LEDGER, PLAIN)
    for number in (1, 2, 3):
        file = plain_file(FOLDER, day(number), rows(count))
        if number in loaded:
            ledger.append(file)
    plain_file(FOLDER, day(2), second)
    return ()


def withdrawn():
    plain(rows(amount="2"), loaded=[1, 2])
    Ledger(LEDGER).withdraw(day(2), reason="a test")
    return ()


def manifested(*, missed=False, label=None, pinned=True, reissued=False, loaded=False):
    ledger, publisher = Ledger.init(LEDGER, MANIFESTED), Publisher(FOLDER)
    first = publisher.publish(day(1), award("A"))
    if missed:
        publisher.label([award("A", "2")])
    publisher.publish(day(3), award("A", "2", **({"label": label} if label else {})))
    if loaded:
        ledger.append(first, pins=publisher.pins)
    if reissued:
        (first / "manifest.json").write_text((first / "manifest.json").read_text() + "\n")
    return ("--pins", publisher.pins if pinned else "pins.toml")


def unpinned():
    options = manifested(pinned=False)
    Path("pins.toml").touch()
    return options


SITUATIONS = {
    "schema": lambda: plain(rows(extra="x")),
    "spelling": lambda: plain(rows(note="1/31/26")),
    "duplicate-award": lambda: plain(rows() + rows(amount="2")),
    "missing-role": lambda: plain(b"key,amount,supplier,note\nA,1,S,\n"),
    "unsound reissue": lambda: plain(rows() + rows(amount="2"), loaded=[1, 2]),
    "reissued": lambda: plain(rows(amount="2"), loaded=[1, 2]),
    "truncated": lambda: plain(rows(1), loaded=[1, 2]),
    "last-line": lambda: plain(b"id,supplier,note,amount\nA0,S1,2026-01-31,2"),
    "lost-values": lambda: plain(rows(20, amount=""), count=20),
    "respelt-keys": lambda: plain([row | {"id": row["id"].lower()} for row in rows()]),
    "doubtful-row": lambda: plain([award("text", "number", "text"), *rows()]),
    "older": lambda: plain(rows(), loaded=[1, 3]),
    "withdrawn": withdrawn,
    "unexplained-labels": lambda: manifested(missed=True),
    "known-award-labelled-new": lambda: manifested(label="new"),
    "unpinned": unpinned,
    "changed": lambda: manifested(reissued=True),
    "changed and loaded": lambda: manifested(reissued=True, loaded=True),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(refusal, depth=0):
    """Run what a refusal prints. A command may meet the next check, and then that one's remedy is followed."""
    commands = [shlex.split(line)[1:] for line in refusal.err.splitlines() if line.startswith("  award-ledger ")]
    assert commands, refusal.err
    assert depth < 3, refusal.err
    if aliases := re.search(r"\[aliases\].*(?=Then)", refusal.err, re.S):
        Path("feed.toml").write_text(run("feed", "show", LEDGER).out + aliases[0])
        commands = commands[:1]  # the others are alternatives
    for words in commands:
        result = run(*words, expect=None)
        assert "Nothing changed" not in result.out
        if result.code:
            assert (result.code, result.err != refusal.err) == (1, True), result.err
            follow(result, depth + 1)


@pytest.mark.parametrize("verb", ["append", slow("backfill")])
@pytest.mark.parametrize("situation", slow_except(SITUATIONS, "schema", "duplicate-award", "reissued", "unpinned"))
def test_following_the_remedies_lets_the_whole_folder_load(verb, situation):
    job = [verb, LEDGER, FOLDER, *SITUATIONS[situation](), *(WHY if verb == "backfill" else ())]
    for _ in range(3):
        if (result := run(*job, expect=None)).code:
            follow(result)
    assert not result.code, result.err
    state = Ledger(LEDGER).state()
    assert day(3) in state.releases or day(3) in state.set_aside
    assert not state.in_quarantine


def test_every_cause_with_a_remedy_of_its_own_is_followed_somewhere():
    elsewhere = {"no-edition", "misdated", "turnover"}  # below, and in the two test_series.py
    assert {*remedies.WAIVABLE, *remedies._MISPLACED} - elsewhere <= {*SITUATIONS}


def test_replacing_an_edition_that_is_not_there_leads_to_backfill():
    plain(rows(), loaded=[1, 3])
    follow(run("replace", LEDGER, FOLDER / f"awards_{day(2)}.csv", *WHY, expect=1))
    assert len(Ledger(LEDGER).state().releases) == 3


@pytest.mark.parametrize("job", [["append"], ["backfill", *WHY]])
def test_a_bad_file_is_passed_over_once_a_sound_copy_is_in(job):
    plain(rows() + rows(amount="2"))
    run(*job, LEDGER, FOLDER, expect=1)
    run("append", LEDGER, plain_file(Path("sound"), day(2), rows()))
    assert "a later load has settled that" in run(*job, LEDGER, FOLDER).out
    assert len(Ledger(LEDGER).state().releases) == 3


def test_a_release_that_was_given_up_is_not_to_be_given_up_again():
    plain(rows() + rows(amount="2"))
    follow(run("append", LEDGER, FOLDER, expect=1))
    refusal = run("backfill", LEDGER, FOLDER / f"awards_{day(2)}.csv", *WHY, expect=1)
    assert "was given up, and still fails" in refusal.err
    assert not re.search("^  award-ledger", refusal.err, re.M)
