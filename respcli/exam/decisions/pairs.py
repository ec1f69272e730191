"""Turning similar pairs into named partners and rings, with what a reader needs to check each."""

import numpy as np
import polars as pl

from respcli.exam.classical.statistics import Matches
from respcli.exam.conventions import NOTABLE, VERY_RARE
from respcli.exam.hypotheses.shared_answers import Answers, blocks, compare, rings
from respcli.exam.null.grid import logistic
from respcli.exam.null.records import Records

#: A pair whose omega reaches this would be put forward by other programs, so it is listed too.
LISTED_OMEGA = 4.0


def link(
    pairs: pl.DataFrame,
    q_value: np.ndarray,
    by_partner: np.ndarray,
    sharing: np.ndarray,
    fdr: float,
) -> pl.DataFrame:
    """Mark the pairs behind flags, and number the rings that they connect; closest first.

    A pair is behind a flag if it is the closest of someone flagged ``by_partner``, or if both
    are flagged and the pair is remarkable. ``sharing`` marks all whose finding would be shared
    answers. A pair's own q-value is that at which this first holds.
    """
    pairs = pairs.group_by("first", "second").min().sort("p_value", "first", "second")
    first, second, p_value = (pairs[name].to_numpy() for name in ("first", "second", "p_value"))
    closest = np.full(len(q_value), np.inf)
    for side in (first, second):
        np.minimum.at(closest, side, p_value)
    # Two persons who are both flagged on other grounds make a ring only if they are very alike.
    limit = np.where(sharing[first] | sharing[second], NOTABLE, VERY_RARE)
    own = np.where(p_value <= limit, np.maximum(q_value[first], q_value[second]), 1)
    for side in (first, second):
        own = np.where(
            by_partner[side] & (p_value == closest[side]), np.minimum(own, q_value[side]), own
        )
    behind = own <= fdr
    component = rings(first[behind], second[behind], len(q_value))
    ring = pl.when("flagged").then(pl.Series(component[first])).rank("dense").cast(pl.Int64)
    return pairs.with_columns(q_value=own, flagged=behind).with_columns(ring=ring)


def partners(pairs: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
    """Return each person's ``ring``, their ``partners``, and the number of the ``closest``."""
    linked = pairs.filter("flagged").with_row_index("rank")
    sides = [
        linked.select("rank", "ring", index=own, closest=other, partner=names.gather(linked[other]))
        for own, other in (("first", "second"), ("second", "first"))
    ]
    found = (
        pl.concat(sides)
        .sort("rank")
        .group_by("index")
        .agg(pl.col("ring", "closest").first(), partners=pl.col("partner").str.join(", "))
    )
    everyone = pl.DataFrame({"index": np.arange(len(names))})
    return everyone.join(found, on="index", how="left", maintain_order="left").drop("index")


def describe_pairs(
    records: Records, answers: Answers, linked: pl.DataFrame, ability: np.ndarray
) -> pl.DataFrame:
    """Return the remarkable pairs with their counts and indices; ``ability`` is the likeliest."""
    data, recorded, items = answers.data, records.recorded, records.items
    success = logistic(items.curve(recorded, ability)[0])

    def sides(pairs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return pairs["first"].to_numpy(), pairs["second"].to_numpy()

    def described(pairs: pl.DataFrame) -> pl.DataFrame:
        pairs = pairs.with_columns(omega=Matches(recorded, success, *sides(pairs)).omega()).filter(
            pl.col("flagged")
            | (pl.col("p_value") <= NOTABLE)
            | (pl.col("omega").fill_nan(0) >= LISTED_OMEGA)
        )
        mine, theirs, pair = data.in_common(answers.use, *sides(pairs))
        same, right = answers.same(mine, theirs)[0], data.correct[mine]
        shared = pl.DataFrame({"pair": pair, "item": items.ids.gather(data.item[mine])})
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
            pairs.hstack(compare(answers, *sides(pairs)).drop("first", "second"))
            .with_columns(
                gbt_p=Matches(recorded, success, *sides(pairs)).gbt_p(), pair=pl.int_range(pl.len())
            )
            .join(lists, on="pair", how="left", maintain_order="left")
        )

    return pl.concat(described(linked[block]) for block in blocks(linked.height))
