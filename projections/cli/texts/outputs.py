"""What `publish`, `deliver` and `export` did."""

from typing import TYPE_CHECKING

from ledger.errors import counted
from projections.cli.texts.tables import lines, table_text
from projections.results.display import money

if TYPE_CHECKING:  # each command loads only its own output
    from projections.evidence.pack import Pack
    from projections.publishing.iceberg import IcebergTable
    from projections.publishing.publication import Publication
    from projections.warehouse.receipts import Delivered


def publication_text(result: "Publication") -> str:
    parts = [result.caption()]
    rows = [(name, each.rows, each.files, each.bytes, each.folder) for name, each in result.views.items()]
    parts.append(table_text(["view", "rows", "files", "bytes", "folder"], rows))
    if added := result.changelog_files:
        parts.append(f"Added {counted(len(added), 'file')} to the changelog, up to {added[-1]}.")
    if result.receipt:
        parts += [f"Receipt: {result.receipt}", f"Pointer: {_pointer(result)}"]
    parts += [f"Pruned {folder}" for folder in result.pruned]
    return lines(*parts)


def _pointer(result: "Publication") -> str:
    if result.pointer is None:
        return "none, since later editions are left out. Give readers the folders above."
    return result.pointer if result.is_highest else f"{result.pointer}. Readers follow a higher one."


def iceberg_text(tables: "list[IcebergTable]") -> str:
    sentences = {
        "published": "Published checkpoint {0.checkpoint} to {0.table}, as snapshot {0.snapshot_id}.",
        "unchanged": "{0.table} is already at checkpoint {0.checkpoint}. Nothing was written.",
        "dropped": "Dropped {0.table} from the catalog. Its files are still there.",
    }
    return "\n".join(sentences[table.status].format(table) for table in tables)


def delivery_text(result: "Delivered") -> str:
    if result.status != "applied":
        return result.caption()
    amounts = [
        (name, money(each.total), each.parsed, each.blank, each.malformed)
        for name, each in result.receipt.amounts.items()
    ]
    table = table_text(("", "total", "parsed", "blank", "malformed"), amounts, right=[1])
    renamed = [
        f"The measure {measure} is in the column {column}, since the table already had a column {measure}."
        for measure, column in result.measure_columns.items()
        if column != measure
    ]
    return lines(f"{result.caption()}\n\n{table}", *renamed)


def pack_text(pack: "Pack") -> str:
    evidence = pack.receipt.evidence
    return lines(
        pack.caption(),
        table_text(["file", "rows", "bytes"], [(each.path, each.rows, each.bytes) for each in evidence.outputs]),
        f"All {len(evidence.equations)} equations hold.",
        f"Head: {evidence.head}",
        f"Evidence: {pack.receipt.evidence_sha256}",
    )
