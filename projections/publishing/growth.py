"""Whether a view has only grown since an earlier checkpoint, and by which rows."""

from functools import cached_property

from projections.base import BaseViews
from projections.engine import sql
from projections.engine.positions import common_prefix, positions_of
from projections.projectors.changelog.rows import CHANGELOG, Changelog
from projections.publishing.checks import public_rows
from projections.publishing.fingerprints import fingerprint


class Growth:
    def __init__(self, views: BaseViews, name: str) -> None:
        self._views = views
        self._name = name
        self._only_grows = views.projecting.registry[name].only_grows

    @cached_property
    def fingerprint(self) -> str:
        """To record with the rows. Where the log tells how a view grows, the old rows need not be read for one."""
        return "" if self._only_grows or self._name == CHANGELOG.name else fingerprint(self._views, self._name)

    def since(self, checkpoint: int, recorded: str | None) -> str | None:
        """SQL for the rows that have been added, with all of today's columns. None if earlier rows may have changed."""
        views, name = self._views, self._name
        if name == CHANGELOG.name:
            return Changelog(views.projecting).rows(since=checkpoint)
        then = views.ledger.history(checkpoint=checkpoint)
        if self._only_grows:
            shared = common_prefix(positions_of(then.releases), views.projecting.shelf.positions)
            is_continued = shared == len(then.releases) and then.feed == views.history.feed
            return f"FROM {views.projecting.added_to(name, views.scan.releases[shared:])}" if is_continued else None
        rows = f"FROM ({public_rows(views, name)})"
        if recorded == self.fingerprint:
            return f"{rows} WHERE false"
        has_editions = "edition" in views.relation(name).columns
        if then.edition and has_editions and recorded == fingerprint(views, name, through=then.edition):
            return f"{rows} WHERE edition::VARCHAR > {sql.literal(then.edition)}"
        return None
