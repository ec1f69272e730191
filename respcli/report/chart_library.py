"""The script that draws a page's charts: Vega, Vega-Lite and Vega-Embed in one."""

from contextlib import suppress
from functools import cache

import vl_convert

from respcli.cache import cache_directory
from respcli.errors import RespcliError
from respcli.tables.files import Outputs


@cache
def chart_library() -> str:
    """Return the script. Bundling it takes a second or two, so the cache keeps it."""
    folder = cache_directory()
    kept = folder and folder / f"charts-{vl_convert.__version__}.js"  # type: ignore[attr-defined]
    if kept and kept.is_file():
        return kept.read_bytes().decode()
    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    if kept:
        with suppress(RespcliError), Outputs() as outputs:
            outputs.add(kept, script.encode())
    return script
