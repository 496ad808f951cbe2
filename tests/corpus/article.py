"""Four releases of invented rows, with the counts and totals of the publisher's article on August 2026."""

import json
from pathlib import Path
from random import Random

from tests.corpus.answers import figures
from tests.corpus.awards import OBLIGATED, Row, award, cents, dollars, modified
from tests.corpus.publisher import Publisher, write_release

EDITIONS = ["2026-08-25", "2026-08-26", "2026-08-27", "2026-08-29"]
FIGURES = {
    "memberships": 101_389,
    "content_states": 83_607,
    "awards": 82_743,
    "new": 82_743,
    "unchanged": 17_782,
    "updated": 864,
    "updated_awards": 849,
    "updates_absent_from_previous_release": 333,
    "updates_with_same_obligation": 541,
    "obligated_all_memberships": "202845310918.86",
    "obligated_latest": "173612813504.62",
}
# How many awards follow each path through the four editions: New, Same, Updated or absent.
PATHS = {
    "NU--": 66,
    "NUU-": 15,
    "-NU-": 151,
    "N-U-": 199,
    "--NU": 284,
    "N--U": 60,
    "-N-U": 74,
    "NS--": 6_100,
    "NSS-": 2_000,
    "-NS-": 3_300,
    "N-S-": 150,
    "--NS": 4_232,
    "N---": 9_355,
    "-N--": 6_214,
    "--N-": 21_000,
    "---N": 29_543,
}


def write_article(out: Path) -> None:
    """`expected.json` has the figures after each edition."""
    rng = Random(0)
    paths = [path for path, count in PATHS.items() for _ in range(count)]
    moves_money = [False] * 541 + [True] * 323
    rng.shuffle(moves_money)
    histories: list[list[Row | None]] = []
    for number, path in enumerate(paths):
        row, history = award(number), []
        for version, step in enumerate(path):
            row = modified(row, version, money=moves_money.pop()) if step == "U" else row
            history.append(None if step == "-" else row)
        histories.append(history)

    def total(rows) -> int:
        return sum(cents(row[OBLIGATED]) for row in rows)

    def spread(path: str, missing: int) -> None:
        """Share out the cents that a total lacks among 50 awards of one path."""
        for share, history in enumerate(histories[paths.index(path) :][:50]):
            row = next(filter(None, history))
            row[OBLIGATED] = dollars(cents(row[OBLIGATED]) + missing // 50 + (share < missing % 50))

    appended, latest = (cents(str(FIGURES[k])) for k in ("obligated_all_memberships", "obligated_latest"))
    spread("NS--", appended - latest - total(row for h in histories for row in [*filter(None, h)][:-1]))
    spread("N---", latest - total([*filter(None, h)][-1] for h in histories))
    rng.shuffle(histories)
    publisher = Publisher()
    expected = figures(
        [
            write_release(out / edition, edition, publisher.label(edition, filter(None, (h[i] for h in histories))))
            for i, edition in enumerate(EDITIONS)
        ]
    )
    assert FIGURES.items() <= expected[EDITIONS[-1]].items(), expected
    (out / "expected.json").write_text(json.dumps(expected, indent=2))
