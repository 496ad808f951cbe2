"""Rebuild memberships, content_states and latest_observed with Spark, straight from a ledger's segments.

Needs PySpark and nothing else. SEGMENT_LIST is the file that `award-ledger publish` names in its pointer.
"""

import argparse
import json
import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

FACTS = ("award_id", "content_hash", "edition", "release_id")
MEASURES = ("obligated", "outlay", "current_value", "potential_value")
AMOUNT = r"\A[+-]?0*[0-9]{1,36}(\.[0-9]{1,2})?\z"  # tested first, since a cast would round `1.005`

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
            frames.append(spark.read.parquet(*paths).select(*(column(stored[name]).alias(name) for name in stored)))
    seen = reduce(lambda some, more: some.unionByName(more, allowMissingColumns=True), frames)
    # A release with no rows may have brought columns that no segment has.
    seen = seen.withColumns(
        {name: F.lit(None).cast("string") for name in listing["columns"] if name not in seen.columns}
    )
    return seen.withColumns(_role_values(listing))


def _role_values(listing: SegmentList) -> dict[str, Column]:
    def text(name: str | None) -> Column:
        return column(name) if name else F.lit(None).cast("string")

    def amount(value: Column) -> Column:
        return F.when(value.rlike(AMOUNT), value.cast("decimal(38,2)"))

    roles = listing["roles"]
    prefixed = [F.concat(F.lit(each["scheme"] + ":"), text(each["column"])) for each in listing["supplier_ids"]]
    return {
        "change_type": text(roles.get("change_type")),
        "supplier_id": F.coalesce(text(roles.get("supplier_id")), *prefixed),
        **{measure: amount(text(roles.get(measure))) for measure in MEASURES},
    }


def views(seen: DataFrame, listing: SegmentList) -> dict[str, DataFrame]:
    # Editions are ISO text, so their order as text is their order in time.
    in_order = Window.partitionBy("award_id").orderBy("edition")
    award, state = Window.partitionBy("award_id"), Window.partitionBy("award_id", "content_hash")
    edition, previous_hash = F.col("edition"), F.lag("content_hash").over(in_order)
    times = {each["edition"]: each["generated_at"] for each in listing["segments"] if each["generated_at"]}

    def generated_at(of: Column) -> Column:
        by_edition = F.from_json(F.lit(json.dumps(times)), "map<string,string>")
        return F.regexp_replace(F.try_element_at(by_edition, of), "Z$", "").cast("timestamp_ntz")

    def dated(prefix: str, value: Column) -> dict[str, Column]:
        return {f"{prefix}edition": value, f"{prefix}edition_date": F.substring(value, 1, 10).cast("date")}

    def view(own: dict[str, Column], kept: Column) -> DataFrame:
        ours = {name: F.col(name) for name in ("award_id", "content_hash", "supplier_id", *MEASURES)} | own
        theirs = [column(name) for name in listing["columns"] if name not in ours]
        # `_position` is a name that the ledger keeps source columns from having.
        selected = seen.select(*(value.alias(name) for name, value in ours.items()), *theirs, kept.alias("_position"))
        return selected.where("_position").drop("_position")

    label = F.when(previous_hash.isNull(), "new").when(previous_hash == F.col("content_hash"), "unchanged")
    last_in_state = F.max(edition).over(state)
    return {
        "memberships": view(
            {
                **dated("", edition),
                "change_type": F.col("change_type"),
                "reconstructed_change": label.otherwise("updated"),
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
            edition == F.max(edition).over(award),
        ),
    }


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
    seen = observations(spark, given.ledger.rstrip("/"), listing)
    if (found := seen.count()) != (listed := sum(each["rows"] for each in listing["segments"])):
        parser.exit(1, f"The segments have {found:,} rows where the list says {listed:,}. Verify the ledger.\n")
    for name, frame in views(seen, listing).items():
        frame.write.parquet(f"{given.output.rstrip('/')}/{name}", compression="zstd")


if __name__ == "__main__":
    main()
