"""Centres, schools or weeks with more evidence than their size explains."""

import numpy as np
import polars as pl
from scipy.special import bdtrc, gammaincc

from respcli.exam.screening.flags import GROUPS
from respcli.exam.screening.significance import q_values
from respcli.tables.ids import encode

MISSING = "(missing)"
NOTABLE = 0.05


def judge_groups(by: str, groups: pl.Series, persons: pl.DataFrame, fdr: float) -> pl.DataFrame:
    """Test whether each group's assessable members have smaller p-values than the others.

    With u a person's share of the window at or below their p-value, each member with u
    under 5% adds log(0.05 / u): the truncated product method (Zaykin et al., 2002) on ranks.
    Pace plays no part, and nor do small differences among ordinary members.
    """
    tested = persons["p_value"].is_not_null()
    persons = persons.filter(tested)
    if persons.is_empty():
        return GROUPS.to_frame()
    group, labels = encode(groups.filter(tested).fill_null(MISSING))
    rank = persons["p_value"].rank("max").to_numpy() / (persons.height + 1)
    surprise = np.bincount(group, np.maximum(np.log(NOTABLE / rank), 0))
    size = np.bincount(group)
    flagged = np.bincount(group, persons["flagged"].to_numpy())
    p_value = np.array([_tail(n, total) for n, total in zip(size, surprise, strict=True)])
    q_value = q_values(p_value)
    columns = {
        "by": by,
        "group": labels,
        "n": size,
        "n_flagged": flagged,
        "flag_rate": flagged / size,
        "mean_evidence": np.bincount(group, persons["evidence"].to_numpy()) / size,
        "p_value": p_value,
        "q_value": q_value,
        "flagged": q_value <= fdr,
    }
    return pl.DataFrame(columns).cast(GROUPS)


def _tail(size: int, surprise: float) -> float:
    """Return how often a random group reaches this sum: a binomial mixture of gammas."""
    if not surprise:
        return 1.0
    exactly = -np.diff(bdtrc(np.arange(size + 1), size, NOTABLE))
    return float(exactly @ gammaincc(np.arange(1, size + 1), surprise))
