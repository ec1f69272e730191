"""Each person's ability, and the chance of each response as their other scores predict it."""

from dataclasses import dataclass

import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import MIN_RESPONSES, NEGLIGIBLE, NOTABLE
from respcli.exam.null.drift import cohort_shift
from respcli.exam.null.grid import logistic, normalised, peak
from respcli.exam.null.items import Items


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
        """Estimate from the scores in ``use``, in a cohort that is abler by ``shift``.

        One Newton step takes each response out of the estimate. Its logit is then flattened for
        what is unknown about person and item, by the probit approximation.
        """
        log_posterior = normalised(items.log_likelihood(data, use) + items.log_prior(shift))
        mode, precision, _ = peak(log_posterior, items.grid)
        logit, slope = items.curve(data, mode)
        success, whole = logistic(logit), data.spread(precision)
        rest = np.maximum(whole - use * slope**2 * success * (1 - success), whole / 4)
        without = logit - use * slope**2 * (data.correct - success) / rest
        doubt = slope**2 / rest + (items.intercept_sd**2)[data.item]
        success = logistic(without / np.sqrt(1 + np.pi / 8 * doubt))
        return cls(log_posterior, mode, precision, np.clip(success, NEGLIGIBLE, 1 - NEGLIGIBLE))


def ability_shift(data: Sittings, items: Items) -> float:
    """Return how much abler these persons are than the calibration's."""
    enough = data.by_person(data.scored) >= MIN_RESPONSES
    if not enough.any():
        return 0.0
    likelihood = items.log_likelihood(data, data.scored)[enough]
    mode, precision, _ = peak(likelihood + items.log_prior(), items.grid)
    mean, sd = items.population.ability_mean, items.population.ability_sd
    reliability = max(float(np.mean(1 - 1 / (precision * sd**2))), 2 * NOTABLE)
    return cohort_shift((mode - mean) / reliability, sd / reliability**0.5)
