"""Turning scores, which are shares of an item's credit, into ordered categories.

An item's *cuts* are the lowest scores of its categories 1, 2, and so on. Arrays of them have a
row for each item, with infinity beyond its top category.
"""

import logging

import numpy as np

from respcli.errors import InputError
from respcli.tables.responses import MAX_PARTIAL_SHARE
from respcli.wording import count

log = logging.getLogger(__name__)

#: An item with more distinct scores than this has them grouped into BANDS categories.
MOST_CATEGORIES, BANDS = 7, 5
#: Shares are quotients of points, often rounded, so scores this close are one score.
ROUNDING = 0.005
_SLACK = 1e-9


def categorise(score: np.ndarray, item: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Return how many of its item's cuts each score reaches; an unknown (NaN) one reaches none."""
    category = np.zeros(len(score), np.int8)
    for cut in cuts.T:
        category += score >= cut[item] - _SLACK
    return category


def top_category(cuts: np.ndarray) -> np.ndarray:
    return np.isfinite(cuts).sum(axis=1)


def one_cut(n_items: int, correct_at: float | None) -> np.ndarray:
    """Return the cuts of items that are right from ``correct_at``, or else at full credit."""
    if correct_at is not None and not 0 < correct_at <= 1:
        raise InputError(f"--correct-at {correct_at:g} must be above 0 and at most 1.")
    return np.full((n_items, 1), correct_at or 1.0)


def even_cuts(top: int) -> np.ndarray:
    """Give no credit and full credit a category each, and share the rest in equal bands."""
    return np.append(ROUNDING + np.arange(top - 1) / max(top - 1, 1), 1.0)


def distinct_scores(scores: np.ndarray) -> np.ndarray:
    """Return the different scores, without those that are within ROUNDING of one that is kept."""
    ordered, kept, place = np.unique(scores), [], 0
    while place < len(ordered):
        kept.append(ordered[place])
        place = int(np.searchsorted(ordered, ordered[place] + ROUNDING, "right"))
    return np.array(kept)


def cuts_for(scores: np.ndarray, top: int | None = None) -> np.ndarray:
    """Return one item's cuts: a category for each distinct score, if those are few.

    ``top`` is the number of cuts, where a bank has settled that.
    """
    distinct = distinct_scores(scores)
    # A bank's categories are those seen only if these run all the way from no credit to full.
    if top is not None and not (1 < top == len(distinct) - 1 and np.ptp(scores) > 1 - ROUNDING):
        return even_cuts(top)
    if len(distinct) < 2:
        return even_cuts(1)
    if top is not None or len(distinct) <= MOST_CATEGORIES:
        return np.append((distinct[:-2] + distinct[1:-1]) / 2, distinct[-1])
    cuts = even_cuts(BANDS - 1)
    used = np.unique(np.searchsorted(cuts - _SLACK, scores))
    return cuts[used[1:] - 1] if len(used) > 1 else even_cuts(1)


def stacked(cuts: list[np.ndarray]) -> np.ndarray:
    """Return the items' cuts as one array."""
    table = np.full((len(cuts), max(map(len, cuts))), np.inf)
    for row, own in zip(table, cuts, strict=True):
        row[: len(own)] = own
    return table


def is_partial(score: np.ndarray) -> np.ndarray:
    return (score > 0) & (score < 1 - _SLACK)


def count_as_wrong(partial: int, scores: int, remedy: str, usual_share: float = 0.0) -> None:
    """Say that partial scores count as wrong, or refuse if they are too many to pass over."""
    if partial > (MAX_PARTIAL_SHARE + usual_share) * scores:
        raise InputError(f"{partial / scores:.0%} of scores are partial credit. {remedy}")
    if partial:
        log.warning(
            "%s counted as wrong; see --correct-at of `calibrate-rt`.",
            count(partial, "partial score"),
        )
