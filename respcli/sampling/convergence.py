"""The one loop that runs chains until they converge, and the rule that it applies."""

import logging
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from respcli.errors import ConvergenceError
from respcli.sampling.diagnostics import diagnose

log = logging.getLogger(__name__)

R_HAT = 1.01
#: Item parameters are so many that the worst of them passes 1.01 by chance.
R_HAT_ITEMS = 1.03
MAX_DIVERGENT_SHARE = 0.01
#: A chain that accepts less than this is stuck where its steps are too long.
LOWEST_ACCEPTANCE = 0.6
#: A run that falls short grows by this factor: little is wasted, and few checks are needed.
GROWTH = 1.25


class Watched(NamedTuple):
    """Parameters that must converge, with their draws as (chains, draws, parameters)."""

    names: Sequence[str]
    draws: np.ndarray
    max_r_hat: float = R_HAT


class Health(NamedTuple):
    """How the transitions since warm-up went, over all chains."""

    transitions: int
    divergences: int = 0
    #: The mean acceptance probability of the chain that accepts least.
    acceptance: float = 1.0

    @property
    def rough(self) -> bool:
        """Whether too many trajectories diverged to trust the draws."""
        return self.divergences > MAX_DIVERGENT_SHARE * self.transitions


class Diagnosis(NamedTuple):
    """R-hat, and the bulk and tail ESS, of each parameter of one :class:`Watched`."""

    r_hat: np.ndarray
    ess: np.ndarray
    ess_tail: np.ndarray


class Chains(Protocol):
    """Several chains on one posterior, whatever their kernel."""

    def run_to(self, length: int) -> None:
        """Bring each chain to at least this many transitions after its warm-up."""

    def watched(self) -> Iterable[Watched]:
        """Give the draws so far, the cheapest to diagnose first: the rest wait until it passes."""

    def health(self) -> Health:
        """Say how the transitions so far went."""

    def shorten_steps(self) -> bool:
        """Drop all draws and go on in shorter steps, or return False if there are none shorter."""


def converge(
    chains: Chains, *, min_ess: float, first: int, most: int, remedy: str, copies: int = 1
) -> list[Diagnosis]:
    """Run from ``first`` up to ``most`` transitions a chain, until the rule holds.

    Return a diagnosis of each thing watched, or raise a ConvergenceError that ends in ``remedy``.
    Where the draws will be pooled with others, ``copies`` such runs share ``min_ess``.
    """
    length = first
    while True:
        chains.run_to(length)
        health, diagnoses, problem = chains.health(), [], None
        if health.rough:
            problem = (
                f"{health.divergences / health.transitions:.1%} of its transitions diverged, "
                f"above {MAX_DIVERGENT_SHARE:.0%}"
            )
        else:
            for names, draws, max_r_hat in chains.watched():
                diagnoses.append(found := Diagnosis(*diagnose(draws)))
                ess = np.minimum(found.ess, found.ess_tail) * copies
                if problem := shortfall(names, found.r_hat, ess, min_ess, max_r_hat):
                    break
        log.debug("%d transitions a chain, %s: %s", length, health, problem or "converged")
        if not problem:
            return diagnoses
        if (health.rough or health.acceptance < LOWEST_ACCEPTANCE) and chains.shorten_steps():
            continue
        if length >= most:
            raise ConvergenceError(
                f"the sampler did not converge in {length:,} transitions a chain: {problem}. "
                + remedy
            )
        length = min(math.ceil(GROWTH * length), most)


def shortfall(
    names: Sequence[str],
    r_hat: np.ndarray,
    ess: np.ndarray,
    min_ess: float,
    max_r_hat: float = R_HAT,
) -> str | None:
    """Describe the worst breach of the rule, or return None when there is none."""
    if not (r_hat <= max_r_hat).all():
        worst = int(np.nan_to_num(r_hat, nan=np.inf).argmax())
        return f"{names[worst]} has R-hat {r_hat[worst]:.3f}, above {max_r_hat:g}"
    if not (ess >= min_ess).all():
        worst = int(np.nan_to_num(ess).argmin())
        return f"{names[worst]} has an effective sample size of {ess[worst]:.0f}, under {min_ess:g}"
    return None
