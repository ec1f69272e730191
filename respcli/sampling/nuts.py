"""NumPyro's own No-U-Turn sampler on a model function, as chains for `converge`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from numpyro.infer import NUTS, init_to_median

from respcli.sampling.convergence import Health, Watched
from respcli.sampling.runtime import tracing
from respcli.settings import in_parallel

#: One compiled program makes this many transitions; warm-up and longer runs all call it.
SEGMENT = 50
#: NumPyro's target acceptance, then those that are tried in turn while trajectories diverge.
_TARGETS = (0.8, 0.95, 0.99)

Sites = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Nuts:
    """A model and how to sample it. Chains that share one of these share its compiled code."""

    model: Callable[..., Any]
    #: The sample or deterministic sites whose draws are kept.
    kept: tuple[str, ...]
    #: Sites too large for that, of which only the mean and SD are kept.
    summed: tuple[str, ...] = ()
    chains: int = 4
    warm_up: int = 10 * SEGMENT
    #: Both as for `numpyro.infer.NUTS`, with a tuple of tuples for blocks of dense mass.
    init_strategy: Callable[..., Any] = init_to_median
    dense_mass: bool | tuple[tuple[str, ...], ...] = False


class NutsChains:
    """Chains of NUTS on ``nuts.model(*args)``.

    ``args`` are trees of arrays, and are traced; bind anything else to the model beforehand.
    ``watch`` picks what must converge from :attr:`draws`. Past ``most_draws`` a chain, every
    second draw is dropped, so that memory stays bounded. Use it within `runtime.configured`.
    """

    _draws: dict[str, list[np.ndarray]]
    _accepted: np.ndarray
    _divergences: int

    def __init__(
        self,
        nuts: Nuts,
        args: tuple[Any, ...],
        watch: Callable[[Sites], Iterable[Watched]],
        rng: np.random.Generator,
        most_draws: int = 2000,
    ) -> None:
        self._nuts, self._args, self._watch = nuts, jax.device_put(args), watch
        self._rng, self._most_draws = rng, most_draws
        self._targets = list(_TARGETS)
        self._restart()

    def run_to(self, length: int) -> None:
        """Bring each chain to at least this many transitions after its warm-up."""
        if not self._states:
            self._warm_up()
        while self.length < length:
            segments = in_parallel(self._advance, range(self._nuts.chains))
            sites, sums, accepted, divergent = jax.tree.map(lambda *x: np.array(x), *segments)
            skipped = -self.length % self.thinning
            for name, values in sites.items():
                self._draws.setdefault(name, []).append(values[:, skipped :: self.thinning])
            for name, values in sums.items():
                self._sums[name] = self._sums.get(name, 0) + values.sum(axis=0)
            self._accepted += accepted
            self._divergences += int(divergent.sum())
            self.length += SEGMENT
            if self.length > self._most_draws * self.thinning:
                self._draws = {name: [x[:, ::2]] for name, x in self.draws.items()}
                self.thinning *= 2

    @property
    def draws(self) -> Sites:
        """Each kept site's draws, as (chains, draws, ...)."""
        return {name: np.concatenate(parts, axis=1) for name, parts in self._draws.items()}

    def moments(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean and SD of a summed site."""
        mean, square = self._sums[name] / (self.length * self._nuts.chains)
        return mean, np.sqrt(np.maximum(square - mean**2, 0))

    def watched(self) -> Iterable[Watched]:
        """Give what must converge."""
        return self._watch(self.draws)

    def health(self) -> Health:
        """Say how the transitions so far went."""
        acceptance = float(self._accepted.min() / self.length)
        return Health(self.length * self._nuts.chains, self._divergences, acceptance)

    def shorten_steps(self) -> bool:
        """Start afresh with a higher target acceptance, if there is one."""
        if len(self._targets) == 1:
            return False
        del self._targets[0]
        self._restart()
        return True

    def _restart(self) -> None:
        #: The transitions a chain so far, and how many of them there are to a kept draw.
        self.length, self.thinning = 0, 1
        self._states: list[Any] = []
        self._draws = {}
        self._sums: dict[str, Any] = {}
        self._accepted, self._divergences = np.zeros(self._nuts.chains), 0

    def _warm_up(self) -> None:
        keys = self._rng.integers(2**32, size=(self._nuts.chains, 2), dtype=np.uint32)
        self._states = [_start(self._nuts, self._targets[0], key, self._args) for key in keys]

        def adapt(chain: int) -> None:
            while self._states[chain].i < self._nuts.warm_up:
                self._advance(chain)

        # One segment runs alone, or each thread would compile the same program.
        self._advance(0)
        in_parallel(adapt, range(self._nuts.chains))

    def _advance(self, chain: int) -> Any:
        self._states[chain], result = _segment(
            self._nuts, self._targets[0], self._states[chain], self._args
        )
        return result


def _kernel(nuts: Nuts, target: float, key: Any, args: tuple[Any, ...]) -> tuple[NUTS, Any]:
    dense = nuts.dense_mass
    kernel = NUTS(
        nuts.model,
        target_accept_prob=target,
        init_strategy=nuts.init_strategy,
        dense_mass=dense if isinstance(dense, bool) else list(dense),
    )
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
    return state, (kept, sums, accepted.sum(), divergent.sum())
