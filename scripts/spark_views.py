"""Rebuild memberships, content_states and latest_observed with Spark, straight from a ledger's segments.

Needs PySpark and nothing else. SEGMENT_LIST is the file that `award-ledger publish` names in its pointer.
"""

import argparse
import json
import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession, Window, WindowSpec
from pyspark.sql import functions as F

FACTS = ("award_id", "content_hash", "edition", "release_id")
MEASURES = ("obligated", "outlay", "current_value", "potential_value")  # that every ledger has
AMOUNT = r"\A[+-]?0*[0-9]{1,36}(\.[0-9]{1,2})?\z"  # tested first, since a cast would round `1.005`

# Working columns, under names that the ledger keeps source columns from having.
LAYOUT, STATE, IS_KEPT = "_release", "_until", "_position"

SegmentList = dict[str, Any]


def column(name: str) -> Column:
    """A source column's name may have dots, spaces or backticks in it."""
    return F.col("`" + name.replace("`", "``") + "`")


def literally(path: str) -> str:
    """Hadoop takes every path for a glob."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


def observations(spark: SparkSession, ledger: str, listing: SegmentList) -> DataFrame:
    """A row for each membership: the listed segments only, with the columns of all and the feed's roles."""
    frames = []
    for number, layout in enumerate(listing["layouts"]):
        paths = [literally(f"{ledger}/{each['key']}") for each in listing["segments"] if each["layout"] == number]
        if paths:
            stored = {name: name for name in FACTS} | layout
            columns = [column(stored[name]).alias(name) for name in stored]
            frames.append(spark.read.parquet(*paths).select(*columns, F.lit(number).alias(LAYOUT)))
    seen = reduce(lambda some, more: some.unionByName(more, allowMissingColumns=True), frames)
    # A release with no rows may have brought columns that no segment has.
    seen = seen.withColumns(
        {name: F.lit(None).cast("string") for name in listing["columns"] if name not in seen.columns}
    )
    return seen.withColumns(_role_values(listing))


def _role_values(listing: SegmentList) -> dict[str, Column]:
    def text(name: str | None) -> Column:
        return column(name) if name else F.lit(None).cast("string")

    def id_in(scheme: dict[str, Any]) -> Column:
        value = text(scheme["column"])
        normalised = F.nullif(F.regexp_replace(F.lower(value), r"[^\pL\pM\pN]+", ""), F.lit(""))
        return normalised if scheme.get("normalise") else value

    roles = listing["roles"]
    prefixed = [F.concat(F.lit(each["scheme"] + ":"), id_in(each)) for each in listing["supplier_ids"]]
    return {
        "change_type": text(roles.get("change_type")),
        "supplier_id": F.coalesce(text(roles.get("supplier_id")), *prefixed),
        **{measure: amount(text(name), listing["amount_rewrites"]) for measure, name in listing["measures"].items()},
    }


def amount(text: Column, rewrites: list[list[str]]) -> Column:
    for pattern, replacement in rewrites:
        # Java writes a group as $1, and its $ would also match before a last line end.
        text = F.regexp_replace(text, re.sub(r"\$$", r"\\z", pattern), replacement.replace("\\", "$"))
    return F.when(text.rlike(AMOUNT), text.cast("decimal(38,2)"))


def meaning(name: str, listing: SegmentList) -> Column:
    """One spelling for values that the content hash takes for the same."""
    text = column(name)
    if name in listing["amount_columns"]:
        text = F.coalesce(amount(text, listing["compared_amount_rewrites"]).cast("string"), text)
    elif name in listing["date_only_columns"]:
        text = F.regexp_replace(text, r"\A([0-9]{4}-[0-9]{2}-[0-9]{2})[T ][^\n]*\z", "$1")
    if listing["hash_recipe"] > 1 and name not in listing["amount_columns"]:
        text = F.regexp_replace(F.regexp_replace(text, r"[\t-\r\x{85}\pZ]+", ""), r"\A([+-]?[0-9]+)\.0+\z", "$1")
    return F.regexp_replace(F.coalesce(text, F.lit("")), r"\r\n?", "\n")


def is_update(listing: SegmentList, in_order: WindowSpec) -> Column:
    """NULL for an award's first membership. Across a change of header, the columns that both have decide."""
    verdict = F.lag("content_hash").over(in_order) != F.col("content_hash")
    for pair in listing["compared"]:
        content = F.array(F.lit(""), *(meaning(name, listing) for name in pair["columns"]))
        applies = (F.lag(LAYOUT).over(in_order) == pair["earlier"]) & (F.col(LAYOUT) == pair["later"])
        verdict = F.when(applies, ~F.lag(content).over(in_order).eqNullSafe(content)).otherwise(verdict)
    return verdict


def views(seen: DataFrame, listing: SegmentList) -> dict[str, DataFrame]:
    # Editions are ISO text, so their order as text is their order in time.
    in_order = Window.partitionBy("award_id").orderBy("edition")
    award = Window.partitionBy("award_id")
    state = Window.partitionBy("award_id", STATE)
    edition, updated = F.col("edition"), is_update(listing, in_order)
    # An unchanged membership stays in the state of the one before, whatever its own hash.
    starts_state = F.coalesce(updated, F.lit(True))
    seen = seen.withColumn(STATE, F.when(starts_state, F.col("content_hash")))
    seen = seen.withColumn(STATE, F.last(STATE, ignorenulls=True).over(in_order))
    times = {each["edition"]: each["generated_at"] for each in listing["segments"] if each["generated_at"]}

    def generated_at(of: Column) -> Column:
        by_edition = F.from_json(F.lit(json.dumps(times)), "map<string,string>")
        return F.regexp_replace(F.try_element_at(by_edition, of), "Z$", "").cast("timestamp_ntz")

    def dated(prefix: str, value: Column) -> dict[str, Column]:
        return {f"{prefix}edition": value, f"{prefix}edition_date": F.substring(value, 1, 10).cast("date")}

    def view(own: dict[str, Column], kept: Column) -> DataFrame:
        """The columns that all three views share, then its own, then the source's, for the rows that are `kept`."""
        ours = {name: F.col(name) for name in ("award_id", "content_hash", "supplier_id", *listing["measures"])} | own
        theirs = [column(name) for name in listing["columns"] if name not in ours]
        selected = seen.select(*(value.alias(name) for name, value in ours.items()), *theirs, kept.alias(IS_KEPT))
        return selected.where(IS_KEPT).drop(IS_KEPT)

    label = F.when(updated, "updated").when(~updated, "unchanged").otherwise("new")
    last_in_state = F.max(edition).over(state)
    # Of whole lists, an award that the newest lacks has left.
    latest_edition = F.lit(listing["edition"]) if listing["is_snapshot"] else F.max(edition).over(award)
    return {
        "memberships": view(
            {
                **dated("", edition),
                "change_type": F.col("change_type"),
                "reconstructed_change": label,
                **dated("previous_", F.lag(edition).over(in_order)),
                "release_id": F.col("release_id"),
            },
            F.lit(True),
        ),
        "content_states": view(
            {
                **dated("first_", edition),
                **dated("last_", last_in_state),
                "first_generated_at": generated_at(edition),
                "last_generated_at": generated_at(last_in_state),
                "membership_count": F.count("*").over(state),
            },
            edition == F.min(edition).over(state),
        ),
        "latest_observed": view(
            {**dated("", edition), **dated("first_", F.min(edition).over(award)), "release_id": F.col("release_id")},
            edition == latest_edition,
        ),
    }


def with_defaults(listing: SegmentList) -> SegmentList:
    """A list is never rewritten, so one that an earlier version published lacks the keys that were added since."""
    measures = {name: listing["roles"].get(name) for name in MEASURES}
    listing = {"measures": measures, "amount_rewrites": [], "compared": [], "is_snapshot": False} | listing
    return {"compared_amount_rewrites": listing["amount_rewrites"], "hash_recipe": 1} | listing


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ledger", metavar="LEDGER")
    parser.add_argument("segment_list", metavar="SEGMENT_LIST")
    parser.add_argument("output", metavar="OUTPUT", help="gets a new folder for each view")
    given = parser.parse_args(arguments)

    spark = SparkSession.builder.appName("award-ledger views").getOrCreate()
    listing = json.loads(spark.read.text(literally(given.segment_list), wholetext=True).collect()[0].value)
    if "layouts" not in listing:
        parser.error(f"{given.segment_list} is not a segment list. Give the file that a pointer names as `segments`.")
    if not listing["segments"]:
        parser.exit(1, f"The history at checkpoint {listing['checkpoint']} has no rows.\n")
    listing = with_defaults(listing)
    seen = observations(spark, given.ledger.rstrip("/"), listing)
    found, listed = seen.count(), sum(each["rows"] for each in listing["segments"])
    if found != listed:
        parser.exit(1, f"The segments have {found:,} rows where the list says {listed:,}. Verify the ledger.\n")
    for name, frame in views(seen, listing).items():
        frame.write.parquet(f"{given.output.rstrip('/')}/{name}", compression="zstd")


if __name__ == "__main__":
    main()
