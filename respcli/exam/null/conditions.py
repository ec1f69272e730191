"""Times under an accommodation, a language or a software version, restated as the baseline's."""

from dataclasses import replace

import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import BULK, SEVERAL
from respcli.exam.null.items import Items
from respcli.exam.null.speed import time_residuals


def under_one_condition(data: Sittings, items: Items, condition: np.ndarray) -> Sittings:
    """Take each condition's own pace, item means and SDs out of its times.

    ``condition`` numbers each person's. The one most like the baseline keeps its times, so that a
    change in it still shows. So does any with too few persons to learn from.
    """
    speed, expected, residual = time_residuals(data, items)
    residual, log_time = np.clip(residual, -2 * BULK, 2 * BULK), data.log_time.copy()
    learnt = []
    for value in np.flatnonzero(np.bincount(condition, ~np.isnan(speed)) >= SEVERAL):
        theirs = data.timed & data.spread(condition == value)
        count = data.by_item(theirs)
        mean = data.by_item(residual * theirs) / np.maximum(count, 1)
        squares = data.by_item((residual - mean[data.item]) ** 2 * theirs)
        free = np.maximum(count - 1, 0)
        shift, wider = (
            _pooled(mean, count),
            _pooled(np.log((squares + 1) / (free + 1)) / 2, 2 * free),
        )
        pace = np.nanmedian(speed[condition == value])
        unlike = np.mean(shift**2 + wider**2) + (pace - items.population.speed_mean) ** 2
        learnt.append((unlike + 1 / count.max(), pace, theirs, shift, wider))
    learnt.sort(key=lambda each: each[0])
    for _, pace, theirs, shift, wider in learnt[1:]:
        late = data.log_time - expected - (shift / items.time_discrimination)[data.item]
        restated = expected + pace - learnt[0][1] + late / np.exp(wider)[data.item]
        log_time[theirs] = restated[theirs]
    return replace(data, log_time=log_time)


def _pooled(estimates: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Shrink the items' estimates toward their mean, by empirical Bayes."""
    if not (seen := information > 0).any():
        return information * 0
    mean = np.average(estimates, weights=information)
    between = max(np.mean((estimates[seen] - mean) ** 2 - 1 / information[seen]), 0)
    return mean + (estimates - mean) * between * information / (1 + between * information)
