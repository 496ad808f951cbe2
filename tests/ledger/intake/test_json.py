"""JSON, JSON Lines and gzip."""

import gzip
import json

import pytest

from ledger import Ledger
from ledger.errors import Refused
from ledger.model import limits
from tests.support.command import files_in, query, run

FEED = 'releases = "snapshot"\ncolumns = { award_id = "id", obligated = "amount" }\n'


@pytest.fixture
def ledger(tmp_path):
    (tmp_path / "feed.toml").write_text(FEED + 'files.pattern = "list-{YYYY}-{MM}-{DD}_{part}.json"')
    (tmp_path / "lists").mkdir()
    return Ledger.init(tmp_path / "ledger", tmp_path / "feed.toml")


@pytest.fixture
def write(tmp_path):
    def write(day, data, suffix=".json", part=1):
        path = tmp_path / "lists" / f"list-2026-01-{day:02}_{part}{suffix}"
        text = data if isinstance(data, str | bytes) else json.dumps(data)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return write


def test_values_keep_their_text_in_every_form(ledger, write, tmp_path):
    first = '{"id": 12345678901234567890, "amount": 0.10, "by": {"name": "Zo\\u00eb", "small": true}, "note": ""}'
    second = '{"id": "B", "amount": null, "by": null, "codes": [1.50, "2", {"b": null, "a": -0}], "note": 1e+21}'
    write(1, f"\ufeff[\n{first},\n{second}\n]")
    packed = write(2, gzip.compress(f"{second}\r\n\r\n{first}".encode()), ".jsonl.gz")
    write(3, first, ".ndjson")
    write(3, f"[{second}]", part=2)
    assert [each.labels.unchanged for each in ledger.append(packed.parent)] == [0, 2, 2]
    rows = query(ledger.url, 'SELECT id, amount, "by.name", "by.small", codes, note FROM latest_observed ORDER BY id')
    assert [list(row.values()) for row in rows] == [
        ["12345678901234567890", "0.10", "Zoë", "true", None, None],
        ["B", None, None, None, '[1.50,"2",{"a":-0,"b":null}]', "1e+21"],
    ]
    run("verify", ledger.url, "--deep")
    run("extract", ledger.url, tmp_path / "back")
    assert sorted(files_in(tmp_path / "back").values()) == sorted(files_in(packed.parent).values())

    write(2, gzip.decompress(packed.read_bytes()), ".jsonl")
    packed.unlink()
    assert {each.status for each in ledger.append(packed.parent)} == {"unchanged"}


def test_a_title_in_json_leaves_a_file_csv(ledger, tmp_path):
    (tmp_path / "list.csv").write_text('{"fetched": "2026-01-01"}\nid,amount\nA,1\n')
    ledger.append(tmp_path / "list.csv", edition="2026-01-01")
    assert query(ledger.url, "SELECT id, amount FROM latest_observed") == [{"id": "A", "amount": "1"}]


def test_a_footer_is_left_out_and_a_row_of_types_is_named(ledger, write, tmp_path):
    (tmp_path / "footer.toml").write_text((tmp_path / "feed.toml").read_text() + '\nfiles.footer = ["Total"]')
    ledger.correct_feed(tmp_path / "footer.toml", reason="a test")
    award = {"id": "A", "vendor": "Acme", "amount": 5}
    ledger.append(write(1, [award, {"amount": 5, "vendor": "Total"}]))
    assert query(ledger.url, "SELECT id FROM latest_observed") == [{"id": "A"}]
    with pytest.raises(Refused, match="second header row"):
        ledger.append(write(2, [{"id": "text", "vendor": "text", "amount": "number"}, award]))


def test_a_key_that_comes_or_goes_updates_only_its_award(ledger, write):
    a, b = {"id": "A", "amount": 1}, {"id": "B", "amount": 2}
    write(1, "id,amount\nA,1\nB,2\n")
    write(2, [a, b])
    write(3, [a | {"note": "x"}, b])
    write(4, [a | {"other": "x"}, b | {"note": None}])
    write(5, [a, b])
    folder = write(6, [a, b | {"last": ""}]).parent
    assert [each.labels.updated for each in ledger.append(folder)] == [0, 0, 1, 1, 1, 0]
    changes = query(
        ledger.url, 'SELECT edition[-1], award_id, field, "before", "after" FROM field_changes ORDER BY ALL'
    )
    assert [tuple(row.values()) for row in changes] == [
        ("3", "A", "note", None, "x"),
        ("4", "A", "note", "x", None),
        ("4", "A", "other", None, "x"),
        ("5", "A", "other", "x", None),
    ]
    updates = query(ledger.url, "SELECT award_id FROM memberships WHERE reconstructed_change = 'updated'")
    assert updates == [{"award_id": "A"}] * 3
    assert len(query(ledger.url, "FROM content_states WHERE award_id = 'B' AND last_edition > '2026-01-01'")) == 1
    with pytest.raises(Refused, match="lacks 'amount'"):
        ledger.append(write(7, [{"id": "A"}, {"id": "B"}]))


def test_what_cannot_be_read_is_named(ledger, write, monkeypatch):
    monkeypatch.setattr(limits, "JSON_BYTES", 2 * limits.MIB)
    large = b"[" + b" " * 10 + b'{"id": "A"}' + b" " * limits.JSON_BYTES + b"]"
    faulty = {
        'under "result.rows". Give the feed that as `files.records`': {"id": 1, "result": {"rows": [{"id": "A"}]}},
        "not all objects": [["id"], ["A"]],
        "object of objects": {"A": {"amount": 1}, "B": {"amount": 2}},
        "probably cut short": '[{"id": "A", "amount": 1',
        "not valid JSON at line 2": '[{"id": "A"},\n{"id" "B"}]',
        "not valid JSON at line 1": '// Awards\n[{"id": "A"}]',
        "'amount' twice": '[{"id": "A", "amount": 1, "amount": 2}]',
        "'a.b' twice": [{"id": "A", "a.b": 1, "a": {"b": 2}}],
        "half of a character": '[{"id": "\\ud800"}]',
        "not UTF-8": b'[{"id": "\xe9"}]',
        "limit of 32 levels": '[{"id": "A", "a": ' + "[" * 40 + "]" * 40 + "}]",
        "nests": "[" * 100_000,
        "2,002 columns": [{"id": at, f"key{at}": 1} for at in range(2001)],
        "bytes for JSON": large,
        "unpacks past the limit": gzip.compress(large),
        "gzip that is damaged": gzip.compress(b'[{"id": "A"}]')[:-9],
        "is XML": '<?xml version="1.0"?><awards><award id="A"/></awards>',
    }
    for day, (cause, data) in enumerate(faulty.items(), start=1):
        with pytest.raises(Refused, match=cause):
            ledger.append(write(day, data))
