"""The manual's examples run, its links lead somewhere, and it names all that exists and nothing else."""

import os
import re
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
import typer

from ledger import Ledger
from ledger.model.feeds import feed
from projections import Views
from projections.cli.main import build
from tests.corpus.downloads import write_downloads
from tests.support.command import assert_figures, run
from tests.support.docs import blocks, follow, page, section, statements
from tests.support.paths import DOCS, ROOT, SCRIPTS
from tests.support.releases import to_csv
from tests.support.repository import Repository

README = ROOT / "README.md"
PAGES = [README, *sorted(DOCS.glob("*.md"))]
MANUAL = "\n".join(path.read_text() for path in PAGES)
DEMO = "award-ledger-demo/ledger"


def commands(group=None, prefix=""):
    found = {}
    for name, command in (group or typer.main.get_command(build())).commands.items():
        found |= commands(command, f"{name} ") if hasattr(command, "commands") else {prefix + name: command}
    return found


def options_by_command():
    return {name: {each for one in command.params for each in one.opts} for name, command in commands().items()}


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z]+(?:-[a-z]+)*(?![\w-])", text))


def anchors_of(path):
    prose = re.sub(r"^```.*?^```", "", path.read_text(), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, where `mail` adds its message to the file `sent` unless there is a file `down`."""
    mail = tmp_path / "bin" / "mail"
    mail.parent.mkdir()
    mail.write_text("#!/bin/sh\ntest ! -e down && cat >> sent\n")
    mail.chmod(0o755)
    monkeypatch.setenv("PATH", f"{mail.parent}:{Path(sys.executable).parent}", prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def demo(folder):
    run("demo")


def test_the_readme_can_be_followed(demo):
    write_downloads(Path("downloads"))
    scraper = Repository(Path("scraper"), "data/grants.csv")
    header = "Grant Number,Grantee,Award Amount,page\n"
    scraper.commit("2026-01-05", f"{header}G1,Acme,$100,1\nG2,Birch,$50,1\nUnavailable,Cedar,$7,1\n")
    scraper.commit("2026-01-12", f"{header}G3,Elm,$1,1\nG1,Acme,$60,1\nG2,Birch,$50,2\nUnavailable,Cedar,$7,2\n")
    follow(README.read_text())
    assert_figures("grants", {"editions": 2, "awards": 4, "unmatched": 1, "updated": 1, "obligated_latest": "118.00"})
    assert "$118.00" in Path("grants.html").read_text()
    assert run("summary", "awards", "--json").json["editions"] > 1


def test_the_commands_and_concepts_pages_can_be_followed(folder):
    follow(page("commands") + page("concepts"))
    assert_figures(DEMO, {"editions": 6})


@pytest.mark.parametrize(("releases", "total"), [("window", "130.00"), ("snapshot", "60.00")])
def test_the_worked_example_has_the_figures_that_the_concepts_page_gives(folder, releases, total):
    Path("lists").mkdir()
    for day, held in re.findall(r"^\| (\d) September \| (.*?) \|", page("concepts"), re.M):
        rows = [{"award_id": key, "obligated": amount} for key, amount in re.findall(r"(\w) \$(\d+)", held)]
        Path(f"lists/2026-09-0{day}.csv").write_bytes(to_csv(rows))
    Path("feed.toml").write_text(run("feed", "draft", "lists", "--releases", releases).out)
    ledger = Ledger.init("ledger", "feed.toml")
    for path in sorted(Path("lists").iterdir()):
        ledger.append(path, accept_truncated=path.name)
    figures = {"memberships": 5, "content_states": 4, "obligated_all_memberships": "280.00", "obligated_latest": total}
    assert_figures("ledger", figures)


def test_the_feeds_page_can_be_followed(demo):
    follow(page("feeds"))
    assert_figures("contracts", {"suppliers": 2, "obligated_latest": "150000.00"})
    assert_figures("manifested", {"editions": 6})


def test_the_handwritten_feed_loads_its_real_source(samples, real_expected, folder):
    Path("feed.toml").write_text("".join(blocks(page("feeds"), "toml")))
    Ledger.init("ledger", "feed.toml").append(samples / "real" / "nasa")
    expected = real_expected["nasa_as_snapshots"]
    assert_figures("ledger", {name: expected[name] for name in ("awards", "obligated_latest")})


@pytest.mark.slow
def test_the_cron_line_sends_each_change_once_through_a_failed_mail_and_a_refused_list(demo):
    follow(page("explaining"))
    [line] = re.findall(r"^0 7 \* \* \*  cd /srv/contracts; (.*)", page("explaining"), re.M)
    Path("lists/contracts-2026-09-03.csv").write_text(
        "contract_id,vendor,obligated,end_date\nA-1,Acme,60000,2026-10-31\nB-2,Birch,1,2027-01-31\n"
    )
    Path("lists/contracts-2026-09-04.csv").write_text("<html>")
    Path("down").touch()
    failed = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert (failed.returncode, "Appended 2026-09-03" in failed.stdout, "2026-09-04" in failed.stderr) == (3, True, True)
    Path("down").unlink()
    for _ in range(2):
        subprocess.run(line, shell=True, check=True)
    assert re.findall(r"^[A-C]-\d", Path("sent").read_text(), re.M) == ["A-1", "C-3", "B-2"]


def test_the_corrections_page_can_be_followed(folder):
    follow(page("corrections"))
    assert_figures("contracts", {"history_version": 6, "obligated_latest": "60000.00"}, "--edition", "2026-09-01")
    assert Views("contracts").rows("SELECT min(award_id) AS first FROM latest_observed") == [{"first": "East|A-1"}]


def test_the_outputs_page_can_be_followed(demo):
    follow(page("outputs").replace("s3://bucket/awards", "published"))
    assert run("verify", "published", "--json").json["ok"]


@pytest.mark.slow
def test_a_warehouse_follows_the_changelog_on_s3_through_a_correction(demo, s3):
    text = section(page("outputs"), "Feed a warehouse from the changelog on S3").replace("s3://bucket/awards", s3.url)

    def publish_and_load():
        follow(text)
        names = {}
        exec("\n".join(blocks(text, "python")), names)
        figures = run("summary", DEMO, "--json").json
        assert names["in_table"].fetchall() == [(figures["awards"], Decimal(figures["obligated_latest"]))]
        names["connection"].close()

    publish_and_load()
    run("withdraw", DEMO, "2026-08-27", "--reason", "a test")
    publish_and_load()


def test_the_awards_on_a_past_day_are_read_in_duckdb_and_polars(demo):
    text = section(page("outputs"), "The awards on a past day").replace("s3://bucket/awards", "published")
    follow(text)
    names = {}
    exec("\n".join(blocks(text, "python")), names)
    figures = Views(DEMO, names["DAY"]).summary()
    assert names["total"].fetchall() == [(figures["awards"], figures["obligated_latest"])]
    key, select = "CONT_AWD_DEMO0001", "SELECT obligated FROM latest_observed WHERE award_id = ?"
    days = (date(2026, 8, 26), date(2026, 8, 27))
    joined = [(key, day, Views(DEMO, day).rows(select, [key])[0]["obligated"]) for day in days]
    assert sorted(names["joined"].fetchall()) == names["joined_in_polars"].collect().rows() == joined
    assert joined[0][2] != joined[1][2]


def test_the_help_describes_every_command_and_option():
    """The manual leaves these to `--help`."""
    for name, command in commands().items():
        assert f"award-ledger {name}" in command.epilog, name
        assert [each.name for each in command.params if not each.help] == [], name


def test_every_view_and_column_is_documented(demo):
    with Views(DEMO) as views:
        source_columns = set(Ledger(DEMO).history().releases[0].header)
        for view in views.names:
            assert f"`{view}`" in page("concepts")
            for column in set(views.query(f"FROM {view}").columns) - source_columns:
                # The manual gives the rule for these endings once.
                stem = re.sub(r"_(date|before|change|latest|all_memberships)?_?(nonblank|parsed)?$", "", column)
                assert f"`{column}`" in MANUAL or f"`{stem}`" in MANUAL, (view, column)


def test_every_feed_setting_is_documented():
    reference = page("feeds") + page("sync")
    tables = [each for each in vars(feed).values() if isinstance(each, type) and issubclass(each, feed.Settings)]
    settings = {name for table in tables for name in table.__struct_encode_fields__}
    assert {name for name in settings if not re.search(rf"\b{name}\b", reference)} == set()


@pytest.mark.parametrize("path", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda path: path.name)
def test_a_page_shows_only_commands_and_options_that_exist(path):
    text, known = path.read_text(), options_by_command()
    examples = [
        line for language in ("sh", "text", "yaml") for each in blocks(text, language) for line in statements(each)
    ]
    for example in examples + re.findall(r"`(award-ledger [a-z].*?)`", text):
        for name, rest in re.findall(r"award-ledger (feed \w+|[a-z]+)([^;|\n]*)", example.partition(" # ")[0]):
            assert options_in(rest) <= known[name], example
    of_other_programs = {"--help", "--only", "--vars", "--full-refresh"}
    assert options_in(text) - of_other_programs <= set().union(*known.values())


@pytest.mark.parametrize("path", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda path: path.name)
def test_every_link_leads_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        assert not anchor or anchor in anchors_of(linked), f"{target}#{anchor}"


def test_the_readme_lists_every_page_and_the_source_names_no_other():
    pages = {f"docs/{path.name}" for path in DOCS.glob("*.md")}
    assert set(re.findall(r"docs/\w+\.md", section(README.read_text(), "Manual"))) == pages
    for package in ("ledger", "projections", "scripts"):
        for path in (ROOT / package).rglob("*.py"):
            assert set(re.findall(r"docs/\w+\.md", path.read_text())) <= pages, path


def test_the_architecture_page_names_only_paths_that_exist():
    text = page("architecture")
    paths = re.findall(r"`((?:ledger|projections|tests|scripts)/[\w/.-]*)`", text)
    for package, table in re.findall(r"^\| In `(\w+)/`.*\n((?:\|.*\n)+)", text, re.M):
        paths += [f"{package}/{name}" for name in re.findall(r"`(\w+/|\w+\.py)`", table)]
    assert len(paths) > 30
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("script", ["demo", "test", "soak", "benchmark"])
def test_the_scripts_are_executable_shell(script):
    assert (SCRIPTS / script).stat().st_mode & 0o111
    subprocess.run(["bash", "-n", SCRIPTS / script], check=True)
