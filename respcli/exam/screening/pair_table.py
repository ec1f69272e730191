"""The pairs worth listing, with what a reader needs to check each."""

import numpy as np
import polars as pl

from respcli.exam.screening.honest.ability import logistic
from respcli.exam.screening.person_fit import Matches
from respcli.exam.screening.rings import LISTED_P
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.search.pairs import blocks, compare, in_common

#: A pair whose omega reaches this would be put forward by other programs, so it is listed too.
LISTED_OMEGA = 4.0


def describe_pairs(sample: Sample, linked: pl.DataFrame, ability: np.ndarray) -> pl.DataFrame:
    """Return the remarkable pairs with their counts and indices; ``ability`` is the likeliest."""
    recorded, items = sample.records.recorded, sample.records.items
    success = logistic(items.curve(recorded, ability)[0])

    def sides(pairs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return pairs["first"].to_numpy(), pairs["second"].to_numpy()

    def described(pairs: pl.DataFrame) -> pl.DataFrame:
        pairs = pairs.with_columns(omega=Matches(recorded, success, *sides(pairs)).omega()).filter(
            pl.col("flagged")
            | (pl.col("p_value") <= LISTED_P)
            | (pl.col("omega").fill_nan(0) >= LISTED_OMEGA)
        )
        mine, theirs, pair = in_common(sample.data, sample.answers.use, *sides(pairs))
        same, right = sample.answers.same(mine, theirs)[0], sample.data.correct[mine]
        shared = pl.DataFrame({"pair": pair, "item": items.ids.gather(sample.data.item[mine])})
        kinds = {
            "same_right_items": same & right,
            "same_wrong_items": same & ~right,
            "differing_items": ~same,
        }
        lists = (
            shared.with_columns(**kinds)
            .group_by("pair")
            .agg(**{name: pl.col("item").filter(name) for name in kinds})
        )
        return (
            pairs.hstack(compare(sample.answers, *sides(pairs)).drop("first", "second"))
            .with_columns(
                gbt_p=Matches(recorded, success, *sides(pairs)).gbt_p(), pair=pl.int_range(pl.len())
            )
            .join(lists, on="pair", how="left", maintain_order="left")
        )

    return pl.concat(described(linked[block]) for block in blocks(linked.height))
