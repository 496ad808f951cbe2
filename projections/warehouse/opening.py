"""From a target, as the user wrote it, to an open warehouse."""

import os
import re

from ledger.errors import WrongUsage
from ledger.storage.urls import Url, local_path
from projections.engine.engine import Engine
from projections.warehouse.duckdb_file import DuckDbFile
from projections.warehouse.snowflake import Snowflake
from projections.warehouse.warehouse import Warehouse

_SNOWFLAKE = re.compile(r"snowflake://(?P<connection>[\w.-]+)(/(?P<database>[\w$]+)/(?P<schema>[\w$]+))?/?", re.I)


def open_warehouse(target: Url, engine: Engine) -> Warehouse:
    text = os.fspath(target)
    if match := _SNOWFLAKE.fullmatch(text):
        place = {part: match[part] for part in ("database", "schema") if match[part]}
        return Snowflake(text, match["connection"], place)
    if (path := local_path(text)) and not text.lower().startswith("snowflake:"):
        return DuckDbFile(path, engine.connection)
    # The text is not repeated, since it may hold a password.
    raise WrongUsage(
        "A target is the path of a local DuckDB file, or snowflake://CONNECTION[/DATABASE/SCHEMA]. CONNECTION is a "
        "name in the Snowflake connector's connections.toml, where the account and its credentials belong."
    )
