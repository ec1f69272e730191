"""How likely each person is to choose each of an item's options."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from respcli.exam.sittings import Sittings
from respcli.tables.responses import present

#: Wrong answers rarer than an item's most common few never count as a match.
MOST_WRONG_ANSWERS = 7
#: Choosing one option this many times running is a way of guessing that strangers share.
STRAIGHT_RUN = 8
TALLY_SCHEMA = pl.Schema(
    {"index": pl.Int64, "answer": pl.String, "count": pl.Int64, "ability": pl.Float64}
)
_PRIOR_CHOOSERS = 30
#: Two samples of one population give a median chi-square per degree of freedom near 0.7.
_MOST_DISAGREEMENT = 2.0


@dataclass(frozen=True)
class Choices:
    """``chosen`` is 0 for the right answer, 1 and up for the listed wrong ones, else -1.

    ``chances`` has a row an option and a column a response. Only ``usable`` responses count.
    """

    chosen: np.ndarray
    chances: np.ndarray
    usable: np.ndarray


def tally_wrong_answers(data: Sittings, ability: np.ndarray, use: np.ndarray) -> pl.DataFrame:
    """Count who chose each item's wrong answers, with their mean ability."""
    if not present(data.rows, "answer"):
        return TALLY_SCHEMA.to_frame()
    # Sums of integers do not depend on the order in which Polars adds them.
    thousandths = np.round(1000 * data.spread(ability)).astype(np.int64)
    wrong = pl.DataFrame(
        {"index": data.item, "answer": data.rows["answer"], "ability": thousandths}
    ).filter(use & data.scored & ~data.correct)
    return _most_common(wrong.drop_nulls().with_columns(count=1))


def model_choices(
    data: Sittings, ability: np.ndarray, success: np.ndarray, use: np.ndarray, earlier: pl.DataFrame
) -> Choices:
    """Split each response's chance of being wrong among the options, by share and ability.

    Shares come from the baseline's tally (``earlier``) and these responses together, so that
    a ring in a small sample cannot make its own mistakes look popular. Without answers the
    only options are right and wrong.
    """
    usable = use & data.scored
    if "status" in data.rows.columns:
        usable &= data.rows["status"].ne_missing("omitted").to_numpy()
    success = np.clip(success, data.chance / 2, 0.995).astype(np.float32)
    tally = tally_wrong_answers(data, ability, use)
    if tally.is_empty():
        return Choices((~data.correct).astype(np.int8), np.stack([success, 1 - success]), usable)

    if _same_options(tally, earlier):
        both = pl.concat([tally, earlier])
        totals = (1000 * pl.col("ability") * pl.col("count")).round().cast(pl.Int64)
        tally = _most_common(both.with_columns(ability=totals))
    tally = tally.with_columns(option=pl.int_range(1, pl.len() + 1, dtype=pl.Int8).over("index"))
    answers = pl.DataFrame({"index": data.item, "answer": data.rows["answer"]})
    option = answers.join(tally, on=["index", "answer"], how="left", maintain_order="left")[
        "option"
    ]
    usable &= data.correct | data.rows["answer"].is_not_null().to_numpy()
    if data.ordered:
        run = pl.struct("sitting", "answer").rle_id()
        in_run = (pl.len().over(run) >= STRAIGHT_RUN) & pl.col("answer").is_not_null()
        usable &= ~data.rows.select(in_run).to_series().to_numpy()

    wrong = _wrong_shares(data, ability, tally) * (1 - success)
    chosen = np.where(data.correct, 0, option.fill_null(-1).to_numpy()).astype(np.int8)
    return Choices(chosen, np.vstack([success, wrong]), usable)


def _same_options(tally: pl.DataFrame, earlier: pl.DataFrame) -> bool:
    """Tell whether two tallies agree on most items, by each item's chi-square for homogeneity.

    If the options were shuffled or relabelled, the earlier shares would make common
    mistakes look rare, and everyone look like a ring.
    """
    both = tally.join(earlier, on=["index", "answer"], how="full", coalesce=True).fill_null(0)
    now, then = pl.col("count"), pl.col("count_right")
    share = now.sum() / (now + then).sum()
    terms = (now - share * (now + then)) ** 2 / ((now + then) * share * (1 - share))
    per_degree = both.group_by("index").agg(terms.sum() / (pl.len() - 1))[:, 1].to_numpy()
    per_degree = per_degree[np.isfinite(per_degree)]
    return len(per_degree) > 0 and np.median(per_degree) < _MOST_DISAGREEMENT


def _most_common(totals: pl.DataFrame) -> pl.DataFrame:
    """Add up counts and summed thousandths of ability, and keep each item's commonest answers."""
    return (
        totals.group_by("index", "answer")
        .agg(pl.col("count", "ability").sum())
        .with_columns(ability=pl.col("ability") / pl.col("count") / 1000)
        .sort("index", "count", "answer", descending=[False, True, False])
        .filter(pl.int_range(pl.len()).over("index") < MOST_WRONG_ANSWERS)
        .cast(TALLY_SCHEMA)
    )


def _wrong_shares(data: Sittings, ability: np.ndarray, tally: pl.DataFrame) -> np.ndarray:
    """Return each wrong option's share given ability, as a linear discriminant gives it."""
    where = (tally["option"].to_numpy() - 1, tally["index"].to_numpy())
    count, mean = np.zeros((2, where[0].max() + 1, data.n_items))
    count[where], mean[where] = tally["count"].to_numpy(), tally["ability"].to_numpy()
    overall = (count * mean).sum(axis=0) / np.maximum(count.sum(axis=0), 1)
    lean = (mean - overall) * count / (count + _PRIOR_CHOOSERS)
    slope = lean / max(float(ability.var()), 4 * float(np.abs(lean).max()) ** 2, 1e-6)
    # A few imagined choosers of each seen option keep a thin item's rare answers plausible.
    weight = (count + 2 * (count > 0)) * np.exp(-slope * (overall + lean / 2))
    own = data.spread(ability.astype(np.float32))
    shares = weight.astype(np.float32)[:, data.item]
    shares *= np.exp(slope.astype(np.float32)[:, data.item] * own)
    return shares / np.maximum(shares.sum(axis=0), 1e-9)
