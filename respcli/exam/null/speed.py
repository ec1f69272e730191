"""Speed under the lognormal model, and times that a limit cut short."""

from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import MANY
from respcli.exam.null.items import Items
from respcli.settings import DEFAULT_SEED

#: Residuals beyond this many SDs are pulled in before they inform any estimate.
CLIP = 2.5
#: The variance of a standard normal variable clipped at CLIP.
CLIPPED_VARIANCE = 0.97756


def estimate_speed(data: Sittings, items: Items, use: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's maximum-likelihood speed (NaN without a time), and its information.

    Log time is normal with mean beta - tau and precision alpha**2 (van der Linden, 2006),
    where beta is time intensity, tau is speed and alpha is time discrimination.
    """
    precision = (items.time_discrimination**2)[data.item] * use
    information = data.by_person(precision)
    head_start = data.by_person(precision * (items.time_intensity[data.item] - data.log_time))
    return head_start / np.where(information > 0, information, np.nan), information


def time_residuals(data: Sittings, items: Items) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return speeds, expected log times and Qian et al.'s residuals (0 where untimed)."""
    speed, _ = estimate_speed(data, items, data.timed)
    expected = items.time_intensity[data.item] - data.spread(speed)
    residual = items.time_discrimination[data.item] * (data.log_time - expected)
    return speed, expected, np.where(data.timed, residual, 0.0)


def complete_times(data: Sittings, items: Items, censored: np.ndarray) -> tuple[Sittings, Items]:
    """Learn the time values that items lack, and replace each censored time by a likely one.

    A time at a limit says only "at least this long", so it becomes a draw from the model's
    times beyond the limit. Every later step can then treat all times alike. Draws and estimates
    alternate until they settle, which is stochastic EM.
    """
    new = ~items.has_times & (data.by_item(data.timed & ~censored) >= MANY)
    anchored = data.timed & items.has_times[data.item]
    data = replace(data, timed=anchored | (data.timed & new[data.item]))
    cut = np.flatnonzero(censored & data.timed)
    if not new.any() and not len(cut):
        return data, items
    counts = np.maximum(data.by_item(data.timed), 1)
    mean = data.by_item(data.log_time * data.timed) / counts
    spread = data.by_item((data.log_time - mean[data.item]) ** 2 * data.timed) / counts
    intensity = np.where(new, mean, items.time_intensity)
    sd = np.where(new, np.sqrt(spread) + 0.1, 1 / items.time_discrimination)
    beyond = np.log(np.random.default_rng(DEFAULT_SEED).uniform(1e-3, 1, len(cut)))
    limit, log_time = data.log_time[cut], data.log_time.copy()
    # A loose prior keeps the speed of someone who met the limit on every item finite.
    loosely = (2 * items.population.speed_sd) ** -2
    rounds = (30 if new.any() else 10) if len(cut) else 5
    for done in range(rounds):
        # The first speeds come from calibrated items alone, which keeps the calibration's scale.
        weight = (data.timed if done else anchored) * (sd**-2)[data.item]
        head_start = data.by_person(weight * (intensity[data.item] - log_time))
        head_start += loosely * items.population.speed_mean
        speed = head_start / (data.by_person(weight) + loosely)
        middle, unit = intensity[data.item[cut]] - speed[data.person[cut]], sd[data.item[cut]]
        log_time[cut] = middle - unit * ndtri_exp(log_ndtr((middle - limit) / unit) + beyond)
        if new.any():
            z = (log_time + data.spread(speed) - intensity[data.item]) / sd[data.item]
            z = np.clip(z, -CLIP, CLIP) * data.timed
            intensity = intensity + new * sd * data.by_item(z) / counts
            wider = np.sqrt(data.by_item(z * z) / CLIPPED_VARIANCE / counts)
            sd = np.where(new, np.maximum(sd * wider, 0.1), sd)
    learnt = replace(
        items, time_intensity=intensity, time_discrimination=1 / sd, has_times=items.has_times | new
    )
    return replace(data, log_time=log_time), learnt
