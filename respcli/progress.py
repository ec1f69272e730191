"""A sign of life during long work, for a person at a terminal and nobody else."""

from collections.abc import Iterator
from contextlib import contextmanager

_enabled = False


def enable(on: bool) -> None:
    """Let `working` draw. Only the command line calls this; the library alone stays silent."""
    global _enabled
    _enabled = on


@contextmanager
def working(label: str) -> Iterator[None]:
    """Show a spinner and `label` on stderr while the block runs, and erase them afterwards."""
    if not _enabled:
        yield
        return

    from rich.console import Console
    from rich.text import Text

    # A spinner inside another would fight it for the same line.
    enable(False)
    try:
        with Console(stderr=True).status(Text(label)):
            yield
    finally:
        enable(True)
