"""The choices of `ingest` that change results, kept so that reports can show them."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger(__name__)

_listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=lambda _: None)


def note(sentence: str, advice: str = "", level: int = logging.WARNING) -> None:
    """Log a choice, and pass it on without the advice.

    The sentence is stored with the table, so it must name no person and no file.
    """
    log.log(level, "%s", f"{sentence} {advice}".rstrip())
    _listener.get()(sentence)


def tell(sentence: str, advice: str = "") -> None:
    """Note a choice that is routine, and so no warning."""
    note(sentence, advice, logging.INFO)


def some(values: Iterable[object]) -> str:
    """Return values for a stored sentence, whose reader cannot look up "and 7 more"."""
    texts = [str(value) for value in values]
    return ", ".join(texts) if len(texts) <= 12 else f"{', '.join(texts[:5])}, among others"


@contextmanager
def passed_to(listener: Callable[[str], None]) -> Iterator[None]:
    """Show the listener each choice that is noted meanwhile."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
