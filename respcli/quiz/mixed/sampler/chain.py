"""One chain of a mixed model, advanced by NumPyro a round of draws at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import MCMC

from respcli.quiz.mixed.design import Shape
from respcli.quiz.mixed.model import Draw
from respcli.quiz.mixed.sampler.cross_products import CrossProducts
from respcli.quiz.mixed.sampler.posterior import Mapped
from respcli.sampling.runtime import QUICK_TO_COMPILE, QUICK_TO_RUN, tracing
from respcli.sampling.split_hmc import Point, SplitHMC, Tuning

CHAINS = 3
#: One compiled program makes this many draws; tuning, warm-up and longer runs all call it.
ROUND = 25
MOST_STEPS = 128
#: Up to this size, compiling takes longer than sampling.
_FEW_CELLS = 2**14
#: The mean acceptance of a round that needs no further warm-up.
_WARM = 0.7
#: YNNPACK hands every small sum to another thread, which takes longer than the sum.
_ONE_THREAD = {"xla_cpu_experimental_ynn_fusion_type": ""} if jax.__version_info__ < (0, 11) else {}

Arrays = TypeVar("Arrays")
#: One copy's posterior.
Target = Mapped | CrossProducts


class Transitions(NamedTuple):
    """Draws, their variance parameters, and how each was reached."""

    draws: Draw
    parameters: np.ndarray
    accept_prob: np.ndarray
    diverging: np.ndarray


class Chain:
    """Starts from variance parameters twice as spread out as their posterior is thought to be.

    ``near`` holds their means and their scales.
    """

    def __init__(self, shape: Shape, target: Target, near: Any, rng: np.random.Generator) -> None:
        self._shape, self._target, self._near, self.rng = shape, target, near, rng
        (size, cells), variances = target.extent(), near.shape[1]
        self._round = _SHORT_ROUND if cells <= _FEW_CELLS else _LONG_ROUND
        position = np.concatenate([rng.normal(0, 2, variances), rng.standard_normal(size)])
        derived = np.zeros(len(position) + 1 + sum(block.terms**2 for block in shape.blocks))
        self._point = Point(position, np.array(np.inf), np.zeros_like(position), derived)

    def advance(self, tuning: Tuning) -> Transitions:
        """Return the next round."""
        momenta = self.rng.standard_normal((ROUND, np.size(self._point.position)))
        noise = momenta, self.rng.random((ROUND, 2))
        self._point, *found = self._round(
            self._shape, self._target, self._near, tuning, self._point, noise
        )
        flat, accept_prob, diverging = map(np.asarray, found)
        parameters, draws = np.split(flat, [self._near.shape[1]], axis=1)
        return Transitions(Draw.of(self._shape, draws), parameters, accept_prob, diverging)

    def warm_up(self, tuning: Tuning) -> None:
        """Discard a round, and one in shorter steps if the start lay where the density is steep."""
        if self.advance(tuning).accept_prob.mean() < _WARM:
            self.advance(tuning._replace(steps=2 * tuning.steps))


def gathered(chains: Sequence[Sequence[Arrays]]) -> Arrays:
    """Join each chain's rounds, giving arrays of shape (chains, draws, ...)."""
    joined = (jax.tree.map(lambda *rounds: np.concatenate(rounds), *chain) for chain in chains)
    return jax.tree.map(lambda *arrays: np.array(arrays), *joined)


@tracing()
def _round(
    shape: Shape, target: Target, near: Any, tuning: Tuning, point: Point, noise: tuple[Any, Any]
) -> tuple[Point, jax.Array, jax.Array, jax.Array]:
    def departure(position: jax.Array) -> tuple[jax.Array, jax.Array]:
        # The variance parameters are standardised, so that they too turn with the normal part.
        standard, normal = jnp.split(position, [near.shape[1]])
        value, derived = target.departure(shape, near[0] + near[1] * standard, normal)
        return value - standard @ standard / 2, derived

    kernel = SplitHMC(departure, tuning._replace(scales=np.zeros(0)), noise)
    mcmc = MCMC(kernel, num_warmup=0, num_samples=ROUND, progress_bar=False)
    mcmc.run(np.zeros(2, np.uint32), init_params=point)
    extra = mcmc.get_extra_fields()
    return mcmc.last_state.point, mcmc.get_samples(), extra["accept_prob"], extra["diverging"]


_SHORT_ROUND = jax.jit(_round, static_argnums=0, compiler_options=QUICK_TO_COMPILE | _ONE_THREAD)
_LONG_ROUND = jax.jit(_round, static_argnums=0, compiler_options=QUICK_TO_RUN | _ONE_THREAD)
