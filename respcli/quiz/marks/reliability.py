"""How precisely a quiz measures: Cronbach's alpha and the standard error of a mark."""

import numpy as np
import polars as pl


def reliability(ledger: pl.DataFrame) -> tuple[float | None, float | None, int | None]:
    """Return one quiz's alpha, its standard error of a mark, and the sittings that they rest on.

        alpha = k / (k - 1) * (1 - sum of the k slots' variances / variance of their total)
        standard error = SD of marks * sqrt(1 - alpha)

    Slots count by their points. Both come from the sittings that have the commonest set of
    slots, and are None unless those are at least half of all, and their marks differ.
    """
    rows = ledger.filter(pl.col("worth") > 0).sort("sitting", "slot")
    forms = rows.group_by("sitting").agg(form="slot").group_by("form").agg("sitting")
    if forms.is_empty():
        return None, None, None
    size = pl.col("sitting").list.len()
    slots, sittings = forms.sort(size, pl.col("sitting").list.min()).row(-1)
    if len(slots) < 2 or len(sittings) < max(3, ledger["sitting"].n_unique() / 2):
        return None, None, None
    rows = rows.filter(pl.col("sitting").is_in(sittings))
    points, worth = (rows[name].to_numpy().reshape(-1, len(slots)) for name in ("points", "worth"))
    parts = points / worth.sum(axis=1, keepdims=True)
    variance = parts.sum(axis=1).var(ddof=1)
    if variance < 1e-18:
        return None, None, None
    alpha = len(slots) / (len(slots) - 1) * (1 - parts.var(axis=0, ddof=1).sum() / variance)
    return float(alpha), float(np.sqrt(variance * max(1 - alpha, 0))), len(sittings)
