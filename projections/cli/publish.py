"""Commands that hand a history to people who do not run the ledger."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from projections.cli import options

if TYPE_CHECKING:
    from projections.evidence.pack import Pack
    from projections.publishing.iceberg import IcebergTable
    from projections.publishing.publish import Publication

_REPEATING = ("memberships", "content_states")


def publish(
    ledger: options.LedgerUrl,
    to: Annotated[str | None, Option(metavar="URL", help="By default, published/ in the ledger.")] = None,
    view: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Repeat for several. By default latest_observed, suppliers and releases."),
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="NAME", help="Stop serving this view. All others that are served stay.")
    ] = None,
    keep: Annotated[int | None, Option(metavar="N", min=1, help="Prune all but the newest N publications.")] = None,
    min_age: Annotated[
        int | None, Option(metavar="HOURS", min=0, max=10**6, help="Spare what was superseded since. By default 24.")
    ] = None,
    iceberg: Annotated[str | None, Option(metavar="NAMESPACE", help="Publish as Iceberg tables instead.")] = None,
    catalog: Annotated[str | None, Option(metavar="NAME", help="A catalog in pyiceberg's configuration.")] = None,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Write views as plain Parquet or Iceberg tables."""
    from ledger.errors import WrongUsage
    from projections.cli.running import reading
    from projections.cli.terminal import show, warn
    from projections.publishing.pruning import MIN_AGE
    from projections.publishing.publish import publish

    if "" in (to, iceberg):
        raise WrongUsage("--to and --iceberg cannot be empty.")
    if iceberg and (to or keep):
        raise WrongUsage("--to and --keep are for Parquet. With --iceberg, the catalog says where a table lives.")
    if catalog and not iceberg:
        raise WrongUsage("--catalog needs --iceberg NAMESPACE.")
    if min_age is not None and not keep:
        raise WrongUsage("--min-age needs --keep N.")
    names, dropped = view or [], drop or []
    with reading(ledger, **at) as views:
        if iceberg:
            from projections.publishing.iceberg import publish_iceberg

            show(publish_iceberg(views, iceberg, catalog=catalog, names=names, drop=dropped), _tables_text, as_json)
        else:
            age = MIN_AGE if min_age is None else timedelta(hours=min_age)
            show(publish(views, to=to, names=names, drop=dropped, keep=keep, min_age=age), _publication_text, as_json)
    for name in _REPEATING:
        if name in names:
            warn(f"An award can have several rows in {name}. Tell its readers to take totals from latest_observed.")


def export(
    ledger: options.LedgerUrl,
    folder: Annotated[str, Argument(metavar="DIR", help="A local folder for the pack.")],
    review_limit: Annotated[int, Option(metavar="N", min=0, help="How many updates to list for review.")] = 1000,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Write the evidence pack: CSV tables and a receipt."""
    from projections.cli.running import reading
    from projections.cli.terminal import show
    from projections.evidence.pack import export

    with reading(ledger, **at) as views:
        pack = export(views, folder, review_limit=review_limit)
    show(pack, _pack_text, as_json)


def _publication_text(result: "Publication") -> str:
    from ledger.errors import counted
    from projections.cli.terminal import table_text

    added = result.changelog_files
    point = f"checkpoint {result.checkpoint} (edition {result.edition or 'none'})"
    if result.pointer is None:
        pointer = "none, since later editions are left out. Give readers the folders above."
    else:
        pointer = result.pointer + ("" if result.is_highest else ". Readers follow a higher one.")
    rows = [(name, each.rows, each.files, each.bytes, each.folder) for name, each in result.views.items()]
    return "\n".join(
        [
            f"Published {point} to {result.target}."
            if result.status == "published"
            else f"{result.target} already has {point}. No rows were written.",
            table_text(["view", "rows", "files", "bytes", "folder"], rows),
            *([f"Added {counted(len(added), 'file')} to the changelog, up to {added[-1]}."] if added else []),
            *([f"Receipt: {result.receipt}", f"Pointer: {pointer}"] if result.receipt else []),
            *(f"Pruned {folder}" for folder in result.pruned),
        ]
    )


def _tables_text(tables: "list[IcebergTable]") -> str:
    sentences = {
        "published": "Published checkpoint {0.checkpoint} to {0.table}, as snapshot {0.snapshot_id}.",
        "unchanged": "{0.table} is already at checkpoint {0.checkpoint}. Nothing was written.",
        "dropped": "Dropped {0.table} from the catalog. Its files are still there.",
    }
    return "\n".join(sentences[table.status].format(table) for table in tables)


def _pack_text(pack: "Pack") -> str:
    from projections.cli.terminal import table_text

    evidence = pack.receipt.evidence
    point = f"checkpoint {evidence.checkpoint} (edition {evidence.edition or 'none'})"
    return "\n".join(
        [
            f"Exported {point} to {pack.folder}."
            if pack.status == "exported"
            else f"{pack.folder} already has {point}, and its files match its receipt. Nothing changed.",
            table_text(["file", "rows", "bytes"], [(each.path, each.rows, each.bytes) for each in evidence.outputs]),
            f"All {len(evidence.equations)} equations hold.",
            f"Head: {evidence.head}",
            f"Evidence: {pack.receipt.evidence_sha256}",
        ]
    )
