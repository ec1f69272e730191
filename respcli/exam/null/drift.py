"""How a cohort and its items differ from the baseline for everyone, as against for some."""

import numpy as np
from scipy.special import ndtri

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import BULK, DECISIVE, DRIFT, MANY, NOTABLE, SEVERAL
from respcli.exam.null.grid import logistic

#: A cohort counts as abler, or faster, only as far as its lowest fifth is.
LOWEST_SHARE = 0.2


def robust_spread(values: np.ndarray) -> float:
    """Return the median absolute deviation, scaled to estimate a normal SD."""
    return float(np.median(np.abs(values - np.median(values))) / ndtri(3 / 4))


def cohort_shift(values: np.ndarray, sd: float) -> float:
    """Return how far a cohort stands above the baseline, whose values have mean 0 and this SD.

    It is the median, but no more than the lowest fifth bears out: if most of a cohort cheats,
    the rest still show where honest candidates stand. A small cohort's shift is shrunk.
    """
    if not len(values):
        return 0.0
    lowest, median = np.quantile(values, [LOWEST_SHARE, 1 / 2])
    borne_out = max(lowest - ndtri(LOWEST_SHARE) * sd, 0)
    return float(min(median, borne_out) * len(values) / (len(values) + MANY))


def reference_group(data: Sittings, residuals: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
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
        clear = np.abs(mean) > BULK * np.sqrt(1 / (count + 1) + (DRIFT / 2) ** 2)
        change = (mean * clear)[data.item] * use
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
        variance = max(np.average(squares, weights=weight), 1 / 2)
        return -(squares / variance + np.log(variance)) / 2

    unchanged = (multiple < np.quantile(multiple, 1 - NOTABLE / 2) / 2).astype(float)
    for _ in range(15):
        share = np.clip(unchanged.mean(), 1e-6, 1 - 1e-6)
        as_before = np.log(share) + fit(unchanged, False)
        otherwise = np.log1p(-share) + fit(1 - unchanged, True)
        unchanged = logistic(as_before - otherwise)
    gain = np.sum(np.logaddexp(as_before, otherwise) - fit(np.ones(len(multiple)), True))
    if gain > DECISIVE / 2 and share > NOTABLE:
        reference[met] = unchanged > 1 / 2
    return reference


def shrunk(
    change: np.ndarray, information: np.ndarray, usual: np.ndarray, persons: np.ndarray
) -> np.ndarray:
    """Return as much of each item's estimated change as the sample warrants.

    Changes are shrunk under a normal prior whose variance is ``usual`` plus what the bulk of
    items shows beyond it. That excess, and a change over 2 SDs outside the prior, count only as
    far as many ``persons`` show them.
    """
    many = persons**2 / (persons**2 + MANY**2)
    variance = usual + many**2 * excess_variance(change, information, usual)
    weight = variance * information / (1 + variance * information)
    z = np.abs(change) * np.sqrt(information / (1 + variance * information))
    beyond = (1 - (2 / np.maximum(z, 2)) ** 2) * many
    return change * (weight + (1 - weight) * beyond)


def excess_variance(change: np.ndarray, information: np.ndarray, usual: np.ndarray) -> float:
    """Return how much more the bulk of items varies than noise and ``usual`` explain."""
    seen = information > 0
    if seen.sum() < SEVERAL:
        return 0.0
    noise = 1 / information[seen] + usual[seen]
    z = change[seen] / np.sqrt(noise)
    z -= np.median(z)
    inflation = float(np.mean(z[np.abs(z) <= BULK * robust_spread(z)] ** 2))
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
