"""One small ledger with a past, and every kind of write that could be made to it next."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ledger.api import Ledger
from ledger.model.feeds.toml import load_feed
from ledger.storage.store import sha256
from tests.support.releases import MANIFESTED, Publisher, award


@dataclass
class Scenario:
    folder: Path

    def __post_init__(self):
        publisher = Publisher(self.folder / "published")
        self.pins = publisher.pins
        self.days = {
            day: publisher.publish(f"2026-03-{day:02d}", award("A", f"{day}.00"), award(f"B{day}"), award("C"))
            for day in range(1, 10)
        }
        self.reissue = Publisher(self.folder / "reissued").publish(
            "2026-03-01", award("A", "99.00"), award("C"), award("D")
        )
        self.bad = Publisher(self.folder / "bad").publish("2026-03-09", award("A"), award("A"))
        self.ledger = self.folder / "ledger"
        ledger = Ledger.init(self.ledger, MANIFESTED)
        ledger.append(*(self.days[day] for day in (1, 2, 4, 5, 6, 7)), pins=self.pins)
        ledger.withdraw("2026-03-07", reason="a test")

    def write(self, verb, ledger):
        feed, why = load_feed(MANIFESTED), {"reason": "a test"}
        return {
            "append": lambda: ledger.append(self.days[8], pins=self.pins, accept_gap="a test"),
            "quarantine": lambda: ledger.append(self.bad, pins=self.bad.parent / "pins.toml"),
            "backfill": lambda: ledger.backfill(self.days[3], pins=self.pins, **why),
            "replace": lambda: ledger.replace(self.reissue, pins=self.reissue.parent / "pins.toml", **why),
            "withdraw": lambda: ledger.withdraw("2026-03-02", **why),
            "restore": lambda: ledger.restore(history_version=1, **why),
            "backfill two": lambda: ledger.backfill(self.days[3], self.days[7], pins=self.pins, **why),
            "undo": lambda: ledger.restore(undo=7, **why),
            "new key": lambda: ledger.correct_feed(with_key(feed, "id", "supplier"), **why),
            "correct feed": lambda: ledger.correct_feed(replace(feed, caveats=("A caveat.",)), **why),
        }[verb]()


VERBS = (
    *("append", "quarantine", "backfill", "backfill two", "replace", "withdraw"),
    *("restore", "undo", "correct feed", "new key"),
)


def with_key(feed, *columns):
    return replace(feed, columns=replace(feed.columns, award_id=columns))


def outline(ledger):
    """All that decides what a ledger's views say, and how long its log is."""
    state = ledger.state()
    history = [(release.id, [each.sha256 for each in release.segments]) for release in state.in_order()]
    return state.checkpoint, state.history_version, history, state.feed, state.gaps, len(state.quarantines)


def copy_store(source, target):
    for item in source.list(""):
        data = source.read(item.key)
        target.overwrite(item.key, data, sha256(data))
    return target
