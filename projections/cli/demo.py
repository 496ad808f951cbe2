"""The demo: a ledger of synthetic releases, and a tour of it."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

if TYPE_CHECKING:
    from ledger.api import Ledger
    from ledger.observer import Observer

_NOTICE = "SYNTHETIC.txt"


def demo(
    place: Annotated[str, Argument(metavar="[DIR]", help="A new or empty folder.")] = "award-ledger-demo",
) -> None:
    """See what the ledger is for, on synthetic releases."""
    from ledger.errors import WrongUsage
    from ledger.storage.urls import local_path, shown
    from projections.cli.demo_releases import EDITIONS
    from projections.cli.running import watching
    from projections.cli.terminal import say

    folder = local_path(place)
    if folder is None:
        raise WrongUsage(f"The demo is written to a local folder, not to {shown(place)}.")
    say(f"Writing {len(EDITIONS)} synthetic releases to {folder}. Every name and amount in them is invented.\n")
    with watching() as terminal:
        ledger = build_demo(folder, terminal)
    _tour(ledger, folder / "report.html")


def build_demo(folder: Path, observer: "Observer | None" = None) -> "Ledger":
    """Write the releases, pin them and load them. Doing so again changes nothing."""
    from ledger.api import Ledger, pin
    from ledger.errors import Refused
    from ledger.storage.apart import require_apart
    from projections.cli.demo_releases import write_releases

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


def _tour(ledger: "Ledger", report: Path) -> None:
    from projections.cli.demo_releases import EDITIONS, HALVED
    from projections.cli.terminal import say, table_text
    from projections.money import money
    from projections.report.page import write_report
    from projections.summary import summary
    from projections.views import Views

    # The checkpoint of the last append, so that the tour reads the same after any revision that the user tries.
    with Views(ledger, checkpoint=len(EDITIONS)) as views:
        now = summary(views)
        seen = views.rows("FROM memberships WHERE award_id = ? ORDER BY edition", [HALVED])
        fields = views.query("""
            SELECT field, field_group, count(*) AS updates FROM field_changes
            GROUP BY ALL ORDER BY updates DESC, field LIMIT 4
        """).fetchall()
        write_report(views, report, title="What changed in the demo's synthetic awards")
    with Views(ledger, checkpoint=len(EDITIONS), edition=EDITIONS[1]) as views:
        then = summary(views)

    say("\n1. Releases overlap, and their amounts are cumulative balances. Adding them up double counts.\n")
    totals = [
        ("The naive sum: every row of every release", now["memberships"], money(now["obligated_all_memberships"])),
        ("The right sum: each award once, as latest observed", now["awards"], money(now["obligated_latest"])),
    ]
    say(table_text(("", "Rows", "Obligated"), totals, [2]))
    say(
        f"\n2. Comparing today's file with yesterday's misses updates: {now['updates_absent_from_previous_release']} "
        f"of {now['updated']} here skipped a release.\n   The ledger compares with the last state ever observed. "
        f"{HALVED}:\n"
    )
    rows = [
        (row["edition"], money(row["obligated"]), row["reconstructed_change"], row["previous_edition"]) for row in seen
    ]
    say(table_text(("Edition", "Obligated", "Label", "Compared with"), rows, [1]))
    say("\n3. History can be read as it stood at any edition.\n")
    rows = [
        (each["edition"], each["awards"], each["suppliers"], money(each["obligated_latest"])) for each in (then, now)
    ]
    say(table_text(("Through", "Awards", "Suppliers", "Obligated"), rows, [3]))
    say(
        f"\n4. Watching amounts misses most changes: {now['updates_with_same_obligation']} of {now['updated']} "
        "updates left the obligation alone.\n   The ledger keeps each changed field, before and after. The commonest:\n"
    )
    say(table_text(("Field", "Group", "Updates"), fields))

    say("\nTry next:")
    for verb, *rest in (
        ["summary", "--edition", EDITIONS[1]],
        ["award", HALVED],
        ["suppliers", "--top", "5"],
        ["query", "SELECT edition, memberships, new, unchanged, updated FROM releases"],
        ["diff", "--from", EDITIONS[2]],
        ["withdraw", EDITIONS[3], "--reason", "a trial", "--dry-run"],
        ["log"],
        ["verify"],
    ):
        say(f"  {shlex.join(['award-ledger', verb, ledger.url, *rest])}")
    say(f"\nAll of this is in a report. Open it in a browser:\n  {report.resolve().as_uri()}")
