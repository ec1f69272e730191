"""Item values as arrays: the calibration's, and those that a sample must supply for itself."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import log_expit

from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.facts import Population
from respcli.exam.calibration.result import Calibration
from respcli.exam.conventions import MANY
from respcli.exam.models.item_model import IMPOSSIBLE
from respcli.exam.null.grid import GRID, logistic, normalised, totals

#: The prior SDs of a learnt item's slope (around the typical one) and intercept.
_SLOPE_SD, _INTERCEPT_SD = 0.4, 3.0


@dataclass(frozen=True)
class Items:
    """The calibration's items, followed by any others.

    ``log_p`` is the log chance of each score category at each ability of ``grid``, and ``top``
    the category of full credit. ``calibrated_scores`` and ``calibrated_times`` mark values that
    come from the calibration; ``has_scores`` and ``has_times`` add those learnt from the sample.
    """

    ids: pl.Series
    population: Population
    grid: np.ndarray
    log_p: np.ndarray
    top: np.ndarray
    intercept_sd: np.ndarray
    time_intensity: np.ndarray
    time_discrimination: np.ndarray
    calibrated_scores: np.ndarray
    calibrated_times: np.ndarray
    has_scores: np.ndarray
    has_times: np.ndarray

    @classmethod
    def of(cls, calibration: Calibration, ids: pl.Series, top: np.ndarray) -> "Items":
        further = len(ids) - calibration.items.height
        population = calibration.facts.population
        grid = population.ability_mean + population.ability_sd * GRID

        def column(name: str, missing: float) -> np.ndarray:
            values = calibration.items[name].cast(pl.Float64).fill_null(missing).to_numpy()
            return np.pad(values, (0, further), constant_values=missing)

        scores, times = (
            np.pad(known, (0, further)) for known in (calibration.has_scores, calibration.has_times)
        )
        return cls(
            ids=ids,
            population=population,
            grid=grid,
            log_p=np.pad(
                calibration.log_probabilities(grid), ((0, further), (0, 0), (0, 0)), "edge"
            ),
            top=top,
            intercept_sd=column("intercept_sd", 0.0),
            time_intensity=column("time_intensity", 0.0),
            time_discrimination=column("time_discrimination", 1.0),
            calibrated_scores=scores,
            calibrated_times=times,
            has_scores=scores,
            has_times=times,
        )

    @cached_property
    def logit(self) -> np.ndarray:
        """The logit of full credit, for each item at each ability of the grid."""
        is_top = (np.arange(self.log_p.shape[1]) == self.top[:, None])[:, :, None]
        sides = (np.where(side, self.log_p, -np.inf) for side in (is_top, ~is_top))
        right, wrong = (np.logaddexp.reduce(side, axis=1) for side in sides)
        return np.clip(right - wrong, -50, 50)

    @cached_property
    def success(self) -> np.ndarray:
        """The chance of full credit, likewise."""
        return logistic(self.logit).astype(np.float32)

    def curve(self, data: Sittings, ability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each response's logit of full credit at its person's ability, and its slope.

        The logit is straight between grid points, which is exact for the Rasch model and the 2PL.
        """
        step = self.grid[1] - self.grid[0]
        below = np.clip(((ability - self.grid[0]) / step).astype(int), 0, len(self.grid) - 2)
        place = data.item * len(self.grid) + data.spread(below)
        logit = self.logit.ravel()[place]
        slope = (self.logit.ravel()[place + 1] - logit) / step
        return logit + slope * data.spread(ability - self.grid[below]), slope

    def log_likelihood(self, data: Sittings, use: np.ndarray) -> np.ndarray:
        """Return the log likelihood of each person's scores in ``use``, along the grid."""
        return totals(data, self.log_p, data.category, use)

    def log_prior(self, shift: float = 0.0) -> np.ndarray:
        """Return the log density of ability in a cohort that is abler by ``shift``."""
        return -((GRID - shift / self.population.ability_sd) ** 2) / 2

    def made_easier(self, logits: np.ndarray) -> "Items":
        """Return these items with the odds of full credit moved by so many logits each."""
        log_p = self.log_p.copy()
        log_p[np.arange(len(log_p)), self.top] += logits[:, None]
        return replace(self, log_p=log_p - np.log(np.exp(log_p).sum(axis=1, keepdims=True)))

    def with_scores_learnt(self, data: Sittings) -> "Items":
        """Give the items without score values a 2PL curve from these responses, by EM."""
        counts = data.by_item(data.scored)
        new = ~self.has_scores & (counts >= MANY)
        if not new.any():
            return self
        use = data.scored & (self.has_scores | new)[data.item]
        seen, right = (data.matrix(use & each).T[new] for each in (True, data.correct))
        middle = len(GRID) // 2
        slopes = (self.logit[:, middle + 4] - self.logit[:, middle - 4])[self.has_scores] / 2
        prior = np.array([np.median(slopes) if len(slopes) else 1.0, 0.0])
        tightness = np.array([_SLOPE_SD, _INTERCEPT_SD]) ** -2
        design = np.column_stack([GRID, np.ones(len(GRID))])
        values, log_p = np.tile(prior, (new.sum(), 1)), self.log_p.copy()
        log_p[new] = IMPOSSIBLE
        for _ in range(8):
            logit = values @ design.T
            log_p[new, 0], log_p[new, self.top[new]] = log_expit(-logit), log_expit(logit)
            likelihood = totals(data, log_p, data.category, use)
            posterior = np.exp(normalised(likelihood + self.log_prior()))
            takers, chance = seen @ posterior, logistic(logit)
            gradient = (right @ posterior - takers * chance) @ design - tightness * (values - prior)
            weight = takers * chance * (1 - chance)
            precision = np.einsum("ig,ga,gb->iab", weight, design, design) + np.diag(tightness)
            values += np.clip(np.linalg.solve(precision, gradient[:, :, None])[:, :, 0], -1, 1)
        intercept_sd = self.intercept_sd.copy()
        intercept_sd[new] = precision[:, 1, 1] ** -0.5
        return replace(
            self, log_p=log_p, intercept_sd=intercept_sd, has_scores=self.has_scores | new
        )
