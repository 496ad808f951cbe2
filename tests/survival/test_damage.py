"""Damage after the commit. A read gives the right answer or a clear error, and `verify` names the object."""

import dataclasses
import random
import shutil

import pyarrow.parquet as pq
import pytest
from msgspec.structs import replace

from ledger.api import Ledger
from ledger.errors import Damaged, Quarantined, Refused
from ledger.index.readings import stored_readings
from ledger.index.runs import RUNS, Run
from ledger.log.entry import decode, encode, entry_key
from ledger.storage.derived import stem_of
from ledger.storage.store import sha256
from projections.verifying import verify
from projections.views import Views
from tests.support.command import all_views, files_in, parts_in, run, sealed_again
from tests.support.effort import EFFORT, SEED, slow, slow_except
from tests.support.faults import flipped
from tests.support.releases import Publisher, award
from tests.support.scenario import Scenario

DAMAGE = {
    "missing": lambda path, other, rng: path.unlink(),
    "emptied": lambda path, other, rng: path.write_bytes(b""),
    "truncated": lambda path, other, rng: path.write_bytes(path.read_bytes()[: rng.randrange(path.stat().st_size)]),
    "flipped": lambda path, other, rng: path.write_bytes(
        flipped(path.read_bytes(), rng.randrange(8, path.stat().st_size))
    ),
    "swapped": lambda path, other, rng: path.write_bytes(other.read_bytes()),
}


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    scenario = Scenario(tmp_path_factory.mktemp("scenario"))
    scenario.right = all_views(scenario.ledger)
    return scenario


@pytest.fixture
def folder(scenario, tmp_path):
    return shutil.copytree(scenario.ledger, tmp_path / "ledger")


def named(folder, **options):
    return [problem.key for problem in Ledger(folder).verify(**options).problems]


def answer(ledger):
    with Views(ledger) as views:
        return views.rows("FROM latest_observed ORDER BY ALL"), views.rows("FROM running_totals ORDER BY ALL")


def rewrite(folder, number, **changes):
    """Forge an entry, with a checksum that holds."""
    path = folder / entry_key(number)
    path.write_bytes(encode(replace(decode(number, path.read_bytes()), **changes)))


@pytest.mark.parametrize("with_snapshot", [True, slow(False)])
@pytest.mark.parametrize("damage", DAMAGE)
def test_no_damaged_object_gives_a_wrong_answer(scenario, folder, sweep, damage, with_snapshot):
    if not with_snapshot:
        (folder / "index" / "log.zst").unlink()
    right, rng, files = answer(folder), random.Random(SEED), files_in(folder)
    keys = [key for key in sorted(files) if key.startswith(("log/", "events/", "raw/"))]
    if damage == "missing" and not with_snapshot:
        keys.remove(entry_key(7))  # a removed tail, which only --head can show
    by_folder = [[key for key in keys if key.startswith(name)] for name in ("log/", "events/", "raw/")]
    for key in [key for each in by_folder for key in sweep(each, 1)] * EFFORT:
        other = rng.choice([each for each in keys if each != key and each[:3] == key[:3]])
        DAMAGE[damage](folder / key, folder / other, rng)
        assert key in named(folder)
        try:
            assert answer(folder) == right
        except Refused as error:
            assert key in str(error)  # noqa: PT017
        (folder / key).write_bytes(files[key])


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_or_snapshot_costs_only_time(scenario, tmp_path, damage):
    rng = random.Random(SEED)
    keys = [key for key in files_in(scenario.ledger) if key.startswith("index/") and key != "index/probe"]
    assert len(keys) > 1
    right = answer(scenario.ledger)
    for number, key in enumerate(keys * EFFORT):
        folder = shutil.copytree(scenario.ledger, tmp_path / str(number))
        DAMAGE[damage](folder / key, folder / entry_key(1), rng)
        assert named(folder) in ([], [key])
        assert damage != "swapped" or named(folder) == [key]
        assert answer(folder) == right
        (outcome,) = scenario.write("append", Ledger(folder))
        assert (outcome.labels.new, outcome.labels.unchanged, outcome.labels.updated) == (1, 1, 1)


def test_a_stale_index_and_snapshot_are_not_believed(scenario, folder, tmp_path):
    stale = shutil.copytree(folder / "index", tmp_path / "stale")
    ledger = Ledger(folder)
    for day in (2, 4, 5, 6):
        ledger.withdraw(f"2026-03-0{day}", reason="a test")
    ledger.append(scenario.days[9], pins=scenario.pins)
    right = all_views(folder)
    shutil.rmtree(folder / "index")
    shutil.copytree(stale, folder / "index")
    assert all_views(folder) == right
    assert named(folder, deep=True) == []
    (outcome,) = Ledger(folder).backfill(scenario.days[6], pins=scenario.pins, reason="a test")
    assert (outcome.labels.new, outcome.labels.updated) == (1, 1)


def test_an_index_from_before_a_replacement_is_not_believed(scenario, folder, tmp_path):
    stale, reissuer = shutil.copytree(folder / "index", tmp_path / "stale"), Publisher(tmp_path)
    reissue = reissuer.publish("2026-03-06", award("B8"))
    Ledger(folder).replace(reissue, pins=reissuer.pins, reason="a test", accept_truncated="a test")
    shutil.rmtree(folder / "index")
    shutil.copytree(stale, folder / "index")
    (outcome,) = scenario.write("append", Ledger(folder))
    assert outcome.labels.new == 0  # B8 is known only from the replacement


def test_another_ledgers_snapshot_is_not_believed(scenario, folder, tmp_path):
    other = Scenario(tmp_path / "other")
    shutil.copy(other.ledger / "index" / "log.zst", folder / "index" / "log.zst")
    assert all_views(folder) == scenario.right
    assert named(folder) == ["index/log.zst"]


@pytest.mark.parametrize("damage", slow_except(DAMAGE, "truncated"))
def test_a_damaged_cache_costs_only_time(scenario, s3, cache, damage):
    s3.upload(scenario.ledger, "")
    scenario.write("backfill", Ledger(s3.url))
    right, rng = all_views(s3.url), random.Random(SEED)
    cached = sorted(path for path in cache.rglob("*") if path.is_file())
    assert {path.relative_to(cache).parts[1] for path in cached} == {"events", "index", "views"}
    for path, other in zip(cached, [*cached[1:], scenario.pins], strict=True):
        DAMAGE[damage](path, other, rng)
    assert all_views(s3.url) == right
    assert scenario.write("append", Ledger(s3.url))[0].labels.unchanged == 1


def test_a_cached_part_of_another_point_is_not_believed(folder, cache):
    def suppliers(**point):
        with Views(folder, **point) as views:
            return views.rows("FROM suppliers")

    wrong = suppliers(checkpoint=1)
    (other,) = cache.rglob("suppliers-*")
    right = suppliers()
    assert right != wrong
    for path in {*cache.rglob("suppliers-*")} - {other}:
        shutil.copy(other, path)
    assert suppliers() == right


@pytest.mark.parametrize("damage", slow_except(DAMAGE, "flipped"))
def test_a_damaged_part_in_the_ledger_costs_only_time(scenario, folder, tmp_path, damage):
    """A half at a time, so that sound parts lie before and after the damaged ones."""
    run("rebuild", folder)
    parts, rng = sorted((folder / "index" / "parts").iterdir()), random.Random(SEED)
    assert {"_last_seen", "_links", "_differences", "suppliers"} <= parts_in(folder).keys()
    for number in range(2):
        half = parts[number::2]
        for path in half:
            DAMAGE[damage](path, folder / entry_key(1), rng)
        found = {problem.key for problem in verify(Ledger(folder)).problems}
        assert found == (set() if damage == "missing" else {f"index/parts/{path.name}" for path in half})
        assert all_views(Ledger(folder, cache=tmp_path / str(number))) == scenario.right
        run("rebuild", folder)
        assert verify(Ledger(folder)).ok
        parts = sorted((folder / "index" / "parts").iterdir())


@pytest.mark.parametrize(
    "name", slow_except(["_last_seen", "_links", "_differences", "running_totals", "suppliers"], "_links")
)
def test_deep_verification_finds_a_sealed_part_with_wrong_rows(folder, name):
    run("rebuild", folder)
    run("verify", folder, "--deep")
    path = min((folder / "index" / "parts").glob(f"{name}-*"))
    pq.write_table(pq.read_table(path).slice(1), path)
    forged = sealed_again(path)
    run("verify", folder)
    assert [each["key"] for each in run("verify", folder, "--deep", "--json", expect=1).json["problems"]] == [forged]


def test_reordered_entries_are_refused(folder):
    shutil.rmtree(folder / "index")
    first, second = folder / entry_key(2), folder / entry_key(3)
    data = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(data)
    assert f"{entry_key(2)} holds entry 3" in run("summary", folder, expect=1).err
    assert named(folder) == [entry_key(2), entry_key(3)]


def test_a_forged_entry_breaks_the_chain(folder):
    shutil.rmtree(folder / "index")
    rewrite(folder, 3, actor="someone else")
    assert f"does not follow {entry_key(3)}" in run("summary", folder, expect=1).err
    assert f"does not follow {entry_key(3)}" in run("verify", folder, expect=1).out


@pytest.mark.parametrize(
    "tamper", [lambda folder: (folder / entry_key(7)).unlink(), lambda folder: rewrite(folder, 7, actor="x")]
)
def test_a_removed_or_forged_tail_is_shown_by_the_head(folder, tamper):
    heads = [Ledger(folder).history(checkpoint=checkpoint).head for checkpoint in (6, 7)]
    shutil.rmtree(folder / "index")
    tamper(folder)
    run("verify", folder, "--head", heads[0])
    assert "its tail was removed or rewritten" in run("verify", folder, "--head", heads[1], expect=1).out


def test_a_writer_does_not_commit_into_a_hole(scenario, folder):
    shutil.rmtree(folder / "index")
    (folder / entry_key(5)).unlink()
    with pytest.raises(Damaged, match="is missing"):
        scenario.write("append", Ledger(folder))
    assert not (folder / entry_key(5)).exists()


def test_deep_verification_finds_a_segment_that_its_raw_files_do_not_give(scenario, folder):
    scenario.write("append", Ledger(folder))
    entries = Ledger(folder).entries()
    event = entries[8].event
    rewrite(folder, 8, event=replace(event, release=replace(event.release, segments=entries[1].event.release.segments)))
    shutil.rmtree(folder / "index")
    assert named(folder) == []
    assert named(folder, deep=True) == [entries[1].event.release.segments[0].key]


def test_deep_verification_finds_an_index_that_its_segments_do_not_give(folder):
    history = Ledger(folder).history()
    (path,) = (folder / "index" / "awards").iterdir()
    with path.open("rb") as file:
        run = Run(stored_readings(history.releases, history.feed), file)
    forged = [dataclasses.replace(block, places=block.places * 0) for block in run.blocks()]
    data = Run.written(run.readings, forged).to_bytes()
    path = path.rename(path.with_name(RUNS.file_name(stem_of(path.name), sha256(data))))
    path.write_bytes(data)
    assert named(folder) == []
    assert named(folder, deep=True) == [f"index/awards/{path.name}"]


def test_an_object_that_does_not_match_its_name_is_written_again(scenario, folder):
    (segment,) = Ledger(folder).entries()[6].event.release.segments
    (folder / segment.key).write_bytes(b"damaged")
    Ledger(folder).backfill(scenario.days[7], pins=scenario.pins, reason="a test")
    assert named(folder) == []


def test_an_unreferenced_object_is_listed_and_changes_nothing(scenario, folder):
    stray = f"events/{'0' * 64}.parquet"
    shutil.copy(next((folder / "events").iterdir()), folder / stray)
    assert run("verify", folder, "--json").json["unreferenced"] == [stray]
    assert all_views(folder) == scenario.right


def test_quarantined_files_are_verified_too(scenario, folder):
    with pytest.raises(Quarantined):
        scenario.write("quarantine", Ledger(folder))
    key = Ledger(folder).entries()[-1].event.files[-1].raw.key
    (folder / key).unlink()
    assert named(folder) == [key]


@pytest.mark.parametrize("command", [["summary"], ["verify"], ["withdraw", "2026-03-01", "--reason", "x"]])
def test_a_newer_format_is_refused_by_name(folder, command):
    (folder / entry_key(8)).write_text('{"format":99,"laid out":"in some new way"}')
    assert "is in ledger format 99" in run(command[0], folder, *command[1:], expect=1).err
