"""Turning similar pairs into named partners and connected groups."""

import numpy as np
import polars as pl
from scipy import sparse

#: Pairs with a larger p-value are unremarkable, and are not listed.
LISTED_P = 0.05


def link(pairs: pl.DataFrame, flagged: np.ndarray, by_answers: np.ndarray) -> pl.DataFrame:
    """Mark the pairs behind flags, and number the rings that they connect.

    A pair is behind a flag if it is the closest of someone flagged for shared answers, or
    if both are flagged and a link between them is likelier than not.
    """
    # Imported here because it brings in SciPy's slow-loading linear algebra.
    from scipy.sparse.csgraph import connected_components

    first, second, ratio = (pairs[name].to_numpy() for name in ("first", "second", "log_ratio"))
    closest = np.full(len(flagged), -np.inf)
    for side in (first, second):
        np.maximum.at(closest, side, ratio)
    behind = flagged[first] & flagged[second] & (ratio > 0)
    for side in (first, second):
        behind |= (flagged & by_answers)[side] & (ratio == closest[side])

    edges = (np.ones(behind.sum()), (first[behind], second[behind]))
    _, component = connected_components(sparse.coo_array(edges, shape=(len(flagged),) * 2))
    ring = pl.when("flagged").then(pl.Series(component[first])).rank("dense").cast(pl.Int64)
    return (
        pairs.with_columns(flagged=behind)
        .with_columns(ring=ring)
        .filter(pl.col("flagged") | (pl.col("p_value") <= LISTED_P))
        .sort("log_ratio", descending=True, maintain_order=True)
    )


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
