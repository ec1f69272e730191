"""Silencing the messages of stages that run many times."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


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
