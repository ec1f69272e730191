"""Summaries, warnings and errors on standard error, and nothing else there."""

import faulthandler
import json
import logging
import os
import sys
from datetime import UTC, datetime
from typing import TextIO

from respcli import progress
from respcli.wording import printable

_ERASE_LINE = "\r\x1b[2K"


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        erase = _ERASE_LINE if progress.is_showing() else ""
        return erase + prefix + printable(record.getMessage())


class _Json(logging.Formatter):
    def __init__(self, command: str | None) -> None:
        super().__init__()
        self.command = command

    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(
            {
                "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds"),
                "level": record.levelname.lower(),
                "command": self.command,
                "message": record.getMessage(),
            }
        )


_handler: logging.StreamHandler[TextIO] = logging.StreamHandler()


def tracebacks_wanted() -> bool:
    """Tell whether the environment asks for what a bug report needs."""
    return bool(os.environ.get("RESPCLI_TRACEBACK"))


def configure(command: str | None, quiet: bool = False, log_format: str = "text") -> None:
    """Send the package's log to standard error, one line a message."""
    _handler.setFormatter(_Json(command) if log_format == "json" else _Text())
    logger = logging.getLogger("respcli")
    logger.handlers = [_handler]
    logger.propagate = False
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    watched = _handler.stream is not None and _handler.stream.isatty()
    spinner = watched and not quiet and log_format == "text" and os.environ.get("TERM") != "dumb"
    progress.draw_on(_handler.stream if spinner else None)


def silence_libraries() -> None:
    """Keep standard error for the package's own messages.

    Libraries warn from Python, C++ and Rust, so the log moves to a copy of the descriptor
    and the original leads nowhere. A crash in native code is still reported.
    """
    if sys.stderr is None:
        return
    private = os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="backslashreplace")
    _handler.setStream(private)
    faulthandler.enable(private, all_threads=False)
    sys.stderr = open(os.devnull, "w", errors="ignore")  # noqa: SIM115
    if not tracebacks_wanted():
        os.dup2(sys.stderr.fileno(), 2)


def write_plain(text: str) -> None:
    """Write help or a traceback to standard error as it is."""
    print(text, file=_handler.stream or sys.stderr, flush=True)
