"""Hamiltonian Monte Carlo for a posterior that is nearly standard normal.

The standard normal part of the motion is a rotation, which is followed exactly; only the
departure from it is integrated in steps (split HMC: Shahbaba, Lan, Johnson and Neal, 2014).
A quarter turn gives an independent draw in a few steps, even in thousands of dimensions.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from numpyro.infer.mcmc import MCMCKernel

QUARTER_TURN = jnp.pi / 2
#: The threshold of Stan and NumPyro.
_DIVERGENT_ENERGY = 1000.0


class Point(NamedTuple):
    """A position, with the departure there, its gradient and whatever it derives.

    An infinite departure marks a position that has yet to be evaluated.
    """

    position: ArrayLike
    departure: ArrayLike
    gradient: ArrayLike
    derived: Any


class State(NamedTuple):
    """A chain after one transition."""

    point: Point
    #: How many transitions led here.
    number: ArrayLike
    accept_prob: ArrayLike = 0.0
    diverging: ArrayLike = False


class Tuning(NamedTuple):
    """How trajectories are run. The caller standardises its first coordinates by ``scales``."""

    scales: Any
    steps: int
    duration: float = QUARTER_TURN


class SplitHMC(MCMCKernel):
    """Samples exp(-departure(position) - |position|² / 2), exactly.

    ``departure(position)`` returns its value and any arrays derived on the way, which are kept
    as the draws. Pass a :class:`Point` as the initial parameters.

    ``noise`` holds a standard normal momentum and two uniform numbers for each transition. NumPy
    makes them several times faster than JAX does, and with no code to compile.
    """

    def __init__(
        self,
        departure: Callable[..., tuple[jax.Array, Any]],
        tuning: Tuning,
        noise: tuple[Any, Any],
    ):
        self._evaluate = jax.value_and_grad(departure, has_aux=True)
        self._tuning, self._noise = tuning, noise

    @property
    def sample_field(self) -> str:
        return "point.derived"

    @property
    def default_fields(self) -> tuple[str, ...]:
        return (self.sample_field, "accept_prob", "diverging")

    def init(
        self, rng_key: Any, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> State:
        return State(init_params, jnp.uint32(0))

    def sample(self, state: State, model_args: Any, model_kwargs: Any) -> State:
        start, (_, steps, duration) = state.point, self._tuning
        momentum, uniform = (values[state.number] for values in self._noise)
        # A varying duration keeps any one direction from returning to where it began.
        shortest, longest = 0.8 * QUARTER_TURN, 1.2 * duration
        step = (shortest + uniform[0] * (longest - shortest)) / steps
        # Standing still for its first transition evaluates a new chain without more code.
        step = jnp.where(jnp.isinf(start.departure), 0.0, step)
        cos, sin, kick = jnp.cos(step), jnp.sin(step), step / 2

        def advance(_: jax.Array, moving: tuple[Point, jax.Array]) -> tuple[Point, jax.Array]:
            point, momentum = moving
            momentum = momentum - kick * point.gradient
            position = cos * point.position + sin * momentum
            (departure, derived), gradient = self._evaluate(position)
            momentum = cos * momentum - sin * point.position - kick * gradient
            return Point(position, departure, gradient, derived), momentum

        def energy(point: Point, momentum: jax.Array) -> jax.Array:
            return jnp.sum(point.position**2 + momentum**2) / 2 + point.departure

        end, final = jax.lax.fori_loop(0, steps, advance, (start, momentum))
        error = energy(end, final) - energy(start, momentum)
        error = jnp.where(jnp.isnan(error) | jnp.isinf(end.departure), jnp.inf, error)
        accept_prob = jnp.exp(jnp.minimum(-error, 0.0))
        accepted = uniform[1] < accept_prob
        point = jax.tree.map(lambda new, old: jax.lax.select(accepted, new, old), end, start)
        return State(point, state.number + 1, accept_prob, error > _DIVERGENT_ENERGY)
