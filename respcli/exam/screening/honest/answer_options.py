"""Which option each person chose, in their own coding, and how likely each wrong option is.

Versions of a form may rotate their options, and centres may label them differently. The answers
that were scored right reveal a person's coding, so persons are sorted into codings by them, and
options are compared within a coding only.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from respcli.exam.audit.sittings import Sittings
from respcli.tables.ids import index_of
from respcli.tables.responses import present

#: Wrong answers rarer than an item's most common few never count as a match.
MOST_WRONG_ANSWERS = 7
MOST_CODINGS = 12
RIGHT, UNKNOWN = 0, -1
TALLY = pl.Schema({"index": pl.Int64, "answer": pl.String, "count": pl.Int64})
#: An item has one key in a coding if this share of its right answers agree.
_ONE_KEY = 0.9
#: The share of a person's right answers that may differ from a coding's keys: while the keys are
#: being found, and in the end.
_ROUGH_MISMATCH, _MISMATCH = 0.3, 0.05
#: Guessers choose every option alike, so none counts as rarer than this share of an even split.
_LEAST_OF_EVEN = 0.6
#: The baseline's tally is used if it predicts a coding's wrong answers no worse than an even
#: split does, within this margin of mean log likelihood.
_SAME_LABELS_MARGIN = 0.25


@dataclass(frozen=True)
class Codings:
    """Each response's answer as a number (-1 if none), and each person's coding (-1 if unknown).

    Answer numbers run through the items in order: ``labels`` gives each one's ``index`` (its item)
    and ``answer``. ``keys`` has the right one for each coding and item, or -1 if there is no single
    one. Coding 0 is the most common.
    """

    answer: np.ndarray
    labels: pl.DataFrame
    coding: np.ndarray
    keys: np.ndarray

    @classmethod
    def of(cls, data: Sittings) -> "Codings":
        answer, labels = _numbered(data)
        item_of = labels["index"].to_numpy()
        right = data.correct & (answer >= 0)
        person, item, given = data.person[right], data.item[right], answer[right]
        free = np.bincount(person, minlength=data.n_persons) > 0

        def commonest(members: np.ndarray, least: float = 0.0) -> np.ndarray:
            counts = np.bincount(given[members[person]], minlength=len(item_of))
            enough = counts > least * np.bincount(item_of, counts, data.n_items)[item_of]
            order = np.flatnonzero(enough)[np.argsort(counts[enough], kind="stable")]
            key = np.full(data.n_items, -1)
            key[item_of[order]] = order
            return key

        def agreeing(key: np.ndarray, mismatch: float) -> np.ndarray:
            """Count each free person's right answers that are the key's; 0 if too many are not."""
            same = np.bincount(person, key[item] == given, data.n_persons)
            keyed = np.bincount(person, key[item] >= 0, data.n_persons)
            return same * free * (same >= (1 - mismatch) * keyed)

        found: list[tuple[np.ndarray, np.ndarray]] = []
        while free.sum() > 1 and len(found) < MOST_CODINGS:
            key = commonest(free)
            first = agreeing(key, 1).argmax()
            key[item[person == first]] = given[person == first]
            for _ in range(2):
                members = agreeing(key, _ROUGH_MISMATCH) > 0
                key = commonest(members)
            key = commonest(members, _ONE_KEY)
            members = agreeing(key, _MISMATCH) > 0
            found.append((members, key))
            free &= ~members
            free[first] = False
        found = sorted((each for each in found if each[0].sum() > 1), key=lambda e: -e[0].sum())
        coding = np.full(data.n_persons, -1)
        for number, (members, _) in enumerate(found):
            coding[members] = number
        # The last row serves coding -1.
        keys = np.array([*(key for _, key in found), np.full(data.n_items, -1)])
        return cls(answer, labels, coding, keys)

    def own_key(self, data: Sittings) -> np.ndarray:
        """Return the right answer to each response's item in its person's coding, or -1."""
        return self.keys[data.spread(self.coding), data.item]

    def tally(self, data: Sittings, use: np.ndarray, coding: int = 0) -> pl.DataFrame:
        """Count who chose each wrong answer in one coding."""
        wrong = use & ~data.correct & (self.answer >= 0) & data.spread(self.coding == coding)
        counts = np.bincount(self.answer[wrong], minlength=self.labels.height)
        return self.labels.with_columns(count=counts).filter(counts > 0).cast(TALLY)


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
    """Tell whether the baseline's wrong options are these, and not shuffled or relabelled."""
    options = earlier.group_by("index").agg(options=pl.len())
    both = tally.join(options, on="index").join(
        _with_shares(earlier).select("index", "answer", "share"), ["index", "answer"], "left"
    )
    gain = np.log((both["share"].fill_null(0.01) * both["options"]).to_numpy())
    return both.height > 0 and np.average(gain, weights=both["count"]) > -_SAME_LABELS_MARGIN


def _numbered(data: Sittings) -> tuple[np.ndarray, pl.DataFrame]:
    """Number the distinct pairs of item and answer."""
    if not present(data.rows, "answer"):
        return np.full(len(data.item), -1), TALLY.to_frame().drop("count")
    texts = data.rows["answer"].unique().drop_nulls().sort()
    text = index_of(data.rows["answer"], texts)
    pair = pl.Series(data.item * len(texts) + text)
    pairs = pair.filter(text >= 0).unique().sort().to_numpy()
    index, place = np.divmod(pairs, len(texts))
    labels = pl.DataFrame({"index": index, "answer": texts.gather(place)})
    return np.where(text >= 0, np.searchsorted(pairs, pair.to_numpy()), -1), labels
