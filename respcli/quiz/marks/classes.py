"""The same questions in another year or section, compared one by one."""

import numpy as np
import polars as pl

from respcli.quiz.marks.grouped import numbered, one_row_each
from respcli.tables.kinds.marks import ITEM_COMPARISON

#: The chance that any item of a table is said to differ when the classes are alike.
FALSE_ALARM = 0.05
#: Classes are compared on a question if under this share of its responses are a student's second.
_REPEATS = 0.25


def compare_classes(ledger: pl.DataFrame) -> pl.DataFrame:
    """Return each item's easiness in each class, against the same question's in the others.

    A class is an assessment, or a section of one. Questions are the same if their text is. Without
    a text of their own, they need the same id, points and right answer. Fisher's exact test takes
    the credit earned as a count, which is cautious for partial credit.
    """
    credit, label = pl.col("credit"), pl.col("label")
    if ledger["quiz"].n_unique() == ledger["section"].n_unique() == 1:
        return ITEM_COMPARISON.shaped(pl.DataFrame())
    rows = ledger.filter(pl.col("worth") > 0, ~pl.col("full_credit")).drop_nulls("question")
    right = pl.col("answer").filter(credit == 1).drop_nulls().mode().min().over("question")
    text = pl.when(pl.col("question").n_unique().over("quiz", "label") == 1).then(label)
    by_id = pl.struct("item", label, pl.col("max_score").max().round(2).over("question"), right)
    rows = rows.with_columns(
        same=pl.struct(text.alias("text"), pl.when(text.is_null()).then(by_id)).rank("dense"),
        matched_by=pl.when(text.is_null()).then(pl.lit("id")).otherwise(pl.lit("text")),
        cell=numbered(rows, "question", "section"),
    )
    apart = pl.col("person").n_unique() > (1 - _REPEATS) * pl.len()
    cells = one_row_each(
        rows.filter((apart & (pl.col("cell").n_unique() > 1)).over("same")),
        "cell",
        *("item", "assessment", "section", "label", "matched_by", "same"),
        n=pl.len(),
        earned=credit.sum(),
    )
    if cells.is_empty():
        return ITEM_COMPARISON.shaped(pl.DataFrame())
    from scipy.stats import hypergeom  # One class need not wait for this import.

    n, earned = cells["n", "earned"].to_numpy().T
    n_all, earned_all = cells.select(pl.sum("n", "earned").over("same")).to_numpy().T
    own, others = earned.round(), (earned_all - earned).round()
    chance = hypergeom(n_all, own + others, n)
    p_value = np.minimum(2 * np.minimum(chance.cdf(own), chance.sf(own - 1)), 1)
    # Two classes make one test of a question, though each has a row.
    tests = pl.len() - (pl.len().over("same") == 2).sum() / 2
    cells = cells.with_columns(
        same=pl.col("cell").min().over("same").rank("dense"),
        n_others=n_all - n,
        easiness=earned / n,
        easiness_others=(earned_all - earned) / (n_all - n),
        p_value=p_value,
    ).with_columns(
        difference=pl.col("easiness") - pl.col("easiness_others"),
        differs=pl.col("p_value") * tests < FALSE_ALARM,
    )
    return ITEM_COMPARISON.shaped(cells.sort("same", "cell"))
