"""Printing. Results go to standard output; progress and errors to standard error."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO, TypeVar

import msgspec

Result = TypeVar("Result")

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def show(result: Result, text: Callable[[Result], str], as_json: bool) -> None:
    if as_json:
        say_json(result)
    else:
        say(text(result))


def say(text: str = "", file: TextIO | None = None) -> None:
    stream = file or sys.stdout
    with ignoring_broken_pipe(stream):
        print(escaped(text, but="\t\n"), file=stream, flush=True)


def warn(text: str) -> None:
    say(text, sys.stderr)


def say_json(result: object) -> None:
    say_bytes(json_bytes(result))


def say_bytes(data: bytes) -> None:
    """For formats that are UTF-8, whatever the terminal's encoding."""
    with ignoring_broken_pipe(sys.stdout):
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def json_bytes(result: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(result), indent=2) + b"\n"


def escaped(text: str, *, but: str = "") -> str:
    """Source text may hold a terminal's control codes. This makes them visible, so that they are not obeyed."""
    return _CONTROL.sub(lambda code: code[0] if code[0] in but else repr(code[0]).strip("'"), text)


def discard(stream: TextIO) -> None:
    """Send whatever else is written to a stream nowhere, also what Python flushes as it exits."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def ignoring_broken_pipe(stream: TextIO) -> Iterator[None]:
    """The command goes on when its reader has gone, as `head` does."""
    try:
        yield
    except BrokenPipeError:
        discard(stream)
