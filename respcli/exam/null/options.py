"""How often honest candidates choose each wrong option."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from respcli.exam.audit.codings import TALLY, Codings
from respcli.exam.audit.sittings import Sittings

#: Wrong answers rarer than an item's most common few never count as a match.
MOST_WRONG_ANSWERS = 7
RIGHT, UNKNOWN = 0, -1
#: Guessers choose every option alike, so none counts as rarer than this share of an even split.
_LEAST_OF_EVEN = 0.6


@dataclass(frozen=True)
class Choices:
    """``option`` is RIGHT, a listed wrong option from 1 up, or UNKNOWN for any other response.

    ``shares`` holds, for each coding and item, each wrong option's share of wrong answers, after
    a 1 for RIGHT. ``labels`` names coding 0's options: ``index``, ``option`` and ``answer``.
    """

    option: np.ndarray
    #: Whether the option chosen is known, even if it is too rare to be listed.
    known: np.ndarray
    coding: np.ndarray
    shares: np.ndarray
    labels: pl.DataFrame

    def share(self, data: Sittings) -> np.ndarray:
        """Return the share of each response's own wrong option; 1 if right or unknown."""
        return self.shares[data.spread(self.coding), data.item, np.maximum(self.option, RIGHT)]


def model_choices(
    data: Sittings, codings: Codings, use: np.ndarray, reference: np.ndarray, earlier: pl.DataFrame
) -> Choices:
    """List each coding's commonest wrong options, with their shares.

    Shares come from the baseline's tally (``earlier``) and the ``reference`` persons together, so
    that a ring cannot make its own mistakes look popular.
    """
    keyed = use & (codings.own_key(data) >= 0)
    option = np.where(use & data.correct, RIGHT, UNKNOWN).astype(np.int8)
    shares = np.zeros((len(codings.keys), data.n_items, MOST_WRONG_ANSWERS + 1), np.float32)
    shares[:, :, RIGHT] = 1
    labels = TALLY.to_frame().with_columns(option=pl.col("count"))
    for coding in reversed(range(len(codings.keys) - 1)):
        tally = codings.tally(data, keyed, coding)
        if _same_labels(tally, earlier):
            learnt = codings.tally(data, keyed & data.spread(reference), coding)
            tally = pl.concat([tally.with_columns(pl.col("count") * 0), learnt, earlier])
        labels = _with_shares(tally)
        shares[coding, labels["index"], labels["option"]] = labels["share"]
        listed = codings.labels.join(labels, ["index", "answer"], "left", maintain_order="left")
        theirs = (
            keyed & ~data.correct & (codings.answer >= 0) & data.spread(codings.coding == coding)
        )
        option[theirs] = listed["option"].fill_null(UNKNOWN).to_numpy()[codings.answer[theirs]]
    right = codings.labels[codings.keys[0][codings.keys[0] >= 0]].with_columns(option=RIGHT)
    named = pl.concat([right, labels.select(right.columns)], how="vertical_relaxed")
    shares = shares[:, :, : int(option.max(initial=0)) + 1]
    return Choices(option, keyed & (codings.answer >= 0), codings.coding, shares, named)


def commonest_wrong(tally: pl.DataFrame) -> pl.DataFrame:
    """Add up the counts, and keep each item's commonest answers with the ``total`` of all."""
    return (
        tally.group_by("index", "answer")
        .agg(pl.sum("count"))
        .sort("index", "count", "answer", descending=[False, True, False])
        .with_columns(
            option=pl.int_range(1, pl.len() + 1).over("index"), total=pl.sum("count").over("index")
        )
        .filter(pl.col("option") <= MOST_WRONG_ANSWERS)
    )


def _with_shares(tally: pl.DataFrame) -> pl.DataFrame:
    options = pl.len().over("index")
    # A few imagined choosers of each option keep a thin item's rare answers plausible.
    share = (pl.col("count") + 2) / (pl.col("total") + 2 * options)
    return commonest_wrong(tally).with_columns(
        share=pl.max_horizontal(share, _LEAST_OF_EVEN / options)
    )


def _same_labels(tally: pl.DataFrame, earlier: pl.DataFrame) -> bool:
    """Tell whether the baseline's shares predict these wrong answers as well as an even split."""
    options = earlier.group_by("index").agg(options=pl.len())
    both = tally.join(options, on="index").join(
        _with_shares(earlier).select("index", "answer", "share"), ["index", "answer"], "left"
    )
    over_even = (both["share"].fill_null(0) * both["options"]).to_numpy()
    return both.height > 0 and np.average(over_even, weights=both["count"]) >= 1
