"""How items have changed since the baseline for everyone, as against for some."""

import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.screening.honest.ability import logistic
from respcli.exam.screening.significance import robust_spread

#: An item's mean residual counts as a change from this many standard errors, and this many SDs.
_CLEAR_Z, _CLEAR_SIZE = 4.0, 0.15
#: However clear, a change shown by this many persons is only half believed: they may be a ring.
_RING_SIZE = 20
#: The bulk of items lies within this many robust SDs.
_BULK = 3.0
#: A sample is split if two groups fit it better than one by this much, in log likelihood, and at
#: least this share of it is like the baseline.
_SPLIT_GAIN, _FEWEST_UNCHANGED = 5.0, 0.05


def like_the_baseline(data: Sittings, residuals: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Mark the persons from whom to learn what has changed for honest candidates.

    ``residuals`` holds standardised values, each with the responses that it covers. If items
    have changed, each person shows some multiple of the change. Where some show none of it and
    the others more than all, the items are as they were and the others differ, be they most of
    the cohort. Otherwise everyone is marked.
    """
    shown, information = np.zeros((2, data.n_persons))
    for z, use in residuals:
        count = data.by_item(use)
        mean = data.by_item(z * use) / np.maximum(count, 1)
        change = (mean * (np.abs(mean) > np.maximum(_CLEAR_Z / (count + 1) ** 0.5, _CLEAR_SIZE)))[
            data.item
        ] * use
        shown += data.by_person(change * z)
        information += data.by_person(change**2)
    reference, met = np.ones(data.n_persons, bool), information > 0
    if not met.any():
        return reference
    information = information[met]
    multiple = shown[met] / information

    def fit(weight: np.ndarray, changed: bool) -> np.ndarray:
        """Return log densities under the normal that fits these persons best."""
        weight = weight + 1e-9
        mean = np.average(multiple, weights=weight * information) if changed else 0.0
        squares = information * (multiple - mean) ** 2
        variance = max(np.average(squares, weights=weight), 0.5)
        return -(squares / variance + np.log(variance)) / 2

    unchanged = (multiple < np.quantile(multiple, 0.98) / 2).astype(float)
    for _ in range(15):
        share = np.clip(unchanged.mean(), 1e-6, 1 - 1e-6)
        as_before = np.log(share) + fit(unchanged, False)
        otherwise = np.log1p(-share) + fit(1 - unchanged, True)
        unchanged = logistic(as_before - otherwise)
    gain = np.sum(np.logaddexp(as_before, otherwise) - fit(np.ones(len(multiple)), True))
    if gain > _SPLIT_GAIN and share > _FEWEST_UNCHANGED:
        reference[met] = unchanged > 0.5
    return reference


def more_than_a_ring(persons: np.ndarray | int) -> np.ndarray:
    """Return how far to believe a change that so many persons show, from 0 to 1."""
    return np.square(persons) / (np.square(persons) + _RING_SIZE**2)


def believed(
    change: np.ndarray, information: np.ndarray, usual: np.ndarray, persons: np.ndarray
) -> np.ndarray:
    """Return as much of each item's estimated change as the sample warrants.

    Changes are shrunk under a normal prior whose variance is ``usual`` plus what the bulk of
    items shows beyond it. That excess, and a change far outside the prior, are believed only once
    many ``persons`` show them.
    """
    many = more_than_a_ring(persons)
    variance = usual + many**2 * excess_variance(change, information, usual)
    weight = variance * information / (1 + variance * information)
    squared_z = change**2 * information / (1 + variance * information)
    beyond = (1 - 4 / np.maximum(squared_z, 4)) * many
    return change * (weight + (1 - weight) * beyond)


def excess_variance(change: np.ndarray, information: np.ndarray, usual: np.ndarray) -> float:
    """Return how much more the bulk of items varies than noise and ``usual`` explain."""
    seen = information > 0
    if seen.sum() < 5:
        return 0.0
    noise = 1 / information[seen] + usual[seen]
    z = change[seen] / np.sqrt(noise)
    z -= np.median(z)
    inflation = float(np.mean(z[np.abs(z) <= _BULK * robust_spread(z)] ** 2))
    return max(inflation - 1, 0) * float(np.median(noise))


def easier_by(
    data: Sittings, success: np.ndarray, use: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return how many logits easier than predicted each item is, and the information on that."""
    count, expected = data.by_item(use), data.by_item(success * use)
    right = data.by_item(data.correct & use)
    information = data.by_item(success * (1 - success) * use)
    # The log odds ratio of the totals, which is too small by as much as abilities are spread.
    change = np.log(
        (right + 0.5) * (count - expected + 0.5) / (count - right + 0.5) / (expected + 0.5)
    )
    pooled = expected * (count - expected) / np.maximum(count, 1)
    return change * pooled / np.maximum(information, 1e-9), information
