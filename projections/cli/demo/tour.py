"""Building the demo's ledger, and showing what it is for."""

import shlex
from pathlib import Path

from ledger import Ledger, pin
from ledger.errors import Refused, WrongUsage
from ledger.observer import Observer
from ledger.storage.apart import require_apart
from ledger.storage.urls import local_path, shown
from projections import Views
from projections.cli.demo.releases import EDITIONS, HALVED, write_releases
from projections.cli.running import observing
from projections.cli.terminal import say
from projections.cli.texts.tables import paragraphs, table_text
from projections.results.display import money

_NOTICE = "SYNTHETIC.txt"
_LAST_APPEND = len(EDITIONS)  # the tour reads this checkpoint, so no revision that the user tries changes it
_TO_TRY = (
    ["summary", "--edition", EDITIONS[1]],
    ["award", HALVED],
    ["suppliers", "--top", "5"],
    ["query", "SELECT edition, memberships, new, unchanged, updated FROM releases"],
    ["diff", "--from", EDITIONS[2]],
    ["withdraw", EDITIONS[3], "--reason", "a trial", "--dry-run"],
    ["log"],
    ["verify"],
)


def run_demo(place: str) -> None:
    folder = local_path(place)
    if folder is None:
        raise WrongUsage(f"The demo is written to a local folder, not to {shown(place)}.")
    say(f"Writing {len(EDITIONS)} synthetic releases to {folder}. Every name and amount in them is invented.\n")
    report = folder / "report.html"
    with observing() as terminal, Views(build_demo(folder, terminal), checkpoint=_LAST_APPEND) as views:
        views.report(report, title="What changed in the demo's synthetic awards")
        lessons = [_double_counting(views), _skipped_releases(views), _earlier_editions(views), _other_fields(views)]
    for number, lesson in enumerate(lessons, start=1):
        say(f"\n{number}. {lesson}")
    say("\nTry next:")
    for verb, *rest in _TO_TRY:
        say(f"  {shlex.join(['award-ledger', verb, views.ledger.url, *rest])}")
    say(f"\nAll of this is in a report. Open it in a browser:\n  {report.resolve().as_uri()}")


def build_demo(folder: Path, observer: Observer | None = None) -> Ledger:
    """Write the releases, pin them and load them. Doing so again changes nothing."""
    require_apart(folder)
    is_empty = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not is_empty and not (folder / _NOTICE).exists():
        raise Refused(f"{folder} is in use. Give the demo a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _NOTICE).write_text("Every award, supplier and amount in this folder is invented.\n")
    write_releases(folder / "releases")
    pin(folder / "releases", pins=folder / "pins.toml")
    ledger = Ledger.init(folder / "ledger", "webtruffle", observer=observer)
    ledger.append(folder / "releases", pins=folder / "pins.toml")
    return ledger


def _double_counting(views: Views) -> str:
    now = views.summary()
    rows = [
        ("The naive sum: every row of every release", now["memberships"], money(now["obligated_all_memberships"])),
        ("The right sum: each award once, as latest observed", now["awards"], money(now["obligated_latest"])),
    ]
    return paragraphs(
        "Releases overlap, and their amounts are cumulative balances. Adding them up double counts.",
        table_text(("", "Rows", "Obligated"), rows, right=[2]),
    )


def _skipped_releases(views: Views) -> str:
    now = views.summary()
    rows = [
        (row["edition"], money(row["obligated"]), row["reconstructed_change"], row["previous_edition"])
        for row in views.rows("FROM memberships WHERE award_id = ? ORDER BY edition", [HALVED])
    ]
    return paragraphs(
        f"Comparing today's file with yesterday's misses updates: {now['updates_absent_from_previous_release']} "
        f"of {now['updated']} here skipped a release.\n"
        f"   The ledger compares with the last state ever observed. {HALVED}:",
        table_text(("Edition", "Obligated", "Label", "Compared with"), rows, right=[1]),
    )


def _earlier_editions(views: Views) -> str:
    totals = views.rows("FROM running_totals WHERE edition IN (?, ?) ORDER BY edition", [EDITIONS[1], EDITIONS[-1]])
    rows = [(row["edition"], row["awards"], row["suppliers"], money(row["obligated_latest"])) for row in totals]
    return paragraphs(
        "History can be read as it stood at any edition.",
        table_text(("Through", "Awards", "Suppliers", "Obligated"), rows, right=[3]),
    )


def _other_fields(views: Views) -> str:
    now = views.summary()
    commonest = views.query("""
        SELECT field, field_group, count(*) AS updates FROM field_changes
        GROUP BY ALL ORDER BY updates DESC, field LIMIT 4
    """)
    return paragraphs(
        f"Watching amounts misses most changes: {now['updates_with_same_obligation']} of {now['updated']} "
        "updates left the obligation alone.\n"
        "   The ledger keeps each changed field, before and after. The commonest:",
        table_text(("Field", "Group", "Updates"), commonest.fetchall()),
    )
