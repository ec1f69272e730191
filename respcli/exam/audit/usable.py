"""Which responses a calibration can learn from."""

import logging
from typing import NamedTuple

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.audit.sittings import Sittings, number_sittings
from respcli.exam.audit.uses import Audit, reached
from respcli.tables.ids import natural_order
from respcli.tables.responses import as_recorded, conform, present
from respcli.wording import count, listing

log = logging.getLogger(__name__)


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
    rows = reached(responses).filter(pl.any_horizontal(pl.col(measures).is_not_null()))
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
    whole = Sittings.of(number_sittings(rows.select(names)), ids)
    audit = Audit.of(whole)
    if audit.copies.height:
        persons = whole.first("person")
        log.warning(
            "%s left out for repeating another record throughout: %s.",
            count(audit.copies.height, "duplicate record"),
            listing([f"{persons[copy]} (as {persons[own]})" for copy, own in audit.copies.rows()]),
        )
    data = audit.recorded
    sizes = np.bincount(data.item, minlength=len(ids))
    original = audit.original_item
    copies = pl.DataFrame({"item": ids, "duplicate_of": ids[original], "n": sizes[original]})
    copies = copies.filter(audit.repeated)
    if copies.height:
        log.warning(
            "%s with the same responses as another, and so given its values: %s.",
            count(copies.height, "item"),
            listing([f"{copy} (as {original})" for copy, original, _ in copies.rows()]),
        )
    if not sizes.all():
        ids = natural_order(data.rows["item"])
        data = Sittings.of(data.rows, ids)
    return Sample(data, ids, copies, audit.copies.height)
