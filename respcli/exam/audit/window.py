"""The window: the responses to report on, with the earlier ones that inform the search."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.audit.sittings import number_sittings
from respcli.tables.responses import as_recorded, conform, present
from respcli.wording import count

log = logging.getLogger(__name__)

_USED = (
    *("person", "assessment", "item", "score", "time", "answer", "status", "n_options"),
    *("position", "order", "scored", "max_score", "extra_points", "first_score"),
)
MOST_CONDITIONS = 200


@dataclass(frozen=True)
class Window:
    """``sittings`` has a row for every sitting, and ``rows`` their responses.

    Sittings are numbered from 0, and those to report on are marked ``new``. Each has a ``period``,
    whose start is in ``periods``: the first time stamp of a day, or else a table's place.
    """

    sittings: pl.DataFrame
    rows: pl.DataFrame
    periods: pl.Series

    def conditions(self, names: Sequence[str]) -> np.ndarray | None:
        """Number each sitting's combination of values in these columns."""
        if not names:
            return None
        values = pl.DataFrame([self.sittings[f"by {name}"] for name in dict.fromkeys(names)])
        numbers = values.to_struct().rank("dense").to_numpy()
        if numbers.max() > MOST_CONDITIONS:
            raise InputError(
                f"--condition gives {numbers.max():,} combinations of values, and the limit is "
                f"{MOST_CONDITIONS}. Name columns such as accommodation, language or version."
            )
        return numbers.astype(np.intp)


def open_window(
    responses: pl.DataFrame, history: Sequence[pl.DataFrame] = (), by: Sequence[str] = ()
) -> Window:
    """Number the sittings of all tables together.

    A sitting that another table has again, with the same person and times (or without times, the
    same answers), counts once. The same person with other responses is a retake.
    """
    tables, clocks, first = [], [], 0
    for place, table in [(len(history) + 1, responses), *enumerate(history, 1)]:
        table = as_recorded(conform(table, allow_empty=True))
        if table.height:
            further = {f"by {name}": table[name].cast(pl.String) for name in by if name in table}
            if present(table, "timestamp"):
                clocks.append(table["timestamp"].dtype)
                further["stamp"] = _seconds(table["timestamp"])
            if present(table, "sitting_date"):
                further["began"] = _seconds(table["sitting_date"])
            table = table.select(present(table, *_USED)).with_columns(**further)
            tables.append(number_sittings(table, first).with_columns(place=place))
            first = tables[-1]["sitting"][-1] + 1
    rows = pl.concat(tables, how="diagonal").with_columns(new=pl.col("place") > len(history))
    if len(tables) > 1:
        rows = _once_each(rows)

    describing = [name for name in rows.columns if name.startswith("by ")]
    sittings = (
        rows.group_by("sitting", maintain_order=True)
        .agg(
            pl.col("person", "new", "place", *present(rows, "assessment")).first(),
            *(pl.col(name).min() for name in present(rows, "stamp", "began")),
            *(rows_of.drop_nulls().first() for rows_of in map(pl.nth, _places(rows, describing))),
        )
        .with_columns(retake=pl.col("person").is_duplicated())
    )
    for name, place in zip(describing, _places(rows, describing), strict=True):
        if rows.select(pl.nth(place).drop_nulls().n_unique().over("sitting").max()).item() > 1:
            raise InputError(f'column "{name[3:]}" differs within a person. Name a person column.')
    period, periods = _periods(sittings, clocks)
    rows = rows.drop(pl.selectors.starts_with("by "), "place", *present(rows, "began"))
    return Window(sittings.with_columns(period=period), rows, periods)


def _seconds(stamps: pl.Series) -> pl.Series:
    if stamps.dtype in (pl.Datetime, pl.Date):
        return stamps.dt.epoch("us") / 1e6
    if not stamps.dtype.is_numeric():
        raise InputError(
            f'column "timestamp" holds {stamps.dtype} values where dates or seconds are needed. '
            "Read the file with `respcli ingest` first."
        )
    return stamps.cast(pl.Float64)


def _periods(sittings: pl.DataFrame, clocks: list[pl.DataType]) -> tuple[np.ndarray, pl.Series]:
    """Split the window by day if every sitting has a stamp on one clock, and else by table."""
    start = sittings.get_column("stamp", default=None)
    if start is not None and not start.has_nulls() and len({c.is_numeric() for c in clocks}) == 1:
        days, period = np.unique(
            start.to_numpy() // timedelta(days=1).total_seconds(), return_inverse=True
        )
        if len(days) > 1:
            firsts = np.full(len(days), np.inf)
            np.minimum.at(firsts, period, start.to_numpy())
            if clocks[0].is_numeric():
                return period, pl.Series(firsts)
            clock = pl.Datetime("us", getattr(clocks[0], "time_zone", None))
            return period, pl.Series(np.round(firsts * 1e6).astype(np.int64)).cast(clock)
    places, period = np.unique(sittings["place"].to_numpy(), return_inverse=True)
    return period, pl.Series(places, dtype=pl.Int64)


def _places(rows: pl.DataFrame, names: list[str]) -> list[int]:
    """Columns are picked by place, because Polars reads some names as patterns."""
    return [rows.columns.index(name) for name in names]


def _once_each(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the latest of the tables that hold one sitting: it may have been scored again."""
    digests = {
        name: (pl.struct("item", name).hash() // 2**20)
        .filter(pl.col(name).is_not_null())
        .sum()
        .replace(0, None)
        for name in ("time", "answer", "score")
    }
    blank = {name: pl.lit(None, pl.String) for name in digests if name not in rows.columns}
    sittings = (
        rows.with_columns(**blank)
        .group_by("sitting")
        .agg(pl.col("person", "place").first(), **digests)
    )
    time, answer, score = (pl.col(name) == pl.col(f"{name}_right") for name in digests)
    repeats = (
        sittings.join(sittings, on="person")
        .filter(pl.col("place") < pl.col("place_right"), pl.coalesce(time, answer, score))[
            "sitting"
        ]
        .unique()
    )
    if len(repeats):
        log.info("%s in the history counted once.", count(len(repeats), "repeated sitting"))
    rows = rows.filter(~pl.col("sitting").is_in(repeats.implode()))
    return rows.with_columns(pl.col("sitting").rle_id().cast(pl.Int64))
