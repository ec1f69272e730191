"""The ways in which a record can be unlike an honest one, whatever the reason."""

import numpy as np

from respcli.exam.conventions import BULK, MIN_RESPONSES
from respcli.exam.hypotheses.accounts import mean_ratio
from respcli.exam.null.reference import Statistic
from respcli.exam.null.sample import Sample

#: The sides that concern scores or answers. All others concern times.
OF_SCORES = ("ignores difficulty", "low score", "high score", "uneven scores", "similar answers")


def statistics(sample: Sample, clocks: list[np.ndarray]) -> list[Statistic]:
    """Return each statistic, with NaN for those who have too few responses of its kind."""
    data, whole = sample.data, sample.records.data
    timed, scored, recorded = (
        np.where(data.by_person(use) >= MIN_RESPONSES, 1, np.nan)
        for use in (data.timed, data.scored, whole.timed & whole.scored)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        found = [
            (timed, _time_slope(sample)),
            (timed, _time_spread(sample)),
            (timed, _burst(sample, clocks)),
            (timed, _pace(sample)),
            (recorded, _guessing(sample)),
            (scored, _score_slope(sample)),
            (scored, _score(sample)),
            (scored, _score_change(sample)),
        ]
    return [each._replace(estimate=each.estimate * known) for known, each in found]


def _pace(sample: Sample) -> Statistic:
    """Speed against the cohort's, less what the person's ability predicts."""
    (haste, error, _), population = sample.pace, sample.items.population
    ability = sample.abilities.mode - population.ability_mean - sample.records.ability_shift
    return Statistic("slow", "fast", haste, error, np.exp(-haste), 1.0, ability)


def _time_slope(sample: Sample) -> Statistic:
    """People take longer over long items. Someone who relays each item, or a script, does not."""
    data, items = sample.data, sample.items
    weight = data.timed * (items.time_discrimination**2)[data.item]
    usual = items.time_intensity[data.item]
    usual = (usual - data.spread(data.mean(usual, weight))) * data.timed
    information = data.by_person(weight * usual**2)
    slope = data.by_person(weight * usual * data.log_time) / information
    error = np.minimum(sample.residuals.scale, 1) * information**-0.5
    return Statistic("flat times", "steep times", slope - 1, error, slope, 1.0)


def _time_spread(sample: Sample) -> Statistic:
    data = sample.data
    z = np.clip(sample.z, -BULK, BULK)
    spread = np.sqrt(data.mean(z**2, data.timed) + 1e-9) * sample.residuals.scale
    error = (2 * data.by_person(data.timed)) ** -0.5
    return Statistic("even times", "erratic times", np.log(spread), error, spread, 1.0)


def _burst(sample: Sample, clocks: list[np.ndarray]) -> Statistic:
    data = sample.data
    usual = data.by_person(data.timed * sample.baseline.stray.mean(axis=1)[data.item])
    far = data.by_person(sample.z * data.spread(sample.residuals.scale) < -BULK)
    ratio = np.minimum(mean_ratio(clocks), np.where(far > 0, np.inf, 0))
    return Statistic("", "quick burst", _signed_root(ratio), None, far, usual)


def _guessing(sample: Sample) -> Statistic:
    """The arcsine gives a share the same error whatever its size."""
    data = sample.records.data
    share = data.mean(1.0 * sample.records.guessing.guessed, data.timed)
    error = (4 * data.by_person(data.timed)) ** -0.5
    return Statistic("", "rapid guessing", np.arcsin(np.sqrt(share)), error, share, 0.0)


def _score_slope(sample: Sample) -> Statistic:
    """People miss the hard items. Someone with a helper or a key misses easy ones as often."""
    data = sample.data
    logit = sample.items.curve(data, sample.abilities.mode)[0]
    success = 1 / (1 + np.exp(-logit))
    variance = success * (1 - success) * data.scored
    easiness = (logit - data.spread(data.mean(logit, variance))) * data.scored
    information = data.by_person(variance * easiness**2)
    change = data.by_person((data.correct - success) * easiness) / information
    return Statistic("ignores difficulty", "", change, information**-0.5, 1 + change, 1.0)


def _score(sample: Sample) -> Statistic:
    """How much likelier the scores are at their likeliest ability than at a plausible one."""
    data, items = sample.data, sample.items
    posterior, prior = sample.abilities.log_posterior, items.log_prior(sample.records.ability_shift)
    from_prior = (posterior - prior).max(axis=1) - posterior.max(axis=1)
    side = np.sign(sample.abilities.mode - items.grid[prior.argmax()])
    usual = data.mean((items.success @ np.exp(prior) / np.exp(prior).sum())[data.item], data.scored)
    right = data.mean(1.0 * data.correct, data.scored)
    return Statistic("low score", "high score", side * _signed_root(from_prior), None, right, usual)


def _score_change(sample: Sample) -> Statistic:
    """Someone who starts or stops using help does far better on one part of the test."""
    data, success = sample.data, sample.abilities.success
    surplus, variance = (
        (data.correct - success) * data.scored,
        success * (1 - success) * data.scored,
    )
    whole, later = data.spread(data.by_person(variance)), data.from_here_on(variance)
    gap = data.from_here_on(surplus) - data.spread(data.by_person(surplus)) * later / whole
    z = np.nan_to_num(np.abs(gap) / np.sqrt(later * (1 - later / whole) + 1))
    cut = data.largest(z)
    after = np.arange(len(z)) >= data.spread(cut)
    right = [data.mean(1.0 * data.correct, data.scored & side) for side in (after, ~after)]
    ratio = np.where(data.ordered, z[cut] ** 2 / 2 - np.log(data.lengths) / 2, np.nan)
    return Statistic("", "uneven scores", _signed_root(ratio), None, *right)


def _signed_root(log_ratio: np.ndarray) -> np.ndarray:
    return np.sign(log_ratio) * np.sqrt(2 * np.abs(log_ratio))
