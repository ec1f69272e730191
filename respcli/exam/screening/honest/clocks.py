"""What a clock does to times: it stops them at a limit, or counts them in coarse ticks."""

from dataclasses import replace

import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.audit.time_limits import FEWEST_IN_PILE
from respcli.exam.calibration.result import Calibration
from respcli.exam.screening.honest.items import Items
from respcli.exam.screening.honest.persons import MIN_RESPONSES
from respcli.tables.responses import present

#: The seconds in which a coarse clock may count, each a multiple of the first.
TICKS = (5, 10, 15, 20, 30, 60)
#: Times this close to a limit, in log seconds, met it.
_AT_LIMIT, _OVERRUN = 0.002, 0.1
#: A person's own limit holds at least this share of their times, and is at least this share of
#: the median item's time. A shorter heap is a way of answering.
_SHARE_AT_OWN_LIMIT, _SHORTEST_LIMIT = 0.05, 0.3


def at_limit(data: Sittings, items: Items, calibration: Calibration) -> np.ndarray:
    """Mark the times at a limit: one that the sample shows, the baseline's, or the person's own."""
    limit = np.full(data.n_items, np.inf)
    if present(calibration.items, "time_cap"):
        limit[: calibration.items.height] = calibration.items["time_cap"].log().fill_null(np.inf)
    over = data.log_time - limit[data.item]
    log_time = np.where(data.timed, data.log_time, -np.inf)
    longest = np.maximum.reduceat(log_time, data.bounds[:-1])
    at_own = data.timed & (log_time > data.spread(longest) - _AT_LIMIT)
    enough = np.maximum(_SHARE_AT_OWN_LIMIT * data.by_person(data.timed), FEWEST_IN_PILE)
    usual = np.median(items.time_intensity[items.has_times]) if items.has_times.any() else 0
    limited = (data.by_person(at_own) >= enough) & (longest > usual + np.log(_SHORTEST_LIMIT))
    at_baselines = data.timed & (over > -_AT_LIMIT) & (over < _OVERRUN)
    return data.censored | at_baselines | (at_own & data.spread(limited))


def mid_tick(data: Sittings, censored: np.ndarray) -> tuple[Sittings, np.ndarray]:
    """Move the times of a coarse clock half a tick up, and mark the persons who have one.

    A clock that rounds down makes short times look several times shorter. For one that rounds
    otherwise the move errs toward slowness, which accuses nobody.
    """
    seconds, tick = np.exp(data.log_time), np.zeros(data.n_persons)
    for each in TICKS:
        counted = data.timed & ~censored & (seconds > each - 1e-6)
        off = counted & (np.abs(seconds / each - np.round(seconds / each)) > 1e-6)
        tick[(data.by_person(counted) >= MIN_RESPONSES) & (data.by_person(off) == 0)] = each
        if not tick.any():
            return data, tick > 0
    own = data.spread(np.maximum(tick, 1))
    middle = np.log((np.floor(seconds / own + 1e-6) + 0.5) * own)
    moved = data.spread(tick > 0) & data.timed & ~censored
    return replace(data, log_time=np.where(moved, middle, data.log_time)), tick > 0
