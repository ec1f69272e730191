"""Knowing nearly every item, which leaves no item standing out but pace and score together."""

import numpy as np
from scipy.special import ndtr

from respcli.exam.screening.honest.ability import normalised, totals
from respcli.exam.screening.honest.pace import FASTEST_SHARE
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.sources.source import Evidence, Source

#: Nobody reads and answers at this many times the usual speed. Unless most such records score
#: at the top, their times are in another unit, and they are not tested.
IMPOSSIBLE_SPEED = 25.0
#: Only those who are fast overall, and score within this top share of the baseline, are tested.
HIGHEST_SHARE = 0.02
#: They must also take under half of the cohort's time: a good school is abler and quicker too.
MOST_OF_COHORTS_TIME = 0.45


class WholeForm(Source):
    name, title, sign, weight = "form", "knowing the whole form", "pace", 0.2
    sentence = "The pace and the score are together far beyond those of the baseline's candidates"

    def usable(self, sample: Sample) -> np.ndarray:
        return sample.data.timed & sample.data.scored

    def weigh(self, sample: Sample) -> Evidence:
        """Pace is given ability, so the two tests are independent, and both must be passed."""
        data, items = sample.data, sample.items
        success = items.success[:, None, :]
        moments = np.concatenate([success, success * (1 - success)], axis=2)
        mean, variance = np.split(totals(data, moments, 0 * data.item, data.scored), 2, axis=1)
        right = data.by_person(data.correct)[:, None]
        prior = np.exp(normalised(items.log_prior(sample.estimates.ability_shift)[None]))
        of_score = np.sum(prior * ndtr((mean - right + 0.5) / np.sqrt(variance + 1e-6)), axis=1)
        of_pace, high = sample.pace.p_value(sample.pace_z), of_score < HIGHEST_SHARE
        slowness = sample.observed.slowness
        beyond = high & (of_pace < FASTEST_SHARE) & (slowness < np.log(MOST_OF_COHORTS_TIME))
        p_value = np.where(beyond, np.maximum(of_score, of_pace) ** 2, 1)
        impossible = slowness < -np.log(IMPOSSIBLE_SPEED)
        if np.sum(impossible & high) <= impossible.sum() / 2:
            p_value[impossible] = np.nan
        return Evidence(p_value=p_value, suspect=~sample.records.pilot[data.item])
