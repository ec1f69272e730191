"""The model of times with all coefficients integrated out, which needs only cross-products.

It serves where one group of intercepts, usually the persons, has many levels, and the *head*
(the fixed coefficients and the other groups) is small. Levels with equally many responses share
one matrix, so a step costs the same for any number of persons.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.linalg import block_diag, solve_triangular

from respcli.quiz.mixed.design import Design, Shape
from respcli.quiz.mixed.model import Draw, variances
from respcli.quiz.mixed.sampler.posterior import VarianceSites, departure_of, diagonal
from respcli.sampling.arrays import power_of_two

#: The head is factorised at every step; past this many fixed coefficients the rows cost less.
_MOST_FIXED = 64
_FEWEST_SIZES = 16


def suits(design: Design) -> bool:
    """Say whether cross-products can stand for the rows."""
    many = [g.terms for g, block in zip(design.groups, design.blocks, strict=True) if not block.few]
    return design.family == "time" and many == [["Intercept"]] and design.fixed <= _MOST_FIXED


class CrossProducts(NamedTuple):
    """One copy, by the columns of the head with the outcome last. A level is one of the many."""

    #: The cross-products about each level's means.
    within: Any
    #: Each distinct number of responses, how many levels have it, and their means' cross-products.
    sizes: Any
    levels: Any
    between: Any
    #: Each level's sums and its number of responses, for drawing its effect.
    sums: Any
    responses: Any
    prior_sd: Any
    unit: float
    #: As in `Geometry`.
    noise: tuple[Any, ...]

    @property
    def dimension(self) -> int:
        """The number of normal coordinates."""
        return len(self.within) - 1

    @property
    def cells(self) -> int:
        """The size of the matrix that a step factorises."""
        return int(self.within.size)

    def departure(self, shape: Shape, position: jax.Array) -> tuple[jax.Array, Any]:
        """As `Mapped.departure`, with draws of the head alone."""
        parameters, normal = jnp.split(position, [len(position) - self.dimension])
        given = VarianceSites(shape, self.noise, parameters)
        return departure_of(integrated_model, shape, self, given, {"head": normal}, normal, 0.0)

    def completed(self, shape: Shape, draws: Draw, rng: np.random.Generator) -> np.ndarray:
        """Return the head's draws with the many levels' effects, drawn exactly given them."""
        variance = draws.covariances[_many(shape)][:, 0].astype(np.float32)
        error = draws.residual_sd[:, None].astype(np.float32) ** 2
        head, sums = draws.coefficients.astype(np.float32), np.asarray(self.sums)
        share = variance / (error + variance * np.asarray(self.responses))
        effects = share * (sums[-1] - head @ sums[:-1])
        effects += np.sqrt(share * error) * rng.standard_normal(effects.shape, np.float32)
        return np.hstack([head, effects])


def cross_products(design: Design, copy: int, noise: tuple[Any, ...]) -> CrossProducts:
    """Reduce one copy's rows, and hand the result to JAX."""
    rows, head = design.rows(copy), design.head
    matrix = rows.matrix(design.size)
    gram, with_outcome = matrix.gram(), matrix.sums(rows.outcome)
    # Rows are all the coefficients and columns the head's, each with the outcome last.
    products = np.block(
        [
            [gram[:, :head].toarray(), with_outcome[:, None]],
            [with_outcome[:head], rows.outcome @ rows.outcome],
        ]
    )
    sums, responses = products[head:-1], gram.diagonal()[head:]

    sizes, levels = np.unique(responses[responses > 0], return_counts=True)
    between = np.array([(x := sums[responses == size] / size).T @ x for size in sizes])
    within = np.delete(products, np.s_[head:-1], 0) - np.tensordot(sizes, between, 1)
    spare = (0, power_of_two(len(sizes), _FEWEST_SIZES) - len(sizes))
    return jax.device_put(
        CrossProducts(
            within,
            np.pad(sizes, spare),
            np.pad(levels, spare).astype(float),
            np.pad(between, (spare, (0, 0), (0, 0))),
            sums.T.astype(np.float32),
            responses.astype(np.float32),
            design.prior_sd(),
            design.unit,
            noise,
        )
    )


def integrated_model(shape: Shape, data: CrossProducts) -> None:
    """`mixed_model` of times, with the same variances and the same posterior of the head."""
    roots, residual_sd = variances(shape, data.unit)
    inflation = 1 + data.sizes * (roots[_many(shape)][0, 0] / residual_sd) ** 2
    products = data.within + jnp.tensordot(data.sizes / inflation, data.between, 1)
    few = sorted((block, number) for number, block in enumerate(shape.blocks) if block.few)
    parts = [jnp.kron(roots[number], np.eye(block.slots)) for block, number in few]
    root = block_diag(jnp.diag(data.prior_sd), *parts, np.ones((1, 1)))
    prior = np.diag(np.append(np.ones(data.dimension), 0))
    # The last line of this factor holds the head's mean, and the root of the sum of squares left.
    factor = jnp.linalg.cholesky(
        prior + root.T @ products @ root / residual_sd**2, symmetrize_input=False
    )
    numpyro.factor(
        "times",
        -jnp.sum(data.levels * (data.sizes * jnp.log(residual_sd) + jnp.log(inflation) / 2))
        - jnp.sum(jnp.log(diagonal(factor)[:-1]))
        - factor[-1, -1] ** 2 / 2,
    )
    normal = numpyro.sample("head", dist.Normal().expand([data.dimension]))
    standard = solve_triangular(factor[:-1, :-1], factor[-1, :-1] + normal, lower=True, trans=1)
    numpyro.deterministic("coefficients", root[:-1, :-1] @ standard)


def _many(shape: Shape) -> int:
    return [block.few for block in shape.blocks].index(False)
