"""The folder that the benchmark's parts share: its releases, and the ledgers made from them."""

import os
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from scripts.bench import generate
from scripts.bench.measure import Run, linked_copy, ours, peer, report, warm

EXTRA = 10  # editions kept back, to be appended one by one
DAYS = 4  # that a mean is taken over, so that it has days on which derived files merge


@dataclass(frozen=True)
class Loaded:
    """A ledger that nothing has been published from. Whatever may write to it takes a copy."""

    ledger: Path
    load: Run


@dataclass(frozen=True)
class Published:
    """A ledger after its first `summary` and changelog, with the cache that they left. Writers take a copy."""

    ledger: Path
    cache: Path
    summary: Run
    changelog: Run


class Workbench:
    """Generated inputs stay in `folder` for the next run. `shared` lasts for this run, and `scratch` for one part."""

    def __init__(self, folder: Path, editions: int, rows: int, releases: Path | None) -> None:
        self.folder = folder
        self.shared = folder / "shared"
        self.scratch = folder / "scratch"
        self.year = editions
        self.month = editions // 10
        self.rows = rows
        self._given = releases
        self._loaded: dict[int, Loaded] = {}
        self._published: dict[int, Published] = {}

    @cached_property
    def releases(self) -> list[Path]:
        """Made when a part first wants them."""
        if self._given:
            return sorted(path for path in self._given.iterdir() if path.is_dir())
        return generate.daily(self.folder / f"daily-{self.year}-{self.rows}", self.year + EXTRA, self.rows)

    @property
    def pins(self) -> tuple[str, Path]:
        return "--pins", self.releases[0].parent / "pins.toml"

    def files(self, editions: int) -> list[Path]:
        return [release / generate.AWARD_FILE for release in self.releases[:editions]]

    def loaded(self, editions: int) -> Loaded:
        if editions not in self._loaded:
            ledger = _new_folder(self.shared) / "ledger"
            ours("init", ledger, "--feed", "webtruffle")
            warm(self.files(editions))
            load = ours("append", ledger, *self.releases[:editions], *self.pins)
            self._loaded[editions] = Loaded(ledger, report(f"Load {editions:,}: award-ledger", load, ledger))
        return self._loaded[editions]

    def published(self, editions: int) -> Published:
        if editions not in self._published:
            folder = _new_folder(self.shared)
            ledger = linked_copy(self.loaded(editions).ledger, folder / "ledger")
            use_cache(folder / "cache")
            summary = report(f"After {editions:,}: `summary`, from nothing", ours("summary", ledger))
            changelog = report(f"After {editions:,}: the first changelog, after that", publish_changelog(ledger))
            self._published[editions] = Published(ledger, folder / "cache", summary, changelog)
        return self._published[editions]

    @cached_property
    def plain_parquet(self) -> Path:
        folder = _new_folder(self.shared)
        warm(self.files(self.year))
        run = peer("plain_parquet", folder, *self.files(self.year))
        report(f"Load {self.year}: plain Parquet, unchecked", run, folder)
        return folder

    def copy(self, ledger: Path) -> Path:
        return linked_copy(ledger, self.new_folder() / "ledger")

    def new_folder(self) -> Path:
        return _new_folder(self.scratch)

    def use_empty_cache(self) -> None:
        use_cache(self.new_folder())

    def append(self, ledger: Path | str, number: int) -> Run:
        warm([self.releases[number] / generate.AWARD_FILE])
        return ours("append", ledger, self.releases[number], *self.pins)


def publish_changelog(ledger: Path | str) -> Run:
    """As the daily job of docs/operations.md has it. This also stores the parts and the row files."""
    return ours("publish", ledger, "--view", "changelog")


def use_cache(folder: Path) -> None:
    os.environ["AWARD_LEDGER_CACHE"] = str(folder)


def _new_folder(parent: Path) -> Path:
    parent.mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(dir=parent))
