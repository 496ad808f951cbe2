"""What holds for every output: it lands on no ledger, and shows nothing private."""

import shutil

import pyarrow.parquet as pq
import pytest

from ledger.errors import Unavailable, WrongUsage
from ledger.storage.apart import require_apart
from ledger.storage.opening import open_store
from ledger.storage.s3 import S3Store
from projections.publishing.receipt import public_url
from tests.support.command import files_in, run
from tests.support.loopback import Server
from tests.support.published import small_ledger
from tests.support.releases import Publisher, award, to_csv
from tests.support.transactions import action, download

pytestmark = pytest.mark.warm

ENTRY = "00000000000000000001.json"
COMMANDS = {
    "query": lambda ledger, folder: ["query", ledger, "SELECT 1", "--output", f"{folder}/{ENTRY}"],
    "report": lambda ledger, folder: ["report", ledger, f"{folder}/report.html"],
    "export": lambda ledger, folder: ["export", ledger, f"{folder}/pack"],
    "publish": lambda ledger, folder: ["publish", ledger, "--to", folder],
    "init": lambda ledger, folder: ["init", f"{folder}/inner", "--feed", "usaspending"],
    "demo": lambda ledger, folder: ["demo", f"{folder}/demo"],
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    return small_ledger(folder / "ledger", folder / "in")


@pytest.fixture
def ledger(original, tmp_path):
    return shutil.copytree(original, tmp_path / "ledger")


@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_lands_on_any_ledgers_objects_however_it_is_spelt(original, ledger, tmp_path, monkeypatch, command):
    (tmp_path / "link").symlink_to(ledger / "log")
    (ledger / "raw").rename(tmp_path / "other disk")
    (ledger / "raw").symlink_to(tmp_path / "other disk")
    monkeypatch.chdir(ledger / "events")
    before = files_in(tmp_path)
    for folder in (ledger / "log", ".", "../index", tmp_path / "link", f"{tmp_path}/link/../log", ledger / "raw"):
        for source in (ledger, original):
            assert "its own objects" in run(*COMMANDS[command](source, folder), expect=2).err
    assert files_in(tmp_path) == before


@pytest.fixture(scope="module")
def target(original):
    run("publish", original, "--to", original.parent / "target", "--view", "releases", "--view", "changelog")
    return original.parent / "target"


@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_lands_on_what_was_published(original, target, tmp_path, command):
    (tmp_path / "link").symlink_to(target / "changelog")
    before = files_in(target)
    for folder in (*target.glob("*/"), *target.glob("publications/*/*/"), tmp_path / "link"):
        assert "its own files" in run(*COMMANDS[command](original, folder), expect=2).err
    assert files_in(target) == before


def test_only_a_real_targets_names_are_taken(original, url):
    write = ("query", original, "SELECT 1", "--format", "json", "--output")
    run("publish", original, "--to", f"{url}/target", "--view", "changelog", "--checkpoint", 1)
    for key in ("ledger.json", f"changelog/{1:020d}.parquet"):
        assert "its own files" in run(*write, f"{url}/target/{key}", expect=2).err
    for key in ("target/beside.json", "ledger.json", "ledger.json"):
        run(*write, f"{url}/{key}")
    run("verify", f"{url}/target")


def test_no_pins_file_lands_on_a_ledgers_objects(ledger, tmp_path):
    release, before = Publisher(tmp_path / "in").publish("2026-03-01", award("A")), files_in(ledger)
    for name in (ENTRY, "pins.toml"):
        assert "its own objects" in run("pin", release, "--pins", ledger / "log" / name, expect=2).err
    assert files_in(ledger) == before


def test_a_link_in_the_outputs_own_place_is_followed(ledger, tmp_path):
    (tmp_path / "out.json").symlink_to(ledger / "log" / ENTRY)
    run("query", ledger, "SELECT 1", "--output", tmp_path / "out.json", expect=2)
    (tmp_path / "pointers").symlink_to(ledger / "log")
    run("publish", ledger, "--to", tmp_path, expect=2)
    (tmp_path / "latest.csv").symlink_to(tmp_path / "today.csv")
    run("query", ledger, "SELECT 1 AS n", "--output", tmp_path / "latest.csv")
    assert (tmp_path / "today.csv").read_text() == '"n"\n1\n'


def test_an_output_may_lie_beside_a_ledgers_objects_or_in_a_folder_of_the_same_name(ledger, tmp_path):
    (tmp_path / "log").mkdir()
    for folder in (ledger, ledger / "log" / "..", tmp_path / "log"):
        run("query", ledger, "SELECT 1", "--output", folder / "out.csv")
    run("verify", ledger)


@pytest.mark.slow
def test_another_ledger_on_s3_is_kept_apart_too(ledger, s3, tmp_path, monkeypatch):
    small_ledger(s3.url, tmp_path / "in")
    for place in (s3.url, f"{s3.url}/log", f"{s3.url}/raw/more/"):
        with pytest.raises(WrongUsage, match="its own objects"):
            require_apart(open_store(place))
    run("publish", ledger, "--to", f"s3://{s3.bucket}/raw/awards")

    def denied(store, key):
        raise Unavailable("AccessDenied")

    monkeypatch.setattr(S3Store, "read", denied)
    require_apart(open_store(f"s3://{s3.bucket}/raw/awards"))


def test_nothing_published_or_exported_has_a_local_path_or_a_credential(original, ledger, tmp_path):
    with Server() as server:
        server.pages["/awards_2026-01-04.csv"] = to_csv([award("E")])
        url = f"{server.url}/awards_2026-01-04.csv"
        run("append", ledger, f"{url}?signature=SECRET")
    run("transactions", ledger, "--file", download(tmp_path, "2026-03-01", [action("A")]))
    run("export", ledger, tmp_path / "out")
    run("publish", ledger, "--to", tmp_path / "out", "--view", "releases", "--view", "transactions")
    texts = {
        path.relative_to(tmp_path): str(pq.read_table(path).to_pylist())
        if path.suffix == ".parquet"
        else path.read_text()
        for path in (tmp_path / "out").rglob("*.*")
    }
    private = (str(original.parent), str(tmp_path), "SECRET")
    assert [path for path, text in texts.items() if any(each in text for each in private)] == []
    assert {path.name for path, text in texts.items() if url in text} == {
        *("receipt.json", "receipt-001.json", "part-00000.parquet")
    }


@pytest.mark.parametrize(
    "url",
    ["/home/a.csv", "C:\\a.csv", "file:///home/a.csv", "zip://a.csv::/home/a.zip", "s3://KEY:SEC/RET@bucket/a.csv"],
)
def test_a_url_that_is_not_public_is_left_out(url):
    assert public_url(url) == ""


def test_a_query_writes_to_s3_whole_or_not_at_all(s3, tmp_path):
    small_ledger(s3.url, tmp_path / "in")
    store, url = open_store(f"s3://{s3.bucket}/out"), f"s3://{s3.bucket}/out/a*.csv"
    run("query", s3.url, "SELECT count(*) AS n FROM latest_observed", "--output", url)
    run("query", s3.url, "SELECT if(range < 500000, 1, error('late')) FROM range(600000)", "--output", url, expect=2)
    assert {item.key: store.read(item.key) for item in store.list("")} == {"a*.csv": b'"n"\n4\n'}
    for wrong in (f"{s3.url}/log/{ENTRY}", f"s3://{s3.bucket}", f"s3://{s3.bucket}/out/", "ftp://127.0.0.1/a.csv", ""):
        run("query", s3.url, "SELECT 1", "--output", wrong, expect=2)
    assert "bucket does not exist" in run("query", s3.url, "SELECT 1", "--output", "s3://none/a.csv", expect=3).err
