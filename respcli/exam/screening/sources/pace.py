"""Being faster throughout than ability explains.

Someone who knows most of a form has ordinary residuals and shows only here. But honest
groups differ in pace too, so this source ranks candidates and never flags them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from respcli.exam.screening.significance import mean_ratio, robust_spread

#: How many SDs faster someone who knows much of the form might be.
SHIFTS = (2.0, 3.0, 4.0, 6.0)
#: Honest groups differ in pace, so the null is a t with these degrees of freedom, not a normal.
DEGREES = 8


@dataclass(frozen=True)
class Pace:
    """The regression of speed on ability among honest persons."""

    intercept: float
    slope: float
    sd: float

    @classmethod
    def fit(cls, speed: np.ndarray, ability: np.ndarray) -> "Pace":
        """Fit by least squares, again and again without those beyond 2.5 SDs."""
        if len(speed) < 3:
            return cls(0.0, 0.0, 1.0)
        design = np.column_stack([np.ones(len(speed)), ability])
        kept = np.ones(len(speed), bool)
        for _ in range(5):
            line = np.linalg.lstsq(design[kept], speed[kept])[0]
            away = speed - design @ line
            sd = max(robust_spread(away), 1e-3)
            kept = np.abs(away - np.median(away)) <= 2.5 * sd
        return cls(float(line[0]), float(line[1]), sd)

    def z(self, speed: np.ndarray, ability: np.ndarray, prior_persons: int) -> np.ndarray:
        """Return how many SDs faster than expected each person is, within their cohort."""
        z = (speed - self.intercept - self.slope * ability) / self.sd
        return z - np.median(z) * len(z) / (len(z) + prior_persons)


def pace_ratio(z: np.ndarray) -> np.ndarray:
    """Return the log likelihood ratio for being faster than an honest person of that ability."""
    z = np.minimum(z, SHIFTS[-1])
    faster = mean_ratio(-((z - np.array(SHIFTS)[:, None]) ** 2) / 2)
    half = (DEGREES + 1) / 2
    constant = gammaln(half) - gammaln(DEGREES / 2) + np.log(2 / DEGREES) / 2
    return faster - constant + half * np.log1p(z**2 / DEGREES)
