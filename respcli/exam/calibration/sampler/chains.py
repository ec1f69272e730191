"""Chains of the tuned kernel, as `respcli.sampling.convergence` runs them."""

from collections.abc import Callable, Iterable
from functools import partial

import jax
import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.sampler import moves
from respcli.exam.calibration.sampler.kernel import SEGMENT, UPDATES, Chain, run_segment
from respcli.exam.calibration.sampler.shape_updates import scales, stragglers
from respcli.exam.calibration.sampler.start import RoughFit, levels
from respcli.exam.calibration.sampler.state import Problem, pose
from respcli.exam.models.known import Known
from respcli.sampling.convergence import Health, Watched
from respcli.sampling.nuts import Sites
from respcli.sampling.programs import compiled
from respcli.settings import in_parallel

CHAINS = 4


class GibbsChains:
    """Warmed-up chains of one problem. Their sites are those that `joint_model` reports."""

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
        """Past ``most_draws`` a chain, every second draw is dropped, to bound the memory."""
        self._problem, self._rngs = pose(data, known), rng.spawn(count)
        sums = np.zeros((2, 2, len(self._problem.setting.group))), np.zeros(len(UPDATES))
        self._blank = Chain(None, np.full(moves.SLIDES, data.n_persons**-0.5), *sums)
        self._chains = [
            self._blank._replace(state=rough.scattered(known, self._problem, each))
            for each in self._rngs
        ]
        self._watch, self._most_draws, self._known = watch, most_draws, known
        #: The sweeps a chain so far, how many there are to a kept draw, and how many were observed.
        self.length, self.thinning, self._observed = 0, 1, 0
        #: Each site's draws, as (chains, draws, ...).
        self.draws: dict[str, np.ndarray] = {}
        arguments = np.zeros(2, np.uint32), self._chains[0], self._problem, np.int32(0)
        self._segment = compiled(run_segment, arguments, type(known.model), Known)
        for done in range(2 + round(2 * known.selectivity) + 2 * self._problem.program.shaped):
            self._tune(data)
            manner = self._problem.manner._replace(climbing=np.bool_(not done), tuning=np.True_)
            in_parallel(partial(self._advance, self._problem._replace(manner=manner)), range(count))
        self._tune(data)
        self._chains = [self._blank._replace(state=x.state, scales=x.scales) for x in self._chains]

    def run_to(self, length: int) -> None:
        """Bring each chain to at least this many sweeps after its warm-up."""
        if self.draws and self._problem.program.shaped:
            slow = stragglers(self._problem, self.draws["items"], self._known.groups.takers)
            self._problem = self._problem._replace(stragglers=slow)
        while length > self._most_draws * self.thinning:
            self.draws = {name: values[:, 1::2] for name, values in self.draws.items()}
            self.thinning *= 2
        segments = -((self.length - length) // (SEGMENT * self.thinning))

        def run(chain: int) -> Sites:
            parts = [{name: x[chain] for name, x in self.draws.items()}] if self.draws else []
            parts += [self._advance(self._problem, chain) for _ in range(segments)]
            return jax.tree.map(lambda *each: np.concatenate(each), *parts)

        chains = in_parallel(run, range(len(self._chains)))
        self.draws = jax.tree.map(lambda *each: np.stack(each), *chains)
        self._observed += segments * SEGMENT
        self.length += segments * SEGMENT * self.thinning

    def moments(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean and SD of the one summed site, ``persons``."""
        sums = np.mean([each.person_moments for each in self._chains], axis=0)
        mean, square = sums[..., : len(self._known.groups.of)] / self._observed
        return mean, np.sqrt(np.maximum(square - mean**2, 0))

    def acceptance(self) -> dict[str, float]:
        """Return the share of proposals accepted by each kind of update that was made."""
        shares = np.mean([each.accepted for each in self._chains], axis=0) / self.length
        return {name: float(x) for name, x in zip(UPDATES, shares, strict=True) if not np.isnan(x)}

    def watched(self) -> Iterable[Watched]:
        return self._watch(self.draws)

    def health(self) -> Health:
        return Health(self.length * len(self._chains), 0, min(self.acceptance().values()))

    def shorten_steps(self) -> bool:
        """Newton's steps have no length to tune."""
        return False

    def _tune(self, data: Sittings) -> None:
        """Fit to the chains' present states what the updates assume of each item's takers."""
        states, problem = jax.device_get([each.state for each in self._chains]), self._problem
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

    def _advance(self, problem: Problem, chain: int) -> Sites:
        seed = self._rngs[chain].integers(2**32, size=2, dtype=np.uint32)
        arguments = seed, self._chains[chain], problem, np.int32(self.thinning)
        draws, self._chains[chain] = self._segment(*arguments)
        sites, (groups, items) = jax.device_get(draws), self._known.groups.takers.shape
        return sites | {
            "items": sites["items"][..., :items],
            "groups": sites["groups"][..., :groups],
        }
