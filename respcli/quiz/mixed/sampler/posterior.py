"""The exact posterior of a mixed model, in coordinates that make it nearly standard normal.

A position is the variance parameters, then one coordinate for each coefficient. Given the
variances, the coordinates are mapped through the normal approximation, in this order:

1. the groups with few levels, jointly, with everything else integrated out;
2. the fixed coefficients, given those;
3. each level of the other groups, from the smallest group up, given all that came before.

An effect is as centred as its data warrant at every value of its SD, so no funnel forms.
The map's Jacobian and the true likelihood enter the density, which is therefore exact.
"""

from functools import reduce
from operator import add
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag, solve_triangular

import respcli.sampling.runtime  # noqa: F401
from respcli.quiz.mixed.design import Block
from respcli.quiz.mixed.models import Family
from respcli.quiz.mixed.sampler.geometry import Geometry
from respcli.quiz.mixed.sampler.likelihood import Data, loss_of
from respcli.sampling.arrays import UNCHECKED

#: Default prior of an SD: half Student t with scale 1, in SDs of the outcome or in logits.
SD_FREEDOM = 3
LKJ_SHAPE = 2
#: The paper's inverse-gamma prior of a variance has this shape and this rate.
PAPER_VARIANCE_PRIOR = 0.001


class Shape(NamedTuple):
    """All that decides which code is compiled, apart from the sizes of arrays."""

    family: Family
    paper: bool
    blocks: tuple[Block, ...]


class Draw(NamedTuple):
    """A position as the model's parameters, in the sampler's units; JAX or NumPy arrays."""

    coefficients: Any
    parameters: Any
    covariances: tuple[Any, ...]
    residual_variance: Any


def departure(
    shape: Shape, geometry: Geometry, data: Data, position: jax.Array, value_needed: jax.Array
) -> tuple[jax.Array, Draw]:
    """Return minus the log posterior, less the standard normal part, and the draw."""
    parameters, normal = jnp.split(position, [len(position) - len(data.centre)])
    roots, folded, residual_variance, log_prior = _variances(shape, geometry, parameters)
    gain = geometry.residual_variance / residual_variance
    shift, log_density = _shift(shape, geometry, data.centre, roots, gain, normal)
    coefficients = data.centre + shift
    fixed = coefficients[: len(geometry.prior_precision)]
    log_density += log_prior - jnp.sum(geometry.prior_precision * fixed**2) / 2
    loss = loss_of(shape.family, data, shift, value_needed)
    if shape.family == "time":
        loss = loss / residual_variance + data.size * jnp.log(residual_variance) / 2
    covariances = tuple(jnp.sum(root[:, None] * root, axis=-1) for root in roots)
    draw = Draw(coefficients, folded, covariances, residual_variance)
    return loss - log_density - jnp.sum(normal**2) / 2, draw


def _variances(
    shape: Shape, geometry: Geometry, parameters: jax.Array
) -> tuple[list[jax.Array], jax.Array, jax.Array, jax.Array]:
    """Return the groups' Cholesky factors, the parameters with idle signs dropped, the
    residual variance and the log prior.

    An SD is |noise × sinh(parameter)|, which is linear where the data cannot tell it from 0
    and logarithmic above. Its logarithm would have a long tail on one side and a wall on the
    other. The paper's prior vanishes at 0, so there the logarithm serves.
    """
    roots, log_prior, at = [], jnp.zeros(()), 0
    signless = np.zeros(len(parameters), bool)
    for block, noise in zip(shape.blocks, geometry.noise, strict=True):
        middle, end = at + block.terms, at + block.terms * (block.terms + 1) // 2
        own = parameters[at:middle]
        if shape.paper:
            sd, log_slope = jnp.exp(own), own
        else:
            sd, log_slope = noise * jnp.sinh(jnp.abs(own)), jnp.log(jnp.cosh(own))
            signless[at:middle] = True
        log_prior += jnp.sum(_sd_log_prior(shape, geometry, sd) + log_slope)
        root = sd[:, None]
        if block.terms > 1:
            correlation_root, log_density = _correlation_root(parameters[middle:end], block.terms)
            root, log_prior = root * correlation_root, log_prior + log_density
        roots.append(root)
        at = end
    residual_sd = jnp.ones(())
    if shape.family == "time":
        residual_sd = jnp.exp(parameters[-1])
        log_prior += _sd_log_prior(shape, geometry, residual_sd) + parameters[-1]
    folded = jnp.where(signless, jnp.abs(parameters), parameters)
    return roots, folded, residual_sd**2, log_prior


def _sd_log_prior(shape: Shape, geometry: Geometry, sd: jax.Array) -> jax.Array:
    if shape.paper:
        rate = PAPER_VARIANCE_PRIOR / geometry.unit**2
        return -(2 * PAPER_VARIANCE_PRIOR + 1) * jnp.log(sd) - rate / sd**2
    return -(SD_FREEDOM + 1) / 2 * jnp.log1p(sd**2 / SD_FREEDOM)


def _correlation_root(parameters: jax.Array, terms: int) -> tuple[jax.Array, jax.Array]:
    """Return the Cholesky factor with partial correlations tanh(parameters), and its LKJ density.

    Under LKJ(shape), the partial correlations in column j (from 0) are independent, with
    density proportional to (1 - r²) ** (shape - 1 + (terms - 2 - j) / 2).
    """
    row, column = np.tril_indices(terms, -1)
    free = jnp.zeros((terms, terms)).at[row, column].set(parameters)
    log_left = -jnp.log(jnp.cosh(free))
    root = (jnp.tanh(free) + np.eye(terms)) * jnp.exp(log_left @ np.tri(terms, k=-1).T)
    return root, jnp.sum(log_left * (2 * LKJ_SHAPE + terms - 2 - np.arange(terms)))


def _shift(
    shape: Shape,
    geometry: Geometry,
    centre: np.ndarray,
    roots: list[jax.Array],
    gain: jax.Array,
    normal: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Map normal coordinates to the coefficients' distance from the centre.

    Also return the log of the effects' prior density times the Jacobian. ``gain`` is how
    much more informative the data are than at the approximation's residual variance.
    """
    fixed, head = len(geometry.prior_precision), len(geometry.tail_response)
    placed = sorted(zip(shape.blocks, range(len(roots)), strict=True))
    constant, *slopes = geometry.fixed_variance
    variance = sum((s * root[0, 0] ** 2 for s, root in zip(slopes, roots, strict=True)), constant)
    shift = geometry.fixed_root @ (jnp.sqrt(variance) * normal[:fixed])
    log_density = jnp.sum(jnp.log(variance)) / 2
    if head > fixed:
        root = block_diag(*(jnp.kron(roots[n], np.eye(b.slots)) for b, n in placed if b.few))
        information, precision = geometry.few
        pull = gain * (precision @ centre[fixed:head])
        effects, density = _joint(root, gain * information, pull, normal[fixed:head])
        few, log_density = effects - centre[fixed:head], log_density + density
        shift = jnp.concatenate([shift - geometry.fixed_response @ few, few])

    expected = centre[head:] - shift.astype(jnp.float32) @ geometry.tail_response
    tail = jnp.zeros(0)
    many = [(block, number) for block, number in placed if not block.few]
    for (block, number), levels in zip(many, geometry.many, strict=True):
        mean = expected[block.start - head : block.span.stop - head].reshape(block.terms, -1)
        pull = jnp.sum(levels.precision * mean, axis=1).ravel()
        if len(tail):
            surprise = (tail - expected[: len(tail)]).at[levels.earlier].get(**UNCHECKED)
            pull = pull.at[levels.own].add(-levels.coupling * surprise, **UNCHECKED)
        effects, density = _by_level(
            roots[number],
            gain * levels.information,
            gain * pull.reshape(mean.shape),
            normal[block.span].reshape(mean.shape),
        )
        tail, log_density = jnp.concatenate([tail, effects.ravel()]), log_density + density
    return jnp.concatenate([shift, tail - centre[head:]]), log_density


def _joint(
    root: jax.Array, information: jax.Array, pull: jax.Array, normal: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Return effects u with prior N(0, root root') and likelihood exp(pull'u - u'(information)u/2).

    With u = root v, the precision of v is I + root' information root, which stays well
    conditioned as an SD goes to 0.
    """
    factor = jnp.linalg.cholesky(np.eye(len(root)) + root.T @ information @ root)
    half = solve_triangular(factor, pull @ root, lower=True)
    spherical = solve_triangular(factor, half + normal, lower=True, trans=1)
    return root @ spherical, -jnp.sum(spherical**2 / 2 + jnp.log(jnp.diagonal(factor)))


def _by_level(
    root: jax.Array, information: jax.Array, pull: jax.Array, normal: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Do :func:`_joint` for every level, the last axis.

    The factorisation is written out, as a library call for each tiny matrix is far slower.
    """
    terms = range(len(root))
    scaled = _times(root.T, _times(root.T, information).swapaxes(0, 1))
    precision, pull = np.eye(len(root))[..., None] + scaled, _times(root.T, pull)
    columns, targets = [], []
    for k in terms:
        column = precision[k] * jax.lax.rsqrt(precision[k, k])
        half = pull[k] / column[k]
        precision, pull = precision - column[:, None] * column, pull - column * half
        columns.append(column)
        targets.append(half + normal[k])
    spherical: dict[int, jax.Array] = {}
    for k in reversed(terms):
        later = sum(columns[k][j] * value for j, value in spherical.items())
        spherical[k] = (targets[k] - later) / columns[k][k]
    log_density = -jnp.sum(sum(spherical[k] ** 2 / 2 + jnp.log(columns[k][k]) for k in terms))
    return _times(root, jnp.stack([spherical[k] for k in terms])), log_density


def _times(matrix: jax.Array, array: jax.Array) -> jax.Array:
    """Multiply along the array's first axis, in elementwise steps that the compiler can fuse."""
    columns = matrix.T.reshape(*matrix.shape, *[1] * (array.ndim - 1))
    return reduce(add, (columns[k] * array[k] for k in range(len(array))))
