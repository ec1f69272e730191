"""Are each item's times lognormal, as far as any limit lets them be seen?"""

import numpy as np
import polars as pl
from numpy.polynomial.polynomial import polyval
from scipy.special import ndtr, ndtri

from respcli.exam.audit.sittings import Sittings

FEWEST_TIMES = 5


def check_times(data: Sittings, judged: np.ndarray) -> pl.DataFrame:
    """Return each item's ``lognormal_p``, and under a limit ``time_cap`` and ``share_at_cap``."""
    results = np.full((data.n_items, 3), np.nan)
    at_cap = data.by_item(data.censored).astype(int)
    rows_of = rows_by_item(data, data.timed)
    for item in np.flatnonzero(judged | (at_cap > 0)):
        log_time = np.sort(data.log_time[rows_of[item]])
        exact = len(log_time) - at_cap[item]
        if at_cap[item]:
            cap = np.exp(np.median(log_time[exact:])).round(6)
            results[item, 1:] = cap, at_cap[item] / len(log_time)
        if judged[item] and exact >= FEWEST_TIMES and log_time[0] < log_time[exact - 1]:
            results[item, 0] = lilliefors_p(_continued(log_time, exact))
    return pl.DataFrame(results, ["lognormal_p", "time_cap", "share_at_cap"], orient="row")


def _continued(ordered: np.ndarray, exact: int) -> np.ndarray:
    """Replace the censored values by the line that the exact ones follow in a normal plot."""
    if exact == len(ordered):
        return ordered
    scores = ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))
    # The middle of a sample is known far better than its ends.
    line = np.polyfit(scores[:exact], ordered[:exact], 1, w=np.exp(-(scores[:exact] ** 2) / 4))
    return np.append(ordered[:exact], np.polyval(line, scores[exact:]))


def rows_by_item(data: Sittings, known: np.ndarray) -> list[np.ndarray]:
    """Return the places of each item's responses among those marked ``known``."""
    rows = np.flatnonzero(known)
    item = data.item[rows].astype(np.min_scalar_type(data.n_items))
    return np.split(
        rows[np.argsort(item, kind="stable")], np.cumsum(np.bincount(item, None, data.n_items))[:-1]
    )


def lilliefors_p(ordered: np.ndarray) -> float:
    """Return the Kolmogorov-Smirnov p-value for normality, with mean and SD estimated.

    Tied values share their middle rank, so times kept in whole seconds do not fail for that.
    Below 0.1 the p-value is the approximation of Dallal and Wilkinson (1986); above, it is the
    fit to Stephens' modified statistic that the R package nortest uses.
    """
    n = len(ordered)
    values, ties = np.unique(ordered, return_counts=True)
    fitted = ndtr((values - ordered.mean()) / ordered.std(ddof=1))
    distance = np.abs((np.cumsum(ties) - ties / 2) / n - fitted).max() + 0.5 / n
    size = min(n, 100)
    scaled = distance * (n / size) ** 0.49 * np.sqrt(size + 2.78019)
    p = np.exp(
        polyval(scaled, [-0.122119 + 0.974598 / size**0.5 + 1.67997 / size, 2.99587, -7.01256])
    )
    if p <= 0.1:
        return float(p)
    modified = distance * (n**0.5 - 0.01 + 0.85 / n**0.5)
    if modified <= 0.302:
        return 1.0
    if modified <= 0.5:
        return float(polyval(modified, [2.76773, -19.828315, 80.709644, -138.55152, 81.218052]))
    if modified <= 0.9:
        return float(polyval(modified, [-4.901232, 40.662806, -97.490286, 94.029866, -32.355711]))
    return 0.1
