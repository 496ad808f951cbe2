"""Progress is drawn on a terminal only, and never reaches standard output."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

from ledger import Ledger
from tests.support.command import run
from tests.support.releases import PLAIN, award, plain_file


def test_bars_are_drawn_on_a_terminal_and_nowhere_else(tmp_path):
    files = [plain_file(tmp_path / "in", f"2026-03-0{day}", [award("A")]) for day in (1, 2, 3)]
    for name in ("piped", "shown"):
        Ledger.init(tmp_path / name, PLAIN)
    piped = run("append", tmp_path / "piped", *files)
    assert piped.err == ""

    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", "from projections.cli.main import main; main()", "append", tmp_path / "shown"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "TTY_INTERACTIVE": "1"}
    with subprocess.Popen([*command, *files], stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        drawn = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while data := os.read(screen, 4096):
                drawn += data
        os.close(screen)
        assert process.stdout.read().decode() == piped.out
    assert b"Loading releases" in drawn
