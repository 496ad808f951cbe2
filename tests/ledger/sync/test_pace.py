from ledger.api import Ledger
from tests.support.downloads import Downloads
from tests.support.transactions import TransactionsApi, action


def test_sync_asks_usaspending_once_a_second(open_site, sleeps):
    site = open_site(Downloads(), "ledger", cap=500)
    site.states = ["finished"]
    site.load_data(("A", "2026-09-01", "1.00", "A"))
    Ledger("ledger").sync()
    assert sleeps == [1] * (len(site.requests) - 1)


def test_transactions_asks_usaspending_once_a_second(tmp_path, sleeps):
    with TransactionsApi() as api:
        api.awards = {key: [action(key)] for key in ("CONT_AWD_A", "CONT_AWD_B", "CONT_AWD_C")}
        Ledger.init("ledger", api.feed(tmp_path)).fetch_transactions(list(api.awards))
    assert sleeps == [1, 1]
