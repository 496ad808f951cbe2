"""A manifest, feed or pins file that does not fit says which key or setting to change."""

import codecs
import hashlib
import json
import re

import pytest

from ledger.model import limits
from tests.support.command import load, query, run
from tests.support.releases import MANIFESTED, PLAIN, award, manifested, to_csv

DATA = to_csv([award("A", label="new", hash="h")])


def declared(data):
    return {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}


@pytest.fixture
def publish(tmp_path):
    """Pin and append one release. `feed` maps text of the feed to its replacement, and None drops a manifest key."""

    def publish(manifest, *, feed=None, data=DATA, tag="2026-01-10", expect=1):
        text = MANIFESTED.read_text()
        for old, new in (feed or {}).items():
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "feed.toml").write_text(text)
        if isinstance(manifest, dict):
            usual = dict.fromkeys(["day", "from", "to"], "2026-01-10") | {"files": {"awards.csv": declared(data)}}
            keys = usual | {"rows": 1} | manifest
            manifest = json.dumps({key: value for key, value in keys.items() if value is not None}).encode()
        folder = tmp_path / tag
        folder.mkdir()
        (folder / "manifest.json").write_bytes(manifest)
        (folder / "awards.csv").write_bytes(data)
        pin = declared(manifest)
        (tmp_path / "pins.toml").write_text(
            f'[[release]]\ntag = "{tag}"\nbytes = {pin["bytes"]}\nsha256 = "{pin["sha256"]}"\n'
        )
        run("init", tmp_path / "ledger", "--feed", tmp_path / "feed.toml")
        return load("append", tmp_path / "ledger", folder, expect=expect)

    return publish


MISFITS = {
    "a missing key": (
        {"rows": None, "count": 1},
        "no key `rows` at its top level.*day.*count.*`manifest.record_count`",
    ),
    "another file name": (
        {"files": {"data.csv": declared(DATA)}},
        "no key `awards.csv` under `files`. The keys there are: data.csv.*`manifest.award_file.name`",
    ),
    "another digest key": (
        {"files": {"awards.csv": {"md5": "x"}}},
        "no key `sha256` under `files.awards.csv`. The keys there are: md5.*`manifest.award_file.sha256`",
    ),
    "a list with another file": ({"files": [{"name": "data.csv"}]}, "The keys there are: data.csv"),
    "no date": ({"day": "10 January"}, "'10 January' where a date is expected.*`manifest.edition`"),
    "a number for a date": ({"day": 5}, "where a date is expected"),
    "a list for a date": ({"from": ["2026-01-10"]}, "where a date is expected.*`manifest.window_start`"),
    "a window that runs backwards": ({"from": "2026-01-11"}, "window from 2026-01-11 to 2026-01-10.*window_start"),
    "no count": ({"rows": -1}, "-1 where a count is expected"),
    "a flag for a count": ({"rows": True}, "where a count is expected"),
    "no digest": ({"files": {"awards.csv": {"sha256": "abc"}}}, "'abc' where a SHA-256 is expected"),
    "a list at the top": (b"[]", "no key `day` at its top level"),
    "an error page": (b"<html>", "not UTF-8 JSON.*<html>"),
    "endless nesting": (b"[" * 100_000, "not UTF-8 JSON"),
    "a manifest past the limit": (b" " * (limits.MANIFEST_BYTES + 1), "larger than the limit of 8,388,608 bytes"),
    "a file past the limit": (
        {"files": {"awards.csv": declared(DATA) | {"bytes": limits.FILE_BYTES + 1}}},
        "past the limit of 8,589,934,592",
    ),
    "a file longer than declared": ({"files": {"awards.csv": declared(DATA[:5])}}, "more than the declared 5 bytes"),
}


@pytest.mark.parametrize("how", MISFITS)
def test_a_manifest_that_does_not_fit_says_how_and_stores_nothing(publish, tmp_path, how):
    manifest, cause = MISFITS[how]
    assert re.search(cause, publish(manifest).err, re.S)
    assert not (tmp_path / "ledger" / "raw").exists()


@pytest.mark.parametrize("name", ["../awards.csv", "/awards.csv", "a/../../b", "..\\b", "C:b", "s3://b/c", "", "a\0"])
def test_a_name_in_a_manifest_never_leads_outside_the_release(publish, tmp_path, name):
    (tmp_path / "awards.csv").write_bytes(DATA)
    manifest = {"file": name, "files": {name: declared(DATA)}}
    assert "leads outside the release" in publish(manifest, feed={'name = "awards.csv"': 'name_key = "file"'}).err


def test_a_schema_file_past_the_limit_is_refused(publish):
    feed = {"[columns]": 'schema_file = { name = "s.json", sha256 = "s.sha256", bytes = "s.bytes" }\n[columns]'}
    manifest = {"s": declared(b"") | {"bytes": limits.MANIFEST_BYTES + 1}}
    assert "past the limit of 8,388,608" in publish(manifest, feed=feed).err


@pytest.mark.parametrize(
    "manifest",
    [
        {"files": [{"name": "notes.txt"}, {"name": "awards.csv", **declared(DATA)}]},
        {"files": {"awards.csv": {"bytes": str(len(DATA)), "sha256": f"sha256:{declared(DATA)['sha256'].upper()}"}}},
    ],
)
def test_a_manifest_may_list_its_files_and_spell_a_digest_its_own_way(publish, manifest):
    assert "1 first observed" in publish(manifest, expect=0).out


def test_a_publisher_may_have_other_words_for_labels(publish, tmp_path):
    feed = {"[groups]": '[labels]\nnew = "added"\n[groups]', "[columns]": 'change_counts = "counts"\n[columns]'}
    publish({"counts": {"added": 1}}, feed=feed, data=DATA.replace(b"new", b"added"), expect=0)
    assert query(tmp_path / "ledger", "SELECT reconstructed_change AS c FROM memberships") == [{"c": "new"}]


def test_an_unknown_label_names_the_setting(publish):
    error = publish({}, data=DATA.replace(b"new", b"added")).err
    assert "row 2, column 'label' is 'added': the label must be one of new, unchanged, updated (feed setting" in error


def test_counts_under_other_words_name_the_setting(publish):
    error = publish({"counts": {"added": 1}}, feed={"[columns]": 'change_counts = "counts"\n[columns]'}).err
    assert "a count for each of new, unchanged, updated" in error
    assert "`labels`" in error


@pytest.mark.parametrize("tag", ["latest", "LATEST"])
def test_the_latest_alias_is_refused_even_if_pinned(publish, tag):
    assert "an alias that moves" in publish({}, tag=tag).err


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda pins: pins.replace(b"]]", b"]"), "not valid.*line 1"),
        (lambda pins: pins.replace(b"sha256", b"sha"), "not valid.*sha256"),
        (lambda pins: pins.replace(b"bytes = ", b"bytes = 1"), "does not match its pin"),
        (lambda pins: pins.decode().encode("utf-16"), "UTF-8"),
        (lambda pins: b"", "has no pin for the tag 2026-01-11"),
        (lambda pins: codecs.BOM_UTF8 + pins.replace(b"\n", b"\r\n"), "Appended"),
    ],
)
def test_a_pins_file_is_read_or_its_fault_is_named(tmp_path, spoil, cause):
    release = manifested(tmp_path, "2026-01-11", [award("A", label="new")])
    pins = tmp_path / "pins.toml"
    pins.write_bytes(spoil(pins.read_bytes()))
    run("init", tmp_path / "ledger", "--feed", MANIFESTED)
    result = load("append", tmp_path / "ledger", release, expect=int(cause != "Appended"))
    assert re.search(cause, result.out + result.err)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[columns]", "[columns", "line 6"),
        ("obligated", "obligate", "`columns.obligate` is an unknown setting"),
        ('award_id = "id"', "", "missing required field `award_id`"),
        ('"id"', "5", "Expected `str \\| array`, got `int`.*award_id"),
        ("{DD}", "{day}", "`files.pattern` needs"),
        ("financial", "money", "'money'.*groups"),
        ("[files]", '[files]\ndelimiter = ":"', "delimiter.*':'"),
    ],
)
def test_a_feed_that_is_not_valid_names_the_setting(tmp_path, old, new, cause):
    (tmp_path / "feed.toml").write_text(PLAIN.read_text().replace(old, new))
    assert re.search(cause, run("init", tmp_path / "ledger", "--feed", tmp_path / "feed.toml", expect=1).err)
    assert not (tmp_path / "ledger").exists()
