"""Response order deviation (ROD): how far a person strayed from the order shown."""

import logging
from typing import Literal, TypeVar

import polars as pl

from respcli.errors import InputError, require_choice
from respcli.tables.responses import as_recorded, conform, present
from respcli.wording import count

log = logging.getLogger(__name__)

Reading = Literal["rank", "path"]
Size = TypeVar("Size", float, pl.Expr)

ROD_LEVELS = ("low", "medium", "high")
ROD_COLUMNS = {"rod": pl.Int64, "rod_std": pl.Float64, "rod_level": pl.String}
#: Liu et al. call 50 high on 14 items, where a random order has an expected ROD of 117.
_PAPER_CUT, _PAPER_RANDOM = 50, 117


def add_rod(
    responses: pl.DataFrame, *, reading: Reading = "rank", high_cut: float | None = None
) -> pl.DataFrame:
    """Add ``rod``, ``rod_std`` and ``rod_level``: one value for each person and assessment.

    They are null where no order can be observed; see :func:`order_deviation`.
    """
    require_choice("--reading", reading, Reading)
    if high_cut is not None and not high_cut > 0:
        raise InputError(f"--high-cut {high_cut:g} must be above 0, since a ROD of 0 is low.")
    responses = conform(responses).drop(*ROD_COLUMNS, strict=False)
    ordered = present(responses, "order", "timestamp")
    if not (ordered and present(responses, "position")):
        log.warning(
            'ROD is left empty: it needs each item\'s "position", and the "order" or "timestamp" '
            "of each answer. Name the column with `respcli ingest --col %s=NAME`.",
            "position" if ordered else "order",
        )
        return responses.with_columns(pl.DataFrame(schema=ROD_COLUMNS).clear(responses.height))

    keys = present(responses, "person", "assessment")
    deviations = order_deviation(as_recorded(responses), reading, high_cut)
    _describe(deviations)
    return responses.join(
        deviations.drop("ties"), on=keys, how="left", nulls_equal=True, maintain_order="left"
    )


def order_deviation(
    responses: pl.DataFrame, reading: Reading = "rank", high_cut: float | None = None
) -> pl.DataFrame:
    """Return the ROD columns and the number of ``ties``, one row a person and assessment.

    Equation 1 of Liu et al. (2021), over the P items that the person answered:

        ROD = sum |R[i+1] - R[i]| + sum |R[i] - i| - (P - 1)

    R[i] is the rank at which the i-th item shown was answered or, under the ``path``
    reading, the place of the i-th item answered. Items answered at one moment keep
    their shown order. With fewer than two distinct moments there is no order to see.
    """
    keys = present(responses, "person", "assessment")
    when = present(responses, "order", "timestamp")[0]
    answered = responses.drop_nulls(["position", when])
    if "status" in responses.columns:
        answered = answered.remove(pl.col("status").is_in(["omitted", "not reached"]))

    place = pl.int_range(pl.len()).over(keys)
    ranked = (
        answered.select(*keys, "item", "position", when=when)
        .sort(*keys, "position", "when", "item")
        .with_columns(shown=place)
        .sort(*keys, "when", "shown")
        .with_columns(taken=place)
    )
    step, rank = ("shown", "taken") if reading == "rank" else ("taken", "shown")
    size, moments = pl.len().cast(pl.Int64), pl.col("when").n_unique()
    jumps = pl.col(rank).diff().abs().sum()
    displacement = (pl.col(rank) - pl.col(step)).abs().sum()
    observed = (
        ranked.sort(*keys, step)
        .group_by(keys)
        .agg(rod=jumps + displacement - (size - 1), size=size, ties=size - moments)
        .filter(pl.col("size") - pl.col("ties") > 1)
    )

    rod = pl.col("rod")
    cut = default_high_cut(pl.col("size")) if high_cut is None else high_cut
    level = ((rod > 0).cast(pl.Int8) + (rod >= cut)).replace_strict(dict(enumerate(ROD_LEVELS)))
    observed = observed.select(*keys, rod, "ties", rod_std=rod / pl.col("size"), rod_level=level)
    everyone = responses.select(keys).unique().sort(keys)
    return everyone.join(observed, on=keys, how="left", nulls_equal=True, maintain_order="left")


def default_high_cut(items: Size) -> Size:
    """Scale the paper's cut by the expected ROD of a random order, 2(P² - 1)/3 - (P - 1)."""
    return _PAPER_CUT * (items - 1) * (2 * items - 1) / (3 * _PAPER_RANDOM)


def _describe(deviations: pl.DataFrame) -> None:
    noun = "sitting" if deviations["person"].is_duplicated().any() else "person"
    levels = deviations["rod_level"]
    if known := levels.count():
        shares = ", ".join(f"{(levels == level).sum() / known:.1%} {level}" for level in ROD_LEVELS)
        log.info("ROD of %s: %s.", count(known, noun), shares)
    if ties := int(deviations["ties"].sum()):
        log.warning("%s in the response order kept in the order shown.", count(ties, "tie"))
    if unknown := levels.null_count():
        log.warning(
            "ROD is left empty for %s without two answers at different moments.",
            count(unknown, noun),
        )
