"""Which responses a calibration can learn from."""

import logging

import polars as pl

from respcli.errors import InputError
from respcli.exam.sittings import Sittings, number_sittings, reached
from respcli.tables.ids import natural_order
from respcli.tables.responses import present
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: This many equal times, and no other, are an item's timer and not the candidates' pace.
TIMER_RESPONSES = 5


def usable(responses: pl.DataFrame, correct_at: float | None = None) -> tuple[Sittings, pl.Series]:
    """Return the responses of a conformed table that have a score or a time, and the item ids."""
    known = present(responses, "score", "time")
    rows = reached(responses).select("person", "item", *present(responses, "assessment"), *known)
    rows = _without_timers(rows).filter(pl.any_horizontal(pl.col(known).is_not_null()))
    if left_out := responses.height - rows.height:
        log.info("%s left out: not reached, or with no score and no time.", count(left_out, "row"))
    rows = number_sittings(rows)
    if (rows.group_by("sitting").agg(pl.col("time").count())["time"] >= 2).sum() < 2:
        raise InputError(
            "fewer than 2 persons have times for 2 or more items, so speed cannot be told from "
            'an item\'s time intensity. Check the export and its "time" column.'
        )
    items = natural_order(rows["item"])
    return Sittings.of(rows, items, correct_at), items


def _without_timers(rows: pl.DataFrame) -> pl.DataFrame:
    time = pl.col("time")
    items = rows.group_by("item").agg(
        timer=(time.min() == time.max()) & (time.count() >= TIMER_RESPONSES)
    )
    timers = natural_order(items.filter("timer")["item"]).to_list()
    if not timers:
        return rows
    log.warning(
        "Times left out for %s on which everyone took the same time: %s.",
        count(len(timers), "item"),
        listing(timers),
    )
    return rows.with_columns(time=pl.when(~pl.col("item").is_in(timers)).then(time))
