"""The docs' commands and examples run, their links lead somewhere, and they leave no command out."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import typer

from ledger.api import Ledger
from ledger.model.feeds import feed
from projections.cli.main import build
from projections.projectors.registry import BUILT_IN
from tests.corpus.downloads import write_downloads
from tests.support.command import assert_figures, run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def commands(text):
    lines = (line for block in blocks(text, "sh") for line in block.replace("\\\n", "").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("award-ledger ")]


def run_all(found, **stand_ins):
    for words in found:
        words = [stand_ins.get(word, word) for word in words]
        if ">" in words:
            Path(words[-1]).write_text(run(*words[:-2]).out)
        else:
            run(*words)


def verbs(group=None, prefix=""):
    for name, command in (group or typer.main.get_command(build())).commands.items():
        yield from verbs(command, f"{name} ") if hasattr(command, "commands") else [(prefix + name, command)]


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("demo")


def test_the_readmes_commands_run(demo):
    write_downloads(Path("downloads"))
    found = commands(PAGES[0].read_text())
    assert len(found) > 8
    run_all(found)


def test_the_examples_that_explain_changes_run(demo, capsys):
    text = page("explaining")
    run_all(words for words in commands(text) if "award-ledger-demo/ledger" in words)
    exec("\n".join(blocks(text, "python")), {})
    assert "['cut'" in capsys.readouterr().out


def test_the_runbook_can_be_followed(edge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(edge / "good", "releases")
    shutil.copytree(edge / "bad" / "extra-column" / "2026-09-07", "releases/2026-09-07")
    shutil.copytree(edge / "corrected", "reissued")
    run("pin", "releases", "--pins", "pins.toml")
    Ledger.init("ledger", "webtruffle").append("releases/2026-09-01", pins="pins.toml")
    for words in commands(page("runbook")):
        if "--accept-schema" in words:
            run("append", "ledger", "releases/2026-09-06", "--pins", "pins.toml")
        run_all([words], LEDGER="ledger")
    assert_figures("ledger", {"editions": 5, "history_version": 5})


def test_the_example_feed_loads_its_source(samples, real_expected, tmp_path):
    (tmp_path / "feed.toml").write_text(blocks(page("feeds"), "toml")[0])
    Ledger.init(tmp_path / "ledger", tmp_path / "feed.toml").append(samples / "real" / "nasa")
    assert_figures(
        tmp_path / "ledger", {name: real_expected["nasa_as_snapshots"][name] for name in ("awards", "obligated_latest")}
    )


def test_every_command_option_view_and_setting_is_documented():
    reference = page("commands")
    for name, command in verbs():
        assert f"`{name}" in reference
        for option in (each for parameter in command.params for each in parameter.opts if each.startswith("--")):
            assert re.search(rf"{option}\b", reference), (name, option)
    assert all(f"`{projector.name}`" in page("views") for projector in BUILT_IN)
    settings = page("feeds") + page("sync")
    for table in (each for each in vars(feed).values() if isinstance(each, type) and issubclass(each, feed.Settings)):
        assert [name for name in table.__struct_encode_fields__ if not re.search(rf"\b{name}\b", settings)] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_page_names_only_what_exists(path):
    text, known = path.read_text(), dict(verbs())
    for words in commands(text):
        command = known[" ".join(words[:2]) if words[0] == "feed" else words[0]]
        options = {each for parameter in command.params for each in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options, words
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    tests = "".join(each.read_text() for each in (ROOT / "tests").rglob("test_*.py"))
    assert [name for name in re.findall(r"`(test_\w+)`", text) if f"def {name}(" not in tests] == []


@pytest.mark.parametrize("script", ["demo", "test", "soak", "benchmark"])
def test_the_scripts_are_executable_shell(script):
    assert (ROOT / "scripts" / script).stat().st_mode & 0o111
    subprocess.run(["bash", "-n", ROOT / "scripts" / script], check=True)
