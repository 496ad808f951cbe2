"""The view `changelog`."""

from decimal import Decimal

import pytest
from msgspec.structs import replace

from ledger import Ledger
from ledger.model.feeds.toml import load_feed
from projections.views import Views
from tests.support.changelog import content, netted
from tests.support.command import query, run
from tests.support.published import small_ledger
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, plain_file

WHY = {"reason": "a test"}
FEED = load_feed(PLAIN)


class Story:
    def __init__(self, folder, feed=FEED):
        self.ledger, self._folder, self._days = Ledger.init(folder / "ledger", feed), folder, 0

    def append(self, *rows):
        self._days += 1
        file = plain_file(self._folder / "in", f"2026-01-{self._days:02d}", [*rows])
        self.ledger.append(file, accept_schema=file.name, accept_truncated=file.name)

    def correct(self, **settings):
        self.ledger.correct_feed(replace(self.ledger.state().feed, **settings), **WHY)


def rows_of(ledger):
    with Views(ledger) as views:
        return views.rows("FROM changelog ORDER BY checkpoint, award_id, sign")


def moves(ledger):
    return [f"{row['checkpoint']}{'+' if row['sign'] > 0 else '-'}{row['award_id']}" for row in rows_of(ledger)]


def assert_nets_at_every_checkpoint(ledger):
    rows = rows_of(ledger)
    for checkpoint in range(ledger.state().checkpoint + 1):
        with Views(ledger, checkpoint=checkpoint) as views:
            assert netted(rows, checkpoint) == content(views)


def test_it_has_the_content_of_the_latest_view_for_what_each_checkpoint_changed(tmp_path):
    ledger = small_ledger(tmp_path / "ledger", tmp_path / "in")
    run("withdraw", ledger, "2026-01-01", "--reason", "a test")
    assert moves(ledger) == ["1+A", "1+B", "1+C", "2-A", "2+A", "2+D", "3-B", "3+B", "4-C"]
    assert [*rows_of(ledger)[0]] == [
        *("checkpoint", "sign", "award_id", "supplier_id", "obligated", "outlay", "current_value", "potential_value"),
        *("id", "amount", "supplier", "note"),
    ]
    total = "SELECT sum(sign * obligated) AS total FROM changelog"
    assert query(ledger, total, "--checkpoint", 2) == query(ledger, f"{total} WHERE checkpoint <= 2")
    assert query(ledger, total) == [{"total": "13.50"}]


@pytest.mark.parametrize("edition", ["2026-01-02", "2026-01-03"])
def test_an_edition_is_refused_and_a_rebuild_at_one_leaves_it_out(tmp_path, edition):
    ledger = small_ledger(tmp_path / "ledger", tmp_path / "in")
    assert "Leave out --edition" in run("query", ledger, "FROM changelog", "--edition", edition, expect=2).err
    assert "changelog" not in run("rebuild", ledger, "--edition", edition).out


def test_text_decides_whatever_the_hash_says(tmp_path):
    publisher, ledger = Publisher(tmp_path / "in"), Ledger.init(tmp_path / "manifested", MANIFESTED)
    for day, unhashed in enumerate(["x", "y", "y"], start=1):
        ledger.append(publisher.publish(f"2026-01-0{day}", award("A", unhashed=unhashed)), pins=publisher.pins)
    story = Story(tmp_path)
    for amount in ("1.00", "1", "1"):
        story.append(award("A", amount))
    for each in (ledger, story.ledger):
        assert moves(each) == ["1+A", "2-A", "2+A"]
        assert_nets_at_every_checkpoint(each)


def test_columns_come_and_go_and_awards_leave_and_return(tmp_path):
    story = Story(tmp_path, replace(FEED, releases="snapshot"))
    story.append(award("A", note="n"), award("B"))
    story.append(award("A", note="n", **{"It's": "x"}))
    story.append({"ID": "A", "amount": "1.00", "supplier": "S1"}, {"ID": "B", "amount": "1.00", "supplier": "S1"})
    story.ledger.withdraw("2026-01-02", **WHY)
    story.append()
    assert moves(story.ledger) == ["1+A", "1+B", "2-A", "2+A", "2-B", "3-A", "3+A", "3+B", "5-A", "5-B"]
    assert "It's" in rows_of(story.ledger)[0]
    assert_nets_at_every_checkpoint(story.ledger)


@pytest.mark.slow
def test_every_kind_of_feed_correction_is_followed(tmp_path):
    story = Story(tmp_path)
    story.append(award("A", note="n", paid="3.00"), award("B", paid=""))
    story.append(award("A", "2.00", note="n", paid="4.00"))
    story.correct(caveats=("Changes no row.",))
    story.correct(values=replace(FEED.values, bookkeeping=("note", "paid")))
    story.correct(further_measures={"fee": "paid"})
    story.append(award("A", "2.00", note="unseen", paid="5"))
    story.correct(columns=replace(FEED.columns, supplier_id="note"))
    story.correct(releases="snapshot")
    story.ledger.restore(history_version=1, **WHY)
    assert moves(story.ledger)[4:] == [
        *("4-A", "4+A", "5-A", "5+A", "6-A", "6+A", "7-A", "7+A", "7-B", "7+B", "8-B", "9-A", "9+A", "9+B")
    ]
    assert_nets_at_every_checkpoint(story.ledger)


def test_a_column_keeps_its_first_name_and_type_and_takes_no_others(tmp_path):
    story = Story(tmp_path)
    story.append(award("A", Sign="s", source_sign="theirs", checkpoint="c", fee="7.00"))
    story.correct(further_measures={"fee": "fee"})
    story.append(award("A", Sign="t", source_sign="theirs", checkpoint="c", fee="8.00", source_checkpoint="late"))
    expected = {
        "checkpoint": 3,
        "sign": 1,
        "source_source_Sign": "t",
        "source_sign": "theirs",
        "source_checkpoint": "c",
    }
    expected |= {"fee": "8.00", "measure_fee": Decimal(8), "source_source_checkpoint": "late"}
    assert expected.items() < rows_of(story.ledger)[-1].items()
    assert len(netted(rows_of(story.ledger), 3)) == 1
    with Views(story.ledger) as views:
        assert {"Sign", "checkpoint"} < {*views.relation("latest_observed").columns}
