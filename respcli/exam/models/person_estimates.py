"""Each person's ability and speed, with the item values held fixed."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from respcli.exam.sittings import Sittings

#: Maximum-likelihood abilities are kept in this range, as is usual in the literature.
ABILITY_LIMIT = 4.0


@dataclass(frozen=True)
class ItemValues:
    """A calibration's item values as arrays; without a score model the slopes are 0."""

    time_intensity: np.ndarray
    time_discrimination: np.ndarray
    slope: np.ndarray
    intercept: np.ndarray
    intercept_sd: np.ndarray

    @classmethod
    def of(cls, items: pl.DataFrame) -> "ItemValues":
        names = ("time_intensity", "time_discrimination", "discrimination", "intercept")
        columns = items.select(*names, "intercept_sd").cast(pl.Float64).fill_null(0)
        return cls(*(column.to_numpy() for column in columns))


def logistic(logit: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + exp(-logit)); NumPy's tanh is vectorised and SciPy's expit is not."""
    return 0.5 + 0.5 * np.tanh(0.5 * logit)


def estimate_speed(
    data: Sittings, items: ItemValues, use: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's maximum-likelihood speed, and its information.

    Log time is normal with mean beta - tau and precision alpha**2 (van der Linden, 2006),
    where beta is time intensity, tau is speed and alpha is time discrimination.
    """
    precision = (items.time_discrimination**2)[data.item] * use
    information = data.by_person(precision)
    head_start = data.by_person(precision * (items.time_intensity[data.item] - data.log_time))
    return head_start / np.where(information > 0, information, np.nan), information


def time_residuals(data: Sittings, items: ItemValues) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return speeds, expected log times and Qian et al.'s residuals (0 where untimed)."""
    speed, _ = estimate_speed(data, items, data.timed)
    expected = items.time_intensity[data.item] - data.spread(speed)
    residual = items.time_discrimination[data.item] * (data.log_time - expected)
    return speed, expected, np.where(data.timed, residual, 0.0)


def estimate_ability(
    data: Sittings,
    items: ItemValues,
    use: np.ndarray,
    prior: tuple[float, float] | None = None,
    start: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's ability and its precision, by Newton's method.

    With a normal ``prior`` (mean, SD) this is the posterior mode; without one it is the
    maximum-likelihood estimate within the usual limits.
    """
    mean, prior_precision = (prior[0], prior[1] ** -2) if prior else (0.0, 0.0)
    limit = np.inf if prior else ABILITY_LIMIT
    slope = (items.slope[data.item] * use).astype(np.float32)
    intercept = items.intercept[data.item].astype(np.float32)
    earned = data.by_person(slope * data.correct)
    ability = np.full(data.n_persons, mean) if start is None else np.clip(start, -limit, limit)
    longest_step = np.ones(data.n_persons)
    step = np.zeros(data.n_persons)
    for _ in range(60):
        success = logistic(slope * data.spread(ability.astype(np.float32)) + intercept)
        expected = slope * success
        precision = data.by_person(expected * (slope - expected)) + prior_precision
        gradient = earned - data.by_person(expected) - prior_precision * (ability - mean)
        # Halving the limit after each overshoot keeps Newton's method from cycling.
        longest_step[gradient * step < 0] /= 2
        step = np.clip(gradient / np.maximum(precision, 1e-9), -longest_step, longest_step)
        before, ability = ability, np.clip(ability + step, -limit, limit)
        if np.abs(ability - before).max() < 1e-3:
            break
    return ability, precision


def success_chance(data: Sittings, items: ItemValues, ability: np.ndarray) -> np.ndarray:
    """Return the chance of a right answer for each response, at the given abilities."""
    return logistic(items.slope[data.item] * data.spread(ability) + items.intercept[data.item])


def predicted_success(
    data: Sittings, items: ItemValues, use: np.ndarray, ability: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """Return the chance of a right answer as the person's other responses predict it.

    One Newton step takes the response out of the ability estimate. The logit is then
    flattened for what is unknown about person and item, by the probit approximation.
    """
    slope = items.slope[data.item]
    success = success_chance(data, items, ability)
    variance = 1 / (data.spread(precision) - use * slope**2 * success * (1 - success))
    without = data.spread(ability) - use * slope * (data.correct - success) * variance
    doubt = slope**2 * variance + (items.intercept_sd**2)[data.item]
    return logistic((slope * without + items.intercept[data.item]) / np.sqrt(1 + np.pi / 8 * doubt))
