"""A sample set against the model of honest candidates. Each part is worked out once, on demand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import erf

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import BULK, DRIFT, MANY, MIN_RESPONSES
from respcli.exam.null import drift
from respcli.exam.null.ability import Abilities
from respcli.exam.null.items import Items
from respcli.exam.null.options import Choices, model_choices
from respcli.exam.null.records import Records
from respcli.exam.null.stored import Baseline
from respcli.exam.null.times import Residuals, residuals


@dataclass(frozen=True)
class Sample:
    """``own`` says that the items were calibrated on these very responses."""

    records: Records
    baseline: Baseline
    own: bool = True

    @property
    def data(self) -> Sittings:
        return self.records.working

    @cached_property
    def assessed(self) -> np.ndarray:
        """Mark the persons with enough usable responses, of any kind."""
        data = self.records.data
        return data.by_person(data.timed | data.scored) >= MIN_RESPONSES

    @cached_property
    def residuals(self) -> Residuals:
        """Each time against the baseline's model."""
        return residuals(self.data, self.records.items, self.baseline.times, self.data.timed)

    @cached_property
    def reference(self) -> np.ndarray:
        """Mark the persons who show how items have changed for the honest."""
        data, success = self.data, self.records.success
        of_scores = (data.correct - success) / np.sqrt(success * (1 - success))
        both = ((self.residuals.z, data.timed), (of_scores, data.scored))
        clipped = [(np.clip(z, -BULK, BULK), use) for z, use in both]
        return drift.reference_group(data, clipped)

    @cached_property
    def items(self) -> Items:
        """The items, as hard as this cohort finds them."""
        data, items = self.data, self.records.items
        use = data.scored & data.spread(self.reference)
        change, information = drift.easier_by(data, self.records.success, use)
        return items.made_easier(
            drift.shrunk(change, information, items.intercept_sd**2, data.by_item(use))
        )

    @cached_property
    def abilities(self) -> Abilities:
        return Abilities.of(self.data, self.items, self.data.scored, self.records.ability_shift)

    @cached_property
    def z(self) -> np.ndarray:
        """Time residuals, less each item's drift in this cohort: its Huber mean, shrunk."""
        data, z = self.data, self.residuals.z
        use = data.timed & data.spread(self.reference)
        count, slope = data.by_item(use), erf(2**-0.5)
        change = data.by_item(np.clip(z, -1, 1) * use) / slope / np.maximum(count, 1)
        usual = 1 / (self.baseline.responses + 1) + (DRIFT / 2) ** 2
        return (z - drift.shrunk(change, count, usual, count)[data.item]) * data.timed

    @cached_property
    def quickness(self) -> np.ndarray:
        """Grade each time from 0 to 1: 0 unless 1 SD quicker than in the baseline, and 1 from 3."""
        return np.clip((-self.residuals.z - 1) / 2, 0, 1)

    @cached_property
    def pace(self) -> tuple[np.ndarray, np.ndarray, float]:
        """How much faster each person is than the cohort, in log seconds (NaN with too few times);
        its standard error; and the SD of that between persons."""
        data, population = self.data, self.records.items.population
        enough = data.by_person(data.timed) >= MIN_RESPONSES
        speed = np.where(enough, -self.residuals.effects[:, 0] - population.speed_mean, np.nan)
        error = (data.by_person(data.timed / self.residuals.unit**2) + 1e-9) ** -0.5
        seen, sd = speed[enough], population.speed_sd
        # Item values from elsewhere say nothing of how much persons differ.
        if len(seen) >= MANY and self.baseline.from_sample:
            sd = max(sd, drift.robust_spread(seen))
        return speed - drift.cohort_shift(seen, sd), error, sd

    @cached_property
    def choices(self) -> Choices:
        data, codings = self.data, self.records.audit.codings
        return model_choices(data, codings, data.scored, self.reference, self.baseline.tally)
