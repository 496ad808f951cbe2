import functools
import gc
import json
import os
import random
import shutil
import socket
import tempfile
import uuid
from pathlib import Path
from types import SimpleNamespace

import boto3
import pytest
from botocore.loaders import JSONFileLoader
from s3fs import S3FileSystem
from typer.main import get_command

from ledger import Ledger
from projections.cli.main import build
from tests.corpus.article import write_article
from tests.corpus.edge import write_edge
from tests.support.ceph import ceph_gateway
from tests.support.effort import SEED
from tests.support.once import made_once
from tests.support.s3 import S3Server

pytest.register_assert_rewrite("tests.support.command", "tests.support.model", "tests.survival.machine")

# A test that takes `url` runs on disk, and in CI on moto too. These files depend on how the server behaves, so they run
# on moto by default, or in CI on Ceph too.
ON_MOTO = ("test_stores", "test_races")
ON_CEPH = ("test_stores", "test_races", "test_publishing", "test_changelog", "test_iceberg")


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not item.get_closest_marker("ceph") or item.path.name.startswith(ON_CEPH)]
    for item in items:
        is_on_moto = hasattr(item, "callspec") and item.callspec.params.get("url") == "s3"
        if is_on_moto and not item.path.name.startswith(ON_MOTO):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()  # so that no collection walks all the imported libraries again
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True, scope="session")
def _quick():
    """No test waits for the disk. Typer reads the commands once, and botocore its description of S3."""
    parsed = functools.cache(JSONFileLoader().load_file)

    def load_file(path):
        """A client edits the paths of the operations that it calls, which would break moto's routes."""
        found = parsed(path)
        if not found or "operations" not in found:
            return found
        return found | {"operations": {name: copy_of(each) for name, each in found["operations"].items()}}

    def copy_of(operation):
        return operation | {"http": {**operation["http"]}}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)  # test_surroundings.py checks when it is called
        patch.setattr(JSONFileLoader, "load_file", staticmethod(load_file))
        patch.setattr("projections.cli.main.build", functools.cache(build))
        patch.setattr("typer.main.get_command", functools.cache(get_command))
        yield


@pytest.fixture(autouse=True, scope="session")
def _loopback_only(tmp_path_factory):
    """No test sees the user's credentials or cache, or connects to anything but loopback."""
    connect = socket.socket.connect

    def guarded(self, address):
        if self.family != socket.AF_UNIX and address[0] not in ("127.0.0.1", "::1", "localhost"):
            raise AssertionError(f"A test tried to reach {address}")
        return connect(self, address)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", guarded)
        for name in [*os.environ]:
            if name.startswith(("AWS_", "FSSPEC_", "GITHUB_TOKEN", "GH_TOKEN")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWARD_LEDGER_CACHE": str(tmp_path_factory.mktemp("cache")),
            "AWARD_LEDGER_ACTOR": "tests",
            "AWARD_LEDGER_DEBUG": "1",
        }.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(autouse=True)
def cache(request, tmp_path_factory, monkeypatch):
    """A test starts cold unless it is marked `warm`, and with no filesystem that remembers another test's endpoint."""
    S3FileSystem.clear_instance_cache()
    base, marks = tmp_path_factory.getbasetemp(), {mark.name for mark in request.node.iter_markers()}
    is_warm = "warm" in marks and not marks & {"cold", "ceph"}
    with tempfile.TemporaryDirectory(dir=base, ignore_cleanup_errors=True) as own:
        folder = base / f"cache-{request.module.__name__}" if is_warm else Path(own)
        monkeypatch.setenv("AWARD_LEDGER_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="session")
def _s3_server(_loopback_only):
    with S3Server() as server:
        yield server


@pytest.fixture
def s3(_s3_server, monkeypatch):
    """moto behind our proxy, with `s3.url` in an empty bucket."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", _s3_server.endpoint)
    _s3_server.start_afresh(f"bucket-{uuid.uuid4().hex[:12]}")
    return _s3_server


@pytest.fixture(scope="session")
def _ceph_endpoint(_loopback_only, tmp_path_factory):
    with ceph_gateway(tmp_path_factory.mktemp("ceph")) as endpoint:
        yield endpoint


@pytest.fixture
def ceph(_ceph_endpoint, monkeypatch):
    """A real S3 server, with `ceph.url` in an empty bucket."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", _ceph_endpoint)
    bucket = f"bucket-{uuid.uuid4().hex[:12]}"
    boto3.client("s3", endpoint_url=_ceph_endpoint).create_bucket(Bucket=bucket)
    return SimpleNamespace(endpoint=_ceph_endpoint, bucket=bucket, url=f"s3://{bucket}/ledger")


@pytest.fixture(params=["disk", "s3", pytest.param("ceph", marks=pytest.mark.ceph)])
def url(request, tmp_path):
    """Where a ledger may be created, on each store in turn."""
    return str(tmp_path / "ledger") if request.param == "disk" else request.getfixturevalue(request.param).url


@pytest.fixture(params=["sampled", pytest.param("remaining", marks=pytest.mark.slow)])
def sweep(request):
    """`sweep(cases, size)` is a seeded sample of that size. The test's slow twin gets all the other cases."""
    rng = random.Random(f"{SEED} {request.node.name.replace(request.param, '')}")

    def choose(cases, size):
        cases = list(cases)
        sample = rng.sample(range(len(cases)), size)
        return [case for at, case in enumerate(cases) if (at in sample) == (request.param == "sampled")]

    return choose


@pytest.fixture(scope="session")
def samples():
    """Real award files, which are not part of the repository."""
    if not os.environ.get("AWARD_LEDGER_SAMPLES"):
        pytest.skip("AWARD_LEDGER_SAMPLES is not set")
    return Path(os.environ["AWARD_LEDGER_SAMPLES"]).resolve()


@pytest.fixture(scope="session")
def real_expected(samples):
    return json.loads((samples / "real" / "expected.json").read_text())


@pytest.fixture(scope="session")
def edge(tmp_path_factory):
    return made_once(tmp_path_factory, "edge", write_edge)


@pytest.fixture(scope="session")
def article(tmp_path_factory):
    return made_once(tmp_path_factory, "article", write_article)


@pytest.fixture(scope="session")
def _article_ledger(_loopback_only, article, tmp_path_factory):
    def load(folder):
        Ledger.init(folder, "webtruffle").append(article, pins=article / "pins.toml")

    return made_once(tmp_path_factory, "article-ledger", load)


@pytest.fixture
def article_ledger(_article_ledger, tmp_path):
    """The test's own copy of a ledger of the article corpus."""
    return shutil.copytree(_article_ledger, tmp_path / "ledger")
