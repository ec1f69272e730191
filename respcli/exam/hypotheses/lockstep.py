"""Pairs of persons who answer the same items at the same moments.

A room that starts together drifts apart, because each answer follows the person's own last one
after a gap of their own. So every coincidence is weighed by its chance given that last stamp.
"""

import numpy as np
import polars as pl

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import NOTABLE, SEVERAL
from respcli.exam.hypotheses.accounts import mean_ratio
from respcli.exam.hypotheses.shared_answers import blocks

#: "The same moment" is within one of these many seconds, on one of these shares of the items.
WIDTHS, SHARES = (4.0, 10.0, 25.0), (0.5, 0.9)
#: Longer than any gap that matters, in seconds, so one sorted key holds the item and the gap.
_APART = 1e5


def in_step(
    data: Sittings, stamps: np.ndarray, use: np.ndarray, identity: np.ndarray
) -> pl.DataFrame:
    """Return pairs with ``n_together`` items answered at one moment, and a ``moments_ratio``."""
    first, second = _neighbours(data, stamps, use)
    apart = identity[first] != identity[second]
    first, second = first[apart], second[apart]

    order = np.lexsort((stamps, data.person))
    previous = np.empty(len(stamps))
    previous[order] = np.append(np.nan, stamps[order][:-1])
    previous[order[data.bounds[:-1]]] = np.nan
    gap = np.minimum(stamps - previous, _APART / 2)
    stamped, use = use, use & ~np.isnan(gap)
    key = np.sort((data.item * _APART + gap)[use])
    takers = np.maximum(data.by_item(use), 1)

    def chance(mine: np.ndarray, theirs: np.ndarray, width: float) -> np.ndarray:
        """Return the share of gaps that would have put my answer within ``width`` of theirs."""
        wanted, item = stamps[theirs] - previous[mine], data.item[mine]
        low, high = (
            item * _APART + np.clip(wanted + side, -1, _APART / 2) for side in (-width, width)
        )
        count = np.searchsorted(key, high, "right") - np.searchsorted(key, low)
        return np.maximum(count / takers[item], NOTABLE)

    def weigh(first: np.ndarray, second: np.ndarray) -> pl.DataFrame:
        mine, theirs, pair = data.in_common(stamped, first, second)
        # A person's first answer follows no other, so it is counted but not weighed.
        weighed = use[mine] & use[theirs]
        distance = np.abs(stamps[mine] - stamps[theirs])
        together = np.bincount(pair[distance <= WIDTHS[-1]], None, len(first))
        mine, theirs, pair, distance = (each[weighed] for each in (mine, theirs, pair, distance))
        ratios = []
        for width in WIDTHS:
            near, inverse = distance <= width, np.zeros(len(pair))
            a, b = mine[near], theirs[near]
            inverse[near] = 1 / np.maximum(chance(a, b, width), chance(b, a, width))
            ratios += [np.bincount(pair, np.log1p(s * (inverse - 1)), len(first)) for s in SHARES]
        columns = {"n_together": together, "moments_ratio": mean_ratio(ratios)}
        return pl.DataFrame({"first": first, "second": second, **columns})

    return pl.concat(weigh(first[block], second[block]) for block in blocks(len(first)))


def _neighbours(
    data: Sittings, stamps: np.ndarray, use: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs who are among each other's nearest in time on several items."""
    order = np.flatnonzero(use)
    order = order[np.lexsort((stamps[order], data.item[order]))]
    item, person, stamp = data.item[order], data.person[order], stamps[order]
    codes = []
    for lag in range(1, SEVERAL + 1):
        near = (item[lag:] == item[:-lag]) & (stamp[lag:] - stamp[:-lag] <= WIDTHS[-1])
        one, other = person[lag:][near], person[:-lag][near]
        codes.append(np.minimum(one, other) * data.n_persons + np.maximum(one, other))
    pairs, counts = np.unique(np.concatenate(codes), return_counts=True)
    first, second = np.divmod(pairs, data.n_persons)
    shortest = np.minimum(data.lengths[first], data.lengths[second])
    often = counts >= np.maximum(SEVERAL, SHARES[0] / 2 * shortest)
    return first[often], second[often]
