"""Damage as a finding: `verify` notes it and goes on."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from ledger.errors import Damaged


class Problem(Struct, frozen=True):
    key: str
    problem: str


@contextmanager
def noting(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except Damaged as damage:
        problems.append(Problem(damage.key, damage.problem))
