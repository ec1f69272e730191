"""Being faster throughout than ability explains.

Honest groups differ in pace too, so this source ranks candidates and never flags them.
"""

import numpy as np
from scipy.special import gammaln

from respcli.exam.screening.honest.pace import DEGREES, Pace
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.significance import mean_ratio
from respcli.exam.screening.sources.source import Evidence, Source

#: How many SDs faster someone who knows much of the form might be.
SHIFTS = (2.0, 3.0, 4.0, 6.0)


class FastPace(Source):
    name, title, sign, weight = "pace", "pace", "pace", 0.0
    sentence = "The pace is faster than usual at this ability"

    def usable(self, sample: Sample) -> np.ndarray:
        return sample.data.timed

    def learn(self, sample: Sample, typical: np.ndarray) -> Pace:
        speed, error = sample.speed
        known = typical & ~np.isnan(speed)
        return Pace.fit(speed[known], error[known], sample.abilities.mode[known])

    def weigh(self, sample: Sample) -> Evidence:
        z = np.minimum(sample.pace_z, SHIFTS[-1])
        faster = mean_ratio(-((z - np.array(SHIFTS)[:, None]) ** 2) / 2)
        half = (DEGREES + 1) / 2
        constant = gammaln(half) - gammaln(DEGREES / 2) + np.log(2 / DEGREES) / 2
        ratio = faster - constant + half * np.log1p(z**2 / DEGREES)
        return Evidence(ratio, columns={"pace_z": sample.pace_z})
