"""Checks of the model's two assumptions, item by item. They report and never drop."""

import numpy as np
import polars as pl
from numpy.polynomial.polynomial import polyval
from scipy.special import chdtrc, ndtr

from respcli.exam.models.person_estimates import logistic
from respcli.exam.sittings import Sittings

FEWEST_RESPONSES = 5
#: Times within 1% of an item's longest are a pile if there are this many, and this share.
CAP_WIDTH, CAP_RESPONSES, CAP_SHARE = 0.01, 5, 0.02
#: The fit test's chi-square needs about this many right answers, and as many wrong ones.
FEWEST_OF_EACH_SCORE = 10
#: Where each person's ability is integrated, in posterior SDs from the posterior mean.
NODES = np.linspace(-4.5, 4.5, 10, dtype=np.float32)


def check_times(data: Sittings, judged: np.ndarray) -> pl.DataFrame:
    """Return each item's ``lognormal_p``, and for a pile its ``time_cap`` and ``share_at_cap``."""
    results = np.full((data.n_items, 3), np.nan)
    for item, rows in enumerate(_rows_by_item(data, data.timed)):
        log_time = np.sort(data.log_time[rows])
        if len(rows) < FEWEST_RESPONSES:
            continue
        if judged[item]:
            results[item, 0] = lilliefors_p(log_time)
        pile = log_time[log_time >= log_time[-1] - CAP_WIDTH]
        if len(pile) >= max(CAP_RESPONSES, CAP_SHARE * len(rows)):
            results[item, 1:] = np.exp(np.median(pile)).round(6), len(pile) / len(rows)
    return pl.DataFrame(results, ["lognormal_p", "time_cap", "share_at_cap"], orient="row")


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


def item_fit_p(
    data: Sittings,
    values: np.ndarray,
    estimated: np.ndarray,
    ability: np.ndarray,
    ability_sd: np.ndarray,
    judged: np.ndarray,
) -> np.ndarray:
    """Return the p-value of a score test that each item's curve has the model's shape.

    ``values`` has the rows slope and intercept for a standard normal ability, ``estimated``
    says which of them were fitted, and ``ability`` and its SD place each person's quadrature.

    The alternative adds four functions f of ability to the logit: 1, ability, and the square
    and cube of a bounded transform of it. With ability integrated over its posterior given the
    person's other scores, a response adds g (y - P) / (P (1 - P)) to the score, and
    g g' / (P (1 - P)) to its variance, where P = E[p] and g = E[p (1 - p) f]. What the item's
    fitted values explain is projected out. This is the Lagrange multiplier test of Glas (1999)
    with smooth alternatives. It uses no sum score, so it holds on adaptive tests too.
    """
    nodes = (ability[:, None] + ability_sd[:, None] * NODES).astype(np.float32)
    rows_of = _rows_by_item(data, data.scored)

    def chances(item: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the takers, their nodes, and there the chance of the score that each got."""
        rows = rows_of[item]
        takers, (slope, intercept) = data.person[rows], values[:, item].tolist()
        sign = np.where(data.correct[rows], 1, -1).astype(np.float32)[:, None]
        own = nodes[takers]
        return takers, own, np.clip(logistic(sign * (slope * own + intercept)), 1e-6, 1 - 1e-6)

    log_posterior = -(nodes**2) / 2
    for item in range(data.n_items):
        takers, _, chance = chances(item)
        log_posterior[takers] += np.log(chance)
    posterior = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))

    p_values = np.full(data.n_items, np.nan)
    for item in np.flatnonzero(judged).tolist():
        right = data.correct[rows_of[item]]
        if min(right.sum(), (~right).sum()) < FEWEST_OF_EACH_SCORE:
            continue
        takers, own, chance = chances(item)
        others = posterior[takers] / chance
        others /= others.sum(axis=1, keepdims=True)
        predicted = np.einsum("pk,pk->p", others, chance).astype(float)
        spread = np.sqrt(ability[takers].var() + np.mean(ability_sd[takers] ** 2))
        standard = (own - float(ability[takers].mean())) / float(spread)
        bounded = np.tanh(standard / 2)
        weight = others * chance * (1 - chance)
        shapes = [standard, np.ones_like(own), bounded**2, bounded**2 * bounded]
        effect = np.array([np.einsum("pk,pk->p", weight, shape) for shape in shapes], float)
        score = effect @ (np.where(right, 1, -1) / predicted)
        variance = (effect / (predicted * (1 - predicted))) @ effect.T
        fitted = np.flatnonzero(estimated[:, item])
        statistic = _squared_length(score, variance) - _squared_length(
            score[fitted], variance[np.ix_(fitted, fitted)]
        )
        p_values[item] = chdtrc(len(shapes) - len(fitted), max(statistic, 0))
    return p_values


def _squared_length(score: np.ndarray, variance: np.ndarray) -> float:
    return float(score @ np.linalg.pinv(variance, hermitian=True) @ score) if len(score) else 0.0


def _rows_by_item(data: Sittings, known: np.ndarray) -> list[np.ndarray]:
    rows = np.flatnonzero(known)
    rows = rows[np.argsort(data.item[rows], kind="stable")]
    return np.split(rows, np.searchsorted(data.item[rows], np.arange(1, data.n_items)))
