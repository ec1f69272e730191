"""How the statistics of a record are distributed among a baseline's candidates."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri

from respcli.exam.conventions import MANY, NOTABLE, RARE
from respcli.exam.null.drift import robust_spread
from respcli.exam.null.speed import CLIP

#: How much honest persons really differ in a statistic, until a baseline says otherwise.
USUAL_SPREAD = 0.2
#: The p-values at which the baseline's own quantiles are kept. A tail model takes over at the last.
LEVELS = np.linspace(1, NOTABLE, MANY)


class Statistic(NamedTuple):
    """Each person's ``estimate``, which is usually near 0, and its standard error; NaN if none.

    ``low`` and ``high`` name the two ways of being unusual in it, or are empty. ``value`` and
    ``usual`` are what a reader is shown. Where ``error`` is None the estimate is already a z-score.
    It is judged after regression on what is ``given``.
    """

    low: str
    high: str
    estimate: np.ndarray
    error: np.ndarray | None
    value: np.ndarray
    usual: np.ndarray | float
    given: np.ndarray | None = None

    @property
    def name(self) -> str:
        return self.high or self.low


@dataclass(frozen=True)
class Reference:
    """Each statistic's ``slope``, ``centre`` and ``spread``, and each side's ``stretch``.

    A side is stretched until a rare baseline value lies where a normal's would.

    A record's *surprise* is minus the log of the harmonic mean of its sides' p-values. Its
    distribution is the baseline's ``quantiles``, and beyond them an exponential with this
    ``mean_excess``, whose sampling error is integrated over.
    """

    slope: dict[str, float] = field(default_factory=dict)
    centre: dict[str, float] = field(default_factory=dict)
    spread: dict[str, float] = field(default_factory=dict)
    stretch: dict[str, float] = field(default_factory=dict)
    quantiles: list[float] = field(default_factory=lambda: list(-np.log(LEVELS)))
    mean_excess: float = 1.0
    persons: int = 0

    @classmethod
    def fit(cls, statistics: list[Statistic], among: np.ndarray) -> "Reference":
        """Learn from the persons marked. Each step leans on the textbook, and resists outliers."""
        reference = cls(persons=int(among.sum()))
        weight = reference.persons / (reference.persons + MANY)
        for each in statistics:
            known = among & ~np.isnan(each.estimate)
            if each.error is not None and known.any():
                seen = each.estimate[known]
                if each.given is not None:
                    reference.slope[each.name] = weight * _trimmed_slope(each.given[known], seen)
                    seen = seen - reference.slope[each.name] * each.given[known]
                between = max(robust_spread(seen) ** 2 - np.median(each.error[known]) ** 2, 0)
                reference.centre[each.name] = weight * float(np.median(seen))
                reference.spread[each.name] = float(
                    np.sqrt(weight * between + (1 - weight) * USUAL_SPREAD**2)
                )
        for name, z in reference.z_scores(statistics).items():
            if len(z := z[among & ~np.isnan(z)]) * RARE > 1:
                edge = np.quantile(z, 1 - RARE, method="lower") / -ndtri(RARE)
                reference.stretch[name] = max(float(edge), 1.0)

        values = surprise(reference.z_scores(statistics))[among]
        # No honest sample of this size holds anyone further out.
        values = values[values < np.log(max(len(values), 1) / RARE**2)]
        if not len(values):
            return reference
        quantiles = weight * np.quantile(values, 1 - LEVELS, method="weibull")
        quantiles -= (1 - weight) * np.log(LEVELS)
        excess = values[values > quantiles[-1]] - quantiles[-1]
        mean_excess = max((excess.sum() + MANY) / (len(excess) + MANY), 1.0)
        return replace(reference, quantiles=quantiles.tolist(), mean_excess=float(mean_excess))

    def z_scores(self, statistics: list[Statistic]) -> dict[str, np.ndarray]:
        """Return each person's z-score on each named side, higher being more unusual."""
        scores = {}
        for each in statistics:
            z = each.estimate
            if each.given is not None:
                z = z - self.slope.get(each.name, 0) * each.given
            if each.error is not None:
                spread = self.spread.get(each.name, USUAL_SPREAD)
                z = (z - self.centre.get(each.name, 0)) / np.hypot(spread, each.error)
            for name, sign in ((each.low, -1), (each.high, 1)):
                if name:
                    scores[name] = sign * z / self.stretch.get(name, 1)
        return scores

    def p_value(self, values: np.ndarray) -> np.ndarray:
        """Return how often a record like the baseline's reaches each surprise."""
        exceedances = MANY + self.persons * LEVELS[-1]
        excess = np.maximum(values - self.quantiles[-1], 0) / self.mean_excess
        tail = (1 + excess / exceedances) ** -exceedances
        return tail * np.interp(values, self.quantiles, LEVELS)


def surprise(z_scores: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return minus the log of the harmonic mean of each person's p-values; NaN with none."""
    z = np.array(list(z_scores.values()))
    known = (~np.isnan(z)).sum(axis=0)
    total = logsumexp(np.nan_to_num(-log_ndtr(-z), nan=-np.inf), axis=0)
    return total - np.log(np.where(known > 0, known, np.nan))


def _trimmed_slope(x: np.ndarray, y: np.ndarray) -> float:
    """Fit a line by least squares, again and again without the points that are far from it."""
    design, kept = np.column_stack([x, np.ones(len(x))]), np.ones(len(x), bool)
    for _ in range(5):
        line = np.linalg.lstsq(design[kept], y[kept])[0]
        away = y - design @ line
        kept = np.abs(away - np.median(away)) <= CLIP * robust_spread(away)
    return float(line[0])
