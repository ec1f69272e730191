"""Stopping at times that are probably in another unit, are totals, or are codes for missing."""

import logging
import re

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean import numbers
from respcli.ingest.clean.rows import Rows, existing, sitting
from respcli.ingest.clean.working import FILE
from respcli.ingest.options import Options, TimeUnit

log = logging.getLogger(__name__)

#: ``--na time=none`` says that no time is a code.
NO_CODE = "none"
_CODES = sorted(
    {10**digits - below for digits in range(3, 11) for below in range(6)} | {99, 888, 8888}
)
_MILLISECONDS = {"ms", "msec", "millis", "milliseconds"}
_SECONDS = {"s", "sec", "secs", "seconds"}
_LOGARITHMS = {"log", "ln", "logrt", "logtime"}
_MINUTES = {"min", "mins", "minutes"}
#: Hardly any test takes half an hour an item.
_LONGEST_MEDIAN = 1800
#: People need about 150 ms to react, so milliseconds have that floor. Slow items in seconds
#: still get a few quick responses, and their sittings fit into a working day.
_REACTION_MS, _LEAST_MEDIAN_MS, _LONGEST_SITTING = 150, 250, 8 * 3600
#: Nobody responds so fast; as a fraction of a day, this is over an hour.
_SHORTEST_MEDIAN = 0.05
#: The logarithms of two days in seconds, and of 0.15 s and two hours in milliseconds.
_LARGEST_LOG, _LOG_MS_RANGE = 12, (5, 16)
#: No item takes four hours, whatever unit was given.
_IMPOSSIBLE_MEDIAN = 4 * 3600
#: Fewer times than this show no floor and no shape.
_ENOUGH_TIMES = 10
#: Files whose median times are so far apart have different units. A file of few times may be
#: one rapid guesser's, so it must be nearer to the 1,000 of milliseconds than the 60 of minutes.
_APART, _APART_IF_FEW, _FEW_TIMES = 30, 200, 200
#: So many repeats of a time within sittings, and never another time, are not chance.
_ENOUGH_REPEATS = 6


def check_times(rows: Rows, written: pl.Series, options: Options) -> None:
    """Refuse a pile of times at a likely code, and times in a likely wrong unit.

    ``written`` is the column that the times came from, as the source has it.
    """
    if "time" not in rows.frame.columns or not rows.frame["time"].count():
        return
    label = rows.labels.get("time") or rows.labels.get("timestamp", "time")
    seconds, unit = rows.frame["time"].drop_nulls(), options.time_unit
    if NO_CODE not in options.na.get("time", ()) and "time" in rows.labels:
        _check_codes(seconds, label, unit or "s")
    if unit in ("log-s", "log-ms"):
        _check_logarithms(seconds, label, unit)
    _check_parts_agree(rows.frame, confirmed=unit == "s")
    if unit is not None:
        return
    doubt = _likely_unit(rows.frame, label)
    if written.name == "time" and numbers.look_resaved(written):
        doubt = "m:ss", "its hours, minutes and 00 look like m:ss that a spreadsheet has rewritten"
    elif not doubt or numbers.state_their_unit(written):
        return
    raise InputError(
        f'column "{label}" does not look like seconds: {doubt[1]}. Give --time-unit '
        f"{doubt[0]}, or another unit; --time-unit s confirms that it is right as it stands."
    )


def without_sitting_totals(frame: pl.DataFrame) -> pl.DataFrame:
    """Set apart times that never vary within a sitting: they are the test's, not an item's."""
    if "time" not in frame.columns:
        return frame
    time, parts = pl.col("time"), existing(frame, FILE, "assessment")
    sittings = (
        frame.group_by(*existing(frame, FILE), *sitting(frame))
        .agg(repeats=time.count().cast(pl.Int64) - 1, low=time.min(), high=time.max())
        .filter(pl.col("repeats") > 0)
    )
    constant = (
        (pl.col("low") == pl.col("high")).all()
        & (pl.col("low").n_unique() > 1)
        & (pl.col("repeats").sum() >= _ENOUGH_REPEATS)
    )
    if (some := sittings.filter(constant | constant.over(parts or 0))).is_empty():
        return frame
    total = pl.struct(parts).is_in(some[parts].to_struct().implode(), nulls_equal=True)
    total = pl.lit(True) if some.height == sittings.height else total
    choices.note(
        'Times that never vary within a sitting are its total, and were kept as "total_time".',
        "Export the time spent on each item.",
    )
    frame = frame.with_columns(total_time=pl.when(total).then(time))
    frame = frame.with_columns(time=pl.when(~total).then(time))
    return frame if frame["time"].count() else frame.drop("time")


def _check_codes(seconds: pl.Series, label: str, unit: TimeUnit) -> None:
    """Refuse a code such as 9999 that is far more common than any time near it."""
    written = seconds / numbers.SECONDS_IN[unit]
    written = (written.log() if unit.startswith("log") else written).round(6)
    codes = written.filter(written.is_in([float(code) for code in _CODES]))
    for code, piled in sorted(codes.value_counts().filter(pl.col("count") > 2).rows())[::-1]:
        near = written.filter(written.is_between(code / 2, code * 2) & (written != code))
        if piled > 5 * max(near.unique_counts(), default=0) and piled > len(near) / 100:
            raise InputError(
                f'column "{label}" has {piled:,} times of exactly {code:.0f}, which looks like a '
                f"code for missing. Give --na time={code:.0f}, or --na time={NO_CODE} if they "
                "are real."
            )


def _check_logarithms(seconds: pl.Series, label: str, unit: TimeUnit) -> None:
    if (seconds > 1e7).sum() > len(seconds) / 100:
        raise InputError(
            f'column "{label}" is too large for logarithms. Leave out --time-unit {unit}, or '
            "mark a missing code with --na time=VALUE."
        )
    if unit == "log-s" and _quantile(seconds, 0.5) > _IMPOSSIBLE_MEDIAN:
        raise InputError(
            f'column "{label}" is too large for log seconds: the median time would be '
            f"{_quantile(seconds, 0.5) / 3600:,.0f} hours. Give --time-unit log-ms."
        )


def _check_parts_agree(frame: pl.DataFrame, confirmed: bool) -> None:
    """Compare the files, and the assessments, since files may have been stacked beforehand."""
    keys = [name for name in existing(frame, FILE, "assessment") if frame[name].n_unique() > 1]
    if not keys:
        return
    time = pl.col("time").filter(pl.col("time") > 0)
    name = pl.concat_str(keys, separator=", ", ignore_nulls=True)
    parts = frame.group_by(keys).agg(median=time.median(), n=time.count())
    parts = parts.select(name.alias("name"), "median", "n")
    for least, apart in ((_FEW_TIMES, _APART), (2, _APART_IF_FEW)):
        ranked = parts.filter(pl.col("n") >= least).sort("median", "name")
        if ranked.height and ranked["median"][-1] > apart * ranked["median"][0]:
            (quick, low, _), (slow, high, _) = ranked.row(0), ranked.row(-1)
            problem = f"the median time is {high / low:,.0f} times as long in {slow} as in {quick}"
            if confirmed:
                log.warning("Check the units: %s.", problem)
                return
            each = "file apart" if keys == [FILE] else "assessment apart, by --where,"
            raise InputError(
                f"{problem}, so their units differ. Ingest each {each} with its own --time-unit, "
                "then give the results to one `respcli ingest`; --time-unit s confirms that all "
                "are seconds."
            )


def _likely_unit(frame: pl.DataFrame, label: str) -> tuple[str, str] | None:
    """Return another unit that the times seem to be in, and why."""
    times = frame["time"].drop_nulls()
    words = set(re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).lower()))
    named = "its name says otherwise"
    if words & _LOGARITHMS or (_like_logarithms(times) and not words & _SECONDS):
        in_ms = words & _MILLISECONDS or _like_milliseconds(frame, times.exp())
        why = f"no time is above {_quantile(times, 1):.3g}, as with natural logarithms"
        return "log-ms" if in_ms else "log-s", why if _like_logarithms(times) else named
    if words & (_MILLISECONDS | _MINUTES):
        return "ms" if words & _MILLISECONDS else "min", named
    if _like_milliseconds(frame, times):
        return "ms", f"the median time would be {_quantile(times, 0.5) / 60:,.0f} minutes"
    if (times > 0).any() and _quantile(times.filter(times > 0), 0.5) < _SHORTEST_MEDIAN:
        return "day", "the times are as small as a spreadsheet's fractions of a day"
    return None


def _like_milliseconds(frame: pl.DataFrame, times: pl.Series) -> bool:
    median = _quantile(times, 0.5)
    if median <= _LEAST_MEDIAN_MS or len(times) < _ENOUGH_TIMES:
        return median > _LONGEST_MEDIAN
    items = len(times) / frame.select(sitting(frame)).n_unique()
    floored = _quantile(times.filter(times > 0), 0.05) >= _REACTION_MS
    return median > _LONGEST_MEDIAN or floored or median * items > _LONGEST_SITTING


def _like_logarithms(times: pl.Series) -> bool:
    least, largest = _LOG_MS_RANGE
    if (times >= largest).any():
        return False
    # A few short times could be real, unless they have a logarithm's many decimals.
    decimals = 0 if len(times) >= 3 * _ENOUGH_TIMES else 2
    if (times != times.round(decimals)).sum() <= len(times) / 2:
        return False
    if (times >= _LARGEST_LOG).any():
        return _quantile(times, 0.05) > least
    return (times < 0).sum() > len(times) / 50 or _quantile(times, 0.5) > 1


def _quantile(times: pl.Series, share: float) -> float:
    return times.to_frame().select(pl.all().quantile(share, "linear")).item()
