"""The fold: the only code that knows about order.

    heads + a run of releases -> links + new heads

`heads` has each award's last observation. `links` has a row for each membership that followed another, and one for each
award that left. An award's first membership needs none, and most are such. `steps.py` joins the links to the segments.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ledger.model.feeds.feed import Feed
from projections.engine import sql
from projections.engine.fields import comparing_settings, find_updates
from projections.engine.parts import Part, Shelf
from projections.engine.positions import first_position, release_of
from projections.engine.series import Appended

_VERSION = 2

# A content hash in 64 bits. Only those of one award are compared, so two are equal by chance once in 10**19.
# SHA-1 is the quickest of DuckDB's digests, and its `hash` is neither strong nor the same in every version.
DIGEST = "('0x' || sha1({})[:16])::UBIGINT"

# `_first` and `_state` may be NULL where they are the `_position`, and `_state_digest` where it is `_digest`.
_HEAD_COLUMNS = {
    "award_id": "VARCHAR",
    "_position": "BIGINT",
    "_digest": "UBIGINT",
    "_first": "BIGINT",  # the award's first membership, which serves as its number
    "_state": "BIGINT",  # the first membership in this content state
    "_state_digest": "UBIGINT",  # and its digest
    "_was_updated": "BOOLEAN",  # ever; NULL for an award that was seen once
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


def carried(feed: Feed) -> dict[str, str]:
    """The columns that the fold remembers of an observation, with their types. So a total needs no old segment."""
    texts = ["supplier_id", "supplier_id_scheme", "supplier_name", *(f"{each}_unparsed" for each in feed.measures)]
    return dict.fromkeys(feed.measures, sql.MONEY) | dict.fromkeys(texts, "VARCHAR")


class _Heads(Appended):
    """Each part has the last observations within its own run, so a later part overrules an earlier one."""

    def _gets_to(self, part: Part, run: range) -> int:
        """A part cannot be cut, since a row that it overruled is gone. So it serves whole or not at all."""
        is_inside = part.run.start == run.start and part.run.stop <= run.stop
        return part.run.stop if is_inside and self.shelf.has_position_of(part) else 0

    def _merged(self, rows: str) -> str:
        return f"FROM {rows} WHERE _position IN (SELECT max(_position) FROM {rows} GROUP BY award_id)"


class Fold:
    """The heads and the links of one history. Making a run of either makes that run of both."""

    def __init__(self, shelf: Shelf) -> None:
        self.scan = shelf.scan
        feed = self.scan.feed
        self._carried = carried(feed)
        self._head_columns = _HEAD_COLUMNS | self._carried
        self._link_columns = _LINK_COLUMNS | {f"{name}_before": kind for name, kind in self._carried.items()}
        # The SQL for no release shows which of the feed's settings the fold reads.
        recipe = _VERSION, self.scan.narrow(()), feed.is_snapshot, comparing_settings(feed)
        self.heads = _Heads(shelf, "_heads", _typed(self._head_columns), recipe, self._keep)
        self.links = Appended(shelf, "_links", _typed(self._link_columns), recipe, self._keep)

    def heads_of(self, awards: str, stop: int) -> str:
        """SQL for the last observation, before a release, of the awards whose ids some SQL gives."""
        theirs = f"(FROM {self.heads.rows(range(stop))} WHERE award_id IN ({awards}))"
        return f"({_newest(theirs)})"

    def links_among(self, seen: str) -> str:
        """A table of the links of a few awards, from all their memberships. It is kept nowhere."""
        with self._folding(self.scan.releases, seen) as (links, _):
            return sql.create_table(self.scan.connection, links)

    def _keep(self, run: range) -> None:
        seen = self.scan.narrow(run)
        with sql.in_any_order(self.scan.connection), self._folding(run, seen) as (links, heads):
            self.links.keep(run, links)
            self.heads.keep(run, heads)

    @contextmanager
    def _folding(self, run: range, seen: str) -> Iterator[tuple[str, str]]:
        """SQL for the links and the heads of a run, which reads two temporary tables.

        `_known` has the run's memberships and the heads that they follow. `_states` has the linked ones among those.
        """
        # These two first, since making them may fold an earlier run, which uses the same tables.
        heads = self.heads.rows(range(run.start))
        links = self.links.rows(range(run.start))
        execute = self.scan.connection.execute
        execute(f"""
            CREATE OR REPLACE TEMP TABLE _known AS {_typed(self._head_columns)} LIMIT 0;
            INSERT INTO _known BY NAME
                SELECT award_id, _position, {DIGEST.format("content_hash")} AS _digest, {", ".join(self._carried)}
                FROM {seen};
            INSERT INTO _known {self._followed(heads, run)};
            CREATE OR REPLACE TEMP TABLE _chains AS {_CHAINS}
        """)
        self._settle_updates()
        execute(f"CREATE OR REPLACE TEMP TABLE _states AS {_states(links)}; DROP TABLE _chains")
        yield self._links(run), self._heads(run)
        execute("DROP TABLE _known; DROP TABLE _states")

    def _followed(self, heads: str, run: range) -> str:
        """The heads that a run follows: those of its own awards, and of any that may leave."""
        rows = f"FROM {heads} SEMI JOIN _known USING (award_id)"
        if self.scan.feed.is_snapshot:
            listed = f"FROM {heads} WHERE _position >= {first_position(max(run.start - 1, 0))}"
            rows += f" UNION ALL FROM ({listed}) ANTI JOIN _known USING (award_id)"
        return _newest(f"({rows})")

    def _settle_updates(self) -> None:
        """Where two hashes cover different columns, only the rows themselves can tell an update."""
        pairs = "SELECT _previous, _position, is_update FROM _chains WHERE _previous IS NOT NULL"
        if verdicts := find_updates(self.scan, pairs):
            self.scan.connection.execute(f"""
                UPDATE _chains SET is_update = verdict.is_update
                FROM {verdicts} AS verdict WHERE verdict._position = _chains._position;
                DROP TABLE {verdicts}
            """)

    def _links(self, run: range) -> str:
        is_alike = " AND ".join(f"new_seen.{name} IS NOT DISTINCT FROM old_seen.{name}" for name in self._carried)
        before = (f"CASE WHEN NOT _is_alike THEN old_seen.{name} END AS {name}_before" for name in self._carried)
        rows = f"""
            SELECT {release_of("new._position")} AS _release, new._position,
                   CASE WHEN new.is_update THEN 'updated' ELSE 'unchanged' END AS label,
                   new._previous, new._first, new._state, new.is_update AND NOT old._was_updated AS is_first_update,
                   NULL::VARCHAR AS award_id,
                   CASE WHEN new.is_update OR new._digest <> old._digest THEN old._digest END AS _digest_before,
                   CASE WHEN new.is_update THEN old._state END AS _state_before,
                   CASE WHEN new.is_update THEN nullif(old._state_digest, old._digest) END AS _state_digest_before,
                   {is_alike} AS _is_alike, {", ".join(before)}
            FROM _states AS new
            JOIN _states AS old ON old._position = new._previous
            JOIN _known AS new_seen ON new_seen._position = new._position
            JOIN _known AS old_seen ON old_seen._position = new._previous
        """
        if self.scan.feed.is_snapshot:
            rows += f" UNION ALL BY NAME {self._leavers(run)}"
        releases = self.scan.history.releases
        editions = f"[{', '.join(sql.literal(releases[number].edition) for number in run)}]::VARCHAR[]"
        return f"""
            SELECT {", ".join(self._link_columns)}
            FROM (SELECT *, ({editions})[_release - {run.start} + 1] AS edition FROM ({rows}))
        """

    def _leavers(self, run: range) -> str:
        """An award leaves in the release after an observation, unless it is in that one too."""
        following = f"{release_of('seen._position')} + 1"
        before = ", ".join(f"seen.{name} AS {name}_before" for name in self._carried)
        return f"""
            SELECT {following} AS _release, 'left' AS label, seen._position AS _previous,
                   coalesce(chain._first, seen._first, seen._position) AS _first, seen.award_id,
                   seen._digest AS _digest_before, {before}
            FROM _known AS seen LEFT JOIN _states AS chain ON chain._position = seen._position
            WHERE {following} BETWEEN {run.start} AND {run.stop - 1}
              AND {release_of("chain._next")} IS DISTINCT FROM {following}
        """

    def _heads(self, run: range) -> str:
        """The run's memberships that nothing in it follows."""
        return f"""
            SELECT seen.* REPLACE (
                chain._first AS _first, nullif(chain._state, seen._position) AS _state,
                nullif(chain._state_digest, seen._digest) AS _state_digest, chain._was_updated AS _was_updated
            )
            FROM _known AS seen LEFT JOIN _states AS chain ON chain._position = seen._position
            WHERE seen._position >= {first_position(run.start)} AND chain._next IS NULL
        """


# The observations of each award that has more than one, linked. Only the first of a chain can be a head.
_CHAINS = """
    SELECT _position, _digest, coalesce(_state, _position) AS _state, coalesce(_state_digest, _digest) AS _state_digest,
           _was_updated, first(coalesce(_first, _position)) OVER award AS _first,
           lag(_position) OVER award AS _previous, lead(_position) OVER award AS _next,
           _digest <> lag(_digest) OVER award AS is_update
    FROM _known
    WINDOW award AS (PARTITION BY award_id ORDER BY _position)
    QUALIFY _previous IS NOT NULL OR _next IS NOT NULL
"""


def _states(earlier_links: str) -> str:
    """The chains with their content states.

    An unchanged observation stays in the state of the one before. An update starts a state, unless the award has been
    in one with that hash: in this run, or before it, when the update that ended it put it in the links.
    """
    return f"""
        WITH started AS (
            SELECT _first, _state_digest, _state FROM _chains WHERE is_update IS NOT false
            UNION ALL
            SELECT _first, coalesce(_state_digest_before, _digest_before), _state_before FROM {earlier_links}
            WHERE _state_before IS NOT NULL AND _first IN (SELECT _first FROM _chains WHERE is_update)
        ),
        continued AS (
            SELECT _position, _digest, _first, _previous, _next, is_update,
                   last_value(CASE WHEN is_update IS NOT false THEN _state_digest END IGNORE NULLS) OVER award
                       AS _state_digest,
                   bool_or(coalesce(is_update, _was_updated, false)) OVER award AS _was_updated
            FROM _chains WINDOW award AS (PARTITION BY _first ORDER BY _position ROWS UNBOUNDED PRECEDING)
        )
        FROM continued
        JOIN (SELECT _first, _state_digest, min(_state) AS _state FROM started GROUP BY ALL)
            USING (_first, _state_digest)
    """


def _newest(heads: str) -> str:
    return f"FROM {heads} QUALIFY _position = max(_position) OVER (PARTITION BY award_id)"


def _typed(columns: dict[str, str]) -> str:
    return f"SELECT {', '.join(f'NULL::{kind} AS {name}' for name, kind in columns.items())}"
