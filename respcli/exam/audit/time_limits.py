"""Finding time limits, from the pile of times that a limit leaves at the top of an item's."""

import numpy as np
from scipy.special import bdtrc

from respcli.exam.conventions import NEGLIGIBLE, RARE, SEVERAL

#: Clocks stop late, so a pile may reach above its limit. Each of these factors is tried.
OVERRUNS = np.array([1.002, 1.03, 1.1])
#: Extra time and glitches leave some times further above: up to this many for each in the pile.
STRAGGLERS = 0.25
#: Without a limit, times thin out towards the top. A pile must be twice as dense as the stretch
#: below it, which is this share of the limit long.
BELOW = 0.25
#: A clock whose tick is this share of a time heaps times there with no limit at all.
LONGEST_TICK = 0.3
#: Log times lie well within half of this, so one sorted key holds the item and the time.
_APART = 2048.0


def find_limits(item: np.ndarray, log_time: np.ndarray, n_items: int) -> np.ndarray:
    """Return each item's limit in log seconds, or infinity if it shows none.

    A limit that the pooled times show holds for all items, since it may catch few on each.
    """
    if not len(item):
        return np.full(n_items, np.inf)
    ticks = np.unique(log_time)
    own = _piles(item, log_time, n_items, ticks)
    if 0 < np.isfinite(own).mean() < RARE:
        # Where piles are so rare among the items, chance may have made them.
        piled = np.isfinite(own)[item]
        own = _piles(item[piled], log_time[piled], n_items, ticks, NEGLIGIBLE * RARE)
    return np.minimum(own, _piles(item * 0, log_time, 1, ticks))


def _piles(
    group: np.ndarray,
    log_time: np.ndarray,
    n_groups: int,
    ticks: np.ndarray,
    significance: float = NEGLIGIBLE,
) -> np.ndarray:
    """Return the foot of each group's most marked pile, just under the lowest time in it."""
    key = np.sort(group * _APART + log_time)
    starts = np.flatnonzero(np.diff(key, prepend=-np.inf) > 1e-7)
    #: How many times lie under each distinct value, and under none.
    under, key = np.append(starts, len(key)), key[starts]
    group = np.rint(key / _APART).astype(np.intp)
    ends = np.cumsum(np.bincount(group))[group]
    # A pile at a group's lowest value may be only the clock's first tick.
    foot = np.flatnonzero(np.diff(group, prepend=-1) == 0)
    foot, overrun = np.tile(foot, len(OVERRUNS)), np.repeat(OVERRUNS, len(foot))
    past = np.searchsorted(key, key[foot] + np.log(overrun) + 1e-7)
    pile, above = under[past] - under[foot], under[ends[foot]] - under[past]
    possible = (pile >= SEVERAL) & (above <= STRAGGLERS * pile)
    foot, past, pile = foot[possible], past[possible], pile[possible]

    lowest = key[foot] - group[foot] * _APART - 1e-7
    # On a coarse clock each value spans one tick: the way to the nearest other time of any item.
    place, ticks = np.searchsorted(ticks, lowest), np.append(ticks, np.inf)
    tick = np.minimum(-np.expm1(ticks[place - 1] - lowest), np.expm1(ticks[place + 1] - lowest))
    width = np.maximum(np.expm1(key[past - 1] - key[foot]) + tick, OVERRUNS[0] - 1)
    stretch = np.clip(2 * tick, BELOW, 0.99)
    below = under[foot] - under[np.searchsorted(key, key[foot] + np.log1p(-stretch) - 1e-7)]
    share = width / (width + stretch)
    marked = (
        (tick < LONGEST_TICK)
        & (pile / width > 2 * below / stretch)
        & (bdtrc(pile - 1, pile + below, share) < significance)
    )
    # Times below the true limit would widen the pile and add little to it.
    excess = pile * np.log(pile / width * stretch / (below + 1)) - pile
    best_last = np.flatnonzero(marked)[np.argsort(excess[marked], kind="stable")]
    limits = np.full(n_groups, np.inf)
    limits[group[foot[best_last]]] = lowest[best_last]
    return limits
