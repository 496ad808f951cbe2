"""The names that sources give to things. A name is matched in its `plain` spelling."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from ledger.model.columns import casefold
from ledger.model.feeds.feed import BUILT_IN, Feed
from ledger.model.feeds.toml import load_feed
from ledger.model.roles import NOTHING


class Rank(IntEnum):
    """How well a name says what a thing is."""

    NONE = 0
    WEAK = 1
    POSSIBLE = 2
    LIKELY = 3
    SURE = 4


class Names(NamedTuple):
    """Regular expressions. `sure` is for a whole name, and the others are for any run of its words."""

    sure: str  # these mean the role and nothing else. With the rest, the user is asked to check
    likely: str = ""
    possible: str = ""
    weak: str = ""
    unless: str = ""  # words that give a name another meaning

    def rank(self, name: str) -> Rank:
        if self.sure and re.fullmatch(self.sure, plain(name)):
            return Rank.SURE
        if has_words(name, self.unless):
            return Rank.NONE
        ranks = {Rank.LIKELY: self.likely, Rank.POSSIBLE: self.possible, Rank.WEAK: self.weak}
        return next((rank for rank, words in ranks.items() if has_words(name, words)), Rank.NONE)


def has_words(name: str, words: str) -> bool:
    return bool(words and re.search(f"(^|_)({words})(_|$)", plain(name)))


def has_exact_name(role: str, name: str) -> bool:
    """Whether it is the role's own name, or a built-in feed's name for it."""
    exact = {role} | {built_in(feed).columns.filled().get(role, role) for feed in BUILT_IN}
    # But USAspending's "Award ID" is the PIID, which awards can share.
    return casefold(name) in exact or plain(name) in exact - {"award_id"}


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
ACTION_KEYS = ("contract_transaction_unique_key", "assistance_transaction_unique_key")
ACTION_AMOUNT = "federal_action_obligation"
PLACEHOLDER = rf"{NOTHING}|[^\pL\pN]+|not .*|pending"

_AWARD = "(award|contract|grant|project|agreement|order)"
_SUPPLIER = "(recipient|supplier|vendor|awardee|contractor|grantee|payee)"
_FIRM = "(business|company|org|organi[sz]ation|institution|entity|firm)"
_FETCH = "(retrieved|fetch(ed)?|scraped?|download(ed)?|export(ed)?|snapshot|checked|crawl(ed)?|accessed|extracted)"
_MOMENT = "(date|time|datetime|dt|ts|timestamp)"
_NUMBER = "(number|no|num|nbr)"
_NO_AMOUNT = f"{_MOMENT}|{_NUMBER}|id|code|type|flag|count|percent(age)?|pct|rate|thousands|millions|action"
_OUTLAY = "outlay(s|ed)?|expended|expenditures?|disbursed|disbursements?"
_CURRENT = "current_(.*_)?(value|amount)|exercised"
_POTENTIAL = "potential_(.*_)?(value|amount)|all_options|ceiling"
_ANOTHERS = f"{_SUPPLIER}|{_FIRM}|agency|office|mod|modification|transaction|phone|naics|psc|cfda|uei|duns|page|row"

ROLES = {
    "award_id": Names(
        "(contract|assistance)_award_unique_key|generated_(internal|unique_award)_id|unique_award_key",
        f"({_AWARD}|^unique)_(id|key|uid)$|^(id|key|uid|uuid)$",
        f"piid|fain|{_AWARD}_{_NUMBER}$",
        f"(id|key|identifier|{_NUMBER})$",
        unless=f"parent|idv|{_ANOTHERS}",
    ),
    "content_hash": Names("content_(hash|sha256|digest)", "^((row|record)_)?(hash|digest|fingerprint|checksum)$"),
    "change_type": Names("change_(type|kind|status)", "^(change|label|delta|status|op|operation)$"),
    "obligated": Names(
        "total_(obligated(_amount)?|obligations?|dollars_obligated)(_usd)?",
        "obligat(ed|ions?)|award(ed)?_amount|amount_awarded",
        "amount|amt|value",
        "total|savings|cost|price|funding|funds|budget|dollars",
        unless=f"{_NO_AMOUNT}|{_OUTLAY}|{_CURRENT}|{_POTENTIAL}|unliquidated|remaining|paid|payments?",
    ),
    "outlay": Names("total_outlay(s|ed)?(_amount)?(_usd)?", _OUTLAY, unless=_NO_AMOUNT),
    "current_value": Names("current_total_value(_of_award)?(_usd)?", _CURRENT, unless=_NO_AMOUNT),
    "potential_value": Names("potential_total_value(_of_award)?(_usd)?", _POTENTIAL, unless=_NO_AMOUNT),
    "piid": Names("(award_id_)?piid", "^(award_id|(contract|award)_(number|no))$"),
    "supplier_id": Names("supplier_id", f"^{_SUPPLIER}_(id|key)$"),
    "supplier_id_scheme": Names(f"{_SUPPLIER}_id_(scheme|type)"),
    "supplier_name": Names(
        f"{_SUPPLIER}_name",
        f"{_SUPPLIER}(_legal)?(_{_FIRM})?(_name)?$",
        f"{_FIRM}_name$|^{_FIRM}$",
        unless="parent|sub|is|has|type|awarding|funding",
    ),
    "supplier_uei": Names(f"({_SUPPLIER}_)?uei", "uei$|unique_entity_id$", unless="parent|sub"),
    "supplier_cage": Names(f"({_SUPPLIER}_)?cage(_code)?"),
    "supplier_parent_name": Names(f"{_SUPPLIER}_parent_name|parent_{_SUPPLIER}_name", f"parent_(.*{_FIRM}_)?name$"),
    "supplier_parent_uei": Names(f"({_SUPPLIER}_)?parent_uei"),
    "agency": Names("agency|awarding_agency_name", "^((awarding|contracting)_agency|agency_name)$"),
    "agency_id": Names("agency_id|awarding_agency_code", "^agency_code$"),
    "end_date": Names("end_date|(period_of_)?performance_current_end_date", f"^(current|{_AWARD})_end_date$"),
    "url": Names("url|usaspending_(permalink|url)|source_url", "^(link|permalink|award_(url|link))$"),
    "modified": Names(
        "modified|last_modified(_date)?", "^(last_updated|modified|updated|latest_modification)_(at|on|date)$"
    ),
}
KEY_PART = Names("", f"piid|fain|idv|(id|key|{_NUMBER})$", unless=_ANOTHERS)  # the second column of a key
DUNS = Names(f"({_SUPPLIER}_)?duns(_number)?")
BOOKKEEPING = Names(
    "(first|last)_seen(_at)?",
    f"{_FETCH}_(at|on|{_MOMENT})|{_MOMENT}_{_FETCH}|^(last_)?{_FETCH}$",
    f"^((pdf|source)_)?(page|row)(_({_NUMBER}|index))?$",
)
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
EDITION = "edition|(target|release|edition|snapshot|data)_(date|day)|as_of(_date)?"
LIKELY_EDITION = "date|day|tag|release|version"
GENERATED_AT = "(generated|created|built|published|produced)(_(at|on|time|utc))?"
WINDOW_START = "start(_date)?|from|since|begin"
WINDOW_END = "end(_date)?|to|until|through"
DATASET = "dataset(_(id|name))?"
HEALTH = "health(_status)?|healthy|status"
HEALTHY = "ok|healthy|good|green|pass(ed)?|success(ful)?|complete(d)?|true"
SCHEMA_VERSION = "(schema|format)_version"
ROW_COUNT = "count|rows|records|total|awards"
SIZE = "bytes|size|length"
