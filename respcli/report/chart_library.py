"""The script that draws a page's charts: Vega, Vega-Lite and Vega-Embed in one."""

import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from respcli.settings import threads

_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"
_ahead: Future[bytes] | None = None


def start_bundling() -> None:
    """Make the script in another process while this one works; it holds Python's lock a second."""
    global _ahead
    if threads() == 1:
        return
    command = [sys.executable, "-P", "-c", _BUNDLE]
    quiet = subprocess.DEVNULL
    _ahead = ThreadPoolExecutor(1).submit(
        subprocess.check_output, command, stdin=quiet, stderr=quiet
    )


@cache
def chart_library() -> str:
    """Return the script."""
    if _ahead:
        return _ahead.result().decode()
    import vl_convert

    return vl_convert.javascript_bundle()  # type: ignore[call-arg]
