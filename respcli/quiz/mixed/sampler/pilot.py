"""Tunes the sampler once, on the first copy, from draws that are then discarded."""

import logging
from itertools import compress
from typing import Any

import jax
import numpy as np

from respcli.errors import ConvergenceError, InputError
from respcli.quiz.mixed.design import Design
from respcli.quiz.mixed.layout import data_of
from respcli.quiz.mixed.model import Draw
from respcli.quiz.mixed.parameters import reported
from respcli.quiz.mixed.sampler.approximation import Approximation, Variances
from respcli.quiz.mixed.sampler.chain import CHAINS, MOST_STEPS, Chain, Target, gathered
from respcli.quiz.mixed.sampler.cross_products import cross_products, suits
from respcli.quiz.mixed.sampler.geometry import geometry_of, parameters_near
from respcli.quiz.mixed.sampler.posterior import Mapped
from respcli.sampling.split_hmc import Tuning
from respcli.settings import in_parallel
from respcli.wording import listing

log = logging.getLogger(__name__)

_MOST_STAGES, _GOOD_STAGES, _PILOT_CHAINS = 14, 3, 2
#: The share of proposals that the number of steps aims to have rejected.
_REJECTION = 0.125
#: Trajectories are lengthened while the two ends of accepted ones correlate more than this.
_SLOW = 0.5
#: A little over a quarter turn, which makes up for the draws that rejections repeat.
_FIRST_DURATION = 0.54 * np.pi
#: Beyond one full turn a longer trajectory costs more, and mixes no better.
_LONGEST = 2 * np.pi
#: A coefficient with a larger standard error than this is not held by the data.
_WIDEST_LOGITS = 100
#: A residual variance below this share of the outcome's is rounding.
_EXACT_FIT = 1e-8


def approximate(design: Design) -> Approximation:
    """Return the normal approximation, or refuse a model that it shows to have no answer."""
    approximation = Approximation(design)
    if approximation.curvature.variances.residual < _EXACT_FIT:
        raise InputError(
            "the model reproduces every time exactly, which leaves no error to estimate. "
            "Check that each response has its own time, not its person's or item's."
        )
    if design.paper and design.family == "score":
        _check_separation(design, geometry_of(approximation).fixed_root)
    return approximation


class Pilot:
    """Holds what all copies share: the approximation, the tuning and where chains start."""

    def __init__(self, approximation: Approximation, rng: np.random.Generator) -> None:
        self.design, self._approximation = approximation.design, approximation
        geometry = geometry_of(approximation)
        self._means, scales = parameters_near(self.design, approximation.curvature, geometry)
        self._geometry, self.tuning = jax.device_put(geometry), Tuning(scales, 4, _FIRST_DURATION)
        self._tune(rng)

    def target(self, copy: int) -> Target:
        """Return one copy's posterior, ready to sample."""
        if suits(self.design):
            near_prior = self._approximation.curvature.near_prior
            return cross_products(self.design, copy, near_prior, self._geometry.noise)
        centre = jax.device_put(self._approximation.centre_of(copy))
        return Mapped(self._geometry, data_of(self.design, copy), centre)

    def chains(self, target: Target, rng: np.random.Generator) -> list[Chain]:
        """Return new chains."""
        near = np.array([self._means, self.tuning.scales])
        return [Chain(self.design.shape, target, near, own) for own in rng.spawn(CHAINS)]

    def _tune(self, rng: np.random.Generator) -> None:
        def sample(chain: Chain) -> list[Any]:
            chain.warm_up(self.tuning)
            return [chain.advance(self.tuning) for _ in range(2)]

        target, good = self.target(0), []
        # One round runs alone, or each thread would compile the same program.
        self.chains(target, rng)[0].advance(self.tuning._replace(steps=1))
        for _ in range(_MOST_STAGES):
            chains = self.chains(target, rng)[:_PILOT_CHAINS]
            draws, parameters, accept_prob, _ = gathered(in_parallel(sample, chains))
            rejection = max(1 - accept_prob.mean(), 0)
            scales, steps, duration = self.tuning
            # The energy error, and with it the share rejected, goes with the square of the step.
            growth = np.clip(np.sqrt(rejection / _REJECTION), 0.5, 2)
            settled, slowest = rejection < 2 * _REJECTION, _slowest(reported(self.design, draws))
            log.debug("%s: rejection %.2f, correlation %.2f", self.tuning, rejection, slowest)
            if rejection >= 0.5 and steps == MOST_STEPS:
                raise ConvergenceError(
                    "the sampler did not converge: it cannot move, even in its shortest steps. "
                    + remedy(self.design)
                )
            if rejection < 0.5:
                good.append(parameters)
                lately = np.concatenate(good[-_GOOD_STAGES:])
                self._means = lately.mean(axis=(0, 1))
                scales = np.maximum(lately.std(axis=(0, 1)), scales / 10)
                if len(good) == 1 and isinstance(target, Mapped):
                    target = self._refit(target, draws)
                elif settled and slowest > _SLOW and duration < _LONGEST:
                    duration, growth, settled = 2 * duration, 2 * growth, False
            steps = int(np.clip(round(steps * growth), 2, MOST_STEPS))
            self.tuning = Tuning(scales, steps, duration)
            if settled and len(good) >= _GOOD_STAGES:
                return

    def _refit(self, target: Mapped, draws: Draw) -> Mapped:
        groups = [np.mean(covariance, axis=(0, 1)) for covariance in draws.covariances]
        self._approximation.refit(Variances(groups, float(np.mean(draws.residual_sd**2))))
        geometry = geometry_of(self._approximation)
        # The noise defines the variance parameters, which must keep their meaning.
        self._geometry = jax.device_put(geometry._replace(noise=self._geometry.noise))
        return Mapped(self._geometry, target.data, jax.device_put(self._approximation.centre))


def remedy(design: Design) -> str:
    """Say what to do about a model that does not converge."""
    if design.paper:
        return "Leave out --paper, whose vague priors cannot steady a model with little data."
    return "Simplify the model, or give it more data."


def _check_separation(design: Design, root: np.ndarray) -> None:
    """Refuse at once a coefficient that only the paper's prior keeps finite."""
    spread = np.linalg.norm(root[design.slots], axis=1)
    unbounded = spread > _WIDEST_LOGITS
    # The centred intercept drifts with any other coefficient, so it is not to blame.
    unbounded[: design.has_intercept] = False
    if unbounded.any():
        raise ConvergenceError(
            f"the sampler cannot converge: the data set no bound on "
            f"{listing(compress(design.names, unbounded))}, as when every answer at one level is "
            f"right or every one wrong. {remedy(design)}"
        )


def _slowest(values: np.ndarray) -> float:
    """Return the largest correlation of a parameter across a move, from (chains, draws, values).

    Rejections repeat a draw, but are no reason to lengthen trajectories, so they are left out.
    """
    steps = np.diff(values, axis=1)
    jumps = np.sum(steps**2, axis=(0, 1)) / max(steps.any(axis=2).sum(), 1)
    return float(np.max(1 - jumps / (2 * values.var(axis=(0, 1)) + 1e-300)))
