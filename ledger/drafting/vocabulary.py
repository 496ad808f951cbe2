"""The names that sources give to things. A name is matched whole, in its `plain` spelling."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from ledger.model.feeds.feed import Feed
from ledger.model.feeds.toml import load_feed


class Rank(IntEnum):
    """How well a name says what a thing is."""

    NONE = 0
    LIKELY = 1
    SURE = 2


class Names(NamedTuple):
    """Two regular expressions."""

    sure: str  # these mean the role and nothing else
    likely: str = ""  # these mostly do, so the user is asked to check

    def rank(self, name: str) -> Rank:
        if re.fullmatch(self.sure, plain(name)):
            return Rank.SURE
        return Rank.LIKELY if self.likely and re.fullmatch(self.likely, plain(name)) else Rank.NONE


def plain(name: str) -> str:
    """`Award ID`, `awardId` and `award-id` are all `award_id`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def label_of(word: str) -> str | None:
    """The label that a publisher's word stands for."""
    return next((label for label, known in LABEL_WORDS.items() if re.fullmatch(known, plain(word))), None)


def label_words(words: Iterable[str]) -> dict[str, str] | None:
    """The publisher's word for each label that occurs. None if a word is no label, or a label has two words."""
    found: dict[str, str] = {}
    for word in words:
        label = label_of(word)
        if label is None or found.get(label, word) != word:
            return None
        found[label] = word
    return found


@cache
def built_in(name: str) -> Feed:
    return load_feed(name)


GENERATED_ID = "(CONT_AWD|CONT_IDV|ASST_NON|ASST_AGG)_"
AWARD_NUMBER = "piid|fain|(award|contract|grant|project)_(number|no)"
_SUPPLIER = "(recipient|supplier|vendor|awardee|contractor)"
_FETCH = "(retrieved|fetched|scraped?|download(ed)?|export(ed)?|snapshot)"
_MOMENT = "(date|time|dt|timestamp)"

ROLES = {
    "award_id": Names(
        "(contract|assistance)_award_unique_key|generated_(internal|unique_award)_id|unique_award_key",
        # USAspending's own "Award ID" is the PIID, which several awards can share.
        "(award|contract)_(id|key|uid)|id|key",
    ),
    "content_hash": Names("content_(hash|sha256|digest)", "((row|record)_)?(hash|digest|fingerprint|checksum)"),
    "change_type": Names("change_(type|kind|status)", "change|label|delta|status|op|operation"),
    "obligated": Names(
        "total_(obligated(_amount)?|obligations?|dollars_obligated)(_usd)?",
        "(obligated(_amount)?|amount_obligated(_total)?|obligations?(_amount)?|dollars_obligated|award_amount)(_usd)?",
    ),
    "outlay": Names("total_outlay(s|ed)?(_amount)?(_usd)?", "outlay(s|ed)?(_amount)?(_usd)?"),
    "current_value": Names(
        "current_total_value(_of_award)?(_usd)?",
        "(current_(award_)?(value|amount)|base_(and_)?exercised_options(_val(ue)?)?)(_usd)?",
    ),
    "potential_value": Names(
        "potential_total_value(_of_award)?(_usd)?",
        "(potential_(award_)?(value|amount)|base_and_all_options(_value)?)(_usd)?",
    ),
    "piid": Names("(award_id_)?piid", "award_id|(contract|award)_(number|no)"),
    "supplier_id": Names("supplier_id", f"{_SUPPLIER}_(id|key)"),
    "supplier_id_scheme": Names(f"{_SUPPLIER}_id_(scheme|type)"),
    "supplier_name": Names(f"{_SUPPLIER}_name", _SUPPLIER),
    "supplier_uei": Names(f"({_SUPPLIER}_)?uei"),
    "supplier_cage": Names(f"({_SUPPLIER}_)?cage(_code)?"),
    "supplier_parent_name": Names(f"{_SUPPLIER}_parent_name|parent_{_SUPPLIER}_name", "parent_name"),
    "supplier_parent_uei": Names(f"({_SUPPLIER}_)?parent_uei"),
    "agency": Names("agency|awarding_agency_name", "(awarding|contracting)_agency|agency_name"),
    "agency_id": Names("agency_id|awarding_agency_code", "agency_code"),
    "end_date": Names("end_date|(period_of_)?performance_current_end_date", "(current|project|award)_end_date"),
    "url": Names("url|usaspending_(permalink|url)|source_url", "link|permalink|award_(url|link)"),
    "modified": Names(
        "modified|last_modified(_date)?", "(last_updated|modified|updated|latest_modification)_(at|on|date)"
    ),
}
MEASURE_WORDS = {
    "obligated": "obligat",
    "outlay": "outlay",
    "current_value": "current.*(value|amount)|exercised",
    "potential_value": "potential.*(value|amount)|all_options|ceiling",
}
DUNS = Names(f"({_SUPPLIER}_)?duns(_number)?")
BOOKKEEPING = Names("(first|last)_seen(_at)?", f"{_FETCH}_(at|on|{_MOMENT})|{_MOMENT}_{_FETCH}")
LABEL_WORDS = {
    "new": "new|add(ed)?|insert(ed)?|created?",
    "unchanged": "unchanged|same|unmodified|no_?change",
    "updated": "updated?|changed|modified",
}
# A column is in the first group that has a word of its name.
GROUP_WORDS = {
    "timing": "date|year",
    "financial": "amount|obligat[a-z]*|outlay[a-z]*|value|usd",
    "location": "district|city|state|county|country|zip|address",
    "set-aside": "set_aside",
    "supplier": f"{_SUPPLIER}|uei|duns|cage|business",
    "agency": "(sub)?agency|office|department",
    "classification": "naics|psc|award_type|pricing",
    "competition": "compet[a-z]*|solicitation|offers",
    "descriptive": "description|title|url|link",
}

# In a manifest. These are matched with the end of a key's whole path, as in `source_window_start`.
EDITION = Names(
    "edition|(target|release|edition|snapshot|data)_(date|day)|as_of(_date)?", "date|day|tag|release|version"
)
GENERATED_AT = "(generated|created|built|published|produced)(_(at|on|time|utc))?"
WINDOW_START = "start(_date)?|from|since|begin"
WINDOW_END = "end(_date)?|to|until|through"
DATASET = "dataset(_(id|name))?"
HEALTH = "health(_status)?|healthy|status"
HEALTHY = "ok|healthy|good|green|pass(ed)?|success(ful)?|complete(d)?|true"
SCHEMA_VERSION = "(schema|format)_version"
ROW_COUNT = "count|rows|records|total|awards"
SIZE = "bytes|size|length"
