"""A full disk, Ctrl-C, a killed process, and awkward paths."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ledger.api import Ledger
from ledger.storage.local import LocalStore
from ledger.storage.opening import open_store
from projections import Views
from tests.support.command import all_views, query, run
from tests.support.effort import slow
from tests.support.releases import PLAIN, award, plain_file
from tests.support.scenario import Scenario, copy_store, outline

AWKWARD = [
    "with space",
    'it\'s "quoted"',
    "a[1]",
    "*",
    "what?",
    "award_id=x/edition=y",
    "trailing/",
    "50%#+&é",
    "a::b",
    "a\\b",
]
ALL_AT_ONCE = "".join(AWKWARD) + "/"


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    return Scenario(tmp_path_factory.mktemp("scenario"))


def append(scenario, ledger):
    return ["append", ledger, scenario.days[8], "--pins", scenario.pins]


@pytest.mark.parametrize("syncs", range(8))
def test_a_full_disk_leaves_a_whole_ledger_and_no_litter(scenario, tmp_path, monkeypatch, syncs):
    folder, left = shutil.copytree(scenario.ledger, tmp_path / "ledger"), iter(range(syncs))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left on device" in run(*append(scenario, folder), expect=3).err
    assert outline(Ledger(folder)) == outline(Ledger(scenario.ledger))
    assert not [*folder.rglob("*.tmp")]
    run(*append(scenario, folder))
    assert Ledger(folder).verify().ok


def test_a_full_scratch_disk_is_not_blamed_on_the_release(tmp_path):
    run("init", tmp_path / "ledger", "--feed", PLAIN)
    file = plain_file(tmp_path, "2026-03-01", [award(f"A{number}") for number in range(5000)])
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)); "
    result = subprocess.run(
        command("append", tmp_path / "ledger", file, before=limited), capture_output=True, text=True
    )
    assert (result.returncode, "TMPDIR" in result.stderr, "Traceback" in result.stderr) == (3, True, False)
    assert Ledger(tmp_path / "ledger").state().checkpoint == 0


def test_a_cache_that_cannot_be_written_is_named(scenario, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("AWARD_LEDGER_CACHE", str(tmp_path / "file" / "cache"))
    assert "Set AWARD_LEDGER_CACHE" in run("summary", scenario.ledger, expect=3).err


@pytest.mark.parametrize("verb", ["mkdir", "touch"])
def test_a_cache_that_turns_read_only_is_named(scenario, monkeypatch, verb):
    run("summary", scenario.ledger)
    create = getattr(Path, verb)

    def refusing(path, *arguments, **options):
        if path.parent.name == "scratch":
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
        create(path, *arguments, **options)

    monkeypatch.setattr(Path, verb, refusing)
    assert "Set AWARD_LEDGER_CACHE" in run("diff", scenario.ledger, "--from", "7d", expect=3).err


def test_open_views_carry_on_after_the_cache_is_deleted(scenario, url, cache):
    copy_store(LocalStore(scenario.ledger), open_store(url))
    with Views(url) as views:
        compared = views.diff("7d")

        def answers():
            tables = {name: views.rows(f"FROM {name} ORDER BY ALL") for name in ("latest_observed", "changelog")}
            return tables, views.summary(), views.award("A"), compared.difference()

        before = answers()
        shutil.rmtree(cache)
        assert answers() == before
        next(cache.rglob("_links-*")).unlink()
        assert answers() == before


def command(*arguments, before=""):
    return [sys.executable, "-B", "-c", f"{before}from projections.cli.main import main; main()", *map(str, arguments)]


@pytest.mark.parametrize("folder", [slow("events/"), "log/"])
@pytest.mark.parametrize("stop", [signal.SIGINT, slow(signal.SIGKILL)])
def test_a_process_stopped_in_mid_write_is_finished_by_a_rerun(scenario, s3, tmp_path, monkeypatch, stop, folder):
    s3.upload(scenario.ledger, "")
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))

    def intercept(request):
        reply = s3.forward(request)
        if request.method == "PUT" and request.key.startswith(folder):
            s3.intercept = s3.forward
            process.send_signal(stop)
            process.wait(60)
        return reply

    s3.intercept = intercept
    interruptible = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    process = subprocess.Popen(
        command(*append(scenario, s3.url), before=interruptible), stderr=subprocess.PIPE, text=True
    )
    _, errors = process.communicate(timeout=120)
    if stop == signal.SIGINT:
        assert (process.returncode, errors) == (3, "error: Interrupted.\nRunning the command again is safe.\n")
        assert not [*(tmp_path / "scratch").iterdir()]
    assert Ledger(s3.url).verify().ok
    run(*append(scenario, s3.url))
    assert Ledger(s3.url).state().checkpoint == 8


def test_a_commit_is_durable_before_it_is_visible(tmp_path, monkeypatch):
    ledger, calls, link = Ledger.init(tmp_path, PLAIN), [], os.link
    monkeypatch.setattr(os, "fsync", lambda file: calls.append("sync folder" if os.path.isdir(file) else "sync file"))
    monkeypatch.setattr(
        os, "link", lambda source, target: (calls.append(Path(target).parent.name), link(source, target))
    )
    ledger.append(plain_file(tmp_path / "in", "2026-03-01", [award("A")]))
    for folder in ("raw", "events", "log"):
        assert calls[calls.index(folder) - 1 :][:3] == ["sync file", folder, "sync folder"]
    assert max(calls.index("raw"), calls.index("events")) < calls.index("log")


@pytest.mark.parametrize("name", [ALL_AT_ONCE, *map(slow, AWKWARD)])
def test_a_path_is_only_a_path(url, tmp_path, monkeypatch, name):
    monkeypatch.setenv("AWARD_LEDGER_CACHE", f"{tmp_path}/cache/{name}")
    (tmp_path / "scratch" / name).mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch" / name))
    # A neighbour that a glob would match too, with a segment of the same name.
    for place in ("a1", name):
        file = plain_file(tmp_path / "in" / name, "2026-03-01", [award("A", "5")])
        run("init", f"{url}/{place}", "--feed", PLAIN)
        run("append", f"{url}/{place}", file.parent)
    ledger = f"{url}/{name}"
    assert query(ledger, "SELECT award_id, edition, obligated FROM latest_observed") == [
        {"award_id": "A", "edition": "2026-03-01", "obligated": "5.00"}
    ]
    assert all_views(ledger, provenance=False) == all_views(f"{url}/a1", provenance=False)
    run("withdraw", ledger, "2026-03-01", "--reason", "a test")
    run("verify", ledger, "--deep")
