from pathlib import Path

import pytest

from ledger.api import Ledger
from ledger.web.client import ATTEMPTS
from tests.support.command import files_in, run
from tests.support.loopback import Server, cut, cut_silently
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, to_csv

DAY = "2026-09-01"


@pytest.fixture
def release(github, tmp_path):
    github.upload(Publisher(tmp_path / "upstream").publish(DAY, award("A"), award("B")))
    run("init", "ledger", "--feed", MANIFESTED)
    run("pin", github.folder(DAY), "--pins", "pins.toml")
    return github.folder(DAY)


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.mark.parametrize("form", [f"download/{DAY}", f"download/{DAY}/", f"download/{DAY}/manifest.json", f"tag/{DAY}"])
def test_a_release_loads_by_any_of_its_urls_and_the_log_names_the_public_one(release, form):
    run("append", "ledger", release.replace(f"download/{DAY}", form), "--pins", "pins.toml")
    [loaded] = Ledger("ledger").history().releases
    assert [file.url for file in loaded.files] == [f"{release}/manifest.json", f"{release}/awards.csv"]


@pytest.mark.parametrize("fault", [cut, cut_silently])
def test_a_short_body_is_retried_and_then_exit_3(release, storage, fault):
    before = files_in("ledger")
    storage.fail("awards.csv", fault, times=2 * ATTEMPTS - 1)
    run("append", "ledger", release, "--pins", "pins.toml", expect=3)
    assert files_in("ledger") == before
    run("append", "ledger", release, "--pins", "pins.toml")


@pytest.mark.parametrize("change", [lambda data: data + b"C", bytes.upper])
def test_other_bytes_are_a_refusal(release, storage, change):
    storage.pages[f"/{DAY}/awards.csv"] = change(storage.pages[f"/{DAY}/awards.csv"])
    run("append", "ledger", release, "--pins", "pins.toml", expect=1)
    assert not Ledger("ledger").state().checkpoint


def test_a_manifest_that_may_be_cut_short_is_not_pinned(release, storage):
    storage.fail("manifest", cut_silently, times=ATTEMPTS)
    run("pin", release, "--pins", "other.toml", expect=3)
    assert not Path("other.toml").exists()


@pytest.mark.parametrize("path", ["/releases/latest/download", "/releases/download/latest"])
def test_an_alias_is_not_pinned(server, path):
    server.pages[f"{path}/manifest.json"] = b"{}"
    assert "alias" in run("pin", f"{server.url}{path}/manifest.json", "--pins", "pins.toml", expect=1).err


def test_a_missing_release_is_a_refusal(github):
    assert "404" in run("pin", github.folder(DAY), "--pins", "pins.toml", expect=1).err


def test_a_signed_url_works_and_is_stored_without_its_signature(server):
    server.pages[f"/my files/awards_{DAY}.csv"] = to_csv([award("A")])
    run("init", "ledger", "--feed", PLAIN)
    result = run("append", "ledger", f"{server.url}/my%20files/awards_{DAY}.csv?sig=SECRET")
    assert server.requests[0].query == {"sig": "SECRET"}
    assert "SECRET" not in repr([result, files_in("ledger")])


def test_a_real_zip_is_downloaded_once(server, samples):
    file = min((samples / "real" / "downloads").iterdir())
    server.pages[f"/{file.name}"] = file.read_bytes()
    run("init", "ledger", "--feed", "usaspending")
    run("append", "ledger", f"{server.url}/{file.name}")
    assert len(server.requests) == 1
    assert "already in the history" in run("append", "ledger", file).out
