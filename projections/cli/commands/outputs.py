"""Commands that hand a history to people and programs that do not run the ledger."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

from msgspec.structs import asdict
from typer import Argument, Option

from ledger.errors import WrongUsage
from projections.cli import options
from projections.cli.running import reading
from projections.cli.terminal import say, say_json, show


def report(
    ledger: options.LedgerUrl,
    file: Annotated[Path, Argument(metavar="FILE.html", help="The file to write. It is replaced if it exists.")],
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    start: Annotated[str | None, options.FROM] = None,
    *,
    only: options.Filtering,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Write what changed as one web page, to send on.

    The page needs no network. Without --from, it covers everything since the first edition.

    Examples:
        award-ledger report my-ledger week.html --from 7d
    """
    with reading(ledger, at) as views:
        size = views.report(file, title=title, start=start, **only).stat().st_size
    if as_json:
        say_json({**asdict(views.point), "file": str(file), "bytes": size})
    else:
        say(f"Wrote {file} ({size:,} bytes).")


def publish(
    ledger: options.LedgerUrl,
    to: Annotated[
        str | None, Option(metavar="URL", help="A folder or s3:// URL. By default, published/ in the ledger.")
    ] = None,
    view: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A view to publish. Repeatable. By default latest_observed, suppliers, releases."),
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="NAME", help="Stop publishing this view. The others stay.")
    ] = None,
    keep: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Delete all but the newest N publications. One cut at an --edition stays."),
    ] = None,
    min_age: Annotated[
        int | None,
        Option(metavar="HOURS", min=0, max=10**6, help="With --keep, wait this long to delete one. By default 24."),
    ] = None,
    iceberg: Annotated[str | None, Option(metavar="NAMESPACE", help="Publish as Iceberg tables instead.")] = None,
    catalog: Annotated[str | None, Option(metavar="NAME", help="A catalog in pyiceberg's configuration.")] = None,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Write views as Parquet files or Iceberg tables.

    Any query engine can read them. The view changelog only ever gains files, so it is the one to feed a warehouse.

    Examples:
        award-ledger publish my-ledger --keep 7
        award-ledger publish my-ledger --to s3://bucket/awards --view changelog
    """
    from projections.cli.texts.outputs import iceberg_text, publication_text

    if "" in (to, iceberg):
        raise WrongUsage("--to and --iceberg cannot be empty.")
    if iceberg and (to, keep, min_age) != (None, None, None):
        raise WrongUsage("--to, --keep and --min-age are for Parquet. With --iceberg, the catalog places the tables.")
    if catalog and not iceberg:
        raise WrongUsage("--catalog needs --iceberg NAMESPACE.")
    with reading(ledger, at) as views:
        if iceberg:
            show(views.publish_iceberg(iceberg, catalog=catalog, view=view, drop=drop), iceberg_text, as_json)
        else:
            age = None if min_age is None else timedelta(hours=min_age)
            show(views.publish(to, view=view, drop=drop, keep=keep, min_age=age), publication_text, as_json)


def deliver(
    ledger: options.LedgerUrl,
    target: Annotated[
        str, Argument(metavar="TARGET", help="A DuckDB file, or snowflake://CONNECTION[/DATABASE/SCHEMA].")
    ],
    table: Annotated[str, Option(metavar="NAME", help="The table to keep. Three more start with its name.")] = "awards",
    accept_malformed: Annotated[
        str | None, Option(metavar="WHY", help="Deliver a malformed amount as NULL, beside its text.")
    ] = None,
    repair: Annotated[bool, Option("--repair", help="Overwrite whatever was changed in the table by hand.")] = False,
    verify: Annotated[bool, Option("--verify", help="Compare the whole table, not only the rows sent.")] = False,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Bring a DuckDB or Snowflake table up to date.

    The table has each award once, as in the view latest_observed. Only what changed since the last run is sent.

    Examples:
        award-ledger deliver my-ledger warehouse.duckdb
    """
    from projections.cli.texts.outputs import delivery_text

    with reading(ledger, at) as views:
        result = views.deliver(target, table=table, accept_malformed=accept_malformed, repair=repair, verify=verify)
    show(result, delivery_text, as_json)


def export(
    ledger: options.LedgerUrl,
    folder: Annotated[str, Argument(metavar="DIR", help="A local folder for the pack.")],
    review_limit: Annotated[int, Option(metavar="N", min=0, help="How many updates to list for review.")] = 1000,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Write an evidence pack: CSV tables and their receipt.

    Whoever gets the pack can check it with `verify`, without the ledger.

    Examples:
        award-ledger export my-ledger pack --edition 2026-09-01
    """
    from projections.cli.texts.outputs import pack_text

    with reading(ledger, at) as views:
        pack = views.export(folder, review_limit=review_limit)
    show(pack, pack_text, as_json)


def extract(
    ledger: options.LedgerUrl,
    folder: Annotated[str, Argument(metavar="DIR", help="A local folder. It gets a folder for each release.")],
    editions: Annotated[list[str] | None, Argument(metavar="EDITION", help="Exact editions. By default, all.")] = None,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Write the delivered files back, byte for byte.

    Each is checked, and has the name that it came with. `append` can load the folder. Transactions are left out.

    Examples:
        award-ledger extract my-ledger originals
        award-ledger extract my-ledger first-version 2026-09-01 --checkpoint 1
    """
    with reading(ledger, at, first_report=False) as views:
        files = views.extract(folder, *editions or ())
    show(files, lambda files: files.caption(), as_json)
