"""Knowing nearly every item, which leaves no item standing out but pace and score together."""

import numpy as np
from scipy.special import ndtr

from respcli.exam.screening.honest.ability import normalised, totals
from respcli.exam.screening.honest.pace import FASTEST_SHARE
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.sources.source import Evidence, Source

#: Nobody reads and answers at this many times the usual speed: such times are in another unit.
IMPOSSIBLE_SPEED = 25.0
#: Only those who are fast overall, and score within this top share of the baseline, are tested.
HIGHEST_SHARE = 0.02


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
        possible = sample.speed[0] - items.population.speed_mean < np.log(IMPOSSIBLE_SPEED)
        of_pace = np.where(possible, sample.pace.p_value(sample.pace_z), 1)
        weaker = np.maximum(of_score, of_pace)
        p_value = np.where((of_pace < FASTEST_SHARE) & (of_score < HIGHEST_SHARE), weaker**2, 1)
        return Evidence(p_value=p_value, suspect=~sample.records.pilot[data.item])
