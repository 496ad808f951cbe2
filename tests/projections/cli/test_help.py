"""The help lists every command under its job, its examples parse, and it loads none of the library."""

import re
import shlex
import subprocess
import sys

import typer

from projections.cli.main import build
from projections.projectors.signals import SIGNALS
from tests.support.command import run


def commands(group=None, words=()):
    for name, command in (group or typer.main.get_command(build())).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (name,))
        else:
            yield [*words, name], command


def test_each_command_has_one_whole_line_under_its_job(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    sections = dict(re.findall(r"^(\S.*):\n((?:  .*\n)+)", run("--help").out, re.M))
    del sections["Options"]
    assert list(sections)[:3] == ["Set up", "Load releases", "Ask questions"]
    assert "Commands" not in sections
    lines = "".join(sections.values()).splitlines()
    assert sorted(line.split()[0] for line in lines) == sorted({words[0] for words, _ in commands()})
    assert all(re.search(r"\w\.$", line) for line in lines)


def test_each_commands_examples_are_of_that_command_and_parse():
    for words, command in commands():
        examples = run(*words, "--help").out.partition("Examples:\n")[2].splitlines()
        assert examples, words
        for example in examples:
            program, *typed = shlex.split(example.partition(" > ")[0])
            assert [program, *typed[: len(words)]] == ["award-ledger", *words]
            command.make_context(words[-1], typed[len(words) :])


def test_the_help_of_diff_names_every_signal():
    assert set(SIGNALS) <= set(re.findall(r"\w+", run("diff", "--help").out))


def test_help_loads_no_heavy_library():
    code = """
import contextlib, sys
from projections.cli.main import main
for words in (["--help"], ["diff", "--help"], ["feed", "--help"]):
    with contextlib.suppress(SystemExit):
        main(words)
print(*sys.modules, file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.count("Usage:") == 3
    assert {"pyarrow", "duckdb", "numpy", "fsspec", "httpx", "jinja2", "rich"}.isdisjoint(done.stderr.split())
