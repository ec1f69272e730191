"""Runs every copy's chains, extending those that have not converged."""

import logging
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from respcli.errors import ConvergenceError
from respcli.quiz.mixed.design import Design
from respcli.quiz.mixed.parameters import names_of, reported
from respcli.quiz.mixed.sampler.chain import CHAINS, MOST_STEPS, ROUND, Chain, gathered
from respcli.quiz.mixed.sampler.pilot import Pilot, remedy
from respcli.sampling import diagnostics
from respcli.sampling.convergence import MAX_DIVERGENT_SHARE, check_divergences, shortfall
from respcli.settings import in_parallel

log = logging.getLogger(__name__)

#: With fewer draws a chain, even independent ones often miss an R-hat of 1.01.
_FEWEST_DRAWS = 300
#: The multiples of its planned length that a copy's run reaches, one after the other.
_EXTENSIONS = (1, 1.25, 1.5, 2, 3, 4, 6, 8, 12, 16)
#: A chain that accepts less than this is stuck where the steps are too long.
_LOWEST_ACCEPTANCE = 0.6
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
    """Run one copy's chains for ``rounds``, and longer while they break the rule.

    A longer run is thinned to the planned length, so that all copies count equally; the
    rule is applied to the draws that are kept.
    """
    design, data, tuning = pilot.design, pilot.data(copy), pilot.tuning
    copies, names = len(design.variables.copies), names_of(design)
    stride = int(np.clip(copies * CHAINS * rounds * ROUND // _EFFECT_DRAWS, 1, ROUND))
    history: dict[Chain, list[_Kept]] = {chain: [] for chain in pilot.chains(rng)}

    def extend(chain: Chain) -> None:
        if not history[chain]:
            chain.warm_up(pilot.geometry, data, tuning)
        while len(history[chain]) < extension * rounds:
            draws, *health = chain.advance(pilot.geometry, data, tuning)
            coefficients = np.array(draws.coefficients[::stride], np.float32)
            residual_sd = np.sqrt(draws.residual_variance[::stride])
            history[chain].append(
                _Kept(reported(design, draws), coefficients, residual_sd, *health)
            )

    for extension in _EXTENSIONS:
        if copies == 1:
            in_parallel(extend, history)
        else:  # The copies keep the threads busy already.
            for chain in history:
                extend(chain)
        kept = gathered(list(history.values()))
        draws = _thinned(kept.draws, rounds * ROUND)
        r_hat, ess = diagnostics.r_hat_and_ess(draws)
        problem = shortfall(names, r_hat, ess * copies, min_ess)
        divergences, acceptance = int(kept.diverging.sum()), kept.accept_prob.mean(axis=1).min()
        log.debug("copy %d at %g, accepting %.2f: %s", copy, extension, acceptance, problem)
        rough = divergences > MAX_DIVERGENT_SHARE * kept.diverging.size
        if not problem and not rough:
            number = rounds * math.ceil(ROUND / stride)
            coefficients = _thinned(kept.coefficients, number).reshape(-1, design.size)
            residual_sd = _thinned(kept.residual_sd, number).ravel()
            return Run(
                draws, coefficients, residual_sd, r_hat, ess, kept.diverging.size, divergences
            )
        if (rough or acceptance < _LOWEST_ACCEPTANCE) and tuning.steps < MOST_STEPS:
            tuning = tuning._replace(steps=2 * tuning.steps)
            history = {chain: [] for chain in history}

    check_divergences(divergences, kept.diverging.size, remedy(design))
    raise ConvergenceError(
        f"the sampler did not converge in {kept.diverging.shape[1]:,} draws a chain: "
        f"{problem}. {remedy(design)}"
    )


def _thinned(draws: np.ndarray, number: int) -> np.ndarray:
    return draws[:, np.arange(number) * draws.shape[1] // number]
