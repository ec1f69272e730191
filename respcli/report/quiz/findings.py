"""What an instructor should look at. Each rule returns a sentence for each item it picks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from respcli.report.formats import duration, number, percent
from respcli.report.quiz.marks import Quiz
from respcli.tables.responses import BLOOM_LEVELS

#: An item with fewer responses gets no verdict.
MIN_RESPONSES = 10
VERY_EASY, VERY_HARD = 0.95, 0.30
#: How far an item must lie from the others of its level: in share correct, in time, and in
#: standard errors.
EASINESS_GAP, TIME_FACTOR, CLEAR = 0.20, 1.5, 3.0
#: A student is listed this many standard deviations below classmates on the same items.
BEHIND = 1.5


def very_easy(quiz: Quiz) -> dict[str, str]:
    """Return the near-ceiling items, which say almost nothing about who knows more."""
    return _by_easiness(quiz, pl.col("easiness") >= VERY_EASY)


def very_hard(quiz: Quiz) -> dict[str, str]:
    """Return the items that few students got right."""
    return _by_easiness(quiz, pl.col("easiness") <= VERY_HARD)


def _by_easiness(quiz: Quiz, rule: pl.Expr) -> dict[str, str]:
    items = quiz.items.filter(rule, pl.col("n") >= MIN_RESPONSES)
    return {
        item: f"{percent(easiness)} correct."
        for item, easiness in items.select("item", "easiness").iter_rows()
    }


def likely_wrong_keys(quiz: Quiz) -> dict[str, str]:
    """Return the items on which the better students lose credit.

    Either an option without credit is the commonest and draws the stronger students (or
    two in three of all), or the score runs against the rest of the quiz. That last test
    is one-sided at 5% over all items, so a sound quiz seldom gets an alarm.
    """
    items = quiz.items.filter(pl.col("n") >= MIN_RESPONSES)
    cut = ndtri(0.05 / max(items.height, 1))
    backwards = items.filter(pl.col("agreement").arctanh() * (pl.col("n") - 3).sqrt() < cut)
    found = {
        item: f"Students who did well on the other items did worse on this one "
        f"(correlation {number(agreement)})."
        for item, agreement in backwards.select("item", "agreement").iter_rows()
    }
    for rival in _commonest_wrong_options(quiz).iter_rows(named=True):
        stronger = (rival["z"] or 0) > ndtri(0.975)
        if stronger or rival["share"] >= 2 / 3 or rival["item"] in found:
            found[rival["item"]] = (
                f"{percent(rival['share'])} chose “{rival['answer']}”, which earns no credit, "
                f"and only {percent(rival['credited'])} an answer that does."
                + (" They did better than the rest on the other items." if stronger else "")
            )
    return {item: found[item] for item in items["item"] if item in found}


def _commonest_wrong_options(quiz: Quiz) -> pl.DataFrame:
    """Return the options without credit that more students chose than earned any credit."""
    chosen = quiz.responses.drop_nulls(["answer", "score"]).with_columns(
        n=pl.len().over("item"),
        credited=(pl.col("score") > 0).mean().over("item"),
        choosers=pl.len().over("item", "answer"),
        credit=pl.col("score").max().over("item", "answer"),
        lead=(pl.col("rest").mean().over("item", "answer") - pl.col("rest").mean().over("item"))
        / pl.col("rest").std().over("item"),
    )
    share = pl.col("choosers") / pl.col("n")
    return (
        chosen.filter(pl.col("n") >= MIN_RESPONSES, pl.col("credit") == 0)
        .filter(share > pl.col("credited"))
        # The mean of k values drawn without replacement has variance (1 - k/n) / k.
        .with_columns(share=share, z=pl.col("lead") * (pl.col("choosers") / (1 - share)).sqrt())
        .with_columns(pl.col("z").fill_nan(None))
        .sort("item", "choosers", "answer")
        .unique("item", keep="last", maintain_order=True)
    )


def out_of_level(quiz: Quiz) -> dict[str, str]:
    """Return the items that behave more like another cognitive level than like their own."""
    items = quiz.items.drop_nulls("level").with_columns(
        demand=-pl.when(pl.col("n") >= MIN_RESPONSES).then("easiness"),
        log_time=pl.when(pl.col("n_timed") >= MIN_RESPONSES).then(pl.col("median_time").log()),
    )
    found = {}
    for item in items.iter_rows(named=True):
        others = items.filter(pl.col("item") != item["item"])
        level, parts = item["level"], []
        usual = _departure(item, others, "demand", EASINESS_GAP, item["easiness_se"])
        if usual is not None:
            parts.append(
                f"{'Harder' if item['demand'] > usual else 'Easier'} than the other {level} "
                f"items: {percent(item['easiness'])} correct, against {percent(-usual)}."
            )
        usual = _departure(item, others, "log_time", np.log(TIME_FACTOR), item["log_time_se"])
        if usual is not None:
            parts.append(
                f"{'Slower' if item['log_time'] > usual else 'Quicker'} than the other {level} "
                f"items: {duration(item['median_time'])}, against {duration(np.exp(usual))}."
            )
        if parts:
            found[item["item"]] = " ".join(parts)
    return found


def _departure(
    item: dict[str, Any], others: pl.DataFrame, measure: str, gap: float, error: float | None
) -> float | None:
    """Return the typical value of the item's level if the item departs from it.

    The measure rises with demand. Among Bloom's levels, the item must also pass the typical
    item of the levels on that side: a hard item of the top level is as designed.
    """
    others = others.drop_nulls(measure)
    peers = others.filter(pl.col("level") == item["level"])[measure]
    if item[measure] is None or len(peers) < 2:
        return None
    usual = float(np.median(peers))
    side = np.sign(item[measure] - usual)
    if abs(item[measure] - usual) < max(gap, CLEAR * (error or 0)):
        return None
    if item["level"] in BLOOM_LEVELS:
        rank = BLOOM_LEVELS.index(item["level"])
        levels = BLOOM_LEVELS[rank + 1 :] if side > 0 else BLOOM_LEVELS[:rank]
        beyond = others.filter(pl.col("level").is_in(levels))[measure]
        if beyond.is_empty() or side * (item[measure] - np.median(beyond)) < 0:
            return None
    return usual


@dataclass(frozen=True)
class ItemCheck:
    """A rule, the column it needs, and how a report words what it finds."""

    rule: Callable[[Quiz], dict[str, str]]
    needs: str
    title: str
    remark: str
    advice: str
    urgent: bool = False


ITEM_CHECKS = (
    ItemCheck(
        likely_wrong_keys,
        "score",
        "Check the answer key",
        "likely to have a wrong key",
        "If the key is right, the wording misleads or the class shares a misconception.",
        urgent=True,
    ),
    ItemCheck(
        out_of_level,
        "level",
        "Items that do not behave like their cognitive level",
        "unlike its level",
        "Reread these items. The topic may be new or well rehearsed, the wording unclear, or "
        "the level wrongly assigned.",
    ),
    ItemCheck(
        very_hard,
        "score",
        "Very hard items",
        "very hard",
        "The topic may need more teaching or practice.",
    ),
    ItemCheck(
        very_easy,
        "score",
        "Very easy items",
        "very easy",
        "These confirm what the class knows, but say little about who needs help.",
    ),
)


def may_need_help(quiz: Quiz, mastery: float) -> pl.DataFrame:
    """Return the students far behind the class, lowest first, with ``signs`` of why.

    Marks are compared with the class's on the same items, since forms may differ.
    """
    lead = pl.col("mark") - pl.col("class_mark")
    signs = {
        "answered in under half the usual time": pl.col("pace") < 0.5,
        "took over twice the usual time": pl.col("pace") > 2,
        "jumped back and forth": pl.col("rod_level") == "high",
        "left items unanswered": pl.col("unanswered") > 0,
    }
    return (
        quiz.students.filter(lead < -BEHIND * lead.std(), pl.col("mark") < mastery)
        .with_columns(
            signs=pl.concat_str(
                [pl.when(rule).then(pl.lit(sign)) for sign, rule in signs.items()],
                separator="; ",
                ignore_nulls=True,
            )
        )
        .sort(lead.round(9), maintain_order=True)
    )
