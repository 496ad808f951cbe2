"""How column names are matched, and renamed where they clash with ours."""

from collections.abc import Collection, Sequence
from functools import lru_cache


def tidy(name: str) -> str:
    return " ".join(name.split())


@lru_cache(maxsize=2**14)
def casefold(name: str) -> str:
    """Two names are one column if they differ only in case or spacing. SQL engines ignore case too."""
    return tidy(name).casefold()


def renames(names: Sequence[str], ours: Collection[str], shared: Collection[str] = ()) -> dict[str, str]:
    """New names for the source columns that clash with ours: `source_` in front, until the name is free.

    A name in `shared` is no clash, because our column is that very source column.
    """
    taken = {*ours, *map(casefold, names)}
    renamed = {}
    for name in names:
        if casefold(name) in shared:
            renamed[name] = casefold(name)
        elif casefold(name) in ours:
            free = name
            while casefold(free) in taken:
                free = f"source_{free}"
            taken.add(casefold(free))
            renamed[name] = free
    return {name: new for name, new in renamed.items() if new != name}
