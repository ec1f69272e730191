"""Runs every imputed copy's chains until they converge, with either sampler."""

import math
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from numpyro.infer import init_to_uniform

from respcli.quiz.mixed.design import Design
from respcli.quiz.mixed.layout import data_of
from respcli.quiz.mixed.model import Draw, mixed_model
from respcli.quiz.mixed.parameters import names_of, reported
from respcli.quiz.mixed.sampler.chain import CHAINS, MOST_STEPS, ROUND, Chain, gathered
from respcli.quiz.mixed.sampler.pilot import Pilot, approximate, remedy
from respcli.sampling.convergence import Diagnosis, Health, Watched, converge
from respcli.sampling.nuts import Nuts, NutsChains, Sites
from respcli.sampling.runtime import configured
from respcli.settings import in_parallel

Sampler = Literal["auto", "nuts"]

#: With fewer draws a chain, even independent ones often miss an R-hat of 1.01.
_FEWEST_DRAWS = 300
#: A run may grow to this many times its planned length; NUTS's draws are far more alike.
_LONGEST, _LONGEST_NUTS = 16, 128
#: About this many draws of all the effects are kept, over all copies.
_EFFECT_DRAWS = 2000


#: By chain and draw: the reported parameters, and fewer draws of everything else.
Kept = tuple[np.ndarray, Draw]


class Run(NamedTuple):
    """One copy's converged draws, as in `Kept` but with the chains one after another."""

    parameters: np.ndarray
    some: Draw
    diagnosis: Diagnosis
    health: Health


class _Plan:
    """How many draws a chain keeps.

    A longer run is thinned to that number, so that all copies count equally; the rule of
    convergence is applied to the draws that are kept.
    """

    def __init__(self, design: Design, min_ess: float) -> None:
        self.design, self.names = design, names_of(design)
        self.copies = len(design.variables.copies)
        # The worst of many R-hats is larger, and needs more draws to stay under the limit.
        fewest = _FEWEST_DRAWS * max(1, math.log(len(self.names)) / 3)
        rounds = math.ceil(max(fewest, 1.5 * min_ess / (CHAINS * self.copies)) / ROUND)
        self.draws = rounds * ROUND
        self.stride = int(np.clip(self.copies * CHAINS * self.draws // _EFFECT_DRAWS, 1, ROUND))
        self._effect_draws = rounds * math.ceil(ROUND / self.stride)

    def thinned(self, parameters: np.ndarray, some: Draw) -> Kept:
        def spaced(number: int, draws: np.ndarray) -> np.ndarray:
            length = draws.shape[1]
            return draws if length == number else draws[:, np.arange(number) * length // number]

        some = jax.tree.map(partial(spaced, self._effect_draws), some)
        return spaced(self.draws, parameters), some


@configured()
def sample(design: Design, sampler: Sampler, min_ess: float, seed: int) -> list[Run]:
    """Return each copy's run, all with the same number of draws."""
    plan = _Plan(design, min_ess)
    pilot_rng, *rngs = np.random.default_rng(seed).spawn(1 + plan.copies)
    # The approximation also shows what no sampler could fit.
    approximation = approximate(design)
    if sampler == "nuts":
        start = partial(init_to_uniform, radius=0.5)
        nuts = Nuts(partial(mixed_model, design.shape), ("draw",), (), CHAINS, init_strategy=start)
        made: Any = partial(_PlainChains, plan, nuts)
        longest, advice = _LONGEST_NUTS, "Leave out --sampler nuts."
    else:
        made = partial(_TunedChains, plan, Pilot(approximation, pilot_rng))
        longest, advice = _LONGEST, remedy(design)

    def run(copy: int) -> Run:
        chains, lengths = (
            made(copy, rngs[copy]),
            {"first": plan.draws, "most": longest * plan.draws},
        )
        (found,) = converge(chains, min_ess=min_ess, remedy=advice, copies=plan.copies, **lengths)
        parameters, some = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), chains.kept)
        return Run(parameters, some, found, chains.health())

    # NUTS takes the copies in turn, or each thread would compile the same program.
    return [*(map if sampler == "nuts" else in_parallel)(run, range(plan.copies))]


class _PlainChains(NutsChains):
    """One copy's chains of NUTS."""

    def __init__(self, plan: _Plan, nuts: Nuts, copy: int, rng: np.random.Generator) -> None:
        def watch(sites: Sites) -> list[Watched]:
            draws = Draw.of(plan.design.shape, sites["draw"])
            self.kept = plan.thinned(reported(plan.design, draws), draws)
            return [Watched(plan.names, self.kept[0])]

        super().__init__(nuts, (data_of(plan.design, copy),), watch, rng, 2 * plan.draws)


class _TunedChains:
    """One copy's chains of the tuned kernel, as `converge` drives them."""

    def __init__(self, plan: _Plan, pilot: Pilot, copy: int, rng: np.random.Generator) -> None:
        self._plan, self._tuning, self._target = plan, pilot.tuning, pilot.target(copy)
        self._rounds: dict[Chain, list[Any]] = {x: [] for x in pilot.chains(self._target, rng)}

    def run_to(self, length: int) -> None:
        def extend(chain: Chain) -> None:
            rounds = self._rounds[chain]
            if not rounds:
                chain.warm_up(self._tuning)
            while len(rounds) * ROUND < length:
                draws, _, accepted, diverging = chain.advance(self._tuning)
                rounds.append((self._kept(draws, chain.rng), accepted, diverging))

        in_parallel(extend, self._rounds)
        kept, accepted, diverging = gathered(list(self._rounds.values()))
        self.kept = self._plan.thinned(*kept)
        self._health = Health(diverging.size, int(diverging.sum()), accepted.mean(axis=1).min())

    def _kept(self, draws: Draw, rng: np.random.Generator) -> Kept:
        design, some = self._plan.design, jax.tree.map(lambda x: x[:: self._plan.stride], draws)
        coefficients = self._target.completed(design.shape, some, rng)
        return reported(design, draws), some._replace(coefficients=coefficients)

    def watched(self) -> list[Watched]:
        return [Watched(self._plan.names, self.kept[0])]

    def health(self) -> Health:
        return self._health

    def shorten_steps(self) -> bool:
        if self._tuning.steps >= MOST_STEPS:
            return False
        self._tuning = self._tuning._replace(steps=2 * self._tuning.steps)
        self._rounds = {chain: [] for chain in self._rounds}
        return True
