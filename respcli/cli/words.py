"""A first look at the command line, for what must be known before it is parsed.

A usage error has to be written in the chosen log format, and the settings file has to be
read before the options that it gives defaults for.
"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

_SHARED_FLAGS = ("--quiet", "-q")
_SHARED_WITH_VALUE = ("--config", "--log-format", "--threads")


@dataclass(frozen=True)
class CommandLine:
    """The words to parse, with shared options moved behind the command's name."""

    words: list[str]
    command: str | None
    config: Path | None
    log_format: str | None


def split(words: list[str], commands: Collection[str]) -> CommandLine:
    """Find the command, the settings file and the log format among the words."""
    name: list[str] = []
    shared: list[str] = []
    rest = list(words)
    while rest and " ".join(name) not in commands:
        word = rest.pop(0)
        if word in _SHARED_WITH_VALUE and rest:
            shared += [word, rest.pop(0)]
        elif word in _SHARED_FLAGS or word.partition("=")[0] in _SHARED_WITH_VALUE:
            shared.append(word)
        else:
            name.append(word)
    command = " ".join(name) if " ".join(name) in commands else None
    config = _last_value(words, "--config")
    return CommandLine(
        words=[*name, *shared, *rest] if command else name,
        command=command,
        config=None if config is None else Path(config),
        log_format=_last_value(words, "--log-format"),
    )


def _last_value(words: list[str], option: str) -> str | None:
    value = None
    for word, following in zip(words, [*words[1:], None], strict=False):
        if word == "--":
            break
        if word == option:
            value = following
        elif word.startswith(f"{option}="):
            value = word.partition("=")[2]
    return value
