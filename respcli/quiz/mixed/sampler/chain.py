"""One chain of a mixed model, advanced by NumPyro a round of draws at a time."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from numpyro.infer import MCMC

from respcli.quiz.mixed.design import Shape
from respcli.quiz.mixed.layout import Data
from respcli.quiz.mixed.model import Draw
from respcli.quiz.mixed.sampler.geometry import Geometry
from respcli.quiz.mixed.sampler.posterior import departure
from respcli.sampling.split_hmc import Point, SplitHMC, State, Tuning

CHAINS = 3
#: One compiled program makes this many draws; tuning, warm-up and longer runs all call it.
ROUND = 25
MOST_STEPS = 128

Arrays = TypeVar("Arrays")


class Target(NamedTuple):
    """One copy's posterior: its data, and the approximation around its centre."""

    geometry: Geometry
    data: Data
    centre: Any


class Transitions(NamedTuple):
    """Draws, their variance parameters, and how each was reached."""

    draws: Draw
    parameters: np.ndarray
    accept_prob: np.ndarray
    diverging: np.ndarray


class Chain:
    """Starts from variance parameters twice as spread out as their posterior is thought to be."""

    def __init__(
        self,
        shape: Shape,
        target: Target,
        means: np.ndarray,
        scales: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._shape, self._target, size = shape, target, len(target.centre)
        self._key = rng.integers(2**32, size=2, dtype=np.uint32)
        position = np.concatenate([rng.normal(means, 2 * scales), rng.standard_normal(size)])
        blank = Draw(np.zeros(size), np.ones(()), tuple(np.eye(b.terms) for b in shape.blocks))
        self._point = Point(position, np.array(np.inf), np.zeros_like(position), (blank, means))

    def advance(self, tuning: Tuning) -> Transitions:
        """Return the next round."""
        state, result = _round(self._shape, self._target, tuning, self._point, self._key)
        self._point, self._key = state.point, state.key
        return jax.tree.map(np.asarray, result)

    def warm_up(self, tuning: Tuning) -> None:
        """Discard a round, in shorter steps, since the start may lie where the density is steep."""
        self.advance(tuning._replace(steps=2 * tuning.steps))


def gathered(chains: Sequence[Sequence[Arrays]]) -> Arrays:
    """Join each chain's rounds, giving arrays of shape (chains, draws, ...)."""
    joined = (jax.tree.map(lambda *rounds: np.concatenate(rounds), *chain) for chain in chains)
    return jax.tree.map(lambda *arrays: np.array(arrays), *joined)


@partial(jax.jit, static_argnums=0)
def _round(
    shape: Shape, target: Target, tuning: Tuning, point: Point, key: np.ndarray
) -> tuple[State, Transitions]:
    kernel = SplitHMC(partial(departure, shape, *target), tuning)
    mcmc = MCMC(kernel, num_warmup=0, num_samples=ROUND, progress_bar=False)
    mcmc.run(key, init_params=point)
    extra = mcmc.get_extra_fields()
    draws, parameters = mcmc.get_samples()
    return mcmc.last_state, Transitions(draws, parameters, extra["accept_prob"], extra["diverging"])
