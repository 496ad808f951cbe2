"""Errors as a Python caller and the command each meet them."""

import pickle
import re
from pathlib import Path

import pytest

from ledger import Ledger, errors
from ledger.errors import Call, Damaged, LedgerError, Quarantined, Refused, Remedy, Unavailable, gathered
from ledger.model.events import Fault, Faulty
from ledger.storage.urls import shown
from ledger.web.client import Again, Declined
from projections.cli.remedies import error_text
from tests.support.releases import PLAIN

REMEDY = Remedy("Record it", [Call("append", "my ledger", ["a.csv"], {"pins": None, "accept_schema": "WHY"})])


def test_every_error_crosses_between_processes():
    made = [
        *(kind("a message", REMEDY) for kind in (LedgerError, Refused, errors.WrongUsage, errors.OutcomeUnknown)),
        errors.WrongArgument("a message"),
        errors.Ambiguous("a message", ["A", "B"]),
        Unavailable("a message", transient=True),
        Quarantined("a message", REMEDY, edition="2026-03-01", cause="schema"),
        Damaged("log/1", "is missing"),
        Declined("a message", 404),
        Faulty(Fault("schema", "a message")),
        Again("a message", 3),
    ]
    assert {*map(type, made)} >= {each for each in vars(errors).values() if LedgerError in getattr(each, "__mro__", ())}
    for error in made:
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
    assert str(pickle.loads(pickle.dumps(gathered(made[:2])))) == str(gathered(made[:2]))


def test_an_error_is_worded_for_whoever_meets_it():
    error = Refused("Leave out `closes_gap=`, give `edition=2026-03-01`, or use `correct_feed`.", REMEDY)
    assert str(error).endswith("`correct_feed`.\nRecord it:\n  ledger.append('a.csv', accept_schema='WHY')")
    assert error_text(error) == (
        "Leave out --closes-gap, give --edition 2026-03-01, or use `feed correct`.\n"
        "Record it:\n  award-ledger append 'my ledger' a.csv --accept-schema WHY"
    )


@pytest.mark.parametrize("secret", ["SECRET", "SE/CRET", "SE@CR/ET", "12/34", "SE?CR#ET", "SE CRET", "/+="])
@pytest.mark.parametrize("scheme", ["s3", "https", "zip::ftp"])
def test_a_url_is_shown_without_its_credentials(scheme, secret):
    assert shown(f"{scheme}://KEY:{secret}@place/path") == f"{scheme}://place/path"


@pytest.mark.parametrize(
    "url", ["s3://bucket/a@b", "http://127.0.0.1:80/a@b", "http://[::1]:80/a@b", "s3://tenant:bucket/a", "/a:b/c@d"]
)
def test_a_url_without_credentials_is_shown_whole(url):
    assert shown(url) == url


def test_a_ledger_knows_its_own_entries(tmp_path):
    ledger, other = Ledger.init(tmp_path / "a", PLAIN), Ledger.init(tmp_path / "b", PLAIN)
    assert Ledger(tmp_path / "a").core.id == ledger.core.digest(0) == ledger.history().head != other.core.id
    assert [
        ledger.core.has_entry(*each) for each in [(0, ledger.core.id), (0, other.core.id), (1, ledger.core.id)]
    ] == [True, False, False]
    with pytest.raises(Refused, match="no checkpoint 1"):
        ledger.core.entry(1)


def test_the_library_spells_out_no_command_and_no_option():
    spelt = re.compile(r"award-ledger (?!reads)[a-z]|[ \"`(]--[a-z]|`feed [a-z]+`")
    paths = [path for path in Path(errors.__file__).parent.rglob("*.py") if path.name != "git.py"]  # git's own options
    lines = (line for path in paths for line in path.read_text().splitlines())
    assert [line for line in lines if spelt.search(line)] == []
