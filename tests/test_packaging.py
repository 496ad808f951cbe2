"""What a user installs runs outside the checkout."""

import shutil
import site
import subprocess
import sysconfig
import tomllib
import venv
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.support.effort import slow
from tests.support.paths import ROOT


def call(*command, cwd):
    result = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def source(tmp_path):
    """The files that git would have, as they are now, in a repository of their own."""
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "source" / name)
    identity = ("-c", "user.name=tests", "-c", "user.email=tests@example.com", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "A test"]):
        call("git", *command, cwd=tmp_path / "source")
    return tmp_path / "source"


@pytest.mark.parametrize("how", ["wheel", slow("git")])
def test_an_installed_package_runs_the_demo(source, tmp_path, monkeypatch, how):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    # The new environment borrows this one's libraries, but not its link to the checkout, and needs no network.
    folder = tmp_path / "environment"
    venv.create(folder)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    pip = (folder / "bin" / "python", "-m", "pip", "--disable-pip-version-check")
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    target = f"git+{source.as_uri()}"
    if how == "wheel":
        call(*pip, "wheel", *offline, source, cwd=tmp_path)
        (target,) = tmp_path.glob("*.whl")
    call(*pip, "install", *offline, "--ignore-installed", target, cwd=tmp_path)
    shutil.rmtree(source)

    assert "The right sum" in call(folder / "bin" / "award-ledger", "demo", cwd=tmp_path)
    assert str(packages) in call(folder / "bin" / "python", "-c", "import ledger; print(ledger.__file__)", cwd=tmp_path)


def test_the_snowflake_extra_installs_only_the_major_version_that_the_tests_run():
    [line] = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["snowflake"]
    driver = Requirement(line)
    tested = Version(version(driver.name))
    assert tested in driver.specifier
    assert f"{tested.major + 1}.0" not in driver.specifier
