"""Ceph's S3 gateway: a real server, with nothing between it and our code."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "ceph"


@contextmanager
def ceph_gateway(folder):
    """Gives its endpoint. Leaving the block closes the script's input, which stops the server."""
    output = folder / "output"
    with (
        output.open("w") as errors,
        subprocess.Popen([SCRIPT, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors) as script,
    ):
        endpoint = script.stdout.readline().decode().strip()
        assert endpoint, f"Ceph did not start. {SCRIPT} names the packages that it needs.\n{output.read_text()}"
        yield endpoint
