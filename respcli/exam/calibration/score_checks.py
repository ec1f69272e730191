"""Does each item's curve have the model's shape, and does one ability explain the scores?"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import chdtrc

from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.facts import Dimensions
from respcli.exam.calibration.time_checks import rows_by_item
from respcli.exam.models.item_model import Curves, ItemModel

#: The fit test's chi-square needs about this many scores in an item's commonest category, and as
#: many outside it.
FEWEST_OF_EACH_SCORE = 10
#: Ability is integrated this many posterior SDs beyond everyone's estimate, on at most this many
#: nodes, which lie at most this far apart and else as far as a well-measured person's SD.
REACH, MOST_NODES, WIDEST_SPACING = 4.0, 160, 0.3
#: A test is far from one-dimensional when a second dimension has this share of ability's strength.
#: Two halves of a test reach it when their abilities correlate about 1/3.
FAR = 0.5
#: An eigenvalue shows a dimension when it is this many times that of residuals with random signs.
ABOVE_NOISE = 1.3
#: It is also far when this many items fall with ability yet rise with the other items' scores, and
#: together do so by this many standard errors.
CONTRARY_ITEMS, CONTRARY_Z = 3, 4.0


class Fitted(NamedTuple):
    """A model's curves and each person's posterior, where ability has SD 1 within a group."""

    model: ItemModel
    curves: Curves
    ability: np.ndarray
    ability_sd: np.ndarray
    group_mean: np.ndarray


def item_fit_p(
    data: Sittings, fit: Fitted, estimated: np.ndarray, judged: np.ndarray
) -> np.ndarray:
    """Return the p-value of a score test that each item's curve has the model's shape.

    ``estimated`` marks the fitted values, in a row for slope, intercept and each shape value.

    The alternative lets those values change, and adds to the logit the square and cube of a
    bounded transform of ability. With ability integrated over its posterior given the person's
    other scores, category k has the chance P_k, whose gradient is g_k. A response in category y
    adds g_y / P_y to the score, and the sum of g_k g_k' / P_k to its variance. What the item's
    fitted values explain is projected out. This is the Lagrange multiplier test of Glas (1999)
    with smooth alternatives. It uses no sum score, so it holds on adaptive tests too.
    """
    nodes, (slope, intercept, shape, top) = _nodes(fit), fit.curves
    log_chances = fit.model.table(fit.curves, nodes)
    categories = log_chances.shape[1]
    cells = (data.scored.astype(np.float32), data.item * categories + data.category, data.bounds)
    met = sparse.csr_array(cells, shape=(data.n_persons, data.n_items * categories))
    log_posterior = met @ log_chances.reshape(-1, len(nodes)).astype(np.float32)
    log_posterior -= (nodes - fit.group_mean[:, None]) ** 2 / 2
    posterior = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))
    counts = met.sum(axis=0).reshape(-1, categories)
    enough = np.minimum(counts.max(axis=1), counts.sum(axis=1) - counts.max(axis=1))
    has_shape, rows_of = fit.model.has_shape(top), rows_by_item(data, data.scored)

    p_values = np.full(data.n_items, np.nan)
    for item in np.flatnonzero(judged & (enough >= FEWEST_OF_EACH_SCORE)).tolist():
        takers, category = data.person[rows_of[item]], data.category[rows_of[item]]
        own = slice(top[item] + 1)
        chances = np.maximum(np.exp(log_chances[item, own]), 1e-30)
        logit = slope[item] * nodes + intercept[item]
        rates = fit.model.rates(logit, [each[item] for each in shape], top[item])[:, own]
        spread = np.sqrt(fit.ability[takers].var() + np.mean(fit.ability_sd[takers] ** 2))
        standard = (nodes - fit.ability[takers].mean()) / spread
        bounded = np.tanh(standard / 2)
        directions = [
            *(rates[0] * each for each in (standard, 1)),
            *rates[1:][has_shape[:, item]],
            *(rates[0] * bounded**power for power in (2, 3)),
        ]
        integrands = (np.array([np.ones_like(chances), *directions]) * chances).reshape(
            -1, len(nodes)
        )
        score, variance = np.zeros(len(directions)), np.zeros((len(directions),) * 2)
        for k, chance in enumerate(chances):
            sums = posterior[takers[category == k]] @ (integrands / chance).T
            sums = sums.reshape(-1, len(directions) + 1, len(chances)).transpose(1, 0, 2)
            sums = sums / sums[0].sum(axis=1, keepdims=True)
            score += (sums[1:, :, k] / sums[0, :, k]).sum(axis=1)
            scaled = (sums[1:] / np.sqrt(sums[0])).reshape(len(directions), -1)
            variance += scaled @ scaled.T
        fitted = np.flatnonzero(estimated[np.append([True, True], has_shape[:, item]), item])
        statistic = _squared_length(score, variance) - _squared_length(
            score[fitted], variance[np.ix_(fitted, fitted)]
        )
        p_values[item] = chdtrc(len(directions) - len(fitted), max(statistic, 0))
    return p_values


def _nodes(fit: Fitted) -> np.ndarray:
    lowest, highest = (fit.ability + sign * REACH * fit.ability_sd for sign in (-1, 1))
    spacing = np.clip(np.quantile(fit.ability_sd, 0.05), 0.01, WIDEST_SPACING)
    number = min(int((highest.max() - lowest.min()) / spacing) + 2, MOST_NODES)
    return np.linspace(lowest.min(), highest.max(), number)


def _squared_length(score: np.ndarray, variance: np.ndarray) -> float:
    inverse = np.linalg.pinv(variance, rcond=1e-10, hermitian=True) if len(score) else variance
    return float(score @ inverse @ score)


def item_rest_z(data: Sittings) -> np.ndarray:
    """Return the correlation of each item with its takers' other scores, in standard errors."""
    n = np.maximum(data.by_item(data.scored), 1)

    def centred(values: np.ndarray) -> np.ndarray:
        return (values - (data.by_item(values * data.scored) / n)[data.item]) * data.scored

    own = centred(data.category / data.top[data.item])
    others = np.maximum(data.spread(data.by_person(data.scored)) - 1, 1)
    rest = centred((data.spread(data.by_person(own)) - own) / others)
    squares = data.by_item(own**2) * data.by_item(rest**2)
    return data.by_item(own * rest) * np.sqrt(n / np.maximum(squares, 1e-12))


def dimensions(data: Sittings, fit: Fitted, falling_z: np.ndarray) -> Dimensions:
    """Weigh the strongest pattern left in the residuals against ability itself.

    A dimension's strength is the leading eigenvalue of the products between different items, of
    standardised residuals or of their rise with ability. ``falling_z`` is :func:`item_rest_z` for
    the items whose slope is clearly negative.
    """
    nodes = _nodes(fit)
    chances = np.exp(fit.model.table(fit.curves, nodes))
    mean, square = (np.arange(chances.shape[1]) ** power @ chances for power in (1, 2))
    # The floor keeps one slip on a very easy item from passing for a dimension.
    sd = np.sqrt(np.maximum(square - mean**2, 0.05))
    node = np.rint(np.interp(fit.ability, nodes, np.arange(len(nodes)))).astype(np.intp)
    cell = data.item * len(nodes) + data.spread(node)
    rise = (np.gradient(mean, nodes, axis=1) / sd).take(cell) * data.scored
    residual = (data.category - mean.take(cell)) / sd.take(cell) * data.scored
    residual -= rise * data.spread(fit.ability - nodes[node])
    # Both go from the SD at one ability to the SD among all, as in a matrix of correlations.
    rise, residual = np.array([rise, residual]) / np.hypot(1, rise)

    rng = np.random.default_rng(0)
    signs = 2 * rng.integers(2, size=len(residual), dtype=np.int8) - 1
    first, second, noise = (_leading(data, x, rng) for x in (rise, residual, residual * signs))
    # Noise lifts a strength s to the eigenvalue s + noise² / 4s (Féral and Péché, 2007).
    strength = (second + np.sqrt(second**2 - noise**2)) / 2 if second > ABOVE_NOISE * noise else 0
    ratio = float(strength / max(first, 1e-9))
    contrary = (falling_z > 0).sum() >= CONTRARY_ITEMS and (
        falling_z.sum() > CONTRARY_Z * np.sqrt(len(falling_z))
    )
    return Dimensions(ratio, ratio >= FAR or bool(contrary))


def _leading(data: Sittings, values: np.ndarray, rng: np.random.Generator) -> float:
    """Return the largest eigenvalue of the items' cross-products without their diagonal."""
    # ARPACK cannot start on a matrix of zeros, so the diagonal is left at 1.
    matrix, surplus = data.matrix(values), data.by_item(values**2) - 1
    products = LinearOperator(
        (data.n_items,) * 2, lambda x: matrix @ x @ matrix - surplus * x, dtype=float
    )
    (largest,), _ = eigsh(products, 1, which="LA", v0=rng.normal(size=data.n_items), tol=0.02)
    return float(max(largest - 1, 0))
