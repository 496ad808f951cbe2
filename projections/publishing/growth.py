"""Whether a view has only grown since an earlier checkpoint, and by which rows."""

from functools import cached_property

from ledger.log.history import History
from ledger.log.point import At
from projections.engine.engine import Engine
from projections.projector import Projector
from projections.projectors.changelog.rows import CHANGELOG, Changelog
from projections.publishing.choosing import public_rows
from projections.publishing.fingerprints import fingerprint
from projections.scanning import sql


class Growth:
    def __init__(self, engine: Engine, name: str) -> None:
        self._engine = engine
        self._name = name
        projector = engine.projectors[name]
        self._only_grows = isinstance(projector, Projector) and projector.only_grows

    @cached_property
    def fingerprint(self) -> str:
        """To record with the rows. It is empty for a view whose growth the log alone tells."""
        return "" if self._only_grows or self._name == CHANGELOG.name else fingerprint(self._engine, self._name)

    def since(self, checkpoint: int, recorded: str | None) -> str | None:
        """SQL for the rows that have been added, with all of today's columns. None if earlier rows may have changed.

        `recorded` is the fingerprint that the view had at that checkpoint.
        """
        if self._name == CHANGELOG.name:
            return Changelog(self._engine).rows(since=checkpoint)
        then = self._engine.ledger.history(At(checkpoint=checkpoint))
        return self._by_releases(then) if self._only_grows else self._by_fingerprint(then, recorded)

    def _by_releases(self, then: History) -> str | None:
        engine = self._engine
        shared = engine.shared_releases(then, engine.history)
        if shared < len(then.releases) or then.feed != engine.history.feed:
            return None
        return f"FROM {engine.scan.added_to(self._name, engine.scan.releases[shared:])}"

    def _by_fingerprint(self, then: History, recorded: str | None) -> str | None:
        engine, name = self._engine, self._name
        rows = f"FROM ({public_rows(engine, name)})"
        if recorded == self.fingerprint:
            return f"{rows} WHERE false"
        has_editions = "edition" in engine.relation(name).columns
        if then.edition and has_editions and recorded == fingerprint(engine, name, through=then.edition):
            return f"{rows} WHERE edition::VARCHAR > {sql.literal(then.edition)}"
        return None
