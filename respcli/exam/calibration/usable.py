"""Which responses a calibration can learn from."""

import logging

import polars as pl

from respcli.errors import InputError
from respcli.exam.sittings import Sittings, number_sittings, reached
from respcli.tables.ids import natural_order
from respcli.tables.responses import as_recorded, conform, correct, present
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: This many equal times, and no other, are an item's timer and not the candidates' pace.
TIMER_RESPONSES = 5
_TIME = pl.col("time")


def usable(responses: pl.DataFrame) -> pl.DataFrame:
    """Return the conformed rows that were reached and have a score or a recorded time."""
    responses = conform(as_recorded(responses), needs=("time",))
    known = pl.col(present(responses, "score", "time")).is_not_null()
    rows = _without_timers(reached(responses)).filter(pl.any_horizontal(known))
    if left_out := responses.height - rows.height:
        log.info("%s left out: not reached, or with no score and no time.", count(left_out, "row"))
    varied = number_sittings(rows).group_by("sitting").agg(varied=_TIME.min() < _TIME.max())
    if varied["varied"].sum() < 2:
        raise InputError(
            "fewer than 2 persons have different times for different items, and the model needs "
            'the time spent on each item. Check the export and its "time" column.'
        )
    return rows


def indexed(rows: pl.DataFrame, correct_at: float | None = None) -> tuple[Sittings, pl.Series]:
    """Return usable rows as arrays, and the item ids in the order of their indices."""
    rows = rows.select(present(rows, "person", "assessment", "item", "score", "time"))
    items = natural_order(rows["item"])
    if present(rows, "score"):
        correct(rows["score"], correct_at)
    data = Sittings.of(number_sittings(rows), items, correct_at)
    if not data.scored.any():
        log.info("The table has no scores, so only the time model is fitted.")
    elif data.correct.sum() in (0, data.scored.sum()):
        log.warning("every score is the same, so only the time model is fitted.")
        data = Sittings.of(data.rows.drop("score"), items, None)
    return data, items


def _without_timers(rows: pl.DataFrame) -> pl.DataFrame:
    items = rows.group_by("item").agg(
        timer=(_TIME.min() == _TIME.max()) & (_TIME.count() >= TIMER_RESPONSES)
    )
    timers = natural_order(items.filter("timer")["item"]).to_list()
    if not timers:
        return rows
    log.warning(
        "times left out for %s on which everyone took the same time: %s.",
        count(len(timers), "item"),
        listing(timers),
    )
    return rows.with_columns(time=pl.when(~pl.col("item").is_in(timers)).then(_TIME))
