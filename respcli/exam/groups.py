"""Centres, schools or weeks with more evidence than their size explains."""

import numpy as np
import polars as pl
from scipy.special import gammaincc

from respcli.exam.flag_tables import GROUPS
from respcli.exam.significance import q_values
from respcli.tables.ids import encode

MISSING = "(missing)"


def judge_groups(by: str, groups: pl.Series, persons: pl.DataFrame, fdr: float) -> pl.DataFrame:
    """Test whether each group's assessable members have smaller p-values than the others.

    With u a person's share of the window at or below their p-value, the sum of -log u over
    n persons drawn at random is at most gamma(n) (Fisher's method on ranks). Pace plays
    no part, so a group that is merely quick is not flagged.
    """
    tested = persons["p_value"].is_not_null()
    persons = persons.filter(tested)
    if persons.is_empty():
        return GROUPS.to_frame()
    group, labels = encode(groups.filter(tested).fill_null(MISSING))
    surprise = -np.log(persons["p_value"].rank("max").to_numpy() / (persons.height + 1))
    size = np.bincount(group)
    flagged = np.bincount(group, persons["flagged"].to_numpy())
    p_value = gammaincc(size, np.bincount(group, surprise))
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
