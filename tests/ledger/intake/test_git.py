"""Loading the versions of a file from git, and going on after a bad one."""

import shlex
import shutil

import pytest

from ledger import Ledger
from ledger.errors import Refused, WrongUsage
from tests.support.command import files_in, query, run
from tests.support.effort import slow
from tests.support.repository import Repository

FEED = 'releases = "snapshot"\neditions = "time"\ncolumns = { award_id = "id", obligated = "amount" }\n'


def listing(amount):
    return f"id,amount,vendor\nA,{amount},Acme\nB,0,Birch\n"


def totals(ledger):
    rows = query(ledger.url, "SELECT edition, obligated_latest::INT AS total FROM running_totals ORDER BY edition")
    return [(row["edition"].removeprefix("2026-01-").removesuffix("T00:00:00"), row["total"]) for row in rows]


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "theirs")


@pytest.fixture
def ledger(tmp_path):
    (tmp_path / "feed.toml").write_text(FEED + 'files.pattern = "list-{YYYY}-{MM}-{DD}.csv"')
    return Ledger.init(tmp_path / "ledger", tmp_path / "feed.toml")


def append(ledger, folder, *options, path="data/list.csv", expect=0):
    result = run("append", ledger.url, path, "--git", folder, *options, expect=expect)
    return result.out + result.err


def test_every_version_of_the_first_parents_is_loaded_in_order(ledger, repository):
    repository.commit("2026-01-02", listing(1))
    repository.commit("2026-01-02", listing(2))
    repository.commit("2026-01-01", listing(1))
    repository.commit("2099-01-01", listing(3))
    repository.commit("2026-01-03", "another file", path="notes.txt")
    repository.commit("2026-01-04", None)
    assert "deleted data/list.csv" in append(ledger, repository.folder)
    repository.commit("2026-01-05", listing(4))
    repository.git("switch", "--create", "side")
    repository.commit("2026-01-06", listing(99))
    repository.commit("2026-01-07", listing(5))
    repository.git("switch", "main")
    repository.git("merge", "--no-ff", "side", time="2026-01-08")

    # A loaded version is not read again, so it need not be there.
    blob = repository.git("rev-parse", "HEAD~7:data/list.csv")
    (repository.folder / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    outcomes = ledger.append(repository.path, git=repository.folder)
    assert [each.status for each in outcomes] == ["unchanged"] * 4 + ["committed"] * 2
    bumped = [("02T00:00:01", 2), ("02T00:00:02", 1), ("02T00:00:03", 3)]
    assert totals(ledger) == [("02", 1), *bumped, ("05", 4), ("08", 5)]
    assert ledger.history().releases[-1].commit.id == repository.git("rev-parse", "HEAD")
    log = b"".join(files_in(f"{ledger.url}/log").values())
    assert b"Keeper" not in log
    assert b"theirs" not in log
    run("verify", ledger.url, "--deep")


def test_a_shallow_clone_may_move_on_and_be_deepened(ledger, repository, tmp_path):
    def shallow(depth):
        shutil.rmtree(tmp_path / "clone", ignore_errors=True)
        return repository.clone(tmp_path / "clone", f"--depth={depth}")

    repository.commit("2026-01-02", listing(1))
    repository.commit("2026-01-02", listing(2))
    stale = repository.clone(tmp_path / "stale", "--depth=1")
    repository.commit("2026-01-03", listing(3))
    append(ledger, shallow(1))
    assert "It is behind" in append(ledger, stale, expect=1)
    repository.commit("2026-01-01", listing(4))
    assert "may be missing" not in append(ledger, shallow(1))
    repository.commit("2026-01-04", "another file", path="notes.txt")
    append(ledger, shallow(1))
    repository.commit("2026-01-05", listing(5))
    repository.commit("2026-01-06", listing(6))
    assert "may be missing" in append(ledger, shallow(1))
    assert totals(ledger) == [("03", 3), ("03T00:00:01", 4), ("06", 6)]

    assert "Passed over 3 versions" in append(ledger, repository.folder)
    ledger.backfill(repository.path, git=repository.folder, reason="the whole history")
    assert [total for _, total in totals(ledger)] == [1, 2, 3, 4, 5, 6]


def test_rewritten_history_is_refused_until_what_it_lacks_is_withdrawn(ledger, repository):
    repository.commit("2026-01-01", listing(1))
    repository.commit("2026-01-02", listing(2))
    append(ledger, repository.folder)
    repository.commit("2026-01-02", listing(3), "--amend")
    with pytest.raises(Refused, match=r"was rewritten.*`withdraw` what it lacks: 2026-01-02T00:00:00\."):
        ledger.append(repository.path, git=repository.folder)
    ledger.withdraw("2026-01-02", reason="amended")
    append(ledger, repository.folder)
    assert [total for _, total in totals(ledger)] == [1, 3]


def test_the_repository_runs_nothing_and_fetches_nothing(ledger, tmp_path):
    repository = Repository(tmp_path / "theirs", ":(top)-l*.csv")
    repository.commit("2026-01-01", listing(1))
    repository.commit("2026-01-02", "x" * 2000, path="-large.csv")
    repository.commit("2026-01-03", listing(2))
    repository.commit("2026-01-04", listing(3) + "\n" * 2000)
    clone = repository.clone(tmp_path / "clone", "--filter=blob:limit=1000")
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {shlex.quote(str(tmp_path / 'ran'))}\n")
    program.chmod(0o755)
    (clone / "info" / "attributes").write_text("* diff=x filter=x\n")
    programs = "core.fsmonitor core.pager diff.external diff.x.textconv filter.x.smudge gpg.program"
    settings = dict.fromkeys([*programs.split(), "remote.origin.uploadpack"], program)
    settings |= dict.fromkeys(["log.showSignature", "log.follow", "core.useReplaceRefs"], "true")
    settings |= {"log.showRoot": "false", "i18n.logOutputEncoding": "UTF-16", "protocol.file.allow": "always"}
    blobs = [repository.git("rev-parse", f"{commit}:{repository.path}") for commit in ("HEAD~3", "HEAD~1")]
    repository.git("-C", clone, "replace", *blobs)
    for name, value in settings.items():
        repository.git("-C", clone, "config", name, value)

    before = files_in(clone)
    with pytest.raises(Refused, match=f"lacks the content of {repository.git('rev-parse', 'HEAD')}"):
        ledger.append(repository.path, git=clone)
    assert totals(ledger) == [("01", 1), ("03", 2)]
    assert files_in(clone) == before
    assert not (tmp_path / "ran").exists()


def test_a_wrong_repository_or_path_is_named(ledger, repository):
    assert "has no commit" in append(ledger, repository.folder, expect=1)
    repository.commit("2026-01-01", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    assert "not the top folder" in append(ledger, repository.folder / "data", expect=1)
    assert "No commit of" in append(ledger, repository.folder, path="data", expect=1)
    assert "Git LFS pointer" in append(ledger, repository.folder, expect=1)
    with pytest.raises(WrongUsage, match="no local folder"):
        ledger.append(repository.path, git=repository.folder / "absent")


def test_a_version_that_does_not_fit_can_be_given_up(ledger, repository):
    for day, text in enumerate([listing(1), "id,amount,vendor\nC,3,Cedar\n", listing(2)], start=1):
        repository.commit(f"2026-01-0{day}", text)
    [remedy] = [line for line in append(ledger, repository.folder, expect=1).splitlines() if " withdraw " in line]
    run(*shlex.split(remedy)[1:])
    append(ledger, repository.folder)
    assert totals(ledger) == [("01", 1), ("03", 2)]


@pytest.mark.parametrize("through", ["git", slow("folder")])
def test_a_bad_file_fails_one_run_and_holds_up_no_other(ledger, repository, tmp_path, through):
    def add(day, text):
        if through == "git":
            repository.commit(f"2026-01-{day:02}", text)
        else:
            (repository.folder / "data" / f"list-2026-01-{day:02}.csv").write_text(text)

    source = [repository.path, "--git", repository.folder] if through == "git" else [repository.folder / "data"]
    bad = ["", "<html>Bad gateway</html>", "404: Not Found", '{"error": "busy"}', listing(9)[:-8], "id,amount,vendor\n"]
    for day, text in enumerate([listing(1), *bad, listing(2), ""], start=1):
        add(day, text)
    assert run("append", ledger.url, *source, "--dry-run", expect=1).err.count("is quarantined") == 7
    refusals = run("append", ledger.url, *source, expect=1).err
    assert refusals.count("is quarantined") == 7
    assert ("Download it again" in refusals) == (through == "folder")
    checkpoint = ledger.state().checkpoint
    run("append", ledger.url, *source)
    assert (totals(ledger), ledger.state().checkpoint) == ([("01", 1), ("08", 2)], checkpoint)

    # A list that does not fit still stops the load, and its remedy lets in no bad file.
    add(10, "id,amount,vendor\n")
    add(11, "id,amount,vendor\nC,3,Cedar\n")
    add(12, "id,amount,vendor\nC,4,Cedar\n")
    remedy = run("append", ledger.url, *source, expect=1).err.strip().splitlines()[-1]
    assert len(totals(ledger)) == 2
    run(*shlex.split(remedy.replace("WHY", "renumbered"))[1:])
    run("append", ledger.url, *source)
    assert totals(ledger)[2:] == [("11", 3), ("12", 4)]

    run(*shlex.split(next(line for line in refusals.splitlines() if "--accept-truncated" in line))[1:])
    assert [edition for edition, _ in totals(ledger)] == ["01", "07", "08", "11", "12"]
