"""The mixed models as one NumPyro model. Both samplers take their density from it.

    log time ~ Normal(predictor, residual SD)
    P(score in category k or higher) = logistic(predictor + threshold k)

The predictor adds up fixed coefficients and each group's effects. The top category's threshold
is 0, so right-or-wrong scores follow plain logistic regression. Units are those of `Design`.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from operator import add
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from respcli.quiz.mixed.design import Block, Shape
from respcli.quiz.mixed.layout import Data, linear_predictor, total
from respcli.quiz.mixed.priors import LKJ_SHAPE, PAPER_VARIANCE_PRIOR, SD_FREEDOM, Priors

_FAMILIES = {
    "normal": lambda freedom, centre, scale: dist.Normal(centre, scale),
    "student_t": dist.StudentT,
    "cauchy": dist.StudentT,
    "exponential": lambda freedom, centre, scale: dist.Exponential(1 / scale),
}
#: In logits: a threshold that stands for one which every score passes, or none.
_ENDLESS = 1e4


def mixed_model(shape: Shape, data: Data) -> None:
    """Times or scores, with any number of groups whose effects may be correlated."""
    coefficients, _, residual_sd = parameters(shape, data.priors, shape.blocks)
    predictor = linear_predictor(data, coefficients)
    if shape.family == "time":
        # Summed before they are scaled, since rows are in single precision.
        squares = total(data, (data.outcome - predictor) ** 2)
        numpyro.factor("times", normal_errors(squares, data.size, residual_sd))
    else:
        fixed = len(data.priors.coefficient_sd)
        gaps = jnp.exp(coefficients[fixed - shape.gaps : fixed])
        numpyro.factor("scores", total(data, cumulative_logit(data.outcome, predictor, gaps)))


def parameters(
    shape: Shape, priors: Priors, blocks: Sequence[Block]
) -> tuple[jax.Array, list[jax.Array], Any]:
    """Sample from every prior: the fixed coefficients followed by the effects of ``blocks``, the
    Cholesky factor of each group's covariance, and the residual SD of times."""
    fixed = _sample("fixed", coefficient_prior(priors), priors)
    sd, roots, effects = sd_prior(shape, priors), [], {}
    for number, block in enumerate(shape.blocks):
        root = _sample(f"sd {number}", sd.expand([block.terms]), priors)[:, None]
        if block.terms > 1:
            root = root * numpyro.sample(f"correlation {number}", correlation_prior(block.terms))
        roots.append(root)
        if block in blocks:
            standard = effect_prior().expand([block.terms, block.slots])
            effects[block] = times(root, numpyro.sample(f"standard {number}", standard)).ravel()
    coefficients = jnp.concatenate([fixed, *(effects[block] for block in sorted(effects))])
    residual_sd = _sample("residual_sd", sd, priors) if shape.family == "time" else 1.0
    # Every array that is collected adds to the code to compile, so a draw goes as one.
    covariances = (times(root, root.T).ravel() for root in roots)
    numpyro.deterministic("draw", jnp.hstack([residual_sd, *covariances, coefficients]))
    return coefficients, roots, residual_sd


def coefficient_prior(priors: Priors) -> Any:
    """The default prior of the fixed coefficients; the sampler starts from its loc and scale."""
    return dist.Normal(0, priors.coefficient_sd)


def sd_prior(shape: Shape, priors: Priors) -> dist.Distribution:
    """The default prior of every SD."""
    if not shape.paper:
        return _Half(dist.StudentT(SD_FREEDOM))
    variance = dist.InverseGamma(PAPER_VARIANCE_PRIOR, PAPER_VARIANCE_PRIOR / priors.unit**2)
    return dist.TransformedDistribution(variance, dist.transforms.PowerTransform(0.5))


def correlation_prior(terms: int) -> dist.Distribution:
    """The prior of the Cholesky factor of a group's correlations."""
    return dist.LKJCholesky(terms, LKJ_SHAPE)


def effect_prior() -> Any:
    """The distribution of an effect, in its group's SDs."""
    return dist.Normal()


def _sample(site: str, default: dist.Distribution, priors: Priors) -> Any:
    """Sample a site, with the user's priors in place of the default where there are any."""
    chosen = {family: given for (own, family), given in priors.chosen.items() if own == site}
    if not chosen:
        return numpyro.sample(site, default)
    taken = jnp.concatenate([places for places, *_ in chosen.values()])
    left = jnp.ones(default.shape() or 1, bool).at[taken].set(False).reshape(default.shape())
    value = numpyro.sample(site, default.mask(left))
    for family, (places, *arguments) in chosen.items():
        density = _FAMILIES[family](*arguments).log_prob(jnp.atleast_1d(value)[places])
        numpyro.factor(f"{site} {family}", density.sum())
    return value


def normal_errors(squares: Any, size: Any, sd: Any) -> jax.Array:
    """Return the log density of ``size`` normal errors with this sum of squares."""
    return -squares / (2 * sd**2) - size * jnp.log(np.sqrt(2 * np.pi) * sd)


def cumulative_logit(category: Any, predictor: jax.Array, gaps: jax.Array) -> jax.Array:
    """Return the log probability of each category, counted from 0 (McCullagh, 1980).

    ``gaps`` are the distances between the thresholds around each middle category. One number
    past the top category stands for any category below the top.
    """
    if not len(gaps):
        return _log_logistic((2 * category - 1) * predictor)
    gaps, top = gaps.astype(predictor.dtype), len(gaps) + 1
    thresholds = [*reversed([*accumulate(gaps[::-1])]), 0]

    def by_category(first: int, values: Sequence[Any], otherwise: float) -> jax.Array:
        found: Any = otherwise
        for code, value in enumerate(values, first):
            found = jnp.where(category == code, value, found)
        return found

    # logistic(a) - logistic(b) = logistic(a) × logistic(-b) × (1 - exp(b - a))
    own = by_category(1, thresholds, _ENDLESS)
    above = jnp.where(category == top, -_ENDLESS, by_category(0, thresholds, 0))
    width = by_category(1, list(jnp.log(-jnp.expm1(-gaps))), 0)
    return _log_logistic(predictor + own) + _log_logistic(-predictor - above) + width


@jax.custom_jvp
def _log_logistic(logit: jax.Array) -> jax.Array:
    """As `jax.nn.log_sigmoid` in single precision, but from the one tanh that its slope needs too.

    log(1 + exp(-|x|)) is 2 artanh(s) for an s of at most 1/3, where the series is short.
    """
    tanh = jnp.abs(jnp.tanh(logit / 2))
    s, series = (1 - tanh) / (3 + tanh), jnp.zeros_like(tanh)
    for power in range(13, 0, -2):
        series = series * (s * s) + 2 / power
    return jnp.minimum(logit, 0) - s * series


_log_logistic.defjvps(lambda change, _, logit: change * (1 - jnp.tanh(logit / 2)) / 2)


class _Half(dist.FoldedDistribution):
    """The fold of a symmetric distribution, whose density compiles to far less code."""

    def log_prob(self, value: Any) -> jax.Array:
        return self.base_dist.log_prob(value) + np.log(2)


def times(matrix: jax.Array, array: jax.Array) -> jax.Array:
    """Multiply along the array's first axis, in elementwise steps that the compiler can fuse."""
    columns = matrix.T.reshape(*matrix.shape, *[1] * (array.ndim - 1))
    return reduce(add, (columns[k] * array[k] for k in range(len(array))))


class Draw(NamedTuple):
    """What is kept of the model's parameters, as arrays with any leading axes."""

    coefficients: Any
    #: Always 1 for scores.
    residual_sd: Any
    covariances: tuple[Any, ...]

    @classmethod
    def of(cls, shape: Shape, site: np.ndarray) -> "Draw":
        """Take apart values of the site ``draw``."""
        sizes = [block.terms for block in shape.blocks]
        residual, *parts, coefficients = np.split(site, np.cumsum(np.square([1, *sizes])), axis=-1)
        squares = (x.reshape(*x.shape[:-1], n, n) for x, n in zip(parts, sizes, strict=True))
        return cls(coefficients, residual[..., 0], tuple(squares))
