"""The library's errors in the command's words: keywords become options, and calls become command lines."""

import re
import shlex

from ledger.errors import Call, LedgerError

# Where the verb has another name.
_COMMANDS = {"correct_feed": "feed correct", "show_feed": "feed show", "load_transactions": "transactions"}
_OPTIONS = {"columns": "--column", "start": "--from"}  # where the keyword has another name
_KEYWORD = re.compile(r"`([a-z_]+)=([^`]*)`")


def error_text(error: LedgerError) -> str:
    return error.text(worded, command_line)


def worded(sentence: str) -> str:
    """`since=` becomes --since, `edition=E` becomes --edition E, and `correct_feed` becomes `feed correct`."""
    for verb, command in _COMMANDS.items():
        sentence = sentence.replace(f"`{verb}`", f"`{command}`")
    return _KEYWORD.sub(lambda match: f"{_option(match[1])} {match[2]}".rstrip(), sentence)


def command_line(call: Call) -> str:
    words = ["award-ledger", *_COMMANDS.get(call.verb, call.verb).split()]
    words += [call.ledger, *call.arguments] if call.ledger else call.arguments
    for name, value in call.given.items():
        words += [_option(name), value] if isinstance(value, str) else [_option(name)]
    return shlex.join(words)


def _option(keyword: str) -> str:
    return _OPTIONS.get(keyword, f"--{keyword.replace('_', '-')}")
