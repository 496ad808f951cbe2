"""Whether a view has only grown since an earlier checkpoint, and by which rows."""

from functools import cached_property

from ledger.log.history import History
from projections.base import BaseViews
from projections.engine import sql
from projections.engine.positions import common_prefix, positions_of
from projections.projectors.changelog.rows import CHANGELOG, Changelog
from projections.publishing.choosing import public_rows
from projections.publishing.fingerprints import fingerprint


class Growth:
    def __init__(self, views: BaseViews, name: str) -> None:
        self._views = views
        self._name = name
        self._only_grows = views.projecting.registry[name].only_grows

    @cached_property
    def fingerprint(self) -> str:
        """To record with the rows. It is empty for a view whose growth the log alone tells."""
        return "" if self._only_grows or self._name == CHANGELOG.name else fingerprint(self._views, self._name)

    def since(self, checkpoint: int, recorded: str | None) -> str | None:
        """SQL for the rows that have been added, with all of today's columns. None if earlier rows may have changed.

        `recorded` is the fingerprint that the view had at that checkpoint.
        """
        if self._name == CHANGELOG.name:
            return Changelog(self._views.projecting).rows(since=checkpoint)
        then = self._views.ledger.history(checkpoint=checkpoint)
        return self._by_releases(then) if self._only_grows else self._by_fingerprint(then, recorded)

    def _by_releases(self, then: History) -> str | None:
        views = self._views
        shared = common_prefix(positions_of(then.releases), views.projecting.shelf.positions)
        if shared < len(then.releases) or then.feed != views.history.feed:
            return None
        return f"FROM {views.projecting.added_to(self._name, views.scan.releases[shared:])}"

    def _by_fingerprint(self, then: History, recorded: str | None) -> str | None:
        views, name = self._views, self._name
        rows = f"FROM ({public_rows(views, name)})"
        if recorded == self.fingerprint:
            return f"{rows} WHERE false"
        has_editions = "edition" in views.relation(name).columns
        if then.edition and has_editions and recorded == fingerprint(views, name, through=then.edition):
            return f"{rows} WHERE edition::VARCHAR > {sql.literal(then.edition)}"
        return None
