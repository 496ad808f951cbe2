"""Running a user's SQL so that it only reads.

DuckDB's settings cannot do this: a folder that they open for reading is open for writing too. Nor is the kind of
statement enough, since a SELECT may hold a COPY in its WITH clause, or call a function that writes a file. So the whole
parse tree is reviewed, and whatever is not known to be harmless is refused. The network is out of reach because the
connection can load no extension.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise

import duckdb
import pyarrow as pa

from ledger.errors import LedgerError, WrongArgument, WrongUsage, listed
from projections.engine.database import Parameters, missing_table, unreadable_file

_NOT_A_QUERY = "A query is one SELECT statement. To save its result, use --output, or in Python the relation."
_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "CTE_NODE", "RECURSIVE_CTE_NODE"}
_READING_TABLE_FUNCTIONS = re.compile(
    r"(read|parquet|duckdb|pragma)_\w+|sniff_csv|glob|range|generate_series|unnest|repeat|repeat_row|json_each|json_tree"
    r"|histogram|histogram_values|summary|query_table|pg_timezone_names|icu_calendar_names"
)
_BINDS_A_STRING = "json_serialize_plan"  # the one scalar function that takes SQL further than the parser

_EXPLAIN = re.compile(r"EXPLAIN\b\s*(ANALY[SZ]E\b\s*)?(\(\s*(ANALY[SZ]E|FORMAT)\b([\w\s,]|'\w+')*\))?", re.I)
_AFTER_A_PIVOT_COLUMN = re.compile(r"[,);]|(USING|GROUP|ORDER|LIMIT|OFFSET|UNION|EXCEPT|INTERSECT)\b", re.I)
_IN_A_SUBQUERY = re.compile(r"IN\s*\(\s*(SELECT|FROM|WITH|VALUES)\b", re.I)
_CATALOG = re.compile(r"information_schema|pg_\w+|sqlite_\w+|duckdb_(views|columns)")

_PARTS = """
    SELECT tree ->> 'error', tree ->> '$..type', tree ->> '$..show_type', tree ->> '$..path[*]',
           tree ->> '$..function_name', tree ->> '$..function.function_name'
    FROM (SELECT json_serialize_sql(?) AS tree)
"""


def run_query(
    connection: duckdb.DuckDBPyConnection,
    text: str,
    parameters: Parameters | None,
    views: Sequence[str],
    define: Callable[[str], object],
) -> duckdb.DuckDBPyRelation:
    """`define` is called for each of the views that the query reads, and for no other."""
    if _review(connection, text):
        for name in views:
            with suppress(LedgerError):  # a broken view is left out of a listing
                define(name)
    undefined = {*views}
    while True:
        try:
            return connection.sql(text, params=parameters)
        except duckdb.CatalogException as error:
            # DuckDB names a table that it lacks. Only it can tell a view from an alias or a WITH clause of that name.
            problem = str(error).splitlines()[0]
            name = missing_table(error)
            if name not in undefined:  # its own hint knows only the views defined so far
                raise WrongUsage(f"The query failed: {problem} The views are: {listed(views, 50)}.") from error
        except duckdb.Error as error:
            if wrong_file := unreadable_file(error):
                raise wrong_file from None
            raise
        undefined.remove(name)
        define(name)


@contextmanager
def with_frames(
    connection: duckdb.DuckDBPyConnection, frames: Mapping[str, object], views: Sequence[str]
) -> Iterator[None]:
    """The caller's own tables have their names in here."""
    tables = {name: _as_arrow(name, frame, views) for name, frame in frames.items()}
    try:
        for name, table in tables.items():
            connection.register(name, table)
        yield
    finally:
        for name in tables:
            connection.unregister(name)


def _as_arrow(name: str, frame: object, views: Sequence[str]) -> pa.Table:
    if name.lower() in views:
        raise WrongArgument(f"`{name}` is the name of a view. Give your table another.")
    if not hasattr(frame, "__arrow_c_stream__"):
        raise WrongArgument(
            f"`{name}` must be a pandas, Polars or Arrow table, not a {type(frame).__name__}. "
            "Values for the query's ? marks go in `parameters`."
        )
    try:
        table = pa.RecordBatchReader.from_stream(frame).read_all()
    except (pa.ArrowException, ValueError) as error:
        cause = "; ".join(map(str, error.args))
        raise WrongArgument(f"`{name}` cannot be read as a table with named columns: {cause}.") from None
    unnamed_indexes = [column for column in table.column_names if column.startswith("__index_level_")]  # of pandas
    return table.drop_columns(unnamed_indexes)


def _review(connection: duckdb.DuckDBPyConnection, text: str) -> bool:
    """Refuse all but a query that only reads. Returns whether it asks which views there are."""
    if _kinds(connection, text) not in (["SELECT"], ["EXPLAIN"], ["MULTI"]):
        raise WrongUsage(_NOT_A_QUERY)
    select = _with_pivot_values(connection, _without_explain(text))
    [(error, types, shows, names, functions, table_functions)] = connection.execute(_PARTS, [select]).fetchall()
    # Only a SELECT has a tree. DESCRIBE, SHOW and SUMMARIZE are parsed into one.
    if error != "false" or {each for each in types if each and each.endswith("_NODE")} - _READING_NODES:
        raise WrongUsage(_NOT_A_QUERY)
    for function in map(str.lower, functions):
        if function == _BINDS_A_STRING:
            raise WrongUsage(f"A query only reads, so it cannot call {function}().")
    for function in map(str.lower, table_functions):
        if not _READING_TABLE_FUNCTIONS.fullmatch(function):
            raise WrongUsage(f"A query only reads, and {function}() is not one of the table functions known to do so.")
    is_listing = {*shows} & {"SHOW_SPECIAL", "SHOW_FROM"}
    return bool(is_listing) or any(_CATALOG.fullmatch(name.lower()) for name in [*names, *table_functions])


def _kinds(connection: duckdb.DuckDBPyConnection, text: str) -> list[str]:
    return [statement.type.name for statement in connection.extract_statements(text)]


def _without_explain(text: str) -> str:
    """The statement that an EXPLAIN is about, which EXPLAIN ANALYZE runs."""
    start = next(at for at, kind in duckdb.tokenize(text) if kind != duckdb.token_type.comment)
    statement = text.encode()[start:].decode()
    explain = _EXPLAIN.match(statement)
    return statement[explain.end() :] if explain else text


def _with_pivot_values(connection: duckdb.DuckDBPyConnection, text: str) -> str:
    """A stand-in for the review, which has all that the text has.

    A PIVOT that leaves its values to be found is several statements to DuckDB, with no tree. So a list of values is
    added wherever one might belong and the parser takes it, until the text is one statement.
    """
    if _kinds(connection, text) != ["MULTI"]:
        return text
    tokens = _with_subqueries_as_values(_tokens(f"{text}\n;"))
    for at in reversed(range(len(tokens))):
        if _AFTER_A_PIVOT_COLUMN.match(tokens[at]):
            longer = [*tokens[:at], " IN (NULL) ", *tokens[at:]]
            with suppress(duckdb.ParserException):
                if _kinds(connection, "".join(longer)) != ["MULTI"]:
                    return "".join(longer)
                tokens = longer
    return "".join(tokens)


def _with_subqueries_as_values(tokens: list[str]) -> list[str]:
    """`IN (SELECT ...)` becomes `IN ((SELECT ...))`, which is a list of one value."""
    result, closers = [], []
    for at, token in enumerate(tokens):
        if token.startswith("("):
            is_subquery = _IN_A_SUBQUERY.match("".join(tokens[at - 1 : at + 2]))
            result.append("(" if is_subquery else "")
            closers.append(")" if is_subquery else "")
        elif token.startswith(")"):
            result.append(closers.pop() if closers else "")
        result.append(token)
    return result


def _tokens(text: str) -> list[str]:
    """Each with the space after it."""
    source = text.encode()  # DuckDB counts bytes
    starts = [start for start, _ in duckdb.tokenize(text)]
    return [source[start:end].decode() for start, end in pairwise([*starts, len(source)])]
