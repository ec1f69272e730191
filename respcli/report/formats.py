"""Numbers as a reader would write them. A missing value becomes an empty string."""

from collections.abc import Callable
from functools import wraps
from inspect import isfunction
from math import floor, isfinite
from typing import Any


def _blank_if_missing(write: Callable[..., str]) -> Callable[..., str]:
    @wraps(write)
    def checked(value: float | None, *arguments: Any) -> str:
        if value is None or not isfinite(value):
            return ""
        return write(value, *arguments).replace("-", "−")

    return checked


@_blank_if_missing
def number(value: float, digits: int = 2) -> str:
    """Return "1,234.50", and never "-0.00"."""
    return f"{value:z,.{digits}f}"


def whole(value: float | None) -> str:
    """Return "1,234"."""
    return number(value, 0)


@_blank_if_missing
def percent(share: float, digits: int = 0) -> str:
    """Return "74%" for 0.74. Halves round up, as in a spreadsheet; only all is 100%, none 0%."""
    while digits < 4 and 1e-6 < share < 1 - 1e-9 and round(share + 1e-12, digits + 2) in (0, 1):
        digits += 1
    return f"{share + 1e-12:z.{digits}%}"


@_blank_if_missing
def mark(share: float, target: float = 0) -> str:
    """Return "80%", "66.7%" or "79.96%": never rounded up to a whole percent or the target."""
    exact = round(100 * share, 7)
    shown = round(exact + 1e-9, 1)
    if exact < shown and (shown.is_integer() or exact < round(100 * target, 7) <= shown):
        shown = floor(round(100 * exact, 5)) / 100
    return f"{shown:z,g}%"


@_blank_if_missing
def points(value: float) -> str:
    """Return "16" or "9.47"."""
    return f"{value:z,.2f}".rstrip("0").removesuffix(".")


@_blank_if_missing
def signed(share: float) -> str:
    """Return "+2.5" for 0.025: a difference in percentage points."""
    return f"{100 * share:+z.1f}"


@_blank_if_missing
def significant(value: float, figures: int = 3) -> str:
    """Return "0.00612" or "1,230", whatever the size of the unit."""
    return f"{float(f'{value:.{figures}g}'):z,.12g}"


@_blank_if_missing
def ratio(value: float) -> str:
    """Return a ratio to about three figures; a separated fit can give astronomical ones."""
    if not 0.001 <= value < 1000:
        return "< 0.001" if value < 1 else "> 1,000"
    return number(value, 3 if value < 0.1 else 2 if value < 10 else 1)


@_blank_if_missing
def duration(seconds: float) -> str:
    """Return "45 s", "2.5 min" or "3.2 h", in one piece on a line."""
    if seconds < 100:
        return f"{seconds:.{1 if seconds < 10 else 0}f}\u00a0s"
    return f"{seconds / 60:.1f}\u00a0min" if seconds < 6000 else f"{seconds / 3600:,.1f}\u00a0h"


@_blank_if_missing
def probability(value: float) -> str:
    """Return a p-value; digits beyond the sixth would claim more than any model knows."""
    if value < 1e-6:
        return "<\u00a00.000001"
    return f"{value:.2f}" if value >= 0.1 else f"{value:.2g}" if value >= 1e-4 else f"{value:.6f}"


def interval(lower: str, upper: str) -> str:
    """Join two formatted limits."""
    return f"{lower} to {upper}" if lower and upper else ""


def chance(share: float | None) -> str:
    """Return an estimated chance, never as 0% or 100%."""
    if share is None or 0.01 <= share <= 0.99:
        return percent(share)
    return "under 1%" if share < 0.5 else "over 99%"


def yes(value: bool | None) -> str:
    """Return "yes" for what is true, and nothing otherwise."""
    return "yes" if value else ""


def unless_zero(write: Callable[[Any], str]) -> Callable[[Any], str]:
    """Return a format that leaves zero blank."""
    return lambda value: write(value or None)


def between(write: Callable[[Any], str]) -> Callable[[Any, Any], str]:
    """Return a format of two limits, such as "3 s to 9 s"."""
    return lambda lower, upper: interval(write(lower), write(upper))


#: What templates can use, as filters and by name: every function above.
FORMATS = {n: f for n, f in vars().items() if isfunction(f) and f.__module__ == __name__}
