"""The demo, as a new user meets it."""

import shlex
import shutil

import pytest

from tests.support.command import files_in, run

pytestmark = pytest.mark.warm


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Its folder, and what it printed."""
    folder = tmp_path_factory.mktemp("demo") / "a user's demo"
    return folder, run("demo", folder).out


def test_the_demo_prints_the_ledgers_own_figures_and_ends_with_a_report(demo):
    folder, out = demo
    figures = run("summary", folder / "ledger", "--json").json
    page = (folder / "report.html").read_text(encoding="utf-8")
    for name in ("obligated_latest", "obligated_all_memberships"):
        assert figures[name] in out.replace(",", "")
        assert figures[name] in page.replace(",", "")
    assert f"{figures['updates_absent_from_previous_release']} of {figures['updated']} here skipped a release" in out
    assert f"{figures['updates_with_same_obligation']} of {figures['updated']} updates left the obligation" in out
    assert "invented" in out
    assert "synthetic awards</h1>" in page
    assert out.split()[-1] == (folder / "report.html").as_uri()


def test_every_suggested_command_runs_and_writes_nothing(demo):
    folder, out = demo
    commands = [shlex.split(line) for line in out.splitlines() if line.startswith("  award-ledger")]
    files = files_in(folder)
    assert {"award", "query", "verify"} <= {command[1] for command in commands}
    for command in commands:
        assert run(*command[1:]).out
    assert files_in(folder) == files


@pytest.mark.slow
def test_a_rerun_is_harmless_even_after_a_revision(demo, tmp_path):
    original, out = demo
    folder = shutil.copytree(original, tmp_path / original.name)
    tour = out.partition("\n1. ")[2].replace(str(original.parent), str(tmp_path))
    run("withdraw", folder / "ledger", "2026-08-27", "--reason", "a trial")
    files = files_in(folder)
    assert run("demo", folder).out.partition("\n1. ")[2] == tour
    assert files_in(folder) == files


@pytest.mark.parametrize("target", [".", "report.html"])
def test_a_folder_in_use_is_refused(tmp_path, target):
    (tmp_path / "report.html").write_text("mine")
    assert "is in use" in run("demo", tmp_path / target, expect=1).err
    assert files_in(tmp_path) == {"report.html": b"mine"}
