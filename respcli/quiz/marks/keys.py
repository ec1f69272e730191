"""Whether each item's key is the right one.

Two accounts of an item are weighed. In both, the chance of the truly right answer is logistic
in the student's mark on the other items, and the wrong answers share the rest at random. In
one, the answer that earns credit is the right one; in the other, it is one of the wrong ones.
Their Bayes factor uses both signs of a wrong key: few earn the credit, and they are the weaker
students. In a small class it stays near 1, which is reported as such.

Answers say more, since each wrong option can then be tried as the right one. They never lift a
doubt that the scores alone raise: the right answer may be spelt in many ways, or not be offered.
"""

from functools import cache, partial

import numpy as np
import polars as pl
from scipy.special import betaln, log_expit, logit, stdtr

from respcli.quiz.marks.ledger import UNANSWERED

QUESTIONED, SUPPORTED, UNDECIDED = "questioned", "supported", "undecided"
#: An item with fewer marked responses gets no verdict.
MIN_RESPONSES = 10
#: With fewer responses an item, a third of wrong keys or more go unfound.
_ENOUGH = 50
#: A key is questioned once its Bayes factor is over this times the number of items. That
#: questions a correct key in about 5% of real classes; see benchmarks/wrong_keys.py.
DOUBT = 1.5
#: A key is supported once the data are this many times likelier if it is right.
SUPPORT = 10
#: The chance that any partial-credit item of a sound quiz is said to run against the rest.
FALSE_ALARM = 0.05
#: More responses count as this many: enough to decide, before the model's own faults do.
_MOST_RESPONSES = 200
#: Priors of a sound item, in logits. Easiness is Student's t around the quiz's median item, with
#: tails that allow for a very hard one; the slope, for one SD of the rest, is around the median's,
#: with room for an item on which one class was taught amiss.
_EASINESS_SD, _TAILS, _SLOPE_SD, _LEAST_SLOPE = 1.0, 4, 0.45, 0.2
#: Wrong options assumed when the answers do not show them, and the most that draw anyone.
_USUAL_WRONG, _MOST_WRONG = 3, 4

_ABILITY = np.arange(-2.5, 2.6, 0.5)
_EASINESS, _SLOPE = (
    each.ravel() for each in np.meshgrid(np.arange(-5, 5.1, 0.25), np.arange(-0.6, 2.7, 0.2))
)
_LOGIT = _EASINESS + np.outer(_ABILITY, _SLOPE)
_RIGHT, _WRONG = log_expit(_LOGIT), log_expit(-_LOGIT)
#: Quantiles at which the credited option's share of the wrong answers is averaged.
_QUANTILES = (np.arange(12) + 0.5) / 12
#: A response's choice is the credited answer, one of the commonest others from 1, or the rest.
_CREDITED, _OTHER = 0, _MOST_WRONG + 1
_log_total = partial(np.logaddexp.reduce, axis=-1)


def check_keys(ledger: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Return each item's ``key_check``, and ``likely_key`` where answers point to another."""
    rows = _with_rivals(ledger)
    counts = np.zeros((items.height, _OTHER + 1, len(_ABILITY)))
    np.add.at(counts, tuple(rows[name].to_numpy() for name in ("question", "choice", "step")), 1)
    facts = rows.unique("question").select("question", "wrong", "offered", "partial")
    items = items.join(facts, on="question", how="left", maintain_order="left").with_columns(
        judged=counts.sum(axis=(1, 2)) >= MIN_RESPONSES
    )

    doubt, evidence, likely = np.zeros((3, items.height))
    for quiz in items.filter("judged", ~pl.col("partial")).partition_by("quiz"):
        prior = _log_prior(quiz)
        for question, offered, wrong in quiz.select("question", "offered", "wrong").iter_rows():
            alone, rivals = _log_bayes_factors(counts[question], prior, offered, wrong)
            doubt[question] = evidence[question] = alone
            if len(rivals):
                evidence[question] = _log_total(rivals) - np.log(wrong)
                likely[question] = (np.argmax(rivals) + 1) * (evidence[question] > 0)
    chosen = rows.filter(pl.col("choice") > 0, choice=pl.lit(pl.Series(likely)).gather("question"))
    named = chosen.unique("question").select("question", rival="answer")
    items = items.join(named, on="question", how="left", maintain_order="left")

    # Partial credit has no one key; its marking is questioned if it runs against the rest.
    r, free = items["item_rest"].fill_null(0).to_numpy(), np.maximum(items["n"].to_numpy(), 3) - 2
    backwards = pl.lit(pl.Series(stdtr(free, r * np.sqrt(free / np.maximum(1 - r * r, 1e-12)))))
    tests, weight = pl.col("judged").sum().over("quiz"), pl.col("evidence")
    doubted = pl.max_horizontal(weight, pl.Series(doubt)) > (DOUBT * tests).log()
    questioned = pl.col("partial") & (backwards * tests < FALSE_ALARM) | doubted
    supported = pl.col("partial") & (backwards > 1 - FALSE_ALARM) | (weight < -np.log(SUPPORT))
    return items.with_columns(evidence=evidence).select(
        key_check=pl.when("judged", questioned)
        .then(pl.lit(QUESTIONED))
        .when("judged", supported)
        .then(pl.lit(SUPPORTED))
        .when(pl.col("n") > 0, ~pl.col("full_credit"))
        .then(pl.lit(UNDECIDED)),
        likely_key=pl.when("judged", questioned, ~pl.col("partial")).then("rival"),
    )


def too_few_for_keys(items: pl.DataFrame) -> bool:
    """Tell whether the usual item has so few responses that a wrong key often goes unnoticed."""
    return items.filter(pl.col("n") > 0).select(pl.median("n") < _ENOUGH).item() or False


def _with_rivals(ledger: pl.DataFrame) -> pl.DataFrame:
    """Return the marked answers, each with its ``choice`` and its ``step`` on the ability grid.

    An item's rivals are its commonest answers without credit. It has none if answers are
    unknown, or if one answer earns credit for some and not for others, as shuffled letters do.
    It has ``wrong`` options by its answers, and ``offered`` ones without a look at them.
    """
    credit, rest, answer = pl.col("credit"), pl.col("rest"), pl.col("answer")
    rows = ledger.filter(~UNANSWERED, ~pl.col("full_credit")).drop_nulls(["score", "rest"])
    rows = rows.select("question", "credit", "rest", "answer", "n_options")
    options = rows.group_by("question", "answer").agg(
        n=pl.len(), least=credit.min(), most=credit.max()
    )
    alike = ((pl.col("least") == pl.col("most")) & answer.is_not_null()).all().over("question")
    rivals = (
        options.filter(alike, pl.col("most") <= 0)
        .sort("n", "answer", descending=True)
        .select("question", "answer", rival=pl.int_range(1, pl.len() + 1).over("question"))
    )
    z = ((rest - rest.mean()) / rest.std()).over("question").fill_nan(0).fill_null(0)
    offered, seen = pl.col("n_options").max() - 1, pl.col("rival").max()
    return rows.join(rivals, ["question", "answer"], "left", maintain_order="left").with_columns(
        step=((z.clip(_ABILITY[0], _ABILITY[-1]) - _ABILITY[0]) * 2).round().cast(pl.Int32),
        choice=pl.when(credit > 0)
        .then(_CREDITED)
        .otherwise(pl.col("rival").clip(1, _OTHER).fill_null(_OTHER)),
        partial=credit.is_between(0, 1, closed="none").any().over("question"),
        wrong=pl.coalesce(offered, seen, _USUAL_WRONG).over("question").clip(1, _MOST_WRONG),
        offered=offered.fill_null(_USUAL_WRONG).over("question").clip(1, _MOST_WRONG),
    )


def _log_prior(quiz: pl.DataFrame) -> np.ndarray:
    """Return the prior of a sound item over the grid, from the quiz's median item."""
    easiness = float(np.clip(np.median(quiz["easiness"]), 0.1, 0.9))
    correlation = float(np.median(quiz["item_rest"].fill_null(0)))
    # A weak logistic slope b gives a correlation of about b * sqrt(p * (1 - p)).
    slope = np.clip(correlation / np.sqrt(easiness * (1 - easiness)), _LEAST_SLOPE, 2)
    distance = (_EASINESS - logit(easiness)) / _EASINESS_SD
    density = -(_TAILS + 1) / 2 * np.log1p(distance**2 / _TAILS)
    density -= ((_SLOPE - slope) / _SLOPE_SD) ** 2 / 2
    return density - _log_total(density)


def _log_bayes_factors(
    counts: np.ndarray, prior: np.ndarray, offered: int, wrong: int
) -> tuple[float, np.ndarray]:
    """Return the log Bayes factor of a wrong key from scores, and of each rival's being right.

    ``counts`` are by choice and ability. Wrong options get uniformly random shares, so that of
    one of them is Beta(1, wrong - 1).
    """
    counts = counts * min(1, _MOST_RESPONSES / counts.sum())
    everyone, chosen = counts.sum(axis=0), counts[: 1 + counts[1:_OTHER].any(axis=1).sum()]
    as_keyed, *as_rivals = _log_total(prior + chosen @ _RIGHT + (everyone - chosen) @ _WRONG)
    earns, misses = _chances_if_wrong(offered)
    if_wrong = _log_total((prior + chosen[0] @ earns + (everyone - chosen[0]) @ misses).ravel())
    rivals = np.array(as_rivals) - as_keyed
    if wrong > 1:
        credited, rival = chosen[0].sum(), chosen[1:].sum(axis=1)
        rest = wrong - 1 + counts.sum() - credited - rival
        rivals += betaln(1 + credited, rest) - betaln(1 + rival, rest)
    return float(if_wrong - np.log(len(earns)) - as_keyed), rivals


@cache
def _chances_if_wrong(wrong: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the log chances of credit and of none, for each share of a wrongly credited option.

    The last share is all: the item may have two options, or be scored in reverse.
    """
    shares = np.append(1 - _QUANTILES ** (1 / (wrong - 1)) if wrong > 1 else [], 1.0)
    chance = shares[:, None, None] * np.exp(_WRONG)
    return np.log(chance), np.log1p(-chance)
