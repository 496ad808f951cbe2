"""Damage as a finding: `verify` notes it and goes on."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from ledger.errors import Damaged


class Damage(Struct, frozen=True):
    """What a `Damaged` error says."""

    key: str
    problem: str


@contextmanager
def noting(problems: list[Damage]) -> Iterator[None]:
    try:
        yield
    except Damaged as damage:
        problems.append(Damage(damage.key, damage.problem))
