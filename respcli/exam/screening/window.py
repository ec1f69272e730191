"""The window: the responses to report on, with the earlier ones that inform the search."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from respcli.errors import InputError
from respcli.exam.sittings import number_sittings, reached
from respcli.tables.responses import as_recorded, conform, present, require_groups
from respcli.wording import count, listing

log = logging.getLogger(__name__)

_USED = ("person", "assessment", "item", "score", "time", "answer", "status", "n_options")
_ORDERING = ("position", "order")


@dataclass(frozen=True)
class Window:
    """``sittings`` has a row for every sitting, and ``rows`` their responses to calibrated items.

    Sittings are numbered from 0, and those to report on are marked ``new``.
    """

    sittings: pl.DataFrame
    rows: pl.DataFrame


def open_window(
    responses: pl.DataFrame, history: Sequence[pl.DataFrame], items: pl.Series, by: Sequence[str]
) -> Window:
    """Number the sittings of all tables together.

    A sitting in the history with the same person and the same responses as a new one, or
    as one earlier in the history, is that sitting again and counts once. The same person
    with other responses is a retake.
    """
    require_groups(responses, by)
    tables, first = [], 0
    for number, table in enumerate([responses, *history]):
        table = as_recorded(conform(table, ["time"], allow_empty=True))
        if table.height:
            groups = {f"by {name}": table[name].cast(pl.String) for name in by if name in table}
            table = table.select(present(table, *_USED, *_ORDERING)).with_columns(**groups)
            tables.append(number_sittings(table, first).with_columns(new=number == 0))
            first = tables[-1]["sitting"][-1] + 1
    rows = pl.concat(tables, how="diagonal")
    if len(tables) > 1:
        rows = _once_each(rows)

    describing = [name for name in rows.columns if name.startswith("by ")]
    sittings = (
        rows.group_by("sitting", maintain_order=True)
        .agg(
            pl.col("person", "new", *present(rows, "assessment")).first(),
            *(rows_of.drop_nulls().first() for rows_of in map(pl.nth, _places(rows, describing))),
        )
        .with_columns(retake=pl.col("person").is_duplicated())
    )
    for name, place in zip(describing, _places(rows, describing), strict=True):
        if rows.select(pl.nth(place).drop_nulls().n_unique().over("sitting").max()).item() > 1:
            raise InputError(f'--by "{name[3:]}" differs within a person. Name a person column.')
    return Window(sittings, _calibrated(reached(rows.drop(pl.selectors.starts_with("by "))), items))


def _places(rows: pl.DataFrame, names: list[str]) -> list[int]:
    """Columns are picked by place, because Polars reads some names as patterns."""
    return [rows.columns.index(name) for name in names]


def _once_each(rows: pl.DataFrame) -> pl.DataFrame:
    content = (pl.struct(present(rows, "item", "score", "time")).hash() // 2**20).sum()
    sittings = rows.group_by("sitting", maintain_order=True).agg(pl.col("person").first(), content)
    repeats = sittings.filter(~pl.struct(pl.exclude("sitting")).is_first_distinct())["sitting"]
    if len(repeats):
        log.info("%s in the history counted once.", count(len(repeats), "repeated sitting"))
    rows = rows.filter(~pl.col("sitting").is_in(repeats.implode()))
    return rows.with_columns(pl.col("sitting").rle_id().cast(pl.Int64))


def _calibrated(rows: pl.DataFrame, items: pl.Series) -> pl.DataFrame:
    common = rows["item"].is_in(items.implode())
    if not (common & rows["new"] & rows["time"].is_not_null()).any():
        raise InputError(
            "the responses and the calibration have no timed item in common (responses: "
            f"{listing(rows['item'].unique(maintain_order=True), 3)}; calibration: "
            f"{listing(items, 3)}). Check that both use the same item ids."
        )
    if not common.all():
        others = rows["item"].filter(~common)
        log.info(
            "%s not in the calibration left out (%s).",
            count(others.n_unique(), "item"),
            count(len(others), "response"),
        )
    return rows.filter(common)
