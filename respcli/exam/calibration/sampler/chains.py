"""Chains of the tuned kernel, as `respcli.sampling.convergence` runs them."""

from collections.abc import Callable, Iterable

import jax
import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.sampler import moves
from respcli.exam.calibration.sampler.kernel import UPDATES, run_segment
from respcli.exam.calibration.sampler.shape_updates import scales, stragglers
from respcli.exam.calibration.sampler.start import RoughFit, levels
from respcli.exam.calibration.sampler.state import pose
from respcli.exam.calibration.sampler.steps import Manner
from respcli.exam.models.known import Known
from respcli.sampling.convergence import Watched
from respcli.sampling.programs import compiled
from respcli.sampling.segments import Segments, Sites
from respcli.settings import in_parallel

CHAINS = 4


class GibbsChains(Segments):
    """Warmed-up chains of one problem. Their sites are those that `joint_model` reports."""

    updates = UPDATES

    def __init__(
        self,
        data: Sittings,
        known: Known,
        rough: RoughFit,
        watch: Callable[[Sites], Iterable[Watched]],
        rng: np.random.Generator,
        most_draws: int = 2000,
        count: int = CHAINS,
    ) -> None:
        super().__init__(count, watch, most_draws)
        self._known, self._problem, self._rngs = known, pose(data, known), rng.spawn(count)
        spacing, manner = np.full(moves.SLIDES, data.n_persons**-0.5), self._problem.manner
        self._chains = [(rough.scattered(known, self._problem, x), spacing) for x in self._rngs]
        arguments = np.zeros(2, np.uint32), self._chains[0], self._problem
        self._segment = compiled(run_segment, arguments, type(known.model), Known)
        for done in range(2 + round(2 * known.selectivity) + 2 * self._problem.program.shaped):
            self._tune(data, manner._replace(climbing=np.bool_(not done), tuning=np.True_))
            in_parallel(self.advance, range(count))
        self._tune(data, manner)

    def run_to(self, length: int) -> None:
        if self.length and self._problem.program.shaped:
            slow = stragglers(self._problem, self.draws["items"], self._known.groups.takers)
            self._problem = self._problem._replace(stragglers=slow)
        super().run_to(length)

    def advance(self, chain: int) -> tuple[Sites, Sites]:
        seed = self._rngs[chain].integers(2**32, size=2, dtype=np.uint32)
        self._chains[chain], *results = self._segment(seed, self._chains[chain], self._problem)
        (sites, sums), groups = jax.device_get(results), self._known.groups
        sites["groups"] = sites["groups"][..., : len(groups.names)]
        sites["items"] = sites["items"][..., : len(self._known.top)]
        return sites, sums | {"persons": sums["persons"][..., : len(groups.of)]}

    def _tune(self, data: Sittings, manner: Manner) -> None:
        """Fit to the chains' present states what the updates assume of each item's takers."""
        states = jax.device_get([state for state, _ in self._chains])
        self._problem = problem = self._problem._replace(manner=manner)
        if not (problem.program.placed or problem.program.shaped):
            return
        ability = data.spread(np.mean([each.ability[: data.n_persons] for each in states], axis=0))
        n, total, squares = (
            np.bincount(data.item, data.scored * ability**power, len(problem.top))
            for power in range(3)
        )
        mean = total / np.maximum(n, 1)
        level, pivot = levels(data, problem, states) if self._known.adaptive else (None, mean)
        pivot = pivot if self._known.self_scaled else mean
        problem = problem._replace(**jax.device_put({"level": level, "takers_ability": pivot}))
        if problem.program.shaped:
            sd = np.sqrt(np.maximum(squares / np.maximum(n, 1) - mean**2, 0))
            root = scales(jax.device_get(problem), states, n, sd)
            problem = problem._replace(root=jax.device_put(root))
        self._problem = problem
