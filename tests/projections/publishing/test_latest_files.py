"""`publish` cuts `latest_observed` straight from the segments. Its files must be the view, row for row."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from msgspec.structs import replace

from ledger.api import Ledger
from ledger.intake.reading import table
from ledger.model.feeds.feed import SupplierScheme, load_feed
from projections.publishing import latest_files as module
from projections.views import Views
from tests.support.effort import slow_except
from tests.support.releases import NASA, PLAIN, award, plain_file


def assert_is_the_view(ledger, file_bytes=2**30, **point):
    with Views(ledger, **point) as views, module.latest_files(views, file_bytes) as files:
        found = pa.concat_tables(pq.ParquetFile(file).read() for file in files)
        assert found.sort_by("award_id").equals(views.table("latest_observed").sort_by("award_id"))
        return len(files)


@pytest.mark.parametrize("seed", slow_except(range(3), 0))
def test_across_segments_schemas_and_revisions(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(table, "CHUNK_BYTES", 512)
    monkeypatch.setattr(module, "_ROW_GROUP_BYTES", 4096)
    rng, feed = random.Random(seed), load_feed(PLAIN)
    schemes = SupplierScheme(scheme="one", column="supplier"), SupplierScheme(scheme="two", column="note")
    ledger = Ledger.init(
        tmp_path / "ledger", replace(feed, supplier_ids=schemes, columns=replace(feed.columns, supplier_id=None))
    )
    assert_is_the_view(ledger)
    for day, extra in enumerate([(), ("Edition",), ("Edition", "filename"), (), ("EDITION",)], start=1):
        rows = [
            award(f"A{key}", rng.choice(["1", "-2.5", "", "x"]), rng.choice(["S", ""]), rng.choice(["n", ""]))
            | {name: rng.choice(["a", "b", ""]) for name in extra}
            for key in rng.sample(range(200), 0 if day == 4 else rng.randrange(60, 200))
        ]
        ledger.append(plain_file(tmp_path, f"2026-03-0{day}", rows), accept_schema=f"day {day}")
    assert len(ledger.history().segments) > 5
    assert assert_is_the_view(ledger, file_bytes=4096) > 1
    assert_is_the_view(ledger, edition="2026-03-03")
    ledger.withdraw("2026-03-02", reason="a test")
    assert_is_the_view(ledger)


def test_with_a_label_column_that_has_the_name_of_its_role(tmp_path):
    feed = load_feed(PLAIN)
    ledger = Ledger.init(tmp_path / "ledger", replace(feed, columns=replace(feed.columns, change_type="change_type")))
    ledger.append(plain_file(tmp_path, "2026-03-01", [award("A", change_type="new")]))
    assert_is_the_view(ledger)


def test_on_real_downloads_and_lists(samples, tmp_path):
    Ledger.init(tmp_path / "a", "usaspending").append(samples / "real" / "downloads")
    Ledger.init(tmp_path / "b", NASA).append(samples / "real" / "nasa")
    for name in "ab":
        assert_is_the_view(tmp_path / name)


def test_on_a_feed_with_manifests(edge, tmp_path):
    Ledger.init(tmp_path, "webtruffle").append(edge / "good", pins=edge / "good" / "pins.toml")
    assert_is_the_view(tmp_path)
