import shlex
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.command import run
from tests.support.github import GitHub, Storage
from tests.support.loopback import skipping_waits


@pytest.fixture(autouse=True)
def _unhurried(tmp_path, monkeypatch):
    """Remedies name files in the working folder."""
    monkeypatch.chdir(tmp_path)
    with skipping_waits():
        yield


@pytest.fixture
def storage():
    with Storage() as server:
        yield server


@pytest.fixture
def github(storage):
    with GitHub(storage) as server:
        yield server


@pytest.fixture
def open_site(monkeypatch):
    """Start a stand-in for USAspending, whose clock is ours too, and a ledger for its feed."""

    def start(server, ledger, cap, page=10_000):
        stack.enter_context(server)
        server.cap, server.page = cap, page
        monkeypatch.setattr("ledger.sync.usaspending_api.SEARCH_PAGE", page)
        for module in ("sync.api", "sync.usaspending", "writing.loading"):
            monkeypatch.setattr(f"ledger.{module}.now", lambda: server.now)
        Path("feed.toml").write_text(server.feed())
        run("init", ledger, "--feed", "feed.toml")
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def obey():
    """Run the commands that a message prints, or those with one of some verbs, as a shell would."""

    def run_printed(result, *verbs):
        commands = [shlex.split(line)[1:] for line in result.err.splitlines() if line.startswith("  award-ledger ")]
        commands = [words for words in commands if not verbs or words[0] in verbs]
        assert commands, result.err
        for words in commands:
            run(*words)

    return run_printed
