"""The Python page runs, and names all the methods and only functions that exist."""

import pkgutil
import re
from pathlib import Path

import pytest

from ledger import Ledger
from projections import Views
from tests.support.command import run
from tests.support.paths import DOCS

PAGE = (DOCS / "python.md").read_text()
EXAMPLES = re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)
[ASSET] = [example for example in EXAMPLES if "dagster" in example]


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("demo")


def test_the_examples_run(demo, capsys):
    exec("\n".join(example for example in EXAMPLES if example != ASSET), {})
    printed = capsys.readouterr().out
    assert "Net change in obligations: -$40,000.00" in printed
    assert "Avionics" in printed
    assert "Department of Samples" in printed


@pytest.mark.dagster
def test_the_asset_publishes_and_does_not_retry_a_refusal(tmp_path, monkeypatch):
    import dagster

    monkeypatch.chdir(tmp_path)
    names = {}
    exec(EXAMPLES[0], names)
    exec(ASSET, names)
    [made] = dagster.materialize([names["award_changelog"]]).asset_materializations_for_node("award_changelog")
    assert made.metadata["checkpoint"].value == 2
    assert list(Path("published").rglob("*.parquet"))

    Path("lists/ours-2026-09-03.csv").write_text("<html>")
    failed = dagster.materialize([names["award_changelog"]], raise_on_error=False)
    assert not failed.success
    assert failed.retry_attempts_for_node("award_changelog") == 0


@pytest.mark.parametrize("kind", [Ledger, Views])
def test_the_listed_methods_exist(kind):
    listed = PAGE.split(f"The methods of `{kind.__name__}` are:")[1].split("\n\n")[1]
    names = set(re.findall(r"`(\w+)`", listed))
    assert len(names) > 10
    assert [name for name in names if not hasattr(kind, name)] == []


def test_the_page_names_only_what_is_public():
    modules = set(re.findall(r"^(?:from|import) ((?:ledger|projections)\S*)", PAGE, re.M))
    assert modules == {"ledger", "ledger.errors", "projections"}
    names = re.findall(r"`((?:ledger|projections)\.[\w.]+)`", PAGE)
    assert [name for name in names if name.count(".") > 1] == ["ledger.observer.Observer"]
    assert all(map(pkgutil.resolve_name, names))
