"""The mixed models as one NumPyro model. Both samplers take their density from it.

    log time ~ Normal(predictor, residual SD)
    P(score in category k or higher) = logistic(predictor + threshold k)

The predictor adds up fixed coefficients and each group's effects. The top category's threshold
is 0, so right-or-wrong scores follow plain logistic regression. Units are those of `Design`.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate
from operator import add
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from respcli.quiz.mixed.design import Shape
from respcli.quiz.mixed.layout import Data, linear_predictor, total

#: Default prior of an SD: half Student t with scale 1, in SDs of the outcome or in logits.
SD_FREEDOM = 3
LKJ_SHAPE = 2
#: The paper's inverse-gamma prior of a variance has this shape and this rate.
PAPER_VARIANCE_PRIOR = 0.001
#: In logits: a threshold that stands for one which every score passes, or none.
_ENDLESS = 1e4


def mixed_model(shape: Shape, data: Data) -> None:
    """Times or scores, with any number of groups whose effects may be correlated."""
    fixed = numpyro.sample("fixed", dist.Normal(0, data.prior_sd))
    roots, residual_sd = variances(shape, data.unit)
    effects = {}
    for number, (block, root) in enumerate(zip(shape.blocks, roots, strict=True)):
        standard = dist.Normal().expand([block.terms, block.slots])
        effects[block] = times(root, numpyro.sample(f"standard {number}", standard)).ravel()
    coefficients = jnp.concatenate([fixed, *(effects[block] for block in sorted(effects))])
    predictor = linear_predictor(data, numpyro.deterministic("coefficients", coefficients))

    if shape.family == "time":
        # The normal density, summed before it is scaled, since rows are in single precision.
        squares = total(data, (data.outcome - predictor) ** 2)
        numpyro.factor("times", -squares / (2 * residual_sd**2) - data.size * jnp.log(residual_sd))
    else:
        gaps = jnp.exp(fixed[len(fixed) - shape.gaps :])
        numpyro.factor("scores", total(data, cumulative_logit(data.outcome, predictor, gaps)))


def variances(shape: Shape, unit: float) -> tuple[list[jax.Array], Any]:
    """Sample the Cholesky factor of each group's covariance, and the residual SD of times."""
    sd_prior: dist.Distribution
    if shape.paper:
        variance = dist.InverseGamma(PAPER_VARIANCE_PRIOR, PAPER_VARIANCE_PRIOR / unit**2)
        sd_prior = dist.TransformedDistribution(variance, dist.transforms.PowerTransform(0.5))
    else:
        sd_prior = _Half(dist.StudentT(SD_FREEDOM))
    roots = []
    for number, block in enumerate(shape.blocks):
        root = numpyro.sample(f"sd {number}", sd_prior.expand([block.terms]))[:, None]
        if block.terms > 1:
            correlation = dist.LKJCholesky(block.terms, LKJ_SHAPE)
            root = root * numpyro.sample(f"correlation {number}", correlation)
        numpyro.deterministic(f"covariance {number}", times(root, root.T))
        roots.append(root)
    return roots, numpyro.sample("residual_sd", sd_prior) if shape.family == "time" else None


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


def _log_logistic(logit: jax.Array) -> jax.Array:
    """As `jax.nn.log_sigmoid`, whose log1p and guards take twice as long."""
    below = jnp.minimum(logit, 0)
    return below - jnp.log(1 + jnp.exp(2 * below - logit))


class _Half(dist.FoldedDistribution):
    """The fold of a symmetric distribution, whose density compiles to far less code."""

    def log_prob(self, value: Any) -> jax.Array:
        return self.base_dist.log_prob(value) + np.log(2)


def times(matrix: jax.Array, array: jax.Array) -> jax.Array:
    """Multiply along the array's first axis, in elementwise steps that the compiler can fuse."""
    columns = matrix.T.reshape(*matrix.shape, *[1] * (array.ndim - 1))
    return reduce(add, (columns[k] * array[k] for k in range(len(array))))


class Draw(NamedTuple):
    """What is kept of the model's sites, as JAX or NumPy arrays with any leading axes."""

    coefficients: Any
    #: Always 1 for scores.
    residual_sd: Any
    covariances: tuple[Any, ...]

    @staticmethod
    def sites(shape: Shape) -> tuple[str, ...]:
        """Name the sites that a draw is made of."""
        residual = ["residual_sd"] if shape.family == "time" else []
        return "coefficients", *residual, *(f"covariance {n}" for n in range(len(shape.blocks)))

    @classmethod
    def of(cls, shape: Shape, sites: Mapping[str, Any]) -> "Draw":
        """Gather the values of those sites."""
        coefficients, *others = (sites[name] for name in cls.sites(shape))
        residual_sd = others.pop(0) if shape.family == "time" else np.ones(coefficients.shape[:-1])
        return cls(coefficients, residual_sd, tuple(others))
