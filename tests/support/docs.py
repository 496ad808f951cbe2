"""Reading the manual's examples, and following them as a reader would."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.support.command import run
from tests.support.paths import DOCS

# An example with one of these words is a pattern to fill in, or installs the project, so it is not run.
NOT_TO_RUN = re.compile(r"\b(LEDGER|BUCKET)\b|^scripts/", re.M)

_EXAMPLE = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
_STATEMENT = re.compile(r"^.*<<EOF\n(?:.*\n)*?EOF$|^.+$", re.M)


def page(name):
    return (DOCS / f"{name}.md").read_text()


def section(text, heading):
    """What is under a heading, up to the next heading of any level."""
    return re.split(r"^##+ ", text.partition(f"# {heading}\n")[2], flags=re.M)[0]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def statements(block):
    return _STATEMENT.findall(block.replace("\\\n", ""))


def follow(text):
    """Run the shell examples in order. A text block right after one is the output of its last statement."""
    for block, shown in _EXAMPLE.findall(text):
        if not NOT_TO_RUN.search(block):
            outputs = [_execute(statement) for statement in statements(block)]
            assert not shown or _fits(outputs[-1], shown), f"{block}\nprints:\n{outputs[-1]}"


def _execute(statement):
    if not statement.startswith("award-ledger "):
        return subprocess.run(["sh", "-ec", statement], stdout=subprocess.PIPE, text=True, check=True).stdout
    command, _, file = statement.partition(" > ")
    output = run(*shlex.split(command, comments=True)[1:]).out
    if file:
        Path(file).write_text(output)
    return output


def _fits(output, shown):
    """A line of three dots stands for any number of lines."""
    lines = (r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown.splitlines())
    return re.fullmatch("".join(lines), output) is not None
