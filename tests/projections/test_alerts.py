"""An alert that remembers its checkpoint."""

import re
import shutil
from pathlib import Path

import pytest

from ledger.api import Ledger
from ledger.errors import Refused
from projections import Views
from tests.support.awards import Awards, full, march
from tests.support.command import run


@pytest.fixture
def awards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Awards(tmp_path).load(1, full("A"), full("B"))


def alert(awards, *options, send="cat >> sent", expect=0):
    return run("diff", awards.url, "--signal", "cut", "--remember", "told", "--send", send, *options, expect=expect)


def sent():
    return re.findall(r"^[AB](?= )", Path("sent").read_text(), re.M)


def test_the_file_moves_only_when_the_alert_was_handed_on(awards):
    assert alert(awards, "--from", "checkpoint:1", send="false").out == ""  # there is nothing to send
    awards.load(2, full("A", "4"))
    assert "exit code 7" in alert(awards, send="exit 7", expect=3).err
    with pytest.raises(ConnectionError), Views(awards.ledger).alert("told", signal="cut"):
        raise ConnectionError
    awards.load(3, full("B", "4"))
    alert(awards, "--exit-code", expect=4)
    alert(awards, "--from", "checkpoint:1")
    assert sent() == ["A", "B"]


@pytest.mark.slow
def test_after_a_restore_it_stops_until_it_is_started_from_the_backups_last_checkpoint(awards):
    shutil.copytree(awards.url, "backup")
    alert(awards.load(2, full("A", "4")), "--from", "checkpoint:1")
    shutil.rmtree(awards.url)
    shutil.copytree("backup", awards.url)
    awards.ledger = Ledger(awards.url)
    with pytest.raises(Refused, match="restored"), Views(awards.ledger).alert("told"):
        pass
    awards.load(3, full("B", "4"))  # checkpoint 2 again
    assert "run the alert once with --from at the backup's last checkpoint" in alert(awards, expect=1).err
    Path("told").unlink()
    alert(awards, "--from", "checkpoint:1")
    alert(awards)
    assert sent() == ["A", "B"]


def test_an_alert_that_could_miss_a_change_is_refused(awards):
    assert "where the first alert starts with --from" in alert(awards, expect=2).err
    assert "needs --send" in awards.diff("1d", "--remember", "told", expect=2).err
    assert "takes no --to" in alert(awards, "--from", "1d", "--to", march(1), expect=2).err
    assert "cannot stop at --edition" in alert(awards, "--from", "1d", "--edition", march(1), expect=2).err
    assert "Cannot write" in alert(awards, "--from", "1d", "--remember", "no/told", expect=2).err
    Path("told").write_text("1\n")
    assert "not a file that an alert wrote" in alert(awards, "--from", "1d", expect=1).err
    assert Path("told").read_text() == "1\n"
