"""Chains of the tuned kernel, as `respcli.sampling.convergence` runs them."""

from collections.abc import Callable, Iterable

import jax
import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.sampler.kernel import SEGMENT, UPDATES, Chain, run_segment
from respcli.exam.calibration.sampler.shape_updates import scales, stragglers
from respcli.exam.calibration.sampler.start import RoughFit, levels
from respcli.exam.calibration.sampler.state import Problem, pose
from respcli.exam.calibration.sampler.steps import Manner
from respcli.exam.models.known import Known
from respcli.sampling.convergence import Health, Watched
from respcli.sampling.nuts import Sites
from respcli.settings import in_parallel

CHAINS = 4


class GibbsChains:
    """Warmed-up chains of one problem. Their sites are those that `joint_model` reports."""

    def __init__(
        self,
        data: Sittings,
        known: Known,
        watch: Callable[[Sites], Iterable[Watched]],
        rng: np.random.Generator,
        most_draws: int = 2000,
        count: int = CHAINS,
    ) -> None:
        """Past ``most_draws`` a chain, every second draw is dropped, to bound the memory."""
        rough = RoughFit(data, known)
        self._problem = pose(data, known, rough.selectivity)
        self._rngs = rng.spawn(count)
        self._states = [rough.scattered(self._problem, each) for each in self._rngs]
        self._watch, self._most_draws, self._sizes = watch, most_draws, np.bincount(data.item)
        #: The sweeps a chain so far, and how many of them there are to a kept draw.
        self.length, self.thinning = 0, 1
        #: Each site's draws, as (chains, draws, ...).
        self.draws: dict[str, np.ndarray] = {}
        self._person_sums, self._summed = np.zeros((2, 2, data.n_persons)), 0
        self._accepted = np.zeros(len(UPDATES))
        # A segment of no sweeps compiles the program once, before the threads all ask for it.
        self._advance(0, self._problem, sweeps=0)
        climbing = self._problem.manner._replace(climbing=jax.device_put(np.True_))
        self._tune(data)
        self._warm_up(data, climbing)
        for _ in range(1 + round(2 * rough.selectivity) + 2 * self._problem.scores.shaped):
            self._warm_up(data, self._problem.manner)

    def run_to(self, length: int) -> None:
        """Bring each chain to at least this many sweeps after its warm-up."""
        if self.draws and self._problem.scores.shaped:
            slow = stragglers(self._problem, self.draws["items"], self._sizes)
            self._problem = self._problem._replace(stragglers=slow)
        while length > self._most_draws * self.thinning:
            self.draws = {name: values[:, 1::2] for name, values in self.draws.items()}
            self.thinning *= 2
        segments = -((self.length - length) // (SEGMENT * self.thinning))

        def run(chain: int) -> tuple[list[Sites], np.ndarray, np.ndarray]:
            parts = [{name: values[chain] for name, values in self.draws.items()}]
            moments, accepted = np.zeros_like(self._person_sums), np.zeros(len(UPDATES))
            for _ in range(segments):
                draws, end = self._advance(chain, self._problem, self.thinning)
                parts.append({**draws, "items": draws["items"][..., : len(self._sizes)]})
                moments += np.asarray(end.person_moments)[..., : moments.shape[-1]]
                accepted += np.asarray(end.accepted)
            return list(filter(None, parts)), moments, accepted

        chains, moments, accepted = zip(*in_parallel(run, range(len(self._states))), strict=True)
        self.draws = {
            name: np.concatenate([part[name] for parts in chains for part in parts]).reshape(
                len(chains), -1, *values.shape[1:]
            )
            for name, values in chains[0][0].items()
        }
        self._person_sums += sum(moments)
        self._accepted += np.mean(accepted, axis=0)
        self._summed += segments * SEGMENT * len(chains)
        self.length += segments * SEGMENT * self.thinning

    def moments(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean and SD of the one summed site, ``persons``."""
        mean, square = self._person_sums / self._summed
        return mean, np.sqrt(np.maximum(square - mean**2, 0))

    def acceptance(self) -> dict[str, float]:
        """Return the share of proposals accepted by each kind of update that was made."""
        shares = zip(UPDATES, (self._accepted / self.length).tolist(), strict=True)
        return {name: share for name, share in shares if not np.isnan(share)}

    def watched(self) -> Iterable[Watched]:
        return self._watch(self.draws)

    def health(self) -> Health:
        return Health(self.length * len(self._states), 0, min(self.acceptance().values()))

    def shorten_steps(self) -> bool:
        """Newton's steps have no length to tune."""
        return False

    def _warm_up(self, data: Sittings, manner: Manner) -> None:
        problem = self._problem._replace(manner=manner)
        in_parallel(lambda chain: self._advance(chain, problem, 1), range(len(self._states)))
        self._tune(data)

    def _tune(self, data: Sittings) -> None:
        """Fit to the chains' present states what the updates assume of each item's takers."""
        states, problem = jax.device_get(self._states), self._problem
        ability = data.spread(np.mean([each.ability[: data.n_persons] for each in states], axis=0))
        n, total, squares = (
            np.bincount(data.item, data.scored * ability**power, len(problem.top))
            for power in range(3)
        )
        mean = total / np.maximum(n, 1)
        pivot = mean
        if problem.level is not None:
            level, pivot = levels(data, problem, states)
            problem = problem._replace(level=jax.device_put(level))
        problem = problem._replace(takers_ability=jax.device_put(pivot))
        if problem.scores.shaped:
            sd = np.sqrt(np.maximum(squares / np.maximum(n, 1) - mean**2, 0))
            root = scales(jax.device_get(problem), states, n, sd)
            problem = problem._replace(root=jax.device_put(root))
        self._problem = problem

    def _advance(self, chain: int, problem: Problem, sweeps: int) -> tuple[Sites, Chain]:
        seed = self._rngs[chain].integers(2**32, size=2, dtype=np.uint32)
        draws, end = run_segment(seed, self._states[chain], problem, np.int32(sweeps))
        self._states[chain] = end.state
        return {name: np.asarray(values) for name, values in draws.items()}, end
