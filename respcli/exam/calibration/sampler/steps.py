"""Markov steps that need no tuning run. Each leaves its target exactly invariant."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

#: A target of this variance counts as half wide. A wide one is seldom close to normal, so its
#: proposals are less overrelaxed, have heavier tails, and are up to this many times as wide as it.
WIDE, WIDEST = 0.1, 1.2
#: Noise is sinh(tail × normal) / tail, for narrow and for wide targets. With normal tails, a
#: chain sticks in a skewed target's long tail, because nothing would propose the way back.
LIGHTEST_TAIL, HEAVIEST_TAIL = 0.1, 0.55
#: Newton's step is cut to this length: far from the mode, it overshoots.
LONGEST_STEP = 4.0
#: This share of proposals, and all while climbing, go a random part of the way to the mean. Where
#: the full step always overshoots, they are what moves the chain.
CAUTIOUS_SHARE = 0.05
LATTICE_POINTS = 16


class Noise:
    """Hands out the random numbers of one sweep.

    They are generated in one call, because each call adds as much compiled code as a whole
    update does.
    """

    def __init__(self, uniform: jax.Array) -> None:
        self._uniform, self._used = uniform, 0

    @classmethod
    def of(cls, key: jax.Array, size: int) -> "Noise":
        return cls(jax.random.uniform(key, (size,), jnp.float32, minval=2.0**-24))

    def uniform(self, *shape: int) -> jax.Array:
        start = self._used
        self._used += math.prod(shape)
        return self._uniform[start : self._used].reshape(shape)

    def key(self) -> jax.Array:
        """Return a key for a loop whose length is not known beforehand."""
        words = (self.uniform(2, 2) * 2**16).astype(jnp.uint32)
        return jax.random.wrap_key_data(words[0] << 16 | words[1], impl="threefry2x32")

    def normal(self, *shape: int) -> jax.Array:
        return math.sqrt(2) * jax.lax.erf_inv(2 * self.uniform(*shape) - 1)


def normal_step(noise: Noise, linear: jax.Array, precision: jax.Array) -> jax.Array:
    """Draw from the density exp(linear × x - precision × x² / 2)."""
    return (linear + jnp.sqrt(precision) * noise.normal(*linear.shape)) / precision


class Local(NamedTuple):
    """Many independent log densities of a few variables each, at one point each.

    ``gradient`` has a row for each variable. ``precision`` is a positive definite stand-in for
    minus the Hessian, with a row for each of the entries that :func:`triangle` lists.
    """

    log_density: jax.Array
    gradient: jax.Array
    precision: jax.Array

    @classmethod
    def of(cls, sums: jax.Array, size: int) -> "Local":
        """Split rows that hold the three parts one after another."""
        return cls(sums[0], sums[1 : 1 + size], sums[1 + size :])

    @classmethod
    def separable(cls, density: jax.Array, gradient: jax.Array, curvature: jax.Array) -> "Local":
        """Join the densities of single variables, given in a row each."""
        entries = [curvature[i] * (i == j) for i, j in triangle(len(density))]
        return cls(sum(density), gradient, jnp.stack(entries))  # type: ignore[arg-type]

    def plus(self, other: "Local", times: float = 1.0) -> "Local":
        return Local(*(own + times * added for own, added in zip(self, other, strict=True)))


def triangle(size: int) -> list[tuple[int, int]]:
    """List a symmetric matrix's entries: (0, 0), (1, 0), (1, 1), (2, 0) and so on."""
    return [(i, j) for i in range(size) for j in range(i + 1)]


class Manner(NamedTuple):
    """How Newton steps are made."""

    #: The correlation of a proposal with the current point, where the target is narrow.
    overrelaxation: Any
    #: Whether any rise in density is accepted. That is no Markov step, and only leaves the start.
    climbing: Any


class Moved(NamedTuple):
    """Where a step ended, the target there, and the share of its proposals that it accepted."""

    point: jax.Array
    local: Local
    accepted: jax.Array


class _Proposal(NamedTuple):
    """The move to a proposal's centre, the Cholesky factor of its precision, and its tail."""

    shift: list[jax.Array]
    root: dict[tuple[int, int], jax.Array]
    tail: Any


def newton_step(
    noise: Noise,
    point: jax.Array,
    evaluate: Callable[[jax.Array], Local],
    free: jax.Array,
    manner: Manner,
    here: Local | None = None,
) -> Moved:
    """Update the ``free`` entries of each column of ``point`` by Metropolis-Hastings.

    The proposal matches the target's slope and curvature, and is overrelaxed (Adler, 1981): it
    tends to land on the far side of the mean. That speeds up the slow drifts which persons and
    items make together. ``here`` is the target at ``point``, if that is already known.
    """
    normal, (threshold, caution) = noise.normal(*point.shape), noise.uniform(2, *point.shape[1:])
    caution /= jnp.where(manner.climbing, 1, CAUTIOUS_SHARE)

    # One loop serves the way there and the way back, which halves the code to compile.
    def leg(moved: jax.Array, outward: jax.Array) -> Any:
        if here is None:
            local = evaluate(point + moved)
        else:
            local = jax.lax.cond(outward, lambda: here, lambda: evaluate(point + moved))
        proposal = _proposal(local, free, manner.overrelaxation, caution)
        move = jnp.where(outward, _draw(proposal, normal * free), -moved)
        return move, (local, _log_proposal(proposal, move, free))

    still = jnp.zeros(point.shape, jnp.float32)
    back, (ends, chances) = jax.lax.scan(leg, still, jnp.array([True, False]))
    gain = ends.log_density[1] - ends.log_density[0]
    accept = (jnp.log(threshold) < gain + chances[1] - chances[0]) | (manner.climbing & (gain > 0))
    local = Local(*(jnp.where(accept, each[1], each[0]) for each in ends))
    tried = free.any(axis=0)
    return Moved(point - jnp.where(accept, back, 0), local, jnp.sum(accept & tried) / tried.sum())


@jax.jit
def _proposal(
    local: Local, free: jax.Array, overrelaxation: jax.Array, caution: jax.Array
) -> _Proposal:
    precision, is_free = list(local.precision.astype(jnp.float32)), list(free)
    gradient = list(jnp.where(free, local.gradient.astype(jnp.float32), 0))
    root: dict[tuple[int, int], jax.Array] = {}
    for (i, j), entry in zip(triangle(len(free)), precision, strict=True):
        if i == j:  # On a long flat tail the curvature says nothing of how far the mode is.
            entry = jnp.maximum(entry, jnp.abs(gradient[i]))
        rest = jnp.where(is_free[i] & is_free[j], entry, 1e6 * (i == j))
        rest -= sum(root[i, k] * root[j, k] for k in range(j))
        root[i, j] = jnp.sqrt(jnp.maximum(rest, 1e-6)) if i == j else rest / root[j, j]
    step: list[jax.Array] = []
    for i, slope in enumerate(gradient):
        step.append((slope - sum(root[i, k] * step[k] for k in range(i))) / root[i, i])
    step = _back_substituted(root, step)
    narrow = 1 / (1 + sum(root[i, i] ** -2 for i in range(len(free))) / WIDE)
    correlation = jnp.where(caution < 1, 0.99 * (1 - caution), overrelaxation * narrow)
    length = jnp.sqrt(sum(each**2 for each in step))
    reach = (1 - correlation) / jnp.maximum(1, length / LONGEST_STEP)
    tighter = jax.lax.rsqrt(1 - correlation**2) / (WIDEST + (1 - WIDEST) * narrow**3)
    return _Proposal(
        [reach * each for each in step],
        {place: tighter * entry for place, entry in root.items()},
        HEAVIEST_TAIL + (LIGHTEST_TAIL - HEAVIEST_TAIL) * narrow**3,
    )


def _back_substituted(root: dict[tuple[int, int], jax.Array], known: list) -> list[jax.Array]:
    """Solve root' × x = known."""
    x = list(known)
    for i in reversed(range(len(x))):
        x[i] = (x[i] - sum(root[k, i] * x[k] for k in range(i + 1, len(x)))) / root[i, i]
    return x


@jax.jit
def _draw(proposal: _Proposal, normal: jax.Array) -> jax.Array:
    shift, root, tail = proposal
    grown = jnp.exp(tail * normal)
    return jnp.stack(shift) + jnp.stack(
        _back_substituted(root, list((grown - 1 / grown) / (2 * tail)))
    )


@jax.jit
def _log_proposal(proposal: _Proposal, move: jax.Array, free: jax.Array) -> jax.Array:
    shift, root, tail = proposal
    away, size = list(move - jnp.stack(shift)), len(shift)
    sinh = tail * jnp.stack(
        [sum(root[k, i] * away[k] for k in range(i, size)) for i in range(size)]
    )
    cosh = jnp.sqrt(1 + sinh**2)
    scale = jnp.stack([root[i, i] for i in range(size)])
    each = jnp.log(scale / cosh) - (jnp.log(jnp.abs(sinh) + cosh) / tail) ** 2 / 2
    return sum(jnp.where(free, each, 0))  # type: ignore[return-value]


def lattice_step(
    noise: Noise, log_density: Callable[[jax.Array], jax.Array], scale: jax.Array
) -> jax.Array:
    """Return a displacement drawn from evenly spaced ones, in proportion to their density.

    ``log_density`` takes a displacement of the shape of ``scale``, and gives a value for each
    entry. The lattice holds 0 at a uniformly random place, so it is equally likely from any of
    its points, and this is a Gibbs draw. ``scale`` is a rough guess at the target's SD that
    does not change with the displacement; a poor guess costs only speed.
    """
    spread, place = noise.uniform(2, *scale.shape).astype(float)
    spacing = scale * 2 ** (2 * spread - 1.5)

    def displacement(index: jax.Array) -> jax.Array:
        return (index - jnp.floor(place * LATTICE_POINTS)) * spacing

    densities = jax.vmap(lambda index: log_density(displacement(index)))(jnp.arange(LATTICE_POINTS))
    gumbel = -jnp.log(-jnp.log(noise.uniform(*densities.shape)))
    return displacement(jnp.argmax(densities + gumbel, axis=0))
