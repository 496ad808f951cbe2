"""A view whose rows have not changed stays where it is, for as long as a publication names it."""

from datetime import timedelta

import pytest

from ledger import Ledger
from projections.publishing.fingerprints import fingerprint
from projections.publishing.publish import publish
from projections.views import Views
from tests.support.command import run
from tests.support.published import Reader, own_view, public_rows, small_ledger
from tests.support.releases import award, plain_file

pytestmark = pytest.mark.warm

NAMES = ["latest_observed", "suppliers"]


@pytest.fixture(autouse=True)
def _no_parts(monkeypatch):
    monkeypatch.setattr(Views, "store_parts", lambda _: None)


@pytest.fixture
def ledger(tmp_path):
    """Checkpoint 4 sees an award again, 5 changes no row of either view, and 6 changes both."""
    ledger = Ledger(small_ledger(tmp_path / "source", tmp_path / "in"))
    ledger.append(plain_file(tmp_path / "in", "2026-01-04", [award("A", "12.50")]))
    ledger.append(plain_file(tmp_path / "in", "2026-01-05", []), accept_truncated="a test")
    ledger.append(plain_file(tmp_path / "in", "2026-01-06", [award("E")]))
    return ledger


def homes(ledger, target, checkpoint, **options):
    """Publish, and give the checkpoint in whose folder each view lies."""
    with Views(ledger, checkpoint=checkpoint) as views:
        result = publish(views, to=target, names=NAMES, **options)
        for name, view in result.views.items():
            assert view.rows == len(Reader(target).table(view.folder)) == len(views.table(name))
        if result.is_highest:
            assert [Reader(target).rows(name) for name in NAMES] == [public_rows(views, name) for name in NAMES]
    return [int(view.folder.split("/")[1][:20]) for view in result.views.values()]


def test_it_is_not_written_again_and_is_pruned_with_the_last_publication_that_names_it(ledger, url):
    pruning = {"keep": 1, "min_age": timedelta(0)}
    assert [homes(ledger, url, at, **pruning) for at in (3, 4, 5)] == [[3, 3], [4, 3], [4, 3]]
    assert len([key for key in Reader(url).paths() if key.endswith(".parquet")]) == 2
    for place in (url, f"{url}/{Reader(url).pointer()['receipt'].rpartition('/')[0]}"):
        checked = run("verify", place, "--json").json
        assert (checked["files"], checked["unreferenced"]) == (3, [])
    assert homes(ledger, url, 6, **pruning) == [6, 6]
    assert {int(key.split("/")[1][:20]) for key in Reader(url).paths() if key.startswith("publications/")} == {6}


def test_publishing_a_pruned_checkpoint_again_spares_the_files_that_later_ones_name(ledger, tmp_path):
    target = tmp_path / "target"
    for checkpoint in (3, 4):
        homes(ledger, target, checkpoint, keep=1, min_age=timedelta(0))
    homes(ledger, target, 3)
    assert run("verify", target, "--json").json["unreferenced"] == []


def test_a_lost_file_is_named_and_is_written_anew(ledger, tmp_path):
    target = tmp_path / "target"
    for checkpoint in (3, 4):
        homes(ledger, target, checkpoint)
    next(target.rglob("suppliers-*/*")).unlink()
    assert "part-00000.parquet is missing" in run("verify", next(target.glob("publications/*4_*")), expect=1).out
    assert homes(ledger, target, 5) == [4, 5]


def test_rows_that_only_look_alike_have_other_fingerprints(ledger):
    def of(values):
        with Views(
            ledger, projectors=[own_view(1, f"SELECT a::VARCHAR, b FROM (VALUES {values}) AS t(a, b)")]
        ) as views:
            return fingerprint(views.engine, "own")

    different = ["('x, y', 'z')", "('x', 'y, z')", "(NULL, 'z')", "('NULL', 'z')", "('', 'z')", "('', 'z'), ('', 'z')"]
    assert len({*map(of, different)}) == len(different)
    assert of("('a', 'b'), ('c', 'd')") == of("('c', 'd'), ('a', 'b')")
