"""Stopping at times that are probably in another unit, or are codes for missing."""

import logging
import re

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean.rows import Rows
from respcli.ingest.options import Options

log = logging.getLogger(__name__)

#: ``--na time=none`` says that no time is a code.
NO_CODE = "none"
_CODES = sorted(
    {10**digits - below for digits in range(3, 11) for below in range(6)} | {99, 888, 8888}
)
_UNIT_IN_NAME = {
    "log-s": r"log|ln",
    "ms": r"ms|msec|millis|milliseconds",
    "min": r"min|mins|minutes",
}
_LONGEST_MEDIAN = 1800
_LARGEST_LOG = 12


def check_times(rows: Rows, options: Options) -> None:
    """Refuse a pile of times at a likely code, and times in a likely wrong unit."""
    if "time" not in rows.frame.columns:
        return
    label = rows.labels.get("time") or rows.labels.get("timestamp", "time")
    seconds = rows.frame["time"].drop_nulls()
    if seconds.is_empty():
        return
    if NO_CODE not in options.na.get("time", ()) and "time" in rows.labels:
        _check_codes(seconds, label, options)
    if options.time_unit == "log-s" and (seconds > 1e7).sum() > len(seconds) / 100:
        raise InputError(
            f'column "{label}" is too large for log seconds. Leave out --time-unit log-s, or '
            "mark a missing code with --na time=VALUE."
        )
    if options.time_unit is None and (doubt := _likely_unit(seconds, label)):
        raise InputError(
            f'column "{label}" does not look like seconds: {doubt[1]}. Give --time-unit '
            f"{doubt[0]}, or another unit; --time-unit s confirms seconds."
        )


def drop_sitting_totals(frame: pl.DataFrame) -> pl.DataFrame:
    """Forget times that never vary within a person: they are the whole test's, not an item's."""
    if "time" not in frame.columns:
        return frame
    time = pl.col("time")
    spread = frame.group_by("person").agg(n=time.count(), low=time.min(), high=time.max())
    spread = spread.filter(pl.col("n") > 2)
    if spread["low"].n_unique() > 2 and spread["low"].equals(spread["high"]):
        log.warning(
            'The time never varies within a person, so it is a total, kept as "total_time". '
            "Export the time spent on each item."
        )
        return frame.with_columns(total_time=time).drop("time")
    return frame


def _check_codes(seconds: pl.Series, label: str, options: Options) -> None:
    """Refuse a code such as 9999 that is far more common than any time near it."""
    if options.time_unit == "log-s":
        written = seconds.log().round(6)
    else:
        written = (seconds * {"ms": 1000, "min": 1 / 60}.get(options.time_unit or "s", 1)).round(6)
    codes = written.filter(written.is_in([float(code) for code in _CODES]))
    for code, piled in sorted(codes.value_counts().rows(), reverse=True):
        if piled < 3:
            continue
        near = written.filter(written.is_between(code / 2, code * 2) & (written != code))
        if piled > 5 * max(near.unique_counts(), default=0) and piled > len(near) / 100:
            raise InputError(
                f'column "{label}" has {piled:,} times of exactly {code:.0f}, which looks like a '
                f"code for missing. Give --na time={code:.0f}, or --na time={NO_CODE} if they "
                "are real."
            )


def _likely_unit(seconds: pl.Series, label: str) -> tuple[str, str] | None:
    """Return another unit that the times seem to be in, and why."""
    words = re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).lower())
    for unit, names in _UNIT_IN_NAME.items():
        if any(re.fullmatch(names, word) for word in words):
            return unit, "its name says otherwise"
    median, largest = seconds.to_frame().select(m=pl.all().median(), x=pl.all().max()).row(0)
    if median > _LONGEST_MEDIAN:
        return "ms", f"the median time would be {median / 60:,.0f} minutes"
    # A few short times could be real, unless they have a logarithm's many decimals.
    decimals = 0 if len(seconds) >= 30 else 2
    fractional = (seconds != seconds.round(decimals)).sum() > len(seconds) / 2
    negative = (seconds < 0).sum() > len(seconds) / 50
    if largest < _LARGEST_LOG and fractional and (negative or median > 1):
        return "log-s", f"no time is above {largest:.3g}, as with logarithms"
    return None
