"""A ledger of a feed with every role that signals need, written a day at a time."""

from ledger.api import Ledger
from tests.support.command import run
from tests.support.releases import award, plain_file
from tests.support.transactions import action, download

FEED = """
name = "signalling"
releases = "{releases}"

[files]
pattern = "awards_{{YYYY}}-{{MM}}-{{DD}}.csv"

[columns]
award_id = "id"
obligated = "amount"
potential_value = "ceiling"
piid = "piid"
supplier_id = "supplier"
supplier_name = "name"
agency = "agency"
end_date = "end"
modified = "modified"
url = "link"
"""
WHY = {"reason": "a test"}


def full(award_id, amount="10.00", **changed):
    usual = {"name": "Acme, Inc.", "agency": "Navy", "end": "2027-01-01", "ceiling": "99.00", "modified": "2026-01-01"}
    return (
        award(award_id, amount) | usual | {"piid": f"P-{award_id}", "link": f"https://a.example/{award_id}"} | changed
    )


def march(day):
    return f"2026-03-{day:02d}"


class Awards:
    def __init__(self, folder, releases="window", feed=None):
        self.folder, self.url = folder, folder / "ledger"
        folder.mkdir(exist_ok=True)
        (folder / "feed.toml").write_text(feed or FEED.format(releases=releases))
        self.ledger = Ledger.init(self.url, folder / "feed.toml")
        self._retrievals = 0

    def load(self, day, *rows, verb="append"):
        accepted = dict.fromkeys(("accept_schema", "accept_truncated", "accept_older"), f"day {day}")
        path = plain_file(self.folder / verb, march(day), rows)
        getattr(self.ledger, verb)(path, **accepted, **({} if verb == "append" else WHY))
        return self

    def store(self, *actions):
        """Each action is an award, its type and its day. They replace what was stored for those awards."""
        self._retrievals += 1
        rows = [action(key, str(at), day=day, action_type_code=code) for at, (key, code, day) in enumerate(actions)]
        path = download(self.folder / "actions", f"2026-06-{self._retrievals:02d}", rows)
        run("transactions", self.url, "--file", path, "--accept-truncated", "a test")
        return self

    def diff(self, start, *options, expect=0):
        return run("diff", self.url, "--from", start, *options, expect=expect)

    def found(self, start, *options):
        return {row["award_id"]: row["signals"] for row in self.diff(start, *options, "--json").json["awards"]}
