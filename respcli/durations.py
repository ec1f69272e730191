"""Durations given as options, such as ``20m``."""

import re

from respcli.errors import InputError

_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d+\.?\d*|\.\d+)\s*(ms|sec|s|min|m|h|d)\s*")


def parse_duration(text: str, option: str) -> float:
    """Return the seconds in ``90s``, ``20m`` or ``1h30m``.

    A bare number other than 0 is refused: ``--cutoff 20`` could be seconds or minutes.
    """
    cleaned = text.strip().lower()
    if cleaned == "0":
        return 0.0
    if not cleaned or _PART.sub("", cleaned):
        raise InputError(f'{option} "{text}" is not a duration. Give a unit: 90s, 20m or 1h30m.')
    return sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(cleaned))
