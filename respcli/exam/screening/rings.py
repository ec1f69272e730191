"""Turning similar pairs into named partners and connected groups."""

import numpy as np
import polars as pl
from scipy import sparse

#: Pairs with a larger p-value than the first are unremarkable. Two persons who are both flagged on
#: other grounds make a ring only at the second.
LISTED_P, RING_P = 0.05, 0.001


def components(first: np.ndarray, second: np.ndarray, persons: int) -> np.ndarray:
    """Return a number for each person, shared by all whom these pairs connect."""
    if not len(first):
        return np.arange(persons)
    # Imported here because it brings in SciPy's slow-loading linear algebra.
    from scipy.sparse.csgraph import connected_components

    edges = (np.ones(len(first)), (first, second))
    return connected_components(sparse.coo_array(edges, shape=(persons, persons)))[1]


def link(
    pairs: pl.DataFrame, flagged: np.ndarray, by_partner: np.ndarray, sharing: np.ndarray
) -> pl.DataFrame:
    """Mark the pairs behind flags, and number the rings that they connect; closest first.

    A pair is behind a flag if it is the closest of someone flagged ``by_partner``, or if both
    are flagged and the pair is remarkable. ``sharing`` marks all flagged for shared answers.
    """
    pairs = pairs.group_by("first", "second").min().sort("p_value", "first", "second")
    first, second, p_value = (pairs[name].to_numpy() for name in ("first", "second", "p_value"))
    closest = np.full(len(flagged), np.inf)
    for side in (first, second):
        np.minimum.at(closest, side, p_value)
    limit = np.where(sharing[first] | sharing[second], LISTED_P, RING_P)
    behind = flagged[first] & flagged[second] & (p_value <= limit)
    for side in (first, second):
        behind |= (flagged & by_partner)[side] & (p_value == closest[side])
    component = components(first[behind], second[behind], len(flagged))
    ring = pl.when("flagged").then(pl.Series(component[first])).rank("dense").cast(pl.Int64)
    return pairs.with_columns(flagged=behind).with_columns(ring=ring)


def partners(pairs: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
    """Return each linked person's ``index``, ``ring`` and ``partners``, closest first."""
    linked = pairs.filter("flagged").with_row_index("rank")
    sides = [
        linked.select("rank", "ring", index=pl.col(own), partner=names.gather(linked[other]))
        for own, other in (("first", "second"), ("second", "first"))
    ]
    return (
        pl.concat(sides)
        .sort("rank")
        .group_by("index")
        .agg(pl.col("ring").first(), partners=pl.col("partner").str.join(", "))
    )
