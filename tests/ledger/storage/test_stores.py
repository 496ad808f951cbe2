"""One contract for the local and S3 stores."""

import errno
import fcntl
import os
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import boto3
import pytest

from ledger.api import Ledger
from ledger.errors import Refused, Unavailable
from ledger.storage.opening import open_store
from ledger.storage.store import sha256
from ledger.storage.urls import shown
from tests.support.command import all_views, files_in, run
from tests.support.effort import slow
from tests.support.releases import MANIFESTED, PLAIN, award, plain_file
from tests.support.s3 import error
from tests.support.scenario import Scenario


@pytest.fixture
def store(url):
    return open_store(url)


def create(store, key, data):
    return store.create(key, data, sha256(data))


def test_a_key_is_created_once(store):
    assert (create(store, "a/b", b"first"), create(store, "a/b", b"second"), create(store, "a/b", b"")) == (
        True,
        False,
        False,
    )
    assert store.read("a/b") == b"first"


def test_a_range_gives_as_much_as_there_is(store):
    create(store, "a/b", b"012345")
    ranges = [("a/b", 1, 3), ("a/b", 4, 9), ("a/b", 6, 9), ("a/c", 0, 1)]
    assert [store.read_range(*each) for each in ranges] == [b"12", b"45", b"", b""]


def test_one_of_many_racing_creates_wins(store):
    with ThreadPoolExecutor(8) as pool:
        won = [*pool.map(lambda number: create(store, "a/b", bytes([number]) * 10_000), range(8))]
    assert won.count(True) == 1
    assert store.read("a/b") == bytes([won.index(True)]) * 10_000


def test_what_is_absent_is_none_until_another_writer_makes_it(store, url):
    assert (store.read("a/b"), store.list("a")) == (None, [])
    create(open_store(url), "a/b", b"data")
    assert (store.read("a/b"), [(item.key, item.bytes) for item in store.list("a")]) == (b"data", [("a/b", 4)])


@pytest.mark.parametrize("verb", ["create", "overwrite"])
def test_altered_bytes_do_not_land(store, verb):
    with pytest.raises(Unavailable):
        getattr(store, verb)("a/b", b"altered", sha256(b"intended"))
    assert store.list("") == []


def test_overwrite_and_delete(store):
    for data in (b"first", b"second"):
        store.overwrite("a/b", data, sha256(data))
    assert store.read("a/b") == b"second"
    store.delete("a/b")
    store.delete("a/b")
    assert store.read("a/b") is None


@pytest.fixture
def small_puts(monkeypatch):
    """The smallest part that S3 takes."""
    for name in ("ONE_PUT_BYTES", "PART_BYTES"):
        monkeypatch.setattr(f"ledger.storage.s3.{name}", 5 * 2**20)
    return 5 * 2**20


def test_an_object_larger_than_one_put_is_created_once_and_can_be_overwritten(store, small_puts):
    first, second = (random.Random(seed).randbytes(small_puts + 1) for seed in (1, 2))
    assert (create(store, "a/b", first), create(store, "a/b", second)) == (True, False)
    assert store.read("a/b") == first
    store.overwrite("a/b", second, sha256(second))
    assert store.read("a/b") == second


@pytest.mark.parametrize("fault", [slow("none"), slow("an altered part"), "a lost reply"])
def test_a_raw_file_larger_than_one_put_is_stored_whole(s3, tmp_path, monkeypatch, fault):
    for name in ("ledger.storage.s3.ONE_PUT_BYTES", "ledger.storage.s3.PART_BYTES"):
        monkeypatch.setattr(name, 20_000)
    monkeypatch.setattr("moto.s3.models.S3_UPLOAD_PART_MIN_SIZE", 20_000)
    faults = {fault} - {"none"}

    def limited(request):
        if len(request.body) > 20_000:
            return error(400, "EntityTooLarge")
        if "an altered part" in faults and "partNumber=2" in request.path:
            faults.clear()
            request.body = request.body[::-1]
        if "a lost reply" in faults and request.method == "POST" and "uploadId" in request.path:
            faults.clear()
            s3.forward(request)
            return error(404, "NoSuchUpload")  # as a retry below us is answered
        return s3.forward(request)

    s3.intercept = limited
    rows = [award(f"A{number}", note=random.Random(number).randbytes(500).hex()) for number in range(100)]
    run("init", s3.url, "--feed", PLAIN)
    run("append", s3.url, plain_file(tmp_path, "2026-01-01", rows))
    assert not faults
    assert any(each.key.startswith("raw/") and "partNumber=3" in each.path for each in s3.requests)
    run("verify", s3.url, "--deep")
    assert "Uploads" not in boto3.client("s3").list_multipart_uploads(Bucket=s3.bucket)


@pytest.mark.parametrize(("status", "code"), [(400, "EntityTooLarge"), (411, "MissingContentLength")])
def test_a_request_that_s3_would_reject_again_is_sent_once(s3, tmp_path, status, code):
    run("init", s3.url, "--feed", PLAIN)
    s3.intercept = lambda request: error(status, code) if request.key.startswith("raw/") else s3.forward(request)
    assert code in run("append", s3.url, plain_file(tmp_path, "2026-01-01", [award("A")]), expect=1).err
    assert len([each for each in s3.requests if each.key.startswith("raw/")]) == 1


def test_a_listing_is_deep_ordered_and_of_one_folder(store):
    for key in ("a/3", "a/2/x", "a/1", "ab/1", "b"):
        create(store, key, b"")
    assert [item.key for item in store.list("a")] == ["a/1", "a/2/x", "a/3"]
    assert [item.key for item in store.list("a", after="a/1")] == ["a/2/x", "a/3"]
    assert len(store.list("")) == 5


def test_on_macos_the_drive_is_flushed_where_it_can_be(tmp_path, monkeypatch):
    store, flushed, failures = open_store(str(tmp_path)), [], []

    def control(descriptor, command):
        flushed.append((command, "folder" if os.path.isdir(descriptor) else "file"))
        if failures:
            raise OSError(failures.pop(), "no flush")

    monkeypatch.setattr("ledger.storage.local.sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    create(store, "flushed", b"")
    assert flushed == [(51, "file"), (51, "folder")]
    failures.append(errno.ENOTSUP)
    create(store, "on a share", b"")
    failures.append(errno.EIO)
    with pytest.raises(Unavailable, match="no flush"):
        create(store, "on a failing drive", b"")
    assert [item.key for item in store.list("")] == ["flushed", "on a share"]


def test_an_s3_listing_reads_every_page(s3):
    def short_pages(request):
        request.path += "&max-keys=2" * ("list-type" in request.path)
        return s3.forward(request)

    s3.intercept, store = short_pages, open_store(s3.url)
    for number in range(5):
        create(store, f"a/{number}", b"")
    assert len(store.list("a")) == 5


def test_releases_are_read_from_s3(s3, tmp_path):
    scenario, store = Scenario(tmp_path), open_store(f"s3://{s3.bucket}/in [1]")
    for key, data in files_in(scenario.pins.parent).items():
        create(store, key, data)
    ledger = Ledger.init(s3.url, MANIFESTED)
    assert len(ledger.append(store.url, pins=scenario.pins)) == 9
    assert ledger.history().releases[0].files[-1].url == f"{store.url}/2026-03-01/awards.csv"


def test_other_filesystems_can_be_read_but_take_no_commit(tmp_path):
    scenario = Scenario(tmp_path)
    with zipfile.ZipFile(tmp_path / "backup.zip", "w") as archive:
        for key, data in files_in(scenario.ledger).items():
            archive.writestr(f"ledger/{key}", data)
    url = f"zip://ledger::{tmp_path}/backup.zip"
    assert all_views(url) == all_views(scenario.ledger)
    run("verify", url)
    with pytest.raises(Refused, match="can only be read"):
        scenario.write("withdraw", Ledger(url))


def test_a_url_is_shown_without_its_secrets():
    assert shown("https://name:secret@host/a/b?signature=secret") == "https://host/a/b"
