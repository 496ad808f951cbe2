"""The policies and the backup of docs/operations.md, as that page gives them."""

import json
import re
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from tests.support.command import all_views, run
from tests.support.paths import DOCS
from tests.support.releases import MANIFESTED, Publisher, award

PAGE = (DOCS / "operations.md").read_text()
READER, WRITER = (json.loads(block)["Statement"] for block in re.findall("```json\n(.*?)```", PAGE, re.S))
ACTIONS = {"GET": "s3:GetObject", "HEAD": "s3:GetObject", "PUT": "s3:PutObject", "DELETE": "s3:DeleteObject"}
CONDITIONAL = {"Null": {"s3:if-none-match": "false"}}


def allows(statement, request):
    action, resource = ACTIONS.get(request.method), f"arn:aws:s3:::BUCKET/ledger/{request.key}"
    if "list-type=2" in request.path:
        action, resource = "s3:ListBucket", "arn:aws:s3:::BUCKET"
    actions, resources = (
        [each] if isinstance(each, str) else each for each in (statement["Action"], statement["Resource"])
    )
    assert statement.get("Condition") in (None, CONDITIONAL)
    is_met = "Condition" not in statement or "if-none-match" in request.headers
    return is_met and action in actions and any(fnmatchcase(resource, each) for each in resources)


def denied(s3, policy):
    requests, s3.requests = s3.requests, []
    assert requests
    return [(each.method, each.path) for each in requests if not any(allows(rule, each) for rule in policy)]


def daily_jobs(url, github, days):
    Path("feed.toml").write_text(MANIFESTED.read_text() + github.settings)
    run("init", url, "--feed", "feed.toml")
    publisher = Publisher(Path("upstream"))
    for number in range(1, days + 1):
        github.upload(publisher.publish(f"2026-09-0{number}", award(f"A{number}")))
        run("sync", url, "--pin-new")
        run("publish", url, "--view", "changelog")
        run("publish", url, "--keep", 1, "--min-age", 0)


@pytest.mark.slow
def test_the_policies_allow_what_writers_and_readers_do(s3, github):
    daily_jobs(s3.url, github, days=2)
    run("withdraw", s3.url, "2026-09-02", "--reason", "a test")
    assert any(each.method == "DELETE" for each in s3.requests)
    assert not denied(s3, READER + WRITER)
    for command in (["summary"], ["log"], ["verify", "--deep"], ["fresh", "--max-age", "99999d"], ["export", "out"]):
        run(command[0], s3.url, *command[1:])
    run("restore", s3.url, "--history-version", 1, "--reason", "a test", "--dry-run")
    assert not denied(s3, READER)


@pytest.mark.slow
def test_a_copy_of_the_listed_folders_is_the_ledger(github):
    daily_jobs("ledger", github, days=2)
    for folder in re.search("for folder in (.*); do", PAGE)[1].split():
        if Path("ledger", folder).exists():
            shutil.copytree(Path("ledger", folder), Path("backup", folder))
    run("verify", "backup", "--deep", "--head", run("sync", "ledger", "--json").json["head"])
    assert all_views("backup") == all_views("ledger")
