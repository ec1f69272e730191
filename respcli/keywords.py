"""Rewording a message about the command line's options for a caller in Python."""

import json
import re
from collections.abc import Collection

_NUMBER = r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?"
_OPTION = r"(?<![\w/.=-])(?:--|-(?=m ))(?P<name>[a-z]+(?:-[a-z]+)*)(?![\w-]|\.\w)"
#: In a sentence, only a number, a quotation, a pair or a placeholder is plainly a value.
_PLAIN = rf"""\"[^"]*"|'[^']*'|\w+=[^\s,;`]*[\w}}]|(?:{_NUMBER}|[A-Z]{{2,}})(?!\w|,\d)"""
_VALUE = rf"(?: (?P<value>{_PLAIN}))?"
_PARTS = re.compile(
    rf'"[^"]*"|`(?:respcli )?(?P<command>[a-z][\w -]*?) (?P<rest>--[^`]*)`|{_OPTION}{_VALUE}'
)
_IN_COMMAND = re.compile(rf"{_OPTION}(?: (?!--)(?P<value>'[^']*'|\S+))?")


def as_keywords(message: str, known: Collection[str]) -> str:
    """Turn ``--min-ess 0`` into ``min_ess=0``, leaving what is quoted from the data alone.

    ``known`` holds the keywords of the functions called; a repeatable option's is a plural.
    """

    def keyword(found: re.Match[str]) -> str:
        name = found["name"].replace("-", "_")
        return f"{name}s" if name not in known and f"{name}s" in known else name

    def reworded(found: re.Match[str]) -> str:
        if found["command"]:
            options = _IN_COMMAND.finditer(found["rest"])
            given = ", ".join(f"{keyword(each)}={_literal(each['value'])}" for each in options)
            return f"`{re.sub('[ -]', '_', found['command'])}({given})`"
        if not found["name"]:
            return found[0]
        value = found["value"]
        if value:
            return f"{keyword(found)}={_literal(value)}"
        return keyword(found) if message.endswith("`", 0, found.start()) else f"`{keyword(found)}`"

    return _PARTS.sub(reworded, message)


def _literal(word: str | None) -> str:
    if word is None:
        return "True"
    if word.startswith('"') or re.fullmatch(_NUMBER, word):
        return word
    role, equals, value = word.strip("'").partition("=")
    return json.dumps({role: value} if equals else role, ensure_ascii=False)
