"""What `publish`, `deliver` and `export` did."""

from typing import TYPE_CHECKING

from ledger.errors import counted
from projections.cli.texts.tables import lines, table_text
from projections.money import money

if TYPE_CHECKING:  # each command loads only its own output
    from projections.evidence.pack import Pack
    from projections.publishing.iceberg import IcebergTable
    from projections.publishing.publish import Publication
    from projections.warehouse.delivering import Delivered


def publication_text(result: "Publication") -> str:
    point = f"checkpoint {result.checkpoint} (edition {result.edition or 'none'})"
    if result.status == "published":
        parts = [f"Published {point} to {result.target}."]
    else:
        parts = [f"{result.target} already has {point}. No rows were written."]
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
    receipt, point, effect = result.receipt, result.receipt.point, result.receipt.effect
    table = f"{result.table} in {result.target}"
    batch = (
        f"batch {receipt.batch_id} (edition {point.edition or 'none'}, checkpoint {point.checkpoint}, "
        f"history version {point.history_version})"
    )
    if result.status == "older":
        return f"{table} is already past this point, at {batch}. Nothing changed."
    awards = counted(receipt.awards, "award")
    if result.status == "replayed":
        return f"{table} already holds {batch}. Nothing changed.\nIt equals latest_observed: {awards}."
    cleared = f", after clearing {receipt.cleared:,} for the repair" if receipt.cleared else ""
    amounts = [
        (name, money(each.total), each.parsed, each.blank, each.malformed) for name, each in receipt.amounts.items()
    ]
    return (
        f"Delivered {batch} to {table}.\n"
        f"Sent {counted(receipt.sent, 'row')}: {effect.inserted:,} inserted, {effect.changed:,} changed, "
        f"{effect.seen_again:,} only seen again, {effect.retracted:,} retracted{cleared}.\n"
        f"The table holds {awards}, and its totals are the ledger's.\n\n"
        + table_text(("", "total", "parsed", "blank", "malformed"), amounts, right=[1])
    )


def pack_text(pack: "Pack") -> str:
    evidence = pack.receipt.evidence
    point = f"checkpoint {evidence.checkpoint} (edition {evidence.edition or 'none'})"
    if pack.status == "exported":
        headline = f"Exported {point} to {pack.folder}."
    else:
        headline = f"{pack.folder} already has {point}, and its files match its receipt. Nothing changed."
    return lines(
        headline,
        table_text(["file", "rows", "bytes"], [(each.path, each.rows, each.bytes) for each in evidence.outputs]),
        f"All {len(evidence.equations)} equations hold.",
        f"Head: {evidence.head}",
        f"Evidence: {pack.receipt.evidence_sha256}",
    )
