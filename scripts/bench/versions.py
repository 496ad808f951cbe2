"""One list that is overwritten in git, beside `git-history`."""

import csv
import os
import random
import subprocess
from pathlib import Path

from scripts.bench.measure import ours, program, python, report, size_of, together
from scripts.bench.workbench import Workbench

FILE = "list.csv"
FEED = """
releases = "snapshot"
editions = "time"
columns = { award_id = "piid", obligated = "value", supplier_name = "vendor", agency = "agency", url = "link" }
"""
# Its first version of an item has every column as changed.
_THEIR_CHANGES = """
import sqlite3, sys
changes = "SELECT count(*) FROM item_changed JOIN item_version ON item_version = _id WHERE _version > 1"
print(sqlite3.connect(sys.argv[1]).execute(changes).fetchone()[0])
"""


def git(bench: Workbench) -> None:
    """At the benchmark's usual size, 100 commits of 13,000 rows and 185 of 150."""
    for commits, rows in ((100, 13_000), (185, 150)):
        _compare(bench, max(3, commits * bench.year // 365), max(10, rows * bench.rows // 20_000))


def _compare(bench: Workbench, commits: int, rows: int) -> None:
    repository = write_repository(bench.new_folder(), commits, rows)
    folder, theirs = bench.new_folder(), bench.new_folder()
    feed, ledger = folder / "list.toml", folder / "ledger"
    feed.write_text(FEED)
    ours("init", ledger, "--feed", feed)
    load = ours("append", ledger, FILE, "--git", repository)
    changes = ours("query", ledger, "SELECT count(*) AS changes FROM field_changes", "--json")

    database, options = theirs / "list.db", ("--repo", repository, "--csv", "--dialect", "excel", "--id", "piid")
    their_load = program("git-history", "file", database, repository / FILE, *options, "--silent")
    their_changes = python("-c", _THEIR_CHANGES, database)
    if their_changes.json != changes.json[0]["changes"]:
        raise ValueError(f"The answers differ: {their_changes.json} and {changes.json}")

    peer, run = together([their_load, their_changes]), together([load, changes])
    note = f"{peer.seconds / run.seconds:.2f} times as quick; {load.seconds:.2f} s to load; {_stored(ledger)}"
    report(f"{commits} commits of {rows:,} rows: `append --git` and the first `field_changes`", run, ledger, note)
    report("... git-history", peer, theirs, f"{_stored(theirs)}; git has {_stored(repository / '.git' / 'objects')}")
    report("... `append --git` again", ours("append", ledger, FILE, "--git", repository))


def _stored(folder: Path) -> str:
    return f"{size_of(folder):,} bytes"


def write_repository(folder: Path, commits: int, rows: int) -> Path:
    """Each day, 1% of the rows have a new amount."""
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlucm", k=rng.randint(3, 10))) for _ in range(2000)]
    vendors = [" ".join(rng.choices(words, k=3)).upper() for _ in range(rows // 3)]
    awards = [
        {
            "piid": f"{rng.randrange(16**6):06X}C{number:06}",
            "agency": f"Department of {rng.choice(words[:40])}",
            "vendor": rng.choice(vendors),
            "value": rng.randrange(10**7),
            "description": " ".join(rng.choices(words, k=rng.randint(5, 25))),
            "status": rng.choice(["TERMINATED", "CHANGE ORDER", "CLOSED OUT"]),
            "link": f"https://example.org/awards/view?agency={rng.randrange(9999)}&award={number}",
            "date": f"2025-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
            "savings": rng.randrange(10**6),
        }
        for number in range(rows)
    ]
    _git(folder, "init", "--initial-branch=main")
    for day in range(commits):
        for award in rng.sample(awards, max(1, rows // 100)):
            award["value"] = rng.randrange(10**7)
        with (folder / FILE).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(awards[0]))
            writer.writeheader()
            writer.writerows(awards)
        _git(folder, "add", FILE)
        _git(folder, "commit", "--message=Update", day=day)
    _git(folder, "gc")
    return folder


def _git(folder: Path, *arguments: str, day: int = 0) -> None:
    people = {f"GIT_{who}_{what}": "benchmark" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_COMMITTER_DATE": f"@{1_735_689_600 + day * 86_400} +0000"}
    subprocess.run(
        ["git", "-C", folder, *arguments], env=os.environ | people | settings, check=True, capture_output=True
    )
