"""Times under an accommodation, a language or a software version, restated as under the usual."""

from dataclasses import replace

import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.null.items import Items
from respcli.exam.null.speed import CLIP, time_residuals


def under_one_condition(data: Sittings, items: Items, condition: np.ndarray) -> Sittings:
    """Give the times of every condition the pace, item means and SDs of the commonest one.

    ``condition`` numbers each person's. A person who is alone in theirs has nobody to be compared
    with there, and keeps their times.
    """
    speed, expected, _ = time_residuals(data, items)
    late = np.where(data.timed, data.log_time - expected, 0)
    sd = 1 / items.time_discrimination
    sizes = np.bincount(condition, ~np.isnan(speed))
    usual = data.timed & data.spread(condition == sizes.argmax())
    usual_count = np.maximum(data.by_item(usual), 1)
    usual_mean = data.by_item(late * usual) / usual_count
    away, log_time = late - usual_mean[data.item], data.log_time.copy()

    def log_sd(values: np.ndarray, use: np.ndarray) -> np.ndarray:
        squares = np.minimum(values**2, (2 * CLIP * sd[data.item]) ** 2) * use
        return np.log((data.by_item(squares) + sd**2 / CLIP**2) / (data.by_item(use) + 1e-9)) / 2

    usual_log_sd, usual_speed = (
        log_sd(away, usual),
        np.nanmedian(speed[condition == sizes.argmax()]),
    )
    for value in np.flatnonzero((sizes > 1) & (np.arange(len(sizes)) != sizes.argmax())):
        theirs, others = data.timed & data.spread(condition == value), 1 - 1 / sizes[value]
        count = data.by_item(theirs) * (data.by_item(usual) > 0)
        information = count * usual_count / (count + usual_count)
        mean = data.by_item(away * theirs) / np.maximum(count, 1)
        own = away - others * _pooled(mean, information / sd**2)[data.item]
        wider = others * _pooled(log_sd(own, theirs) - usual_log_sd, 2 * information)
        slower = others * (usual_speed - np.nanmedian(speed[condition == value]))
        restated = expected - slower + usual_mean[data.item] + own / np.exp(wider)[data.item]
        log_time[theirs] = restated[theirs]
    return replace(data, log_time=log_time)


def _pooled(estimates: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Shrink the items' estimates toward their mean, by empirical Bayes."""
    if not (seen := information > 0).any():
        return information * 0
    mean = np.average(estimates, weights=information)
    between = max(np.mean((estimates[seen] - mean) ** 2 - 1 / information[seen]), 0)
    return mean + (estimates - mean) * between * information / (1 + between * information)
