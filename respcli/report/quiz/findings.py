"""What an instructor should look at. Each rule returns a sentence for each item it picks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from respcli.quiz.marks.keys import MIN_RESPONSES, QUESTIONED
from respcli.report.formats import duration, number, percent
from respcli.report.quiz.summary import Quiz
from respcli.tables.responses import BLOOM_RANKS
from respcli.wording import count

VERY_EASY, VERY_HARD = 0.95, 0.30
#: Which rows of a table of items are near the ceiling.
IS_VERY_EASY = (pl.col("easiness") >= VERY_EASY) & (pl.col("n") >= MIN_RESPONSES)
#: How far an item must lie from the others of its level: in easiness, in time, and in
#: standard errors.
EASINESS_GAP, TIME_FACTOR, CLEAR = 0.20, 1.5, 3.0
#: Under this mark a student is listed however the class did: most of the quiz was beyond them.
FAILING = 0.5
#: Above it, they must trail the class's middle student by this many SDs of the class's marks,
#: taken as a gap within these limits. Many weak students widen the SD, and must not hide in it.
BEHIND, LEAST_GAP, MOST_GAP = 1.5, 0.10, 0.25


def very_easy(quiz: Quiz) -> dict[str, str]:
    """Return the near-ceiling items, which say almost nothing about who knows more."""
    return _by_easiness(quiz, IS_VERY_EASY)


def very_hard(quiz: Quiz) -> dict[str, str]:
    """Return the items on which little of the credit was earned."""
    return _by_easiness(quiz, pl.col("easiness") <= VERY_HARD)


def _by_easiness(quiz: Quiz, rule: pl.Expr) -> dict[str, str]:
    items = quiz.items.filter(rule, pl.col("n") >= MIN_RESPONSES)
    return {
        item: f"Easiness {percent(easiness)}."
        for item, easiness in items.select("item", "easiness").iter_rows()
    }


def likely_wrong_keys(quiz: Quiz) -> dict[str, str]:
    """Return the items whose key `marks` questions, each with the figures behind the doubt."""
    found = {}
    for item in quiz.items.filter(key_check=QUESTIONED).iter_rows(named=True):
        sentence = f"Easiness {percent(item['easiness'])}"
        if (item_rest := item["item_rest"]) is not None:
            sentence += f", item-rest correlation {number(item_rest)}"
            if item_rest < -0.005:
                sentence += ": those who did better on the other items did worse on this one"
        if item["likely_key"] is not None:
            options = quiz.analysis.options.filter(question=item["question"])
            share, mark = options.filter(answer=item["likely_key"])["share", "mean_mark"].row(0)
            sentence += (
                f". {percent(share)} chose “{item['likely_key']}”, which earns no credit; their "
                f"average mark is {percent(mark)}"
            )
        found[item["item"]] = sentence + "."
    return found


def against_key(quiz: Quiz) -> dict[str, str]:
    """Return the items whose recorded scores do not follow the key that was joined to them."""
    odd = quiz.items.filter(pl.col("n_against_key") > 0)
    return {
        item: f"Key and score disagree on {count(n, 'answer')}."
        for item, n in odd.select("item", "n_against_key").iter_rows()
    }


def out_of_level(quiz: Quiz) -> dict[str, str]:
    """Return the items that behave more like another cognitive level than like their own."""
    items = quiz.items.drop_nulls("level")
    found: dict[str, list[str]] = {item: [] for item in items["item"]}
    demand = -pl.when(pl.col("n") >= MIN_RESPONSES).then("easiness")
    for item, level, own, usual in _departures(items, demand, EASINESS_GAP, "easiness_se"):
        found[item].append(
            f"{'Harder' if own > usual else 'Easier'} than the other {level} items: easiness "
            f"{percent(-own)}, against {percent(-usual)}."
        )
    time = pl.when(pl.col("n_times") >= MIN_RESPONSES).then(pl.col("median_time").log())
    for item, level, own, usual in _departures(items, time, np.log(TIME_FACTOR), "log_time_se"):
        found[item].append(
            f"{'Slower' if own > usual else 'Quicker'} than the other {level} items: "
            f"{duration(np.exp(own))}, against {duration(np.exp(usual))}."
        )
    return {item: " ".join(parts) for item, parts in found.items() if parts}


def _departures(
    items: pl.DataFrame, measure: pl.Expr, gap: float, error: str
) -> list[tuple[str, str, float, float]]:
    """Return each item that departs from its level: with the level, its value and the others'.

    The measure rises with demand. Among Bloom's levels, the item must also pass the typical
    item of the levels on that side: a hard item of the top level is as designed.
    """
    rows = items.select("item", "level", measure.alias("own"), pl.col(error).fill_null(0))
    rows = rows.drop_nulls("own")
    values = rows["own"].to_numpy()
    ranks = np.array([BLOOM_RANKS.get(level, np.nan) for level in rows["level"]])
    found = []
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
        found += [(ordered["item"][i], level, own[i], usual[i]) for i in place[departs].tolist()]
    return found


@dataclass(frozen=True)
class ItemCheck:
    """A rule, the column it needs, and how a report words what it finds."""

    rule: Callable[[Quiz], dict[str, str]]
    needs: str
    title: str
    remark: str
    advice: str
    urgent: bool = False


KEY_CHECK = ItemCheck(
    likely_wrong_keys,
    "credit",
    "Check the answer key",
    "likely to have a wrong key",
    "If the key is right, the item is unusually hard, its wording misleads, or the class shares a "
    "misconception. If it is wrong, regrade with --key or --drop-item.",
    urgent=True,
)
LEVEL_CHECK = ItemCheck(
    out_of_level,
    "level",
    "Items that do not behave like their cognitive level",
    "unlike its level",
    "Reread these items. The topic may be new or well rehearsed, the wording unclear, or "
    "the level wrongly assigned.",
)
ITEM_CHECKS = (
    ItemCheck(
        against_key,
        "key",
        "The key contradicts the scores",
        "scored against its key",
        "The marks follow the recorded scores. If the key is the right one, regrade with --key.",
        urgent=True,
    ),
    KEY_CHECK,
    LEVEL_CHECK,
    ItemCheck(
        very_hard,
        "credit",
        "Very hard items",
        "very hard",
        "Easiness is the share of an item's credit that students earned. Read the key once more; "
        "if it is right, the topic may need more teaching or practice.",
    ),
    ItemCheck(
        very_easy,
        "credit",
        "Very easy items",
        "very easy",
        "These confirm what the class knows, but say little about who needs help.",
    ),
)

Found = dict[ItemCheck, dict[str, str]]


def item_findings(quiz: Quiz) -> Found:
    """Return what each check that the table allows has picked; dropped items are past it."""
    quiz = replace(quiz, items=quiz.items.filter(~pl.col("dropped")))
    return {check: check.rule(quiz) for check in ITEM_CHECKS if quiz.has(check.needs)}


def item_remarks(quiz: Quiz, found: Found) -> pl.Series:
    """Return a few words on each item: whether it counts, and which checks picked it."""
    remarks = [
        ["dropped"] * dropped
        + ["worth no points"] * (not scored and not dropped)
        + [check.remark for check, sentences in found.items() if item in sentences]
        for item, scored, dropped in quiz.items.select("item", "scored", "dropped").iter_rows()
    ]
    return pl.Series("remarks", [", ".join(each) for each in remarks])


def gap_that_counts(quiz: Quiz) -> float:
    """Return how far below the class's middle student a mark must lie to be listed for that."""
    spread = quiz.students.select((pl.col("mark") - pl.col("class_mark")).std()).item()
    return round(float(np.clip(BEHIND * (spread or 0), LEAST_GAP, MOST_GAP)), 2)


def may_need_help(quiz: Quiz, mastery: float) -> pl.DataFrame:
    """Return the students who failed or are far behind, lowest first, with ``signs`` of why.

    ``typical_mark`` is what the class's middle student would earn on the same items.
    """
    mark, typical = pl.col("mark").round(9), pl.col("typical_mark")
    middle = (pl.col("class_mark") + (mark - pl.col("class_mark")).median()).clip(0, 1)
    signs = {
        "under half the usual time on most items": pl.col("pace") < 0.5,
        "over twice the usual time on most items": pl.col("pace") > 2,
        "jumped back and forth": pl.col("jumped"),
        "left items unanswered": pl.col("n_unanswered") > 0,
        "has items not yet marked": pl.col("n_unmarked") > 0,
        "missed a quiz": pl.col("n_missed") > 0,
    }
    behind = (typical - mark).round(9) >= gap_that_counts(quiz)
    return (
        quiz.students.with_columns(typical_mark=middle)
        .filter(mark < mastery, (mark < FAILING) | behind)
        .with_columns(
            signs=pl.concat_str(
                [pl.when(rule).then(pl.lit(sign)) for sign, rule in signs.items()],
                separator="; ",
                ignore_nulls=True,
            )
        )
        .sort(mark, maintain_order=True)
    )
