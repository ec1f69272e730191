"""How fast honest persons are, given their ability."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from respcli.exam.screening.honest.persons import cohort_shift
from respcli.exam.screening.significance import robust_spread

#: Honest groups differ in pace, so its z-score has a t's tail with these degrees of freedom.
DEGREES = 8
#: The share of honest candidates who count as fast overall.
FASTEST_SHARE = 1 / 200
#: A baseline's fastest may be cheaters, so its tail is believed up to this many SDs.
_LONGEST_TAIL = 6.0


@dataclass(frozen=True)
class Pace:
    """The regression of speed on ability, and the z-score that the ``fastest`` few pass."""

    intercept: float = 0.0
    slope: float = 0.0
    sd: float = 1.0
    fastest: float | None = None

    @classmethod
    def fit(cls, speed: np.ndarray, error: np.ndarray, ability: np.ndarray) -> "Pace":
        """Fit by least squares, again and again without those beyond 2.5 SDs."""
        if len(speed) < 3:
            return cls()
        design = np.column_stack([np.ones(len(speed)), ability])
        kept = np.ones(len(speed), bool)
        for _ in range(5):
            line = np.linalg.lstsq(design[kept], speed[kept])[0]
            away = speed - design @ line
            sd = max(robust_spread(away), 1e-3)
            kept = np.abs(away - np.median(away)) <= 2.5 * sd
        pace = cls(float(line[0]), float(line[1]), sd)
        return pace.with_tail(pace.z(speed, error, ability))

    def with_tail(self, z: np.ndarray) -> "Pace":
        """Learn from z-scores where the fastest begin; a small sample leaves that in doubt."""
        z = z[~np.isnan(z)]
        seen = np.quantile(z, 1 - FASTEST_SHARE, method="weibull") if len(z) else 0
        least = stdtrit(max(len(z) / 3, DEGREES), 1 - FASTEST_SHARE)
        return replace(self, fastest=float(np.clip(seen, least, _LONGEST_TAIL)))

    def z(self, speed: np.ndarray, error: np.ndarray, ability: np.ndarray) -> np.ndarray:
        """Return how many SDs faster than expected each person is, within their cohort."""
        away = speed - self.intercept - self.slope * ability
        return (away - cohort_shift(away[~np.isnan(away)], self.sd)) / np.hypot(self.sd, error)

    def p_value(self, z: np.ndarray) -> np.ndarray:
        """Return the t's tail, stretched if the baseline's is longer."""
        usual = stdtrit(DEGREES, 1 - FASTEST_SHARE)
        return stdtr(DEGREES, -z * usual / max(self.fastest or 0, usual))
