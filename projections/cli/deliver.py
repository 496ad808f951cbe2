"""The command that loads a warehouse."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from projections.cli import options

if TYPE_CHECKING:
    from projections.warehouse.delivering import Delivered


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
    """Keep a DuckDB or Snowflake table equal to latest_observed."""
    from projections.cli.running import reading
    from projections.cli.terminal import show
    from projections.warehouse import delivering

    with reading(ledger, **at) as views:
        result = delivering.deliver(
            views, target, table=table, accept_malformed=accept_malformed, repair=repair, verify=verify
        )
    show(result, _text, as_json)


def _text(result: "Delivered") -> str:
    from ledger.errors import counted
    from projections.cli.terminal import table_text
    from projections.money import money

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
