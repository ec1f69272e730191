"""A first look at each sitting: ability, speed, and which responses say nothing of knowledge."""

from dataclasses import dataclass, replace

import numpy as np

from respcli.exam.models.person_estimates import (
    ItemValues,
    estimate_ability,
    logistic,
    predicted_success,
    time_residuals,
)
from respcli.exam.screening.honest.rapid_guessing import find_rushing, guessing_ratios
from respcli.exam.screening.person_fit import effortless
from respcli.exam.screening.significance import shrink
from respcli.exam.sittings import Sittings

#: A cohort's own mean weighs as much as the baseline's at this many persons.
COHORT_PRIOR_PERSONS = 20
#: Rapid guessing is a finding from this share of responses, if the scores agree.
GUESSING_SHARE = 0.05


@dataclass(frozen=True)
class Survey:
    """Per person: ``speed`` to ``guessing``. Per response: ``expected`` to ``aside``.

    ``residual`` is the textbook one. ``aside`` marks hurried endings and rapid guesses.
    ``items`` are the calibration's, with intercepts moved toward this cohort's.
    ``easier`` is how many logits easier each has become for equal ability, with its z-score.
    """

    speed: np.ndarray
    ability: np.ndarray
    precision: np.ndarray
    effort: np.ndarray
    change_point: np.ndarray
    guessing: np.ndarray
    expected: np.ndarray
    residual: np.ndarray
    success: np.ndarray
    aside: np.ndarray
    items: ItemValues
    easier: np.ndarray
    drift_z: np.ndarray
    prior: tuple[float, float]


def survey(data: Sittings, items: ItemValues, population: dict[str, float]) -> Survey:
    """Estimate each person, allowing the cohort to be abler or weaker than the baseline."""
    speed, expected, residual = time_residuals(data, items)
    prior = (population.get("ability_mean") or 0.0, population.get("ability_sd") or 1.0)
    ability, precision = estimate_ability(data, items, data.scored, prior)
    reliability = np.sum(1 - 1 / (precision * prior[1] ** 2))
    shift = np.sum(ability - prior[0]) / (reliability + COHORT_PRIOR_PERSONS)
    prior = (prior[0] + float(shift), prior[1])
    success = predicted_success(data, items, data.scored, ability, precision)

    rushing = find_rushing(data, residual, success)
    rapid = effortless(data, items, population.get("speed_mean") or 0.0)
    timed = np.maximum(data.by_person(data.timed), 1)
    if data.scored.any():
        # Guessing drags the ability estimate down, so it is judged against a typical person too.
        typical = logistic(items.slope * prior[0] + items.intercept)[data.item]
        ratios = guessing_ratios(data, np.maximum(success, typical))
        guessing = np.zeros(data.n_persons, bool)
        for among in (rapid, rushing.hurried):
            enough = data.by_person(among) >= np.maximum(GUESSING_SHARE * timed, 2)
            guessing |= enough & (data.by_person(ratios * among) > np.log(3))
        aside = rushing.hurried | (rapid & data.spread(guessing))
    else:
        # Without scores nothing tells a rapid guess from a remembered answer.
        guessing = data.by_person(rapid) >= np.maximum(GUESSING_SHARE * timed, 2)
        aside = rushing.hurried | rapid

    use = data.scored & ~aside
    ability, precision = estimate_ability(data, items, use, prior, ability)
    change, information = _intercept_change(
        data, use, predicted_success(data, items, use, ability, precision)
    )
    items = replace(
        items, intercept=items.intercept + shrink(change, information, items.intercept_sd**2)
    )
    return Survey(
        speed=speed,
        ability=ability,
        precision=precision,
        effort=1 - data.by_person(rapid) / timed,
        change_point=rushing.start,
        guessing=guessing,
        expected=expected,
        residual=residual,
        success=predicted_success(data, items, use, ability, precision),
        aside=aside,
        items=items,
        easier=change,
        drift_z=change * np.sqrt(information / (1 + information * items.intercept_sd**2)),
        prior=prior,
    )


def _intercept_change(
    data: Sittings, use: np.ndarray, success: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return how many logits easier than predicted each item is, and the information on that."""
    information = data.by_item(success * (1 - success) * use)
    surplus = data.by_item((data.correct - success) * use)
    return surplus / np.maximum(information, 1e-9), information
