"""From visits to responses: the step that event logs and the platform readers share."""

import logging

import polars as pl

from respcli.errors import InputError
from respcli.ingest.rows import HIDDEN, sitting
from respcli.ingest.stamps import in_seconds
from respcli.wording import count

log = logging.getLogger(__name__)

#: Stamps count from the start of each sitting if first visits typically end this soon, or
#: sooner than the sitting goes on afterwards.
_FIRST_VISIT_SECONDS = 3600


def to_responses(visits: pl.DataFrame, min_visit: float) -> pl.DataFrame:
    """Return one row for each sitting and item, from one row a visit stamped on leaving.

    A visit lasts its ``time`` if that is given, and otherwise from the stamp before it. A row
    without an item only marks a moment, such as the start. An item's time is the sum of its
    visits, and is unknown if one of them has an unknown length or shares its stamp with
    another item. Every other column takes its last value. ``order`` ranks the first visits
    that last ``min_visit`` seconds.
    """
    steps = _in_sequence(visits)
    steps = _with_lengths(steps, visits, min_visit).filter(pl.col("item").is_not_null())
    real = pl.col("length").is_null() | (pl.col("length") >= min_visit)
    steps = steps.with_columns(response=pl.struct("sitting", "item").rank("dense"))
    totals = (
        steps.group_by("response")
        .agg(
            # Whole microseconds add up to the same total in any order.
            microseconds=(pl.col("own") * 1e6).round().cast(pl.Int64, strict=False).sum(),
            unknown=pl.col("own").has_nulls(),
            order=pl.when(real).then("moment").min(),
        )
        .sort("response")
    )
    if flicked := totals["order"].null_count():
        log.info("%s had no visit of --min-visit, so no order.", count(flicked, "response"))
    carried = visits.select(n for n in visits.columns if n not in ("time", "order", "start"))
    return pl.DataFrame([_last_values(column, steps) for column in carried]).with_columns(
        totals.select(
            "order", time=pl.when(~pl.col("unknown")).then(pl.col("microseconds") / 1e6)
        ).get_columns()
    )


def varies_within_responses(visits: pl.DataFrame, name: str) -> bool:
    """Whether a column describes single visits, and not a whole response."""
    keys = visits.select(*sitting(visits), "item")
    return keys.with_columns(visits[name].alias(HIDDEN)).n_unique() > keys.n_unique()


def _in_sequence(visits: pl.DataFrame) -> pl.DataFrame:
    """Return the visits' row numbers in the order they happened, sharing a ``moment`` if tied."""
    steps = visits.select(
        "item",
        row=pl.int_range(pl.len(), dtype=pl.UInt32),
        sitting=pl.struct(sitting(visits)).rank("dense"),
        number=pl.col("order") if "order" in visits.columns else 0,
        stamp=in_seconds(visits["timestamp"]) if "timestamp" in visits.columns else 0.0,
    )
    # Elapsed time is never negative: the clock was set back, so such visits came later.
    steps = steps.with_columns(reset=pl.col("stamp") < 0)
    when = ["sitting", "number", "reset", "stamp"]
    if steps.select(*when, "item").is_duplicated().any():
        # The values, not the row order, settle which of two simultaneous rows is the last.
        values = [visits[name] for name in sorted(visits.columns) if not name.startswith(HIDDEN)]
        steps = steps.sort(*when, "item", *(each for each in values if not each.dtype.is_nested()))
    else:
        steps = steps.sort(*when, "item")
    return steps.with_columns(moment=pl.struct(when).rle_id())


def _with_lengths(steps: pl.DataFrame, visits: pl.DataFrame, min_visit: float) -> pl.DataFrame:
    """Add each visit's ``length``, and the seconds of it that are the item's ``own``."""
    if "time" in visits.columns:
        length = pl.lit(visits["time"].gather(steps["row"]))
        steps = steps.with_columns(length=pl.when(length >= 0).then(length))
        return steps.with_columns(own="length")
    opens = pl.col("sitting").is_first_distinct()
    before = pl.when(opens).then(_starts(steps, visits)).otherwise(pl.col("stamp").shift())
    gap = pl.col("stamp") - before
    steps = steps.with_columns(gap=pl.when(gap >= 0).then(gap)).with_columns(
        length=pl.col("gap").first().over("moment"),
        shared=(pl.col("item").first() != pl.col("item").last()).over("moment"),
    )
    if unknown := steps.filter(opens & pl.col("item").is_not_null())["gap"].null_count():
        log.warning(
            "The first visit of %s has no start, so that item has no time. Export the start of "
            "each sitting, and name it with --col start=NAME.",
            count(unknown, "sitting"),
        )
    unshared = pl.col("shared").not_().fill_null(False)
    if shared := steps.filter("shared", pl.col("length") >= min_visit).height:
        log.warning(
            "%s share a stamp with another item, so those items have no time of their own. "
            "Show one item a page, or export the length of each visit.",
            count(shared, "visit"),
        )
    brief = pl.when(pl.col("length") < min_visit).then(0.0)
    return _mistrust_resets(
        steps.with_columns(
            own=pl.when(unshared | pl.col("shared").is_null()).then("gap").otherwise(brief)
        )
    )


def _starts(steps: pl.DataFrame, visits: pl.DataFrame) -> pl.Expr:
    """Return when each row's sitting began, or null where the log does not say."""
    if "start" in visits.columns:
        if visits["start"].dtype != visits["timestamp"].dtype and visits["start"].count():
            raise InputError("the start and the time stamps must both be dates or both numbers.")
        starts = steps.select("sitting", start=in_seconds(visits["start"]).gather(steps["row"]))
        return pl.lit(starts.select(pl.col("start").min().over("sitting")).to_series())
    stamp = pl.col("stamp")
    spans = steps.group_by("sitting").agg(first=stamp.first(), span=stamp.max() - stamp.first())
    elapsed = pl.col("first").median() <= pl.col("span").median().clip(_FIRST_VISIT_SECONDS)
    return pl.lit(0.0 if spans.select(elapsed).item() else None, pl.Float64)


def _mistrust_resets(steps: pl.DataFrame) -> pl.DataFrame:
    """Forget the times and order of a sitting whose reset clock may have run past zero again."""
    if not steps["reset"].any():
        return steps
    log.warning(
        "%s have negative stamps. A clock was set back, so those visits are taken to come last, "
        "and times that cannot be told are left missing.",
        count(steps.filter("reset")["sitting"].n_unique(), "sitting"),
    )
    nearest = pl.when("reset").then("stamp").max()
    tangled = (-nearest < pl.col("gap").max()).over("sitting").fill_null(False)
    return steps.with_columns(pl.when(~tangled).then(pl.col("own", "moment")).name.keep())


def _last_values(column: pl.Series, steps: pl.DataFrame) -> pl.Series:
    """Return a column's last known value for each response."""
    rows = steps.select("response", "row")
    if column.has_nulls():
        known = column.is_not_null().gather(steps["row"])
        rows = rows.with_columns(row=pl.when(known).then("row"))
    last = rows.group_by("response").agg(pl.col("row").last(ignore_nulls=True)).sort("response")
    return column.gather(last["row"])
