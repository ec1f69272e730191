"""Centres, schools or weeks that stand out from the others, and flag rates for fairness."""

import numpy as np
import polars as pl
from scipy.special import stdtr

from respcli.exam.conventions import DEGREES, FEWEST, NOTABLE
from respcli.exam.decisions.significance import harmonic_mean, q_values
from respcli.exam.null.drift import robust_spread
from respcli.tables.ids import encode
from respcli.tables.kinds.flags import GROUPS

MISSING = "(missing)"
#: Honest groups' means differ by at least this many of their members' SDs, as schools' do.
LEAST_SPREAD = 0.3


def describe_groups(
    by: str, groups: pl.Series, persons: pl.DataFrame, fdr: float | None, window: int = 0
) -> pl.DataFrame:
    """Count each group's assessable members and flags; with an ``fdr``, judge the groups too.

    Until a ``window`` of that many persons is full, only their share of the error rate is spent.
    """
    tested = persons["p_value"].is_not_null()
    persons = persons.filter(tested)
    if persons.is_empty():
        return GROUPS.shaped(pl.DataFrame())
    group, labels = encode(groups.filter(tested).fill_null(MISSING))
    size = np.bincount(group)
    flagged = np.bincount(group, persons["flagged"].to_numpy())
    ability = persons["ability"].to_numpy()
    columns = {
        "by": by,
        "group": labels,
        "purpose": "fairness" if fdr is None else "review",
        "n": size,
        "n_flagged": flagged,
        "flag_rate": flagged / size,
        "mean_evidence": _means(group, persons["evidence"].to_numpy())[0],
        "mean_ability": _means(group, ability)[0],
        "flagged": False,
    }
    if fdr is not None:
        named = pl.DataFrame({"group": group, "person": persons["person"]}).group_by("group")
        columns["members"] = named.agg("person").sort("group")["person"]
        tests = {
            "members_p": _by_members(group, persons),
            "score_p": _by_mean(group, ability),
        }
        if "wrong_to_right" in persons.columns:
            changes = (persons["wrong_to_right"] / persons["logged"]).to_numpy()
            columns["wrong_to_right"] = _means(group, changes)[0]
            # The square root evens out the variance of counts.
            tests["change_p"] = _by_mean(group, np.sqrt(changes))
        p_value = harmonic_mean(list(tests.values()), [1] * len(tests))
        # Those who lack a label have nothing in common to be judged on.
        p_value[(labels == MISSING).to_numpy()] = np.nan
        if len(size) < 2:
            tests, p_value = {}, p_value * np.nan
        q_value = q_values(p_value, len(size) * window // persons.height)
        columns |= tests | {"p_value": p_value, "q_value": q_value, "flagged": q_value <= fdr}
    return GROUPS.shaped(pl.DataFrame(columns))


def _by_members(group: np.ndarray, persons: pl.DataFrame) -> np.ndarray:
    """Test whether each group holds more of the flags and small p-values than its size explains."""
    from scipy.stats import hypergeom

    notable = (persons["flagged"] | (persons["p_value"] < NOTABLE)).to_numpy()
    return hypergeom.sf(
        np.bincount(group, notable) - 1, len(group), notable.sum(), np.bincount(group)
    )


def _means(group: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's mean of the known values, and their number."""
    size = np.bincount(group, ~np.isnan(values))
    return np.bincount(group, np.nan_to_num(values)) / np.where(size > 0, size, np.nan), size


def _by_mean(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Test whether each group's mean is high, given how much groups really differ."""
    mean, size = _means(group, values)
    among = size >= FEWEST
    if among.sum() < 2:
        return mean * np.nan
    within = np.nansum((values - mean[group]) ** 2) / (size.sum() - np.count_nonzero(size))
    within = max(within, 1e-12)
    noise, centre = within / np.maximum(size, 1), np.median(mean[among])
    # The variance between groups at which their bulk's z-scores have a spread of 1, by bisection.
    low, high = LEAST_SPREAD**2 * within, max(float(np.ptp(mean[among])) ** 2, within)
    for _ in range(30):
        between = np.sqrt(low * high)
        too_low = robust_spread(((mean - centre) / np.sqrt(noise + between))[among]) > 1
        low, high = (between, high) if too_low else (low, between)
    z = (mean - centre) / np.sqrt((noise + between) * (1 + 1 / among.sum()))
    return np.where(among, stdtr(DEGREES, -z), np.nan)
