"""The fold: the only code that knows about order.

    last seen + some releases -> links + last seen

`last_seen` has each award's last observation. `links` has a row for each membership that followed another, and one for
each award that left. An award's first membership needs none, and most are such. `Steps` joins links to the segments.
"""

from dataclasses import dataclass

from ledger.model.feeds.feed import Feed
from projections.engine.database import Database
from projections.engine.differences import find_updates
from projections.scanning import sql
from projections.scanning.fields import comparing_settings
from projections.scanning.scan import DIGEST, Scan, carried, first_position, release_of
from projections.scanning.steps import last_of_each

_VERSION = 4

# `_first` and `_state` are NULL where they are the `_position`, and `_state_digest` where it is `_digest`.
_LAST_SEEN_COLUMNS = {
    "award_id": "VARCHAR",
    "_position": "BIGINT",
    "_digest": "UBIGINT",
    "_first": "BIGINT",  # the award's first membership, which also serves as its integer key
    "_state": "BIGINT",  # the first membership in this content state
    "_state_digest": "UBIGINT",  # and its digest
    "_was_updated": "BOOLEAN",  # ever
}
_LINK_COLUMNS = {
    "edition": "VARCHAR",
    "_release": "INTEGER",
    "_position": "BIGINT",  # NULL where the award left
    "label": "VARCHAR",  # unchanged, updated or left
    "_previous": "BIGINT",
    "_first": "BIGINT",
    "_state": "BIGINT",
    "is_first_update": "BOOLEAN",
    "award_id": "VARCHAR",  # only where it left
    "_digest_before": "UBIGINT",  # NULL if it is unchanged, with the same digest
    "_state_before": "BIGINT",  # only on an update, so that a later one can find its way back
    "_state_digest_before": "UBIGINT",  # likewise, and NULL where it is `_digest_before`
    "_is_alike": "BOOLEAN",  # nothing that is carried has changed; its `_before` columns are then NULL
}


def definition(scan: Scan) -> object:
    """All that decides the fold's rows, besides the releases. SQL for no release shows the settings that it reads."""
    return _VERSION, scan.narrow(()), scan.feed.is_snapshot, comparing_settings(scan.feed)


def no_last_seen(feed: Feed) -> str:
    return sql.no_rows(_LAST_SEEN_COLUMNS | carried(feed))


def no_links(feed: Feed) -> str:
    return sql.no_rows(_link_columns(feed))


def fold(database: Database, scan: Scan, releases: range, seen: str, last_seen: str, links: str) -> "Folded":
    """`seen` has the memberships of the releases. `last_seen` and `links` are the fold's tables before them."""
    feed = scan.feed
    observed = database.create_table(f"FROM {no_last_seen(feed)}")
    database.execute(f"""
        INSERT INTO {observed} BY NAME
            SELECT award_id, _position, {DIGEST.format("content_hash")} AS _digest, {sql.names(carried(feed))}
            FROM {seen};
        INSERT INTO {observed} FROM {_followed(feed, releases, observed, last_seen)}
    """)
    chains = database.create_table(_chains(observed))
    # Where two hashes cover different columns, only the rows themselves can tell an update.
    pairs = f"SELECT _previous, _position, is_update FROM {chains} WHERE _previous IS NOT NULL"
    if verdicts := find_updates(database, scan, pairs):
        database.execute(f"""
            UPDATE {chains} AS chain SET is_update = verdict.is_update
            FROM {verdicts} AS verdict WHERE verdict._position = chain._position
        """)
    states = database.create_table(_states(chains, links))
    database.drop_table(chains)
    return Folded(scan, observed, states)


def _followed(feed: Feed, releases: range, seen: str, last_seen: str) -> str:
    """The earlier observations that some releases follow: those of their own awards, and of any that may leave."""
    rows = f"FROM {last_seen} SEMI JOIN {seen} USING (award_id)"
    if feed.is_snapshot:
        listed = f"FROM {last_seen} WHERE _position >= {first_position(max(releases.start - 1, 0))}"
        rows += f" UNION ALL FROM ({listed}) ANTI JOIN {seen} USING (award_id)"
    return last_of_each(f"({rows})")


def _chains(observed: str) -> str:
    """The observations of each award that has more than one, linked. Only the first can be from an earlier release."""
    return f"""
        SELECT _position, _digest, coalesce(_state, _position) AS _state,
               coalesce(_state_digest, _digest) AS _state_digest,
               _was_updated, first(coalesce(_first, _position)) OVER award AS _first,
               lag(_position) OVER award AS _previous, lead(_position) OVER award AS _next,
               _digest <> lag(_digest) OVER award AS is_update
        FROM {observed}
        WINDOW award AS (PARTITION BY award_id ORDER BY _position)
        QUALIFY _previous IS NOT NULL OR _next IS NOT NULL
    """


def _states(chains: str, earlier_links: str) -> str:
    """The chains with their content states.

    An unchanged observation stays in the state of the one before. An update starts a state, unless the award has been
    in one with that hash: in these releases, or before them, when the update that ended it put it in the links.
    """
    return f"""
        WITH started AS (
            SELECT _first, _state_digest, _state FROM {chains} WHERE is_update IS NOT false
            UNION ALL
            SELECT _first, coalesce(_state_digest_before, _digest_before), _state_before FROM {earlier_links}
            WHERE _state_before IS NOT NULL AND _first IN (SELECT _first FROM {chains} WHERE is_update)
        ),
        continued AS (
            SELECT _position, _digest, _first, _previous, _next, is_update,
                   last_value(CASE WHEN is_update IS NOT false THEN _state_digest END IGNORE NULLS) OVER award
                       AS _state_digest,
                   bool_or(coalesce(is_update, _was_updated, false)) OVER award AS _was_updated
            FROM {chains} WINDOW award AS (PARTITION BY _first ORDER BY _position ROWS UNBOUNDED PRECEDING)
        )
        FROM continued
        JOIN (SELECT _first, _state_digest, min(_state) AS _state FROM started GROUP BY ALL)
            USING (_first, _state_digest)
    """


@dataclass(frozen=True)
class Folded:
    """SQL for what any stretch of the folded releases adds to the fold's two tables. It reads working tables."""

    scan: Scan
    observed: str
    states: str

    def links(self, releases: range) -> str:
        rows = self._followers(releases)
        if self.scan.feed.is_snapshot:
            rows += f" UNION ALL BY NAME {self._leavers(releases)}"
        editions = sql.texts(self.scan.history.releases[number].edition for number in releases)
        return f"""
            SELECT {sql.names(_link_columns(self.scan.feed))}
            FROM (SELECT *, ({editions})[_release - {releases.start} + 1] AS edition FROM ({rows}))
        """

    def last_seen(self, releases: range) -> str:
        """The releases' memberships that nothing in them follows."""
        return f"""
            SELECT seen.* REPLACE (
                nullif(chain._first, seen._position) AS _first, nullif(chain._state, seen._position) AS _state,
                nullif(chain._state_digest, seen._digest) AS _state_digest,
                coalesce(chain._was_updated, false) AS _was_updated
            )
            FROM {self.observed} AS seen LEFT JOIN {self.states} AS chain ON chain._position = seen._position
            WHERE {_is_in("seen._position", releases)} AND ({_is_in("chain._next", releases)}) IS NOT true
        """

    def _followers(self, releases: range) -> str:
        names = carried(self.scan.feed)
        is_alike = (f"new_seen.{name} IS NOT DISTINCT FROM old_seen.{name}" for name in map(sql.name, names))
        before = (f"CASE WHEN NOT _is_alike THEN old_seen.{sql.name(name)} END AS {name}_before" for name in names)
        return f"""
            SELECT {release_of("new._position")} AS _release, new._position,
                   CASE WHEN new.is_update THEN 'updated' ELSE 'unchanged' END AS label,
                   new._previous, new._first, new._state, new.is_update AND NOT old._was_updated AS is_first_update,
                   NULL::VARCHAR AS award_id,
                   CASE WHEN new.is_update OR new._digest <> old._digest THEN old._digest END AS _digest_before,
                   CASE WHEN new.is_update THEN old._state END AS _state_before,
                   CASE WHEN new.is_update THEN nullif(old._state_digest, old._digest) END AS _state_digest_before,
                   {" AND ".join(is_alike)} AS _is_alike, {", ".join(before)}
            FROM {self.states} AS new
            JOIN {self.states} AS old ON old._position = new._previous
            JOIN {self.observed} AS new_seen ON new_seen._position = new._position
            JOIN {self.observed} AS old_seen ON old_seen._position = new._previous
            WHERE {_is_in("new._position", releases)}
        """

    def _leavers(self, releases: range) -> str:
        """An award leaves in the release after an observation, unless it is in that one too."""
        following = f"{release_of('seen._position')} + 1"
        before = ", ".join(f"seen.{sql.name(name)} AS {name}_before" for name in carried(self.scan.feed))
        return f"""
            SELECT {following} AS _release, 'left' AS label, seen._position AS _previous,
                   coalesce(chain._first, seen._first, seen._position) AS _first, seen.award_id,
                   seen._digest AS _digest_before, {before}
            FROM {self.observed} AS seen LEFT JOIN {self.states} AS chain ON chain._position = seen._position
            WHERE {following} BETWEEN {releases.start} AND {releases.stop - 1}
              AND {release_of("chain._next")} IS DISTINCT FROM {following}
        """


def _is_in(position: str, releases: range) -> str:
    return f"{position} BETWEEN {first_position(releases.start)} AND {first_position(releases.stop) - 1}"


def _link_columns(feed: Feed) -> dict[str, str]:
    return _LINK_COLUMNS | {f"{name}_before": kind for name, kind in carried(feed).items()}
