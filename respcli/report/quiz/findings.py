"""What an instructor should look at. Each check returns the items it picks, with its grounds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from respcli.quiz.marks.keys import MIN_RESPONSES, QUESTIONED, SUPPORTED
from respcli.report.quiz.summary import Quiz
from respcli.tables.responses import BLOOM_RANKS

VERY_EASY, VERY_HARD = 0.95, 0.30
_JUDGED = pl.when(pl.col("n") >= MIN_RESPONSES).then(pl.col("easiness").round(9))
_TIMED = pl.when(pl.col("n_times") >= MIN_RESPONSES).then(pl.col("median_time").log())
#: Which rows of a table of items are near the ceiling.
IS_VERY_EASY = _JUDGED >= VERY_EASY
REMEDY = (
    pl.when("dropped")
    .then(pl.lit("dropped"))
    .when("full_credit")
    .then(pl.lit("full credit for all"))
)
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
    return items.with_columns(
        usual_easiness=-_departures(items, -_JUDGED, EASINESS_GAP, "easiness_se"),
        usual_time=_departures(items, _TIMED, np.log(TIME_FACTOR), "log_time_se").exp(),
    ).filter(pl.coalesce("usual_easiness", "usual_time").is_not_null())


def _departures(items: pl.DataFrame, measure: pl.Expr, gap: float, error: str) -> pl.Series:
    """Return the median of its level's other items, for each item that departs from it.

    The measure rises with demand. Among Bloom's levels, the item must also pass the typical
    item of the levels on that side: a hard item of the top level is as designed.
    """
    level, own, errors = items.select(pl.col("level").rank("dense"), measure, error).to_numpy().T
    ranks = np.array([BLOOM_RANKS.get(name, np.nan) for name in items["level"]])
    known, usual = np.isfinite(own), np.full(len(own), np.nan)
    for item in np.flatnonzero(known):
        peers = own[known & (level == level[item]) & (np.arange(len(own)) != item)]
        apart = own[item] - np.median(peers) if len(peers) >= 2 else 0
        if abs(apart) + 1e-9 >= np.fmax(gap, CLEAR * errors[item]):
            beyond = own[known & (apart * (ranks - ranks[item]) > 0)]
            passes = len(beyond) > 0 and apart * (own[item] - np.median(beyond)) >= 0
            usual[item] = np.median(peers) if passes or np.isnan(ranks[item]) else np.nan
    return pl.Series(usual, nan_to_null=True)


def _where(rule: pl.Expr) -> Callable[[Quiz], pl.DataFrame]:
    return lambda quiz: quiz.items.filter(rule)


class ItemCheck(NamedTuple):
    """A rule, the items that it can clear, and the remark that marks its items in a table."""

    rule: Callable[[Quiz], pl.DataFrame]
    clears: pl.Expr
    remark: str


def _has_peers(measure: pl.Expr) -> pl.Expr:
    return (
        measure.is_not_null() & pl.col("level").is_not_null() & (measure.count().over("level") > 2)
    )


_AGAINST = pl.col("n_against_key")
ITEM_CHECKS = {
    "against_key": ItemCheck(_where(_AGAINST > 0), _AGAINST == 0, "scored against its key"),
    "key": ItemCheck(
        likely_wrong_keys, pl.col("key_check") == SUPPORTED, "likely to have a wrong key"
    ),
    "variant": ItemCheck(unfair_variants, pl.lit(False), "an unfair variant"),
    "level": ItemCheck(out_of_level, _has_peers(_JUDGED) | _has_peers(_TIMED), "unlike its level"),
    "hard": ItemCheck(_where(_JUDGED <= VERY_HARD), _JUDGED.is_not_null(), "very hard"),
    "easy": ItemCheck(_where(IS_VERY_EASY), _JUDGED.is_not_null(), "very easy"),
}
#: By check, and then by item: the row that the rule returned.
Found = dict[str, dict[str, dict[str, Any]]]


def unremedied(quiz: Quiz) -> pl.DataFrame:
    """Return the items that the checks look at."""
    return quiz.items.filter(REMEDY.is_null())


def item_findings(quiz: Quiz) -> Found:
    """Return what each check has picked."""
    quiz = replace(quiz, items=unremedied(quiz))
    picked = {name: check.rule(quiz).to_dicts() for name, check in ITEM_CHECKS.items()}
    return {name: {row["item"]: row for row in rows} for name, rows in picked.items()}


def item_remarks(quiz: Quiz, found: Found) -> pl.Series:
    """Return a few words on each item: whether it counts, and which checks picked it."""
    remarks = [REMEDY.when(~pl.col("scored")).then(pl.lit("worth no points"))] + [
        pl.when(pl.col("item").is_in(list(items))).then(pl.lit(ITEM_CHECKS[name].remark))
        for name, items in found.items()
    ]
    joined = pl.concat_str(remarks, separator=", ", ignore_nulls=True)
    return quiz.items.select(remarks=joined).to_series()
