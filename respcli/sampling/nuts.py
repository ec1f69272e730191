"""NumPyro's own No-U-Turn sampler on a model function, as chains for `converge`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from numpyro.infer import NUTS, init_to_median

from respcli.sampling.convergence import Watched
from respcli.sampling.runtime import tracing
from respcli.sampling.segments import SEGMENT, Segments, Sites
from respcli.settings import in_parallel

#: NumPyro's target acceptance, then those that are tried in turn while trajectories diverge.
_TARGETS = (0.8, 0.95, 0.99)


@dataclass(frozen=True)
class Nuts:
    """A model and how to sample it. Chains that share one of these share its compiled code."""

    model: Callable[..., Any]
    #: The sample or deterministic sites whose draws are kept.
    kept: tuple[str, ...]
    #: Sites too large for that, of which only the mean and SD are kept.
    summed: tuple[str, ...] = ()
    chains: int = 4
    warm_up: int = 20 * SEGMENT
    init_strategy: Callable[..., Any] = init_to_median


class NutsChains(Segments):
    """Chains of NUTS on ``nuts.model(*args)``.

    ``args`` are trees of arrays, and are traced; bind anything else to the model beforehand.
    Use it within `runtime.configured`.
    """

    def __init__(
        self,
        nuts: Nuts,
        args: tuple[Any, ...],
        watch: Callable[[Sites], Iterable[Watched]],
        rng: np.random.Generator,
        most_draws: int = 2000,
    ) -> None:
        super().__init__(nuts.chains, watch, most_draws)
        self._nuts, self._args, self._rng = nuts, jax.device_put(args), rng
        self._targets = list(_TARGETS)
        self._warm_up()

    def shorten_steps(self) -> bool:
        """Start afresh with a higher target acceptance, if there is one."""
        if len(self._targets) == 1:
            return False
        del self._targets[0]
        self.clear()
        self._warm_up()
        return True

    def _warm_up(self) -> None:
        keys = self._rng.integers(2**32, size=(self._nuts.chains, 2), dtype=np.uint32)
        self._states = [_start(self._nuts, self._targets[0], key, self._args) for key in keys]

        def adapt(chain: int) -> None:
            while self._states[chain].i < self._nuts.warm_up:
                self.advance(chain)

        # One segment runs alone, or each thread would compile the same program.
        self.advance(0)
        in_parallel(adapt, range(self._nuts.chains))

    def advance(self, chain: int) -> Any:
        self._states[chain], result = _segment(
            self._nuts, self._targets[0], self._states[chain], self._args
        )
        return result


def _kernel(nuts: Nuts, target: float, key: Any, args: tuple[Any, ...]) -> tuple[NUTS, Any]:
    kernel = NUTS(nuts.model, target_accept_prob=target, init_strategy=nuts.init_strategy)
    return kernel, kernel.init(key, nuts.warm_up, None, args, {})


@partial(jax.jit, static_argnums=(0, 1))
@tracing()
def _start(nuts: Nuts, target: float, key: Any, args: tuple[Any, ...]) -> Any:
    return _kernel(nuts, target, jax.random.wrap_key_data(key, impl="threefry2x32"), args)[1]


@partial(jax.jit, static_argnums=(0, 1))
@tracing()
def _segment(nuts: Nuts, target: float, state: Any, args: tuple[Any, ...]) -> Any:
    # A kernel must be initialised before it samples; the compiler drops that unused work.
    kernel, _ = _kernel(nuts, target, state.rng_key, args)
    constrain = kernel.postprocess_fn(args, {})

    def transition(state: Any, _: None) -> Any:
        state = kernel.sample(state, args, {})
        sites = constrain(state.z)
        kept, summed = ({name: sites[name] for name in n} for n in (nuts.kept, nuts.summed))
        return state, (kept, summed, state.accept_prob, state.diverging)

    state, (kept, summed, accepted, divergent) = jax.lax.scan(transition, state, length=SEGMENT)
    sums = {name: jax.numpy.stack([x.sum(0), (x**2).sum(0)]) for name, x in summed.items()}
    return state, (kept, sums | {"accepted": accepted.sum()[None], "divergent": divergent.sum()})
