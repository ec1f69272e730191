"""A model of honest response times that fits real people.

The lognormal model gives everyone one residual SD and independent residuals. Real people
each have their own SD, take different times over right and wrong answers, and share
patterns across items (reading speed, tiring, strength in a topic). Here

    log time = intensity[item] + offset[item, outcome] - speed[person]
               + loadings[item] . components[person] + scale[person] * sd[item, outcome] * z

with standard normal components. z has mean 0 and SD 1 but may be skewed: reading sets a floor
under a time and nothing sets a ceiling. Speed has a flat prior, so being fast or slow
throughout leaves every z unchanged.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from respcli.exam.models.person_estimates import ItemValues
from respcli.exam.sittings import Sittings
from respcli.settings import DEFAULT_SEED

MAX_COMPONENTS = 8
#: Residuals beyond this many SDs are pulled in before they inform any estimate.
CLIP = 2.5
#: The variance of a standard normal variable clipped at CLIP.
_CLIPPED_VARIANCE = 0.97756
#: An item's own offset, SD and loadings weigh as much as the shared ones at this many responses.
_PRIOR_RESPONSES = 20.0
_PRIOR_RESPONSES_FOR_SKEW = 300.0
#: Skew and components live in the tails, so they are estimated with less pulling in.
_WIDE_CLIP = 3.5


@dataclass(frozen=True)
class TimeNull:
    """``offset``, ``sd`` and ``skew`` have a column for wrong answers and one for right ones.

    ``scale_weight`` is how many responses the prior on a person's scale is worth.
    """

    offset: np.ndarray
    sd: np.ndarray
    skew: np.ndarray
    loadings: np.ndarray
    scale_weight: float

    def for_new_persons(self, responses: np.ndarray) -> "TimeNull":
        """Widen the SDs by what estimating them from so few ``responses`` hides."""
        fitted = self.loadings.shape[1] + 4
        return replace(self, sd=self.sd * np.sqrt(1 + 2 * fitted / (responses + fitted))[:, None])

    def without_scores(self) -> "TimeNull":
        """Return the model for times whose outcome is unknown."""
        offset = self.offset.mean(axis=1, keepdims=True)
        variance = np.mean(self.sd**2 + (self.offset - offset) ** 2, axis=1, keepdims=True)
        pooled = (offset, np.sqrt(variance), self.skew.min(axis=1, keepdims=True))
        offset, sd, skew = (column.repeat(2, axis=1) for column in pooled)
        return replace(self, offset=offset, sd=sd, skew=skew)


@dataclass(frozen=True)
class Residuals:
    """Each time against its prediction from the person's other times.

    ``z`` is in SDs (0 where untimed), and ``unit`` is that SD in log seconds. ``effects``
    holds each person's slowness, then their components.
    """

    z: np.ndarray
    unit: np.ndarray
    scale: np.ndarray
    effects: np.ndarray


def residuals(data: Sittings, items: ItemValues, null: TimeNull, use: np.ndarray) -> Residuals:
    """Return leave-one-out residuals, predicting from the responses marked ``use``.

    A second round pulls in the outliers of the first, so that a few very fast answers
    neither shift a person's speed nor widen their scale.
    """
    cell = data.cell
    sd = null.sd.ravel()[cell]
    centred = data.log_time - (items.time_intensity[:, None] + null.offset).ravel()[cell]
    weight = use / sd**2
    design = np.column_stack([np.ones(data.n_items), null.loadings])
    size = design.shape[1]
    squares = _outer(design)
    prior = np.diag([1e-6] + [1.0] * (size - 1))
    covariance = np.linalg.inv((data.matrix(weight) @ squares).reshape(-1, size, size) + prior)
    doubt = data.inner(covariance.reshape(-1, size * size), squares)
    kept = np.maximum(1 - weight * doubt, 1e-9)
    base_unit = np.sqrt(sd**2 + doubt / kept)
    count = data.by_person(use)

    tamed, scale = centred, np.ones(data.n_persons)
    for _ in range(3):
        effects = np.einsum("pij,pj->pi", covariance, data.matrix(weight * tamed) @ design)
        predicted = tamed - (tamed - data.inner(effects, design)) / kept
        plain = (centred - predicted) / base_unit
        bound = CLIP * data.spread(scale)
        clipped = np.clip(plain, -bound, bound)
        tamed = predicted + clipped * base_unit
        squared = data.by_person(clipped**2 * use) / _CLIPPED_VARIANCE
        scale = np.sqrt((squared + null.scale_weight) / (count + null.scale_weight))
    own = data.spread(scale)
    return Residuals(plain / own * data.timed, base_unit * own, scale, effects)


def log_density(data: Sittings, null: TimeNull) -> Callable[[np.ndarray], np.ndarray]:
    """Return the log density of each response's z, up to a constant.

    It is the two-piece normal with mean 0, SD 1 and the cell's skewness: the halves have
    SDs s(1 - g) and s(1 + g), and its skewness is close to 1.6 g.
    """
    lean = np.clip(null.skew / 1.6, -0.4, 0.4)
    middle_sd = 1 / np.sqrt(1 + (3 - 8 / np.pi) * lean**2)
    mode, left, right = (
        values.astype(np.float32).ravel()[data.cell]
        for values in (
            -np.sqrt(8 / np.pi) * lean * middle_sd,
            1 / (middle_sd * (1 - lean)),
            1 / (middle_sd * (1 + lean)),
        )
    )

    def density(z: np.ndarray) -> np.ndarray:
        away = z - mode
        return -0.5 * (np.minimum(away, 0) * left + np.maximum(away, 0) * right) ** 2

    return density


def fit_time_null(
    data: Sittings, items: ItemValues, use: np.ndarray, components: bool = True
) -> TimeNull:
    """Fit the model to the responses marked ``use``."""
    plain = TimeNull(
        offset=np.zeros((data.n_items, 2)),
        sd=np.column_stack([1 / items.time_discrimination] * 2),
        skew=np.zeros((data.n_items, 2)),
        loadings=np.zeros((data.n_items, 0)),
        scale_weight=50.0,
    )
    plain, found = _fit_items(data, items, plain, use)
    null = _with_components(data, plain, found, use) if components else plain
    return _fit_items(data, items, null, use)[0] if null.loadings.size else plain


def _outer(rows: np.ndarray) -> np.ndarray:
    return (rows[:, :, None] * rows[:, None, :]).reshape(len(rows), -1)


def _fit_items(
    data: Sittings, items: ItemValues, null: TimeNull, use: np.ndarray
) -> tuple[TimeNull, Residuals]:
    """Move the offsets, SDs and the prior on scales toward standard normal residuals."""
    cell = data.cell

    def shrunk(values: np.ndarray, current: np.ndarray, prior: float) -> np.ndarray:
        """Estimate `current` plus the mean of `values`, leaning on the outcome's mean."""
        sums = data.by_cell(values * use) + count * current
        shared = (sums.sum(axis=0) + current.mean(axis=0)) / (count.sum(axis=0) + 1)
        return (sums + prior * shared) / (count + prior)

    count = data.by_cell(use)
    textbook_sd = 1 / items.time_discrimination[:, None]
    found = residuals(data, items, null, use)
    for _ in range(2):
        clipped = np.clip(found.z, -CLIP, CLIP)
        relative = null.sd / textbook_sd
        step = shrunk(clipped * relative.ravel()[cell], null.offset / textbook_sd, _PRIOR_RESPONSES)
        excess = clipped**2 / _CLIPPED_VARIANCE - 1
        variance = shrunk(excess * (relative**2).ravel()[cell], relative**2, _PRIOR_RESPONSES)
        null = TimeNull(
            offset=step * textbook_sd,
            sd=np.sqrt(np.maximum(variance, 0.01)) * textbook_sd,
            skew=null.skew,
            loadings=null.loadings,
            scale_weight=_scale_weight(data, found, use),
        )
        found = residuals(data, items, null, use)
    wide = np.clip(found.z, -_WIDE_CLIP, _WIDE_CLIP)
    skew = shrunk(wide * wide * wide, np.zeros_like(count), _PRIOR_RESPONSES_FOR_SKEW)
    return replace(null, skew=skew), found


def _scale_weight(data: Sittings, found: Residuals, use: np.ndarray) -> float:
    """Match the prior on scales to how much persons' variances differ beyond chance.

    A log variance from n responses varies by about 2 / n, and by 2 / weight under the prior.
    """
    count = data.by_person(use)
    enough = count >= 5
    if enough.sum() < 10:
        return 50.0
    squared = data.by_person(np.clip(found.z, -CLIP, CLIP) ** 2 * use)[enough]
    log_variance = np.log(np.maximum(squared / count[enough], 1e-3) * found.scale[enough] ** 2)
    beyond_chance = log_variance.var() - np.mean(2 / (count[enough] - 1))
    return float(np.clip(2 / max(beyond_chance, 1e-4), 4, None))


def _with_components(
    data: Sittings, plain: TimeNull, found: Residuals, use: np.ndarray
) -> TimeNull:
    """Add the components that stand above those of the same residuals with random signs.

    The loadings are those of probabilistic principal components (Tipping and Bishop, 1999),
    fitted by EM so that items a person never saw simply drop out.
    """
    z = np.clip(found.z, -_WIDE_CLIP, _WIDE_CLIP) * use
    counts = data.by_item(use)
    evened = z / np.sqrt(counts + _PRIOR_RESPONSES)[data.item]
    persons = int(np.count_nonzero(data.by_person(use)))
    most = min(MAX_COMPONENTS, data.n_items // 5, persons // 30)
    if most < 1:
        return plain
    rng = np.random.default_rng(DEFAULT_SEED)
    strengths, directions = _leading(data.matrix(evened), most, rng)
    noise = _leading(data.matrix(evened * rng.choice([-1.0, 1.0], len(z))), 1, rng)[0][0]
    # Taking out speed makes residuals a little negatively correlated, which lifts the rest.
    real = strengths > noise * (1.05 + persons / use.sum())
    if not real.any():
        return plain
    loadings = directions[:, real] * np.sqrt(strengths[real] - 1)
    size = loadings.shape[1]
    seen, values = data.matrix(use), data.matrix(z)
    variance = 1.0
    for _ in range(4):
        precision = (seen @ _outer(loadings)).reshape(-1, size, size) / variance + np.eye(size)
        covariance = np.linalg.inv(precision)
        scores = np.einsum("pij,pj->pi", covariance, values @ loadings / variance)
        moments = seen.T @ (_outer(scores) + covariance.reshape(-1, size * size))
        moments = moments.reshape(-1, size, size) + _PRIOR_RESPONSES * np.eye(size)
        products = values.T @ scores
        loadings = np.linalg.solve(moments, products[:, :, None])[:, :, 0]
        variance = max((np.sum(z**2) - np.sum(loadings * products)) / use.sum(), 0.1)
    unit = data.by_item(plain.sd.ravel()[data.cell] * use) / np.maximum(counts, 1)
    left = np.sqrt(np.maximum(1 - np.sum(loadings**2, axis=1), 0.2))
    return replace(plain, loadings=loadings * unit[:, None], sd=plain.sd * left[:, None])


def _leading(
    matrix: sparse.csr_array, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenvalues of M'M with their vectors, by subspace iteration."""
    basis = rng.normal(size=(matrix.shape[1], min(count + 8, matrix.shape[1])))
    for _ in range(12):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
    projected = matrix @ basis
    values, rotation = np.linalg.eigh(projected.T @ projected)
    return values[::-1][:count], (basis @ rotation)[:, ::-1][:, :count]
