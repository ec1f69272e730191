"""Markov steps on any density. Each leaves its target exactly invariant."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from respcli.exam.models.item_model import NUDGE

#: A target of this variance counts as half wide. A wide one is seldom close to normal, so its
#: proposals are less overrelaxed and have heavier tails.
WIDE = 0.1
#: Noise is sinh(tail × normal) / tail, for narrow and for wide targets. With normal tails, a
#: chain sticks in a skewed target's long tail, because nothing would propose the way back.
LIGHTEST_TAIL, HEAVIEST_TAIL = 0.1, 0.55
#: Newton's step is cut to this length: far from the mode, it overshoots.
LONGEST_STEP = 4.0
#: This share of proposals, and all while climbing, go a random part of the way to the mean. Where
#: the full step always overshoots, they are what moves the chain.
CAUTIOUS_SHARE = 0.03
#: Added to every curvature, since an intercept's prior has none at its centre.
LEAST_CURVATURE = 0.07
LATTICE_POINTS = 16


class Noise:
    """Hands out the random numbers of one sweep.

    They are generated in one call, because each call adds as much compiled code as a whole
    update does.
    """

    def __init__(self, uniform: Array) -> None:
        self._uniform, self._used = uniform, 0

    @classmethod
    def of(cls, key: Array, size: int) -> "Noise":
        return cls(jax.random.uniform(key, (size,), jnp.float32, minval=2.0**-24))

    def uniform(self, *shape: int) -> Array:
        start = self._used
        self._used += math.prod(shape)
        return self._uniform[start : self._used].reshape(shape)

    def key(self) -> Array:
        """Return a key for a loop whose length is not known beforehand."""
        words = (self.uniform(2, 2) * 2**16).astype(jnp.uint32)
        return jax.random.wrap_key_data(words[0] << 16 | words[1], impl="threefry2x32")

    def normal(self, *shape: int) -> Array:
        return math.sqrt(2) * jax.lax.erf_inv(2 * self.uniform(*shape) - 1)


class Local(NamedTuple):
    """Many independent log densities of a few variables each, at one point each.

    The last axis runs over the densities. ``precision`` stands in for minus the Hessian.
    """

    log_density: Array
    gradient: Array
    precision: Array

    @classmethod
    def at(cls, point: Array, log_density: Callable[[Array], Array]) -> "Local":
        """Differentiate a function that gives a log density for each column of ``point``.

        The curvature is from differences of the gradient, which is half the code to compile.
        """

        def gradient(shift: Any) -> tuple[Array, Array]:
            density, pull_back = jax.vjp(log_density, point + shift[:, None])
            return density, pull_back(jnp.ones_like(density))[0]

        size, step = len(point), math.sqrt(NUDGE)
        densities, slopes = jax.vmap(gradient)(step * np.eye(size + 1, size))
        return cls(densities[size], slopes[size], (slopes[size] - slopes[:size]) / step)

    def plus(self, other: "Local") -> "Local":
        return Local(*map(jnp.add, self, other))

    def near(self, change: Array) -> Array:
        """Return the log densities a little way off, by Taylor's formula."""
        slope = self.gradient - jnp.sum(self.precision * change, axis=1) / 2
        return self.log_density + jnp.sum(slope * change, axis=0)


class Manner(NamedTuple):
    """How steps are made."""

    #: The correlation of a proposal with the current point, where the target is narrow.
    overrelaxation: Any
    #: Whether any rise in density is accepted. That is no Markov step, and only leaves the start.
    climbing: Any
    #: Whether lattices still adjust their spacing, as they do during warm-up.
    tuning: Any


def newton_step(
    noise: Noise, point: Array, evaluate: Callable[[Array], Local], free: Array, manner: Manner
) -> tuple[Array, Array]:
    """Update the ``free`` entries of each column of ``point``; also return the share accepted.

    The Metropolis-Hastings proposal matches the target's slope and curvature, and is overrelaxed
    (Adler, 1981): it tends to land on the far side of the mean. That speeds up the slow drifts
    which persons and items make together.
    """
    normal, (threshold, caution) = noise.normal(*point.shape), noise.uniform(2, *point.shape[1:])
    caution /= jnp.where(manner.climbing, 1, CAUTIOUS_SHARE)
    dtype = jnp.float32 if point.shape[1] > 1 else jnp.float64

    # One loop serves the way there and the way back, which halves the code to compile.
    def leg(moved: Array, outward: Array) -> Any:
        density, *shape = evaluate(point + moved)
        gradient, precision = (each.astype(dtype) for each in shape)
        shift, root, inverse, tail = _proposal(gradient, precision, free, manner, caution)
        grown = jnp.exp(tail * normal)
        drawn = shift + jnp.sum(inverse * ((grown - 1 / grown) / (2 * tail))[:, None], axis=0)
        move = jnp.where(outward, drawn * free, -moved)
        sinh = tail * jnp.sum(root * (move - shift), axis=1)
        cosh = jnp.sqrt(1 + sinh**2)
        each = jnp.log(_diagonal(root) / cosh) - (jnp.log(jnp.abs(sinh) + cosh) / tail) ** 2 / 2
        return move, (density, jnp.sum(jnp.where(free, each, 0), axis=0))

    still = jnp.zeros(point.shape, dtype)
    back, (densities, chances) = jax.lax.scan(leg, still, jnp.array([True, False]))
    gain = densities[1] - densities[0]
    accept = (jnp.log(threshold) < gain + chances[1] - chances[0]) | (manner.climbing & (gain > 0))
    tried = free.any(axis=0)
    return point - jnp.where(accept, back, 0), jnp.sum(accept & tried) / tried.sum()


def _proposal(
    gradient: Array, precision: Array, free: Array, manner: Manner, caution: Array
) -> tuple[Array, ...]:
    """Return the move to a proposal's centre, the two `roots` of its precision, and its tail."""
    gradient, eye = jnp.where(free, gradient, 0), np.eye(len(free), dtype=bool)[..., None]
    # On a long flat tail the curvature says nothing of how far the mode is.
    curvature = jnp.maximum(jnp.abs(precision) + LEAST_CURVATURE, jnp.abs(gradient))
    root, inverse = roots(
        jnp.where(free & free[:, None], jnp.where(eye, curvature, precision), eye)
    )
    step = jnp.sum(inverse * jnp.sum(inverse * gradient, axis=1)[:, None], axis=0)
    variance = jnp.sum(free / _diagonal(root) ** 2, axis=0) / jnp.maximum(free.sum(axis=0) / 2, 1)
    narrow = (1 / (1 + variance / WIDE)).astype(gradient.dtype)
    correlation = jnp.where(caution < 1, 0.99 * (1 - caution), manner.overrelaxation * narrow)
    reach = (1 - correlation) / jnp.maximum(1, jnp.sqrt(jnp.sum(step**2, axis=0)) / LONGEST_STEP)
    tighter = jax.lax.rsqrt(1 - correlation**2)
    tail = HEAVIEST_TAIL + (LIGHTEST_TAIL - HEAVIEST_TAIL) * narrow**3
    return reach * step, root * tighter, inverse / tighter, tail


def roots(matrices: Array) -> tuple[Array, Array]:
    """Return the upper Cholesky factors of matrices in the first two axes, and their inverses.

    The inverses are transposed. A negative pivot counts as positive, so any matrix has factors.
    """
    size = len(matrices)
    eye = jnp.broadcast_to(np.eye(size, dtype=matrices.dtype)[..., None], matrices.shape)

    def eliminate(k: Any, rows: Array) -> Array:
        pivot, place = jnp.sqrt(jnp.abs(rows[k, k]) + 1e-12), np.arange(2 * size)[:, None]
        row = jnp.where(place == k, pivot, jnp.where(place > k, rows[k] / pivot, 0))
        later = jnp.where(place > k, row, 0)[:size, None]
        return jnp.where(place[:size, None] == k, row, rows - later * row)

    rows = jnp.concatenate([matrices, eye], axis=1)
    rows = jax.lax.fori_loop(0, size, eliminate, rows) if size > 1 else eliminate(0, rows)
    return rows[:, :size], rows[:, size:]


def _diagonal(matrices: Array) -> Array:
    return jnp.sum(jnp.where(np.eye(len(matrices), dtype=bool)[..., None], matrices, 0), axis=1)


def lattice_step(
    noise: Noise, log_density: Callable[[Any], Array], scale: Array
) -> tuple[Array, Array]:
    """Return a displacement drawn from evenly spaced ones by their density, and the SD of that.

    The lattice holds 0 at a uniformly random place, so it is equally likely from any of its
    points, and this is a Gibbs draw. ``scale`` is a rough guess at the target's SD that does not
    change with the displacement; a poor guess costs only speed.
    """
    spread, place = noise.uniform(2).astype(float)
    points = np.arange(LATTICE_POINTS) - jnp.floor(place * LATTICE_POINTS)
    points *= scale * 2 ** (1.5 * spread - 0.75)
    densities = jnp.nan_to_num(jax.vmap(log_density)(points), nan=-jnp.inf)
    chances, gumbel = jax.nn.softmax(densities), -jnp.log(-jnp.log(noise.uniform(LATTICE_POINTS)))
    sd = jnp.sqrt(chances @ (points - chances @ points) ** 2)
    return points[jnp.argmax(densities + gumbel)], sd
