"""How the command ends: on a signal, a closed pipe, a fault of its own, or wrong usage."""

import errno
import os
import subprocess
import sys

import pytest

from ledger import Ledger
from tests.support.command import run
from tests.support.published import DAYS
from tests.support.releases import PLAIN, plain_file


@pytest.fixture
def ledger(tmp_path):
    for edition, rows in DAYS.items():
        plain_file(tmp_path / "in", edition, rows)
    return Ledger.init(tmp_path / "ledger", PLAIN).url


def command(*arguments, before=""):
    return [
        sys.executable,
        "-B",
        "-c",
        f"{before}\nfrom projections.cli.main import main; main()",
        *map(str, arguments),
    ]


def signalling(name, module, function):
    """Code that makes the process send itself a signal when it calls a function."""
    return f"import os, signal, {module}\n{module}.{function} = lambda *_, **__: os.kill(os.getpid(), signal.{name})"


def test_a_batch_is_finished_when_nobody_reads_its_output(ledger, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run(command("append", ledger, tmp_path / "in"), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (0, b"")
    assert len(Ledger(ledger).history().releases) == 3


def test_a_folder_that_is_given_again_takes_one_line_for_what_is_loaded(ledger, tmp_path):
    first, second, third = sorted((tmp_path / "in").iterdir())
    run("append", ledger, first, second)
    replayed, appended = run("append", ledger, first, second, third).out.splitlines()[:2]
    assert replayed == f"2 releases, from {' to '.join(list(DAYS)[:2])}, are already in the history. Nothing changed."
    assert appended.startswith("Appended")
    assert run("append", ledger, tmp_path / "in").out.startswith("3 releases")
    assert len(run("append", ledger, tmp_path / "in", "--json").json["outcomes"]) == 3


@pytest.mark.slow
def test_a_diff_keeps_its_exit_code_when_nobody_reads_its_csv(ledger, tmp_path):
    run("append", ledger, tmp_path / "in")
    reader, writer = os.pipe()
    os.close(reader)
    words = command("diff", ledger, "--from", "99d", "--format", "csv", "--exit-code")
    ended = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (4, b"")


def test_sigterm_leaves_no_staged_release(ledger, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    stopped = command("append", ledger, tmp_path / "in", "--json", before=signalling("SIGTERM", "os", "link"))
    ended = subprocess.run(stopped, capture_output=True, text=True)
    assert (ended.returncode, '"message": "Interrupted."' in ended.stdout) == (3, True)
    assert not [*(tmp_path / "scratch").iterdir()]


@pytest.mark.slow
def test_an_export_that_is_stopped_leaves_nothing_staged_once_it_can_clean_up(ledger, tmp_path):
    run("append", ledger, tmp_path / "in")
    pack = tmp_path / "pack"
    for name, code, left in (("SIGTERM", 3, 0), ("SIGKILL", -9, 1)):
        stop = signalling(name, "projections.evidence.pack", "by_award")
        assert subprocess.run(command("export", ledger, pack, before=stop), capture_output=True).returncode == code
        assert len([*pack.iterdir()]) == left
    run("export", ledger, pack)
    assert not [*pack.glob(".*")]


def test_a_rerun_removes_what_a_killed_query_had_written(ledger, tmp_path):
    (tmp_path / "out").mkdir()
    words = ("query", ledger, "SELECT 1", "--output", tmp_path / "out" / "rows.csv")
    subprocess.run(command(*words, before=signalling("SIGKILL", "projections.results.formats", "write")))
    assert [path.suffix for path in (tmp_path / "out").iterdir()] == [".tmp"]
    run(*words)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["rows.csv"]


@pytest.mark.parametrize(("error", "code"), [(KeyError("typo"), 70), (OSError(errno.EIO, "typo"), 3)])
def test_only_what_may_pass_tells_a_scheduler_to_retry(ledger, tmp_path, monkeypatch, error, code):
    def failing(*_, **__):
        raise error

    monkeypatch.delenv("AWARD_LEDGER_DEBUG")
    monkeypatch.setattr(Ledger, "append", failing)
    result = run("append", ledger, tmp_path / "in", "--json", expect=code)
    assert result.json["error"]["exit"] == code
    assert result.json["error"]["message"] in result.err
    assert "typo" in result.err
    assert ("again is safe" in result.err) == (code == 3)


@pytest.mark.parametrize("words", [[], ["summary", "ledger"], ["feed"]])
def test_a_usage_error_repeats_no_password(words):
    error = run(*words, "s3://KEY:SECRET@bucket/ledger", expect=2).err
    assert "s3://bucket/ledger" in error
    assert "SECRET" not in error
