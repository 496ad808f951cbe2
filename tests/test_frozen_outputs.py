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
from tests.support.changelog import content, filled, netted, published_rows
from tests.support.command import files_in, run
from tests.support.effort import slow_except
from tests.support.paths import FROZEN
from tests.support.published import Reader, by_text
from tests.support.warehouses import DuckDbTarget

VIEWS = ["latest_observed", "suppliers", "releases", "memberships"]


class Case(NamedTuple):
    ledger: Path  # as it has gone on since
    checkpoint: int  # at which the outputs were left
    version: str  # that made them


CASES = {
    "outputs-1/manifested": Case(FROZEN / "format-1/manifested", 4, "0.1.0"),
    "outputs-1/plain": Case(FROZEN / "format-2/continued", 3, "0.1.0"),
    "outputs-2/lists": Case(FROZEN / "format-2/lists", 9, "0.2.0"),
    "outputs-2/continued": Case(FROZEN / "format-3/continued", 9, "0.2.0"),
}


@pytest.fixture(params=slow_except(CASES, "outputs-2/continued"))
def case(request, tmp_path, monkeypatch):
    """The outputs are in the working folder. Each ledger has since been revised, or has gone on in a later format."""
    with tarfile.open(FROZEN / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    frozen = CASES[request.param]
    return frozen._replace(ledger=shutil.copytree(frozen.ledger, tmp_path / "ledger"))


def test_a_publication_carries_on(case, tmp_path):
    target, fresh, served = tmp_path / "target", tmp_path / "fresh", [*VIEWS, "award_suppliers"]
    run("verify", target, "--against", case.ledger)
    before, rows = files_in(target), Reader(target).rows()

    # 0.1.0 recorded no view's version, so they are written once more, beside the files that readers may be using.
    first_status = "published" if case.version == "0.1.0" else "unchanged"
    same_point = ("publish", case.ledger, "--to", target, "--checkpoint", case.checkpoint, "--json")
    assert [run(*same_point).json["status"] for _ in range(2)] == [first_status, "unchanged"]
    assert before.items() <= files_in(target).items()
    assert Reader(target).rows() == rows

    run("publish", case.ledger, "--to", target, "--keep", 1, "--min-age", 0)
    run("publish", case.ledger, "--to", fresh, *(f"--view={name}" for name in served))
    for name in served:
        assert Reader(target).rows(name) == Reader(fresh).rows(name)
    assert run("verify", target, "--against", case.ledger, "--json").json["unreferenced"] == []
    in_use = ("changelog", *Reader(target).pointer()["views"].values())
    assert {key for key in before.keys() & files_in(target).keys() if not key.startswith(in_use)} == {"ledger.json"}


@pytest.mark.parametrize(
    "case", slow_except(["outputs-2/lists", "outputs-2/continued"], "outputs-2/continued"), indirect=True
)
def test_a_changelog_carries_on(case, tmp_path):
    target = tmp_path / "target"
    before = files_in(target / "changelog")
    run("publish", case.ledger, "--to", target, "--view", "changelog")
    assert before.items() < files_in(target / "changelog").items()
    run("verify", target, "--against", case.ledger)
    with Views(case.ledger) as views:
        assert by_text(map(filled, published_rows(target))) == by_text(map(filled, views.rows("FROM changelog")))
        assert netted(published_rows(target), views.history.checkpoint) == content(views)


def test_iceberg_tables_carry_on(case):
    def rows(table):
        found = table.scan().to_arrow()
        return by_text(found.rename_columns([name.lower() for name in found.column_names]).to_pylist())

    with load_catalog("default", uri="sqlite:///catalog.db", warehouse="iceberg") as catalog:
        before = {name: catalog.load_table(f"awards.{name}") for _, name in catalog.list_tables("awards")}
        assert before.keys() >= set(VIEWS)
        with Views(case.ledger) as views:
            assert {table.status for table in publish_iceberg(views, "awards", catalog=catalog)} == {"published"}
            publish_iceberg(views, "fresh", catalog=catalog, names=list(before))
        for name, old in before.items():
            table, fresh = catalog.load_table(f"awards.{name}"), catalog.load_table(f"fresh.{name}")
            assert rows(table) == rows(fresh)
            if case.version == "0.1.0":  # it set this, which is the table's owner's to remove
                with table.transaction() as upgrade_step:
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
    whole = fresh.deliver(case.ledger, "--accept-malformed", "a test")
    assert delivered["receipt"]["amounts"] == whole["receipt"]["amounts"]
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
    if case.version == "0.1.0":
        assert "writes it differently" in export(pack, expect=1).err
    else:
        export(pack)
        assert files_in(pack) == before
