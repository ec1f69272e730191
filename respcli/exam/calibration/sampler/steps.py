"""Markov steps that need no tuning run. Each leaves its target exactly invariant."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

#: Correlation of a Newton proposal with the current point. A wide target is seldom close to
#: normal, so it is halved where the target's variance reaches WIDE.
OVERRELAXATION, WIDE = -0.6, 0.1
#: Degrees of freedom of a Newton proposal. With normal tails, a chain sticks in a skewed
#: target's long tail, because nothing would propose the way back.
TAIL = 10.0
#: Newton's step is cut to this length: far from the mode, it overshoots.
LONGEST_STEP = 4.0
LATTICE_POINTS = 16


class Noise:
    """Hands out the random numbers of one sweep.

    They are generated in one call, because each call adds as much compiled code as a whole
    update does.
    """

    def __init__(self, key: jax.Array, size: int) -> None:
        self._uniform = jax.random.uniform(key, (size,), minval=2.0**-53)
        self._used = 0

    def uniform(self, *shape: int) -> jax.Array:
        start = self._used
        self._used += math.prod(shape)
        return self._uniform[start : self._used].reshape(shape)


def normal_step(noise: Noise, linear: jax.Array, precision: jax.Array) -> jax.Array:
    """Draw from the density exp(linear × x - precision × x² / 2)."""
    standard = math.sqrt(2) * jax.lax.erf_inv(2 * noise.uniform(*linear.shape) - 1)
    return (linear + jnp.sqrt(precision) * standard) / precision


class Local(NamedTuple):
    """Many independent log densities of two variables each, at one point each.

    ``gradient`` has two rows. ``precision`` has three, the entries (11, 12, 22) of a positive
    definite stand-in for minus the Hessian.
    """

    log_density: jax.Array
    gradient: jax.Array
    precision: jax.Array

    def plus(self, other: "Local", times: float = 1.0) -> "Local":
        return Local(*(own + times * added for own, added in zip(self, other, strict=True)))


def newton_step(
    noise: Noise,
    point: jax.Array,
    here: Local,
    evaluate: Callable[[jax.Array], Local],
    free: jax.Array,
) -> tuple[jax.Array, Local]:
    """Update the ``free`` entries of each column of ``point`` by Metropolis-Hastings.

    The proposal is a Student t that matches the target's slope and curvature, overrelaxed
    (Adler, 1981): it tends to land on the far side of the mean. That speeds up the slow
    drifts which persons and items make together.
    """
    mean, root = _proposal(point, here, free)
    size, turn = noise.uniform(*point.shape)
    # A bivariate t in polar form; each coordinate alone is a t as well.
    radius, angle = jnp.sqrt(TAIL * (size ** (-2 / TAIL) - 1)), 2 * jnp.pi * turn
    first, second = radius * jnp.stack([jnp.cos(angle), jnp.sin(angle)]) * free
    across = second / root[2]
    proposed = mean + jnp.stack([(first - root[1] * across) / root[0], across])
    there = evaluate(proposed)
    back = _log_proposal(point, *_proposal(proposed, there, free), free)
    forth = _log_proposal(proposed, mean, root, free)
    log_ratio = there.log_density - here.log_density + back - forth
    accept = jnp.log(noise.uniform(*log_ratio.shape)) < log_ratio
    return jax.tree.map(
        lambda new, old: jnp.where(accept, new, old), (proposed, there), (point, here)
    )


@jax.jit
def _proposal(point: jax.Array, local: Local, free: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the proposal's centre, and the Cholesky factor (11, 21, 22) of its precision."""
    first, second = jnp.where(free, local.precision[::2], 1e6)
    cross = jnp.where(free[0] & free[1], local.precision[1], 0)
    slope = jnp.where(free, local.gradient, 0)
    determinant = first * second - cross**2
    step = jnp.stack([second * slope[0] - cross * slope[1], first * slope[1] - cross * slope[0]])
    step /= determinant
    step /= jnp.maximum(1, jnp.sqrt(step[0] ** 2 + step[1] ** 2) / LONGEST_STEP)
    correlation = OVERRELAXATION / (1 + (first + second) / determinant / WIDE)
    root = jnp.stack([first, cross, jnp.sqrt(determinant)]) / jnp.sqrt(first * (1 - correlation**2))
    return point + (1 - correlation) * step, root


@jax.jit
def _log_proposal(point: jax.Array, mean: jax.Array, root: jax.Array, free: jax.Array) -> jax.Array:
    first, second = point - mean
    distance = (root[0] * first + root[1] * second) ** 2 + (root[2] * second) ** 2
    scales = jnp.where(free, root[::2], 1)
    exponent = (TAIL + free[0] + free[1]) / 2
    return jnp.log(scales[0] * scales[1]) - exponent * jnp.log(1 + distance / TAIL)


def lattice_step(
    noise: Noise, log_density: Callable[[jax.Array], jax.Array], scale: jax.Array
) -> jax.Array:
    """Return a displacement drawn from evenly spaced ones, in proportion to their density.

    ``log_density`` takes a displacement of the shape of ``scale``, and gives a value for each
    entry. The lattice holds 0 at a uniformly random place, so it is equally likely from any of
    its points, and this is a Gibbs draw. ``scale`` is a rough guess at the target's SD that
    does not change with the displacement; a poor guess costs only speed.
    """
    spread, place = noise.uniform(2, *scale.shape)
    spacing = scale * 2 ** (2 * spread - 1.5)

    def displacement(index: jax.Array) -> jax.Array:
        return (index - jnp.floor(place * LATTICE_POINTS)) * spacing

    densities = jax.vmap(lambda index: log_density(displacement(index)))(jnp.arange(LATTICE_POINTS))
    gumbel = -jnp.log(-jnp.log(noise.uniform(*densities.shape)))
    return displacement(jnp.argmax(densities + gumbel, axis=0))
