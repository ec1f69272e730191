"""Summaries, warnings and errors on standard error, one line each."""

import faulthandler
import json
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import TextIO

from respcli import progress
from respcli.errors import RespcliError
from respcli.wording import printable

_ERASE_LINE = "\r\x1b[2K"
#: A library that repeats itself in a loop must not bury the log.
_MOST_RELAYED = 20

log = logging.getLogger(__name__)


class _Line(logging.Formatter):
    as_json = False

    def format(self, record: logging.LogRecord) -> str:
        package, level = record.name.partition(".")[0], record.levelname.lower()
        text = record.getMessage() if package == "respcli" else f"{package}: {record.getMessage()}"
        if self.as_json:
            time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds")
            return json.dumps({"time": time, "level": level, "command": command, "message": text})
        prefix = f"{level}: " if record.levelno >= logging.WARNING else ""
        return (_ERASE_LINE if progress.is_showing() else "") + prefix + printable(text)


_handler: logging.StreamHandler[TextIO] = logging.StreamHandler()
#: As much of the command's name as has been read.
command: str | None = None


def tracebacks_wanted() -> bool:
    """Tell whether the environment asks for what a bug report needs."""
    return bool(os.environ.get("RESPCLI_TRACEBACK"))


def start() -> None:
    """Send the package's log to standard error, with the libraries' warnings and logs."""
    _handler.setFormatter(_Line())
    logging.getLogger().handlers = [_handler]
    warnings.showwarning = lambda message, category, *_: log.warning(
        "a library's %s: %s", category.__name__, " ".join(str(message).split())
    )


def configure(quiet: bool = False, log_format: str = "text") -> None:
    """Choose which messages are written, and how."""
    _Line.as_json = log_format == "json"
    logging.getLogger("respcli").setLevel(logging.WARNING if quiet else logging.INFO)
    watched = _handler.stream is not None and _handler.stream.isatty()
    spinner = watched and not quiet and log_format == "text" and os.environ.get("TERM") != "dumb"
    progress.draw_on(_handler.stream if spinner else None)


@contextmanager
def libraries_relayed() -> Iterator[None]:
    """Turn what libraries print, from Python, C++ or Rust, into warnings at the block's end.

    After a failure that respcli explains, such as a damaged file, their account is left out.
    """
    with ExitStack() as stack:
        printed = None
        if sys.stderr is not None and not tracebacks_wanted():
            with suppress(OSError):  # With no folder to hold it, their text passes as it is.
                printed = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
        if printed is None:
            yield
            return
        own = os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="backslashreplace")
        _handler.setStream(own)
        faulthandler.enable(own, all_threads=False)
        os.dup2(printed.fileno(), 2)
        try:
            yield
        except (RespcliError, KeyboardInterrupt):
            printed.truncate(0)
            raise
        finally:
            with suppress(OSError):
                sys.stderr.flush()
            os.dup2(own.fileno(), 2)
            printed.seek(0)
            for line in list(dict.fromkeys(filter(None, map(str.strip, printed))))[:_MOST_RELAYED]:
                log.warning("a library printed: %s", line)


def write_plain(text: str) -> None:
    """Write help or a traceback to standard error as it is."""
    print(text, file=_handler.stream or sys.stderr, flush=True)
