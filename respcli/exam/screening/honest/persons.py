"""Each sitting's ability and speed, and which of its responses say nothing of knowledge."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from respcli.exam.audit.sittings import Sittings
from respcli.exam.screening.honest.ability import logistic, normalised, peak
from respcli.exam.screening.honest.items import Items
from respcli.exam.screening.honest.rapid_guessing import (
    KNOWING_ODDS,
    effortless,
    find_guessers,
    find_rushing,
    guessing_ratios,
)
from respcli.exam.screening.honest.speed import time_residuals

#: With fewer responses that it can use, a source of evidence does not test a person.
MIN_RESPONSES = 10
#: A cohort's own mean weighs as much as the baseline's at this many persons.
COHORT_PRIOR_PERSONS = 20
#: A cohort counts as abler, or faster, only as far as its lowest fifth is.
_LOWEST_SHARE = 0.2


@dataclass(frozen=True)
class Abilities:
    """Each person's posterior along the grid, with its ``mode`` and ``precision`` there.

    ``success`` is each response's chance of full credit, as the person's other scores predict it.
    """

    log_posterior: np.ndarray
    mode: np.ndarray
    precision: np.ndarray
    success: np.ndarray

    @classmethod
    def of(cls, data: Sittings, items: Items, use: np.ndarray, shift: float) -> "Abilities":
        """Estimate from the scores marked ``use``, in a cohort that is abler by ``shift``."""
        log_posterior = normalised(items.log_likelihood(data, use) + items.log_prior(shift))
        mode, precision, _ = peak(log_posterior, items.grid)
        success = _predicted_success(data, items, use, mode, precision)
        return cls(log_posterior, mode, precision, success)


@dataclass(frozen=True)
class Estimates:
    """Per person: ``speed`` to ``guessing``. Per response: ``expected`` to ``success``.

    ``residual`` is the textbook one, and ``aside`` marks hurried endings and rapid guesses.
    Of those, all are ``guessed`` but an ending that is right clearly more often than chance.
    ``success`` takes the items to be as hard as the calibration has them.
    """

    speed: np.ndarray
    effort: np.ndarray
    change_point: np.ndarray
    guessing: np.ndarray
    expected: np.ndarray
    residual: np.ndarray
    aside: np.ndarray
    guessed: np.ndarray
    success: np.ndarray
    ability_shift: float


def estimate_persons(data: Sittings, items: Items) -> Estimates:
    """Estimate each person, allowing the cohort to be abler or weaker than the baseline."""
    speed, expected, residual = time_residuals(data, items)
    likelihood = items.log_likelihood(data, data.scored)
    shift = _ability_shift(items, likelihood[data.by_person(data.scored) >= MIN_RESPONSES])
    success = Abilities.of(data, items, data.scored, shift).success

    rushing, rapid = find_rushing(data, residual, success), effortless(data, items)
    # Guessing drags the ability estimate down, so it is judged against a typical person too.
    typical = items.success[:, items.log_prior(shift).argmax()][data.item]
    guessing = find_guessers(data, rapid, rushing.hurried, np.maximum(success, typical))
    rapid_guess = rapid & (data.spread(guessing) | ~data.scored)
    informed = data.by_person(guessing_ratios(data, success) * rushing.hurried) < -np.log(
        KNOWING_ODDS
    )
    guessed = rapid_guess | (rushing.hurried & ~data.spread(informed))

    timed = data.by_person(data.timed)
    return Estimates(
        speed=speed,
        effort=1 - data.by_person(rapid) / np.where(timed > 0, timed, np.nan),
        change_point=rushing.start,
        guessing=guessing,
        expected=expected,
        residual=residual,
        aside=rushing.hurried | rapid_guess,
        guessed=guessed,
        success=Abilities.of(data, items, data.scored & ~guessed, shift).success
        if guessed.any()
        else success,
        ability_shift=shift,
    )


def cohort_shift(values: np.ndarray, sd: float) -> float:
    """Return how far a cohort stands above the baseline, whose values have mean 0 and this SD.

    It is the median, but no more than the lowest fifth bears out: if most of a cohort cheats,
    the rest still show where honest candidates stand. A small cohort's shift is shrunk.
    """
    if not len(values):
        return 0.0
    lowest, median = np.quantile(values, [_LOWEST_SHARE, 0.5])
    borne_out = max(lowest - ndtri(_LOWEST_SHARE) * sd, 0)
    return float(min(median, borne_out) * len(values) / (len(values) + COHORT_PRIOR_PERSONS))


def _ability_shift(items: Items, likelihood: np.ndarray) -> float:
    if not len(likelihood):
        return 0.0
    mode, precision, _ = peak(likelihood + items.log_prior(), items.grid)
    mean, sd = items.population.ability_mean, items.population.ability_sd
    reliability = max(float(np.mean(1 - 1 / (precision * sd**2))), 0.1)
    return cohort_shift((mode - mean) / reliability, sd / reliability**0.5)


def _predicted_success(
    data: Sittings, items: Items, use: np.ndarray, ability: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """Return the chance of full credit as the person's other responses predict it.

    One Newton step takes the response out of the ability estimate. The logit is then
    flattened for what is unknown about person and item, by the probit approximation.
    """
    logit, slope = items.curve(data, ability)
    success, whole = logistic(logit), data.spread(precision)
    rest = np.maximum(whole - use * slope**2 * success * (1 - success), whole / 4)
    without = logit - use * slope**2 * (data.correct - success) / rest
    doubt = slope**2 / rest + (items.intercept_sd**2)[data.item]
    return np.clip(logistic(without / np.sqrt(1 + np.pi / 8 * doubt)), 1e-4, 1 - 1e-4)
