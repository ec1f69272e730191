"""Which responses a calibration can learn from."""

import logging
from typing import NamedTuple

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.audit.duplicates import original_items, original_persons
from respcli.exam.audit.sittings import Sittings, number_sittings, reached
from respcli.tables.ids import natural_order
from respcli.tables.responses import as_recorded, conform, present
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: This many equal times, and no other, are an item's timer and not the candidates' pace.
TIMER_RESPONSES = 5
_TIME = pl.col("time")


class Sample(NamedTuple):
    """Responses as arrays, with each record and item once, and the items' ids in their order."""

    data: Sittings
    ids: pl.Series
    #: The items left out as duplicates: ``item``, ``duplicate_of`` and ``n``.
    copies: pl.DataFrame
    duplicate_records: int


def usable(responses: pl.DataFrame) -> pl.DataFrame:
    """Return the conformed rows that were reached and have a score or a recorded time."""
    responses = conform(as_recorded(responses))
    if not (measures := present(responses, "score", "time")):
        raise InputError(
            'a calibration needs a "score" or a "time" column with values; the table has '
            f"{listing(responses.columns, 12)}. Name them with `respcli ingest --col`."
        )
    rows = _without_timers(reached(responses)) if "time" in measures else reached(responses)
    rows = rows.filter(pl.any_horizontal(pl.col(measures).is_not_null()))
    if left_out := responses.height - rows.height:
        log.info("%s left out: not reached, or with no score and no time.", count(left_out, "row"))
    name = "time" if present(rows, "time") else measures[0]
    varied = pl.col(name).min() < pl.col(name).max()
    if number_sittings(rows).group_by("sitting").agg(varied)[name].sum() < 2:
        raise InputError(
            f"fewer than 2 persons have different {name}s for different items, and the model needs "
            f'the {name} on each item. Check the export and its "{name}" column.'
        )
    return rows


def indexed(rows: pl.DataFrame) -> Sample:
    """Index usable rows, with a score right at full credit, and leave out what is there twice."""
    names = present(rows, "person", "assessment", "item", "score", "time", "answer")
    ids = natural_order(rows["item"])
    data = Sittings.of(number_sittings(rows.select(names)), ids)
    repeated = _repeated_records(data)
    if repeated.any():
        data = Sittings.of(data.rows.filter(~data.spread(repeated)), ids)
    sizes = np.bincount(data.item, minlength=len(ids))
    copies = pl.DataFrame({"item": ids, "duplicate_of": ids[original_items(data)], "n": sizes})
    copies = copies.filter(pl.col("item") != pl.col("duplicate_of"))
    if copies.height:
        log.warning(
            "%s with the same responses as another, and so given its values: %s.",
            count(copies.height, "item"),
            listing([f"{copy} (as {original})" for copy, original, _ in copies.rows()]),
        )
    if copies.height or not sizes.all():
        rows = data.rows.join(copies, on="item", how="anti", maintain_order="left")
        ids = natural_order(rows["item"])
        data = Sittings.of(rows, ids)
    return Sample(data, ids, copies, int(repeated.sum()))


def _repeated_records(data: Sittings) -> np.ndarray:
    original = original_persons(data)
    repeated = original != np.arange(data.n_persons)
    if repeated.any():
        persons = data.rows["person"][data.bounds[:-1]]
        pairs = zip(persons.filter(repeated), persons[original[repeated]], strict=True)
        log.warning(
            "%s left out for having another record's times throughout: %s.",
            count(int(repeated.sum()), "duplicate record"),
            listing([f"{copy} (as {source})" for copy, source in pairs]),
        )
    return repeated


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
