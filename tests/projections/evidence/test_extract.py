"""Getting the delivered files back, and building a ledger again without one of them."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ledger import Ledger
from ledger.errors import Damaged, Quarantined, Refused
from projections import Views
from tests.corpus.downloads import write_downloads
from tests.support.command import all_views, files_in, run
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, plain_file, to_csv
from tests.support.repository import Repository
from tests.support.scenario import Scenario
from tests.support.transactions import action, download

SECRET = "Jo Private"


@pytest.fixture
def ledger(tmp_path):
    """Its first edition was replaced by a file whose name does not fit the feed."""
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    for day in (1, 2):
        ledger.append(plain_file(tmp_path / "in", f"2026-03-0{day}", [award("A", str(day))]))
    (tmp_path / "it's fixed.txt").write_bytes(b"\xef\xbb\xbfid;amount;supplier;note\r\nA;7;S1;\r\n")
    ledger.replace(tmp_path / "it's fixed.txt", edition="2026-03-01", reason="a test")
    return ledger


def assert_loads_the_same(url, folder, *options):
    (folder / "feed.toml").write_text(Ledger(url).show_feed())
    run("extract", url, folder / "out")
    run("init", folder / "again", "--feed", folder / "feed.toml")
    assert run("append", folder / "again", folder / "out", *options).err == ""
    assert all_views(folder / "again", provenance=False) == all_views(url, provenance=False)


def test_files_come_back_under_their_own_names_at_any_checkpoint(ledger, tmp_path):
    assert_loads_the_same(ledger.url, tmp_path)
    assert files_in(tmp_path / "out") == {
        "edition=2026-03-01/it's fixed.txt": (tmp_path / "it's fixed.txt").read_bytes(),
        "edition=2026-03-02/awards_2026-03-02.csv": (tmp_path / "in" / "awards_2026-03-02.csv").read_bytes(),
    }
    assert "Extracted 2 files of 2 editions" in run("extract", ledger.url, tmp_path / "out").out
    (file,) = run("extract", ledger.url, tmp_path / "first", "2026-03-01", "--checkpoint", 2, "--json").json
    assert Path(file["path"]).read_bytes() == (tmp_path / "in" / "awards_2026-03-01.csv").read_bytes()


def test_it_says_that_transactions_are_left_out_and_needs_a_folder(ledger, tmp_path):
    actions = [action("CONT_AWD_A", amount="7", day="2026-03-01")]
    ledger.load_transactions(download(tmp_path / "actions", "2026-06-01", actions))
    assert "transactions are not among them" in run("extract", ledger.url, tmp_path / "out").out
    assert "is a file" in run("extract", ledger.url, tmp_path / "it's fixed.txt", expect=2).err


def test_manifested_releases_come_back_with_their_pins(tmp_path):
    scenario = Scenario(tmp_path / "scenario")
    assert_loads_the_same(scenario.ledger, tmp_path, "--pins", tmp_path / "out" / "pins.toml")


def test_manifested_releases_that_all_came_in_one_folder_get_one_each(tmp_path):
    ledger, publisher = Ledger.init(tmp_path / "ledger", MANIFESTED), Publisher(tmp_path / "in")
    for edition in ("2026-03-01", "2026-03-02"):
        today = shutil.copytree(publisher.publish(edition, award("A")), tmp_path / "today", dirs_exist_ok=True)
        ledger.pin(today, pins=tmp_path / "pins.toml")
        ledger.append(today, pins=tmp_path / "pins.toml")
    run("extract", ledger.url, tmp_path / "out")
    again = Ledger.init(tmp_path / "again", MANIFESTED)
    again.append(tmp_path / "out", pins=tmp_path / "out" / "pins.toml")
    assert again.history().digest == ledger.history().digest


def test_zips_whose_editions_are_times_come_back_whole(tmp_path):
    write_downloads(tmp_path / "downloads")
    Ledger.init(tmp_path / "ledger", "usaspending").append(tmp_path / "downloads")
    assert_loads_the_same(tmp_path / "ledger", tmp_path)


def test_nothing_is_overwritten_and_nothing_damaged_is_written(ledger, tmp_path):
    with Views(ledger) as views:
        with pytest.raises(Refused, match="has no edition 2026-03-09"):
            views.extract(tmp_path / "out", "2026-03-09")
        path = Path(views.extract(tmp_path / "out", "2026-03-02")[0]["path"])
        path.write_text("mine")
        with pytest.raises(Refused, match="other bytes"):
            views.extract(tmp_path / "out")
        assert path.read_text() == "mine"
        (tmp_path / "ledger" / views.history.releases[0].files[0].raw.key).write_bytes(b"damaged")
        with pytest.raises(Damaged):
            views.extract(tmp_path / "other")
    assert files_in(tmp_path / "other") == {}


def folders_with_the_secret(root):
    def text(path):
        if path.suffix == ".parquet":
            return str(pq.read_table(path).to_pylist())
        return pa.input_stream(path).read().decode(errors="replace")  # which unpacks by the suffix

    return {path.relative_to(root).parts[0] for path in root.rglob("*") if path.is_file() and SECRET in text(path)}


def test_only_a_new_ledger_is_rid_of_a_withdrawn_or_quarantined_file(ledger, tmp_path, cache):
    old = tmp_path / "ledger"
    with pytest.raises(Quarantined):
        ledger.append(plain_file(tmp_path / "in", "2026-03-03", [award(SECRET, "1"), award(SECRET, "2")]))
    run("rebuild", old)
    assert (folders_with_the_secret(old), folders_with_the_secret(cache)) == ({"raw", "log"}, set())
    ledger.append(plain_file(tmp_path / "in", "2026-03-03", [award(SECRET)]))
    run("publish", old)
    ledger.withdraw("2026-03-03", reason="personal data")
    assert folders_with_the_secret(old) == {"raw", "log", "events", "index", "published"}
    assert folders_with_the_secret(cache)
    assert_loads_the_same(old, tmp_path)
    assert folders_with_the_secret(tmp_path / "again") == folders_with_the_secret(tmp_path / "out") == set()


def test_an_edition_whose_file_is_hidden_is_not_left_out_in_silence(ledger, tmp_path):
    (tmp_path / ".list").write_bytes(to_csv([award("A")]))
    ledger.append(tmp_path / ".list", edition="2026-03-03")
    run("extract", ledger.url, tmp_path / "out")
    with pytest.raises(Refused, match="edition=2026-03-03 is empty, or has only a hidden file"):
        Ledger.init(tmp_path / "again", PLAIN).append(tmp_path / "out")


@pytest.mark.parametrize("mistyped", ["2026-03-32", "2026-3-2", "02.03.2026"])
def test_a_folder_whose_edition_is_mistyped_is_named(ledger, tmp_path, mistyped):
    run("extract", ledger.url, tmp_path / "out")
    (tmp_path / "out" / "edition=2026-03-02").rename(tmp_path / "out" / f"edition={mistyped}")
    with pytest.raises(Refused, match=f"edition={mistyped} states no edition .* like edition=2026-09-01"):
        Ledger.init(tmp_path / "again", PLAIN).append(tmp_path / "out")


def test_a_file_named_on_its_own_has_the_edition_of_its_folder_unless_one_is_given(ledger, tmp_path):
    run("extract", ledger.url, tmp_path / "out")
    folder = (tmp_path / "out" / "edition=2026-03-02").rename(tmp_path / "out" / "edition=2026-03-05")
    assert ledger.append(folder / "awards_2026-03-02.csv")[0].edition == "2026-03-05"  # as a remedy names it
    assert ledger.append(folder, edition="2026-03-06")[0].edition == "2026-03-06"


def test_a_rebuilt_ledger_follows_git_without_storing_the_version_that_was_replaced(tmp_path):
    repository = Repository(tmp_path / "theirs")
    repository.commit("2026-01-01", to_csv([award("A", note=SECRET)]))
    repository.commit("2026-01-02", to_csv([award("A", "2")]))
    (tmp_path / "feed.toml").write_text('editions = "time"\n[columns]\naward_id = "id"\n')
    ledger = Ledger.init(tmp_path / "ledger", tmp_path / "feed.toml")
    ledger.append(repository.path, git=repository.folder)
    ledger.replace(plain_file(tmp_path, "clean", [award("A")]), edition="2026-01-01T00:00:00", reason="personal data")
    run("extract", ledger.url, tmp_path / "out")
    again = Ledger.init(tmp_path / "again", tmp_path / "feed.toml")
    again.append(tmp_path / "out")
    repository.commit("2026-01-03", to_csv([award("A", "3")]))
    again.append(repository.path, git=repository.folder)
    assert (len(again.history().releases), folders_with_the_secret(tmp_path / "again")) == (3, set())
