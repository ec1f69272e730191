"""Silencing the messages of stages that run many times, or holding them back for their turn."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_thread = threading.local()


@contextmanager
def muted(below: int = logging.ERROR) -> Iterator[None]:
    """Drop the package's messages under this level while the block runs."""
    logger = logging.getLogger("respcli")
    level = logger.level
    logger.setLevel(max(below, level))
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def held() -> Iterator[list[logging.LogRecord]]:
    """Collect this thread's messages, of the loggers that have `unless_held` as a filter."""
    _thread.records = []
    try:
        yield _thread.records
    finally:
        del _thread.records


def unless_held(record: logging.LogRecord) -> bool:
    """Let a message pass, or keep it for the `held` block that this thread is in."""
    if holding := hasattr(_thread, "records"):
        _thread.records.append(record)
    return not holding
