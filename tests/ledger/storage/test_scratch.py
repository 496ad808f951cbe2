"""What a killed process leaves in the temporary folder."""

import subprocess
import sys
import tempfile

from ledger.api import Ledger
from ledger.storage.scratch import scratch_folder
from tests.support.releases import PLAIN, award, plain_file

_KILLED = """
import os, signal
from ledger.storage.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "staged").touch()
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_the_next_write_removes_the_folder_of_a_killed_process_and_no_other(tmp_path, monkeypatch):
    temporary = tmp_path / "temporary"
    (temporary / "award-ledger-mine").mkdir(parents=True)
    (temporary / "award-ledger-mine" / "notes").touch()
    ledger = Ledger.init(temporary / "award-ledger-scratch-backup01", PLAIN)
    (temporary / "award-ledger-scratch-link").symlink_to(temporary / "award-ledger-scratch-backup01")
    others = set(temporary.iterdir())
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    subprocess.run([sys.executable, "-c", _KILLED], check=False)
    assert len(list(temporary.glob("*/*/staged"))) == 1

    with scratch_folder() as in_use:
        (in_use / "staged").touch()
        ledger.append(plain_file(tmp_path, "2026-01-01", [award("A")]))
        assert set(temporary.iterdir()) == others | {in_use.parent}
    assert (temporary / "award-ledger-mine" / "notes").exists()
    assert Ledger(temporary / "award-ledger-scratch-backup01").history().checkpoint == 1
