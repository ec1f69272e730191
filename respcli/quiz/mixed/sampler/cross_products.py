"""The model of times with the largest group integrated out, which needs only cross-products.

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
from jax.scipy.linalg import block_diag

from respcli.quiz.mixed import model
from respcli.quiz.mixed.design import Design, Shape
from respcli.quiz.mixed.model import Draw
from respcli.quiz.mixed.priors import Priors
from respcli.quiz.mixed.sampler.posterior import VarianceSites, joint, part
from respcli.sampling.arrays import power_of_two

#: The head is factorised at every step; past this many fixed coefficients the rows cost less.
_MOST_FIXED = 64
_FEWEST_SIZES = 16


def suits(design: Design) -> bool:
    """Say whether cross-products can stand for the rows."""
    many = [g.terms for g, block in zip(design.groups, design.blocks, strict=True) if not block.few]
    effect = model.effect_prior()
    if not (isinstance(effect, dist.Normal) and (effect.loc, effect.scale) == (0, 1)):
        return False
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
    priors: Priors
    #: The centres and precisions of normals that are near the fixed coefficients' priors.
    near_prior: Any
    #: As in `Geometry`.
    noise: tuple[Any, ...]

    def extent(self) -> tuple[int, int]:
        """As `Mapped.extent`."""
        return len(self.within) - 1, self.within.size

    def departure(self, shape: Shape, parameters: jax.Array, normal: jax.Array) -> tuple[Any, Any]:
        """As `Mapped.departure`, with draws of the head alone.

        The head is mapped through its posterior under normal priors. The density is the model's
        own, so other priors cost time and not accuracy.
        """
        given, (centre, precision) = VarianceSites(shape, self.noise, parameters), self.near_prior
        residual_sd = given.sites["residual_sd"]
        products = self.products(given.roots[_many(shape)], residual_sd)[0][:-1] / residual_sd**2
        few = sorted((block, number) for number, block in enumerate(shape.blocks) if block.few)
        roots = (jnp.kron(given.roots[number], np.eye(block.slots)) for block, number in few)
        root, fixed = block_diag(jnp.diag(precision**-0.5), *roots), len(centre)
        pull = products[:, -1] - products[:, :fixed] @ centre
        standard, log_jacobian = joint(root, products[:, :-1], pull, normal)
        sites = {f"standard {number}": part(standard, block, 0) for block, number in few}
        sites["fixed"] = centre + precision**-0.5 * standard[:fixed]
        return given.departure(integrated_model, self, sites, log_jacobian + normal @ normal / 2)

    def products(self, root: jax.Array, residual_sd: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return the cross-products that are left when the many levels are integrated out, and
        the factor by which their effects inflate the variance of each size's mean."""
        inflation = 1 + self.sizes * (root[0, 0] / residual_sd) ** 2
        return self.within + jnp.tensordot(self.sizes / inflation, self.between, 1), inflation

    def completed(self, shape: Shape, draws: Draw, rng: np.random.Generator) -> np.ndarray:
        """Return the head's draws with the many levels' effects, drawn exactly given them."""
        variance = draws.covariances[_many(shape)][:, 0].astype(np.float32)
        error = draws.residual_sd[:, None].astype(np.float32) ** 2
        head, sums = draws.coefficients.astype(np.float32), np.asarray(self.sums)
        share = variance / (error + variance * np.asarray(self.responses))
        effects = share * (sums[-1] - head @ sums[:-1])
        effects += np.sqrt(share * error) * rng.standard_normal(effects.shape, np.float32)
        return np.hstack([head, effects])


def cross_products(
    design: Design, copy: int, near_prior: Any, noise: tuple[Any, ...]
) -> CrossProducts:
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
    between = np.pad(between, (spare, (0, 0), (0, 0)))
    by_size = np.pad(sizes, spare), np.pad(levels, spare).astype(float), between
    by_level = sums.T.astype(np.float32), responses.astype(np.float32)
    reduced = CrossProducts(within, *by_size, *by_level, design.priors, near_prior, noise)
    return jax.device_put(reduced)


def integrated_model(shape: Shape, data: CrossProducts) -> None:
    """`mixed_model` of times, with the same priors and the same posterior of the head."""
    few = [block for block in shape.blocks if block.few]
    head, roots, residual_sd = model.parameters(shape, data.priors, few)
    products, inflation = data.products(roots[_many(shape)], residual_sd)
    error = jnp.append(head, -1)
    density = model.normal_errors(error @ products @ error, data.levels @ data.sizes, residual_sd)
    numpyro.factor("times", density - data.levels @ jnp.log(inflation) / 2)


def _many(shape: Shape) -> int:
    return [block.few for block in shape.blocks].index(False)
