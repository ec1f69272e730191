"""Setting each sitting against the honest model, source by source."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from respcli.exam.models.person_estimates import success_chance
from respcli.exam.screening.cohort import Survey
from respcli.exam.screening.honest.answer_options import model_choices
from respcli.exam.screening.honest.response_times import TimeNull, log_density, residuals
from respcli.exam.screening.significance import shrink
from respcli.exam.screening.sources.answer_similarity import Similarity, find_similar
from respcli.exam.screening.sources.preknowledge import stray_rates, time_ratios, weigh_responses
from respcli.exam.sittings import Sittings

#: How far, in residual SDs, an item's times may move between cohorts without comment.
USUAL_DRIFT = 0.05
#: The slope of the mean of a normal variable clipped at 1 SD.
_CLIPPED_SLOPE = 0.6827


@dataclass(frozen=True)
class Times:
    """Residuals under the honest model, and each style's likelihood ratio for them.

    ``z`` has the items' drift in this cohort taken out, and ``raw_z`` does not.
    """

    use: np.ndarray
    z: np.ndarray
    raw_z: np.ndarray
    speed: np.ndarray
    ratios: np.ndarray


def usable_times(data: Sittings, seen: Survey) -> np.ndarray:
    """Mark the times that can bear on preknowledge."""
    return data.timed & ~seen.aside & (data.scored | ~data.scored.any())


def weigh_times(data: Sittings, seen: Survey, null: TimeNull, calibrated_on: np.ndarray) -> Times:
    """Compare times with the honest model.

    An item's drift is a robust mean, believed only as far as sample size and the other items'
    drift warrant. A ring among a night's few candidates therefore cannot pass for a shift.
    """
    use = usable_times(data, seen)
    found = residuals(data, seen.items, null, use)
    count = data.by_item(use)
    drift = data.by_item(np.clip(found.z, -1, 1) * use) / _CLIPPED_SLOPE / np.maximum(count, 1)
    least = 1 / (calibrated_on + 1) + USUAL_DRIFT**2
    z = (found.z - shrink(drift, 0.9 * count, least)[data.item]) * use
    ratios = time_ratios(z, found.unit, log_density(data, null), use)
    return Times(use, z, found.z, -found.effects[:, 0], ratios)


def knowledge_ratios(
    data: Sittings, seen: Survey, times: Times, stray: np.ndarray | None
) -> np.ndarray:
    """Return each response's ratios for being known; without ``stray`` rates, items share one."""
    if stray is None:
        stray = np.median(stray_rates(data, times.ratios, times.use), axis=0, keepdims=True)
        stray = stray.repeat(data.n_items, axis=0)
    return weigh_responses(data, times.ratios, seen.success, stray, times.use)


def compare_answers(data: Sittings, seen: Survey, times: Times, tally: pl.DataFrame) -> Similarity:
    """Look for pairs with shared answers; one person's retakes are never a pair."""
    success = success_chance(data, seen.items, seen.ability)
    choices = model_choices(data, seen.ability, success, ~seen.aside, tally)
    identity = data.rows["person"].gather(data.bounds[:-1]).rank("dense").to_numpy()
    return find_similar(data, choices, times.z, seen.ability, identity)


def quickness(data: Sittings, times: Times) -> np.ndarray:
    """Grade each response from 0 to 1: 0 unless right and 1 SD fast, and 1 from 3 SDs fast."""
    return np.clip((-times.raw_z - 1) / 2, 0, 1) * (times.use & (data.correct | ~data.scored))
