"""Folders that are slow to fill, and that all of a run's workers share."""

import fcntl
import os
import shutil


def made_once(tmp_path_factory, name, fill):
    """The first worker to ask calls `fill(folder)`, and any other waits for it. No test may write there."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    folder, done = shared / name, shared / f"{name}.done"
    with (shared / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)  # left by a try that failed
            folder.mkdir()
            fill(folder)
            done.touch()
    return folder
