"""What an instructor should look at. Each check returns the items it picks, with its grounds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from respcli.quiz.marks.keys import MIN_RESPONSES, QUESTIONED
from respcli.report.quiz.summary import Quiz
from respcli.tables.responses import BLOOM_RANKS

VERY_EASY, VERY_HARD = 0.95, 0.30
_JUDGED = pl.when(pl.col("n") >= MIN_RESPONSES).then("easiness")
#: Which rows of a table of items are near the ceiling.
IS_VERY_EASY = _JUDGED >= VERY_EASY
REMEDIED = pl.col("dropped") | pl.col("full_credit")
#: How far an item must lie from the others of its level: in easiness, in time, and in
#: standard errors.
EASINESS_GAP, TIME_FACTOR, CLEAR = 0.20, 1.5, 3.0


def likely_wrong_keys(quiz: Quiz) -> pl.DataFrame:
    """Return the items whose key `marks` questions, with the figures of the likelier one."""
    options = quiz.analysis.options.select("question", "share", "mean_mark", likely_key="answer")
    questioned = quiz.items.filter(key_check=QUESTIONED)
    return questioned.join(options, ["question", "likely_key"], "left", maintain_order="left")


def unfair_variants(quiz: Quiz) -> pl.DataFrame:
    """Return, of each pool that differs, the variants that lie apart from its ``middle`` one.

    They lie two standard errors from it, or else furthest.
    """
    pool = ["assessment", "pool"]
    uneven = quiz.analysis.pools.filter("differ")
    variants = quiz.items.join(uneven, pool, "semi", nulls_equal=True, maintain_order="left")
    middle = pl.col("easiness").median().over(pool)
    gap = (pl.col("easiness") - middle).abs().round(9)
    # A rare variant's own spread may be 0, so that of its pool's responses stands in.
    spread = (pl.col("easiness_se") ** 2 * pl.col("n")).mean().over(pool)
    apart = (gap**2 > 4 * spread / pl.col("n")) | (gap == gap.max().over(pool))
    return (
        variants.with_columns(middle=middle, gap=gap).filter(apart).sort(-pl.col("gap"), "question")
    )


def out_of_level(quiz: Quiz) -> pl.DataFrame:
    """Return the items unlike their level's others, with their ``usual_easiness`` or ``_time``."""
    items = quiz.items.drop_nulls("level")
    time = pl.when(pl.col("n_times") >= MIN_RESPONSES).then(pl.col("median_time").log())
    return items.with_columns(
        usual_easiness=-_departures(items, -_JUDGED, EASINESS_GAP, "easiness_se"),
        usual_time=_departures(items, time, np.log(TIME_FACTOR), "log_time_se").exp(),
    ).filter(pl.coalesce("usual_easiness", "usual_time").is_not_null())


def _departures(items: pl.DataFrame, measure: pl.Expr, gap: float, error: str) -> pl.Expr:
    """Return the median of its level's other items, for each item that departs from it.

    The measure rises with demand. Among Bloom's levels, the item must also pass the typical
    item of the levels on that side: a hard item of the top level is as designed.
    """
    rows = items.select("item", "level", measure.alias("own"), pl.col(error).fill_null(0))
    rows = rows.drop_nulls("own")
    values = rows["own"].to_numpy()
    ranks = np.array([BLOOM_RANKS.get(level, np.nan) for level in rows["level"]])
    found: dict[str, float] = {}
    for (level,), peers in rows.partition_by("level", as_dict=True).items():
        if peers.height < 3:
            continue
        rank, ordered = BLOOM_RANKS.get(level), peers.sort("own")
        own = ordered["own"].to_numpy()
        # Without one value, the median of the others lies at the same two places or one further.
        middle, place = np.array([(len(own) - 2) // 2, (len(own) - 1) // 2]), np.arange(len(own))
        usual = own[middle + (place[:, None] <= middle)].mean(axis=1)
        departs = np.abs(own - usual) >= np.maximum(gap, CLEAR * ordered[error].to_numpy())
        for side in (1, -1) if rank is not None else ():
            beyond = values[side * (ranks - rank) > 0]
            passes = side * (own - np.median(beyond)) >= 0 if len(beyond) else False
            departs &= (np.sign(own - usual) != side) | passes
        found.update(zip(ordered["item"].filter(departs), usual[departs], strict=True))
    return pl.col("item").replace_strict(found, default=None, return_dtype=pl.Float64)


def _where(rule: pl.Expr) -> Callable[[Quiz], pl.DataFrame]:
    return lambda quiz: quiz.items.filter(rule)


class ItemCheck(NamedTuple):
    """A rule, the column it needs, and the remark that marks its items in a table."""

    rule: Callable[[Quiz], pl.DataFrame]
    needs: str
    remark: str


ITEM_CHECKS = {
    "against_key": ItemCheck(_where(pl.col("n_against_key") > 0), "key", "scored against its key"),
    "key": ItemCheck(likely_wrong_keys, "credit", "likely to have a wrong key"),
    "variant": ItemCheck(unfair_variants, "pool", "an unfair variant"),
    "level": ItemCheck(out_of_level, "level", "unlike its level"),
    "hard": ItemCheck(_where(_JUDGED <= VERY_HARD), "credit", "very hard"),
    "easy": ItemCheck(_where(IS_VERY_EASY), "credit", "very easy"),
}
#: By check, and then by item: the row that the rule returned.
Found = dict[str, dict[str, dict[str, Any]]]


def item_findings(quiz: Quiz) -> Found:
    """Return what each check that the table allows has picked, among items not yet remedied."""
    quiz = replace(quiz, items=quiz.items.filter(~REMEDIED))
    return {
        name: {row["item"]: row for row in check.rule(quiz).to_dicts()}
        for name, check in ITEM_CHECKS.items()
        if quiz.has(check.needs)
    }


def item_remarks(quiz: Quiz, found: Found) -> pl.Series:
    """Return a few words on each item: whether it counts, and which checks picked it."""
    dropped = pl.when("dropped").then(pl.lit("dropped"))
    counts = dropped.when("full_credit").then(pl.lit("full credit for all"))
    picked = (
        pl.when(pl.col("item").is_in(list(items))).then(pl.lit(ITEM_CHECKS[name].remark))
        for name, items in found.items()
    )
    remarks = [counts.when(~pl.col("scored")).then(pl.lit("worth no points")), *picked]
    return quiz.items.select(remarks=pl.concat_str(remarks, separator=", ", ignore_nulls=True))[
        :, 0
    ]
