"""Silencing the summaries of stages that run many times inside a study."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def muted() -> Iterator[None]:
    """Drop the package's summaries and warnings while the block runs."""
    logger = logging.getLogger("respcli")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
