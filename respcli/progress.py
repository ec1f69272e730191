"""A sign of life during long work, for a person at a terminal and nobody else."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

_terminal: TextIO | None = None
_drawing = threading.Lock()


def draw_on(terminal: TextIO | None) -> None:
    """Let `working` draw. Only the command line calls this; the library alone stays silent."""
    global _terminal
    _terminal = terminal


def is_showing() -> bool:
    """Tell whether a spinner stands on the terminal's last line."""
    return _drawing.locked()


@contextmanager
def working(label: str) -> Iterator[None]:
    """Show a spinner and `label` while the block runs, and erase them afterwards."""
    # A second spinner, nested or from another thread, would fight for the same line.
    if _terminal is None or not _drawing.acquire(blocking=False):
        yield
        return
    try:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        with Live(
            Spinner("line", Text(label)),
            console=Console(file=_terminal),
            refresh_per_second=8,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ):
            yield
    finally:
        _drawing.release()
