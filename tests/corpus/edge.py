"""Five tiny releases of awkward awards, a correction, and releases with one fault each."""

import json
from pathlib import Path

from tests.corpus.answers import figures
from tests.corpus.awards import HEADER, OBLIGATED, Row, award, supplier
from tests.corpus.publisher import AWARD_FILE, Publisher, to_csv, write_release


def write_edge(out: Path) -> None:
    """`expected.json` has, for each of four histories, the figures after each edition."""

    def make(number: int, name: str, amount: str, **fields: str) -> Row:
        return award(number) | supplier(number) | {"award_id": name, OBLIGATED: amount} | fields

    halved = make(1, "CONT_AWD_HALVED", "55000.00")
    skips = make(2, "CONT_AWD_SKIPS", "100.00")
    reverts = make(3, "CONT_AWD_REVERTS", "10.00")
    twin_a = make(4, "CONT_AWD_TWIN_A", "7.00", piid="0001", content_hash="ab" * 32)
    twin_b = twin_a | {"award_id": "CONT_AWD_TWIN_B"}
    blank = make(5, "CONT_AWD_BLANK", "", supplier_id="", supplier_id_scheme="", recipient_uei="")
    moves = make(6, "CONT_AWD_MOVES", "900.00")
    namesake = make(7, "CONT_AWD_NAMESAKE", "-0.01", recipient_name=moves["recipient_name"])
    huge = make(8, "CONT_AWD_HUGE", "90071992547409.93")
    text = make(
        9,
        "CONT_AWD_TEXT_O'HARE/1%",
        "1.10",
        recipient_name='=HYPERLINK("x") <script>alert(1)</script>',
        description=' CAFÉ "NORTH",\r\n東京\\ ',
        recipient_zip="00501",
        set_aside_code="NA",
        set_aside="null",
    )
    mistake = make(10, "CONT_AWD_MISTAKE", "1000000.00")
    omitted = make(11, "CONT_AWD_OMITTED", "42.00")
    cut, other = halved | {OBLIGATED: "27500.00"}, reverts | {OBLIGATED: "20.00"}
    editions = {
        "2026-09-01": [halved, skips, reverts, twin_a, blank, moves, text],
        "2026-09-02": [cut, other, twin_b, namesake, mistake, text],
        "2026-09-03": [],
        "2026-09-04": [skips | {"description": "EXTENDED"}, reverts, moves | supplier(1), huge, cut],
        "2026-09-06": [blank | {OBLIGATED: "0.00"}, twin_a, text],
    }
    publisher, good = Publisher(), []
    for edition, contents in editions.items():
        good.append(write_release(out / "good" / edition, edition, publisher.label(edition, contents)))

    # 2 September reissued: one balance differs, one award is dropped and one is added.
    reissuer = Publisher()
    reissuer.label("2026-09-01", editions["2026-09-01"])
    rows = reissuer.label("2026-09-02", [halved | {OBLIGATED: "30000.00"}, other, twin_b, namesake, omitted, text])
    fixed = write_release(out / "corrected" / "2026-09-02", "2026-09-02", rows, generated_at="2026-09-08T09:00:00Z")

    # Each of these would follow the five good editions, but for its one fault.
    day = "2026-09-07"
    rows = publisher.label(day, [cut, huge | {"description": "EXTENDED"}, make(12, "CONT_AWD_LAST", "5.00")])
    following = write_release(out / "next" / day, day, rows)

    def bad(fault: str, faulty: list[Row] = rows, **options) -> Path:
        return write_release(out / "bad" / fault / day, day, faulty, **options)

    for fault, name, old, new in [
        ("manifest-digest", "manifest.json", b"06:15", b"06:16"),
        ("schema-digest", "schema.json", b"piid", b"PIID"),
        ("award-digest", AWARD_FILE, b"27500.00", b"27500.01"),
        ("award-size", AWARD_FILE, b",new\n", b",ne"),
    ]:
        file = bad(fault) / name
        file.write_bytes(file.read_bytes().replace(old, new))
    (bad("missing-file") / AWARD_FILE).unlink()
    (bad("unpinned").parent / "pins.toml").write_text("")
    bad("schema-version", schema_version="2.0")
    bad("header-order", data=to_csv(rows, [HEADER[1], HEADER[0], *HEADER[2:]]))
    bad("extra-column", [row | {"cage_status": "A"} for row in rows], header=[*HEADER, "cage_status"])
    bad("row-count", record_count=4)
    bad("change-counts", change_counts={"new": 2, "unchanged": 0, "updated": 1})
    bad("source-health", source_health={"status": "failed"})
    bad("duplicate-award", [*rows, rows[2]])
    bad("blank-award-id", [*rows[:2], rows[2] | {"award_id": ""}])
    bad("blank-content-hash", [*rows[:2], rows[2] | {"content_hash": ""}])
    bad("wrong-label", [rows[0] | {"change_type": "updated"}, rows[1] | {"change_type": "unchanged"}, rows[2]])
    bad("known-award-labelled-new", [rows[0] | {"change_type": "new"}, *rows[1:]])
    bad("ragged-row", data=to_csv(rows).replace(b",new\n", b"\n"))
    bad("not-utf8", data=to_csv(rows).replace(b"EXTENDED", b"EXTEND\xc9D"))

    odd = [make(20 + i, f"CONT_AWD_ODD_{i}", v) for i, v in enumerate(["1.005", "1e3", "NaN", "9" * 40, "12.5", "3"])]
    write_release(out / "odd-amounts" / day, day, Publisher().label(day, odd))
    expected = {
        "good": figures(good),
        "next": figures([*good, following]),
        "corrected": figures([good[0], fixed, *good[2:]]),
        "without-2026-09-02": figures([good[0], *good[2:]]),
    }
    (out / "expected.json").write_text(json.dumps(expected, indent=2))
