"""The folder that the benchmark's parts share: its releases, and the ledgers made from them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from scripts.bench import generate
from scripts.bench.measure import Run, empty, linked_copy, median, ours, peer, report

EXTRA = 10  # editions kept back, to be appended one by one


class Workbench:
    def __init__(self, folder: Path, editions: int, rows: int, releases: Path | None) -> None:
        self.folder = folder
        self.year = editions
        self.month = editions // 10
        self.rows = rows
        self.cache = folder / "cache"
        os.environ["AWARD_LEDGER_CACHE"] = str(self.cache)
        self._given = releases
        self._daily = folder / f"daily-{editions}-{rows}"

    @cached_property
    def releases(self) -> list[Path]:
        """Made when a part first wants them."""
        if self._given:
            return sorted(path for path in self._given.iterdir() if path.is_dir())
        return generate.daily(self._daily, self.year + EXTRA, self.rows)

    @property
    def pins(self) -> tuple[str, Path]:
        return "--pins", self.releases[0].parent / "pins.toml"

    @contextmanager
    def tidying(self) -> Iterator[None]:
        """Afterwards, delete what was made in here, unless other parts use it too."""
        shared = [self._daily.name, "cache", "plain_parquet", f"ledger-{self.month}", f"ledger-{self.year}"]
        kept = set(self.folder.iterdir()) | {self.folder / name for name in shared}
        try:
            yield
        finally:
            for path in set(self.folder.iterdir()) - kept:
                if path.is_dir():
                    empty(path)
                else:
                    path.unlink()

    def files(self, editions: int) -> list[Path]:
        return [release / generate.AWARD_FILE for release in self.releases[:editions]]

    def ledger(self, editions: int) -> Path:
        """For reading only. Whatever may write, if only parts, gets a `copy`."""
        if not (self.folder / f"ledger-{editions}").exists():
            self.load(editions)
        return self.folder / f"ledger-{editions}"

    def copy(self, editions: int) -> Path:
        return linked_copy(self.ledger(editions), self.folder / "copy")

    def load(self, editions: int) -> Run:
        ledger = empty(self.folder / f"ledger-{editions}")
        ours("init", ledger, "--feed", "webtruffle")
        return ours("append", ledger, *self.releases[:editions], *self.pins)

    def peer_load(self, name: str, work: str, editions: int) -> Run:
        files = self.files(editions)
        for file in files:  # whoever runs first should not be the one to warm the page cache
            file.read_bytes()
        return report(name, peer(work, empty(self.folder / work), *files), self.folder / work)

    def window_query(self) -> Run:
        """One total from plain Parquet files, as a script of one's own would get it."""
        if not (self.folder / "plain_parquet").exists():
            peer("plain_parquet", self.folder / "plain_parquet", *self.files(self.year))
        return median([peer("answer", self.folder / "plain_parquet") for _ in range(3)])

    def cold(self, verb: str, ledger: Path, *arguments: object) -> Run:
        empty(self.cache)
        return report(f"`{verb}`, from nothing", ours(verb, ledger, *arguments))
