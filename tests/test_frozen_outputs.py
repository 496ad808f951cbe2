"""What an earlier release published, delivered or exported is still read, and is brought forward like a fresh one."""

import json
import shutil
import tarfile
from pathlib import Path
from typing import NamedTuple

import pytest
from pyiceberg.catalog import load_catalog

from projections.publishing.iceberg import publish_iceberg
from projections.views import Views
from tests.support.command import files_in, run
from tests.support.effort import slow
from tests.support.paths import FROZEN
from tests.support.published import Reader, by_text
from tests.support.warehouses import DuckDbTarget

VIEWS = ["latest_observed", "suppliers", "releases", "memberships"]


class Case(NamedTuple):
    ledger: Path  # as it has gone on since
    checkpoint: int  # at which the outputs were left


@pytest.fixture(params=[slow("manifested"), "plain"])
def case(request, tmp_path, monkeypatch):
    """The outputs are in the working folder. One ledger has since been revised, and one has gone on in format 2."""
    source, checkpoint = {"manifested": ("format-1/manifested", 4), "plain": ("format-2/continued", 3)}[request.param]
    with tarfile.open(FROZEN / "outputs-1" / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return Case(shutil.copytree(FROZEN / source, tmp_path / "ledger"), checkpoint)


def test_a_publication_carries_on(case, tmp_path):
    target, fresh, served = tmp_path / "target", tmp_path / "fresh", [*VIEWS, "award_suppliers"]
    run("verify", target, "--against", case.ledger)
    before, rows = files_in(target), Reader(target).rows()

    # Its views have no recorded version, so they are written once more, beside the files that readers may be using.
    same_point = ("publish", case.ledger, "--to", target, "--checkpoint", case.checkpoint, "--json")
    assert [run(*same_point).json["status"] for _ in range(2)] == ["published", "unchanged"]
    assert before.items() <= files_in(target).items()
    assert Reader(target).rows() == rows

    run("publish", case.ledger, "--to", target, "--keep", 1, "--min-age", 0)
    run("publish", case.ledger, "--to", fresh, *(f"--view={name}" for name in served))
    for name in served:
        assert Reader(target).rows(name) == Reader(fresh).rows(name)
    assert run("verify", target, "--against", case.ledger, "--json").json["unreferenced"] == []
    assert before.keys() & files_in(target).keys() == {"ledger.json"}


def test_iceberg_tables_carry_on(case):
    def rows(table):
        found = table.scan().to_arrow()
        return by_text(found.rename_columns([name.lower() for name in found.column_names]).to_pylist())

    with load_catalog("default", uri="sqlite:///catalog.db", warehouse="iceberg") as catalog:
        before = {name: catalog.load_table(f"awards.{name}") for name in VIEWS}
        with Views(case.ledger) as views:
            assert {table.status for table in publish_iceberg(views, "awards", catalog=catalog)} == {"published"}
            publish_iceberg(views, "fresh", catalog=catalog, names=VIEWS)
        for name, old in before.items():
            table, fresh = catalog.load_table(f"awards.{name}"), catalog.load_table(f"fresh.{name}")
            assert rows(table) == rows(fresh)
            with table.transaction() as upgrade_step:  # 0.1.0 set this, and it is the table's owner's to remove
                upgrade_step.remove_properties("commit.retry.num-retries")
            assert table.properties == fresh.properties
            assert set(old.schema().column_names) <= set(table.schema().column_names)
            assert len(table.scan(snapshot_id=old.current_snapshot().snapshot_id).to_arrow()) == len(rows(old))


def test_a_warehouse_carries_on(case, tmp_path):
    warehouse, fresh = DuckDbTarget(tmp_path / "warehouse.duckdb"), DuckDbTarget(tmp_path / "fresh.duckdb")
    receipts = warehouse.receipts()
    assert warehouse.deliver(case.ledger, "--checkpoint", case.checkpoint)["status"] == "replayed"

    delivered = warehouse.deliver(case.ledger, "--verify")
    assert (delivered["status"], delivered["receipt"]["batch_id"]) == ("applied", 3)
    assert delivered["receipt"]["amounts"] == fresh.deliver(case.ledger)["receipt"]["amounts"]
    select = "SELECT * EXCLUDE (batch_id) FROM awards ORDER BY award_id"
    assert warehouse.rows(select) == fresh.rows(select)
    assert warehouse.receipts()[:2] == receipts


def test_a_pack_verifies_agrees_with_a_fresh_one_and_is_restored_where_its_bytes_can_be_made(case, tmp_path):
    def export(folder, expect=0):
        return run("export", case.ledger, folder, "--checkpoint", case.checkpoint, expect=expect)

    pack, fresh = tmp_path / "pack", tmp_path / "fresh"
    before = files_in(pack)
    run("verify", pack, "--against", case.ledger)
    assert "Nothing changed" in export(pack).out

    export(fresh)
    old, new = (json.loads((folder / "receipt.json").read_text())["evidence"] for folder in (pack, fresh))
    assert old["figures"].items() <= new["figures"].items()
    assert before["latest_observed.csv"] == (fresh / "latest_observed.csv").read_bytes()

    (pack / "review_rows.csv").unlink()
    export(pack)
    assert files_in(pack) == before
    (pack / "release_checks.csv").unlink()
    assert "writes it differently" in export(pack, expect=1).err
