"""Runs every copy's chains, extending those that have not converged."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from respcli.quiz.mixed.design import Design
from respcli.quiz.mixed.parameters import names_of, reported
from respcli.quiz.mixed.sampler.chain import CHAINS, MOST_STEPS, ROUND, Chain, gathered
from respcli.quiz.mixed.sampler.pilot import Pilot, remedy
from respcli.sampling.convergence import Health, Watched, converge
from respcli.settings import in_parallel

#: With fewer draws a chain, even independent ones often miss an R-hat of 1.01.
_FEWEST_DRAWS = 300
#: About this many draws of all the effects are kept, over all copies.
_EFFECT_DRAWS = 2000


@dataclass(frozen=True)
class Run:
    """One copy's converged chains."""

    #: The reported parameters, as (chains, draws, parameters).
    draws: np.ndarray
    #: Some draws of the whole vector of coefficients, and of the residual SD beside each.
    coefficients: np.ndarray
    residual_sd: np.ndarray
    r_hat: np.ndarray
    ess_bulk: np.ndarray
    transitions: int
    divergences: int


class _Kept(NamedTuple):
    draws: np.ndarray
    coefficients: np.ndarray
    residual_sd: np.ndarray
    accept_prob: np.ndarray
    diverging: np.ndarray


def sample(design: Design, min_ess: float, seed: int) -> list[Run]:
    """Return each copy's run, all with the same number of draws."""
    copies = len(design.variables.copies)
    pilot_rng, *rngs = np.random.default_rng(seed).spawn(1 + copies)
    pilot = Pilot(design, pilot_rng)
    # The worst of many R-hats is larger, and needs more draws to stay under the limit.
    fewest = _FEWEST_DRAWS * max(1, math.log(len(names_of(design))) / 3)
    rounds = math.ceil(max(fewest, 1.5 * min_ess / (CHAINS * copies)) / ROUND)
    return in_parallel(lambda n: _converge(pilot, n, rounds, min_ess, rngs[n]), range(copies))


def _converge(
    pilot: Pilot, copy: int, rounds: int, min_ess: float, rng: np.random.Generator
) -> Run:
    design, chains = pilot.design, _Chains(pilot, copy, rounds, rng)
    first, copies = rounds * ROUND, len(design.variables.copies)
    (diagnosis,) = converge(
        chains, min_ess=min_ess, first=first, most=16 * first, remedy=remedy(design), copies=copies
    )
    kept, number = chains.kept, rounds * math.ceil(ROUND / chains.stride)
    return Run(
        _thinned(kept.draws, first),
        _thinned(kept.coefficients, number).reshape(-1, design.size),
        _thinned(kept.residual_sd, number).ravel(),
        *diagnosis,
        *chains.health()[:2],
    )


class _Chains:
    """One copy's chains. A longer run is thinned to the planned length, so that all copies
    count equally; the rule is applied to the draws that are kept."""

    def __init__(self, pilot: Pilot, copy: int, rounds: int, rng: np.random.Generator) -> None:
        self._pilot, self._data, self._tuning = pilot, pilot.data(copy), pilot.tuning
        self._planned, self._copies = rounds * ROUND, len(pilot.design.variables.copies)
        self.stride = int(np.clip(self._copies * CHAINS * self._planned // _EFFECT_DRAWS, 1, ROUND))
        self._history: dict[Chain, list[_Kept]] = {chain: [] for chain in pilot.chains(rng)}

    def run_to(self, length: int) -> None:
        def extend(chain: Chain) -> None:
            history, given = self._history[chain], (self._pilot.geometry, self._data, self._tuning)
            if not history:
                chain.warm_up(*given)
            while len(history) * ROUND < length:
                draws, *health = chain.advance(*given)
                coefficients = np.array(draws.coefficients[:: self.stride], np.float32)
                residual_sd = np.sqrt(draws.residual_variance[:: self.stride])
                values = reported(self._pilot.design, draws)
                history.append(_Kept(values, coefficients, residual_sd, *health))

        if self._copies == 1:
            in_parallel(extend, self._history)
        else:  # The copies keep the threads busy already.
            for chain in self._history:
                extend(chain)
        self.kept = gathered(list(self._history.values()))

    def watched(self) -> list[Watched]:
        return [Watched(names_of(self._pilot.design), _thinned(self.kept.draws, self._planned))]

    def health(self) -> Health:
        *_, accepted, diverging = self.kept
        return Health(diverging.size, int(diverging.sum()), accepted.mean(axis=1).min())

    def shorten_steps(self) -> bool:
        if self._tuning.steps >= MOST_STEPS:
            return False
        self._tuning = self._tuning._replace(steps=2 * self._tuning.steps)
        self._history = {chain: [] for chain in self._history}
        return True


def _thinned(draws: np.ndarray, number: int) -> np.ndarray:
    return draws[:, np.arange(number) * draws.shape[1] // number]
