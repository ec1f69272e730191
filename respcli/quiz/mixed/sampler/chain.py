"""One chain of a mixed model, advanced by NumPyro a round of draws at a time."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import numpy as np
from numpyro.infer import MCMC

from respcli.quiz.mixed.design import Design
from respcli.quiz.mixed.sampler.geometry import Geometry
from respcli.quiz.mixed.sampler.likelihood import Data
from respcli.quiz.mixed.sampler.posterior import Draw, Shape, departure
from respcli.sampling.split_hmc import Point, SplitHMC, State, Tuning

CHAINS = 3
#: One compiled program makes this many draws; tuning, warm-up and longer runs all call it.
ROUND = 25
MOST_STEPS = 128

Arrays = TypeVar("Arrays")


class Transitions(NamedTuple):
    """Draws, with how each was reached."""

    draws: Draw
    accept_prob: np.ndarray
    diverging: np.ndarray


class Chain:
    """Starts from variance parameters twice as spread out as their posterior is thought to be."""

    def __init__(
        self, design: Design, means: np.ndarray, scales: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._shape = Shape(design.family, design.paper, tuple(design.blocks))
        self._key = rng.integers(2**32, size=2, dtype=np.uint32)
        position = np.concatenate([rng.normal(means, 2 * scales), rng.standard_normal(design.size)])
        covariances = tuple(np.eye(block.terms) for block in design.blocks)
        blank = Draw(np.zeros(design.size), means, covariances, np.ones(()))
        self._point = Point(position, np.array(np.inf), np.zeros_like(position), blank)

    def advance(self, geometry: Geometry, data: Data, tuning: Tuning) -> Transitions:
        """Return the next round."""
        state, result = _round(self._shape, geometry, data, tuning, self._point, self._key)
        self._point, self._key = state.point, state.key
        return jax.tree.map(np.asarray, result)

    def warm_up(self, geometry: Geometry, data: Data, tuning: Tuning) -> None:
        """Discard a round, in shorter steps, since the start may lie where the density is steep."""
        self.advance(geometry, data, tuning._replace(steps=2 * tuning.steps))


def gathered(chains: Sequence[Sequence[Arrays]]) -> Arrays:
    """Join each chain's rounds, giving arrays of shape (chains, draws, ...)."""
    joined = (jax.tree.map(lambda *rounds: np.concatenate(rounds), *chain) for chain in chains)
    return jax.tree.map(lambda *arrays: np.array(arrays), *joined)


@partial(jax.jit, static_argnums=0)
def _round(
    shape: Shape, geometry: Geometry, data: Data, tuning: Tuning, point: Point, key: np.ndarray
) -> tuple[State, Transitions]:
    kernel = SplitHMC(partial(departure, shape, geometry, data), tuning)
    mcmc = MCMC(kernel, num_warmup=0, num_samples=ROUND, progress_bar=False)
    mcmc.run(key, init_params=point)
    extra = mcmc.get_extra_fields()
    draws = mcmc.get_samples()
    return mcmc.last_state, Transitions(draws, extra["accept_prob"], extra["diverging"])
