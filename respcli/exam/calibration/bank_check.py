"""Is a bank in the metric of the data? If not, holding it fixed bends everything else.

A short run with the bank's values set free says where the data would put them. The run must be
a full one: on an adaptive test, abilities follow a squeezed bank so closely that residuals under
that bank look almost right.
"""

import logging

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.sampler.chains import GibbsChains
from respcli.exam.calibration.sampler.start import RoughFit
from respcli.exam.models.known import (
    INTENSITY,
    INTERCEPT,
    PARAMETERS,
    SLOPE,
    TIME_DISCRIMINATION,
    Known,
)
from respcli.wording import count, listing

log = logging.getLogger(__name__)

FEWEST_RESPONSES, FEWEST_ITEMS = 50, 4
#: A bank is refused when it is off by more than these factors, and by more than chance.
SPREAD_FACTOR, DISCRIMINATION_FACTOR, TIME_FACTOR = 1.25, 1.5, 7.0
STANDARD_ERRORS = 4.0
#: An item is named when it alone is this far out, in logits or log seconds, beyond chance.
DRIFT = {INTERCEPT: 0.5, INTENSITY: 0.25}
_REMEDIES = {
    INTERCEPT: "Give them in logits, with logit = discrimination × (ability - difficulty): "
    "for a bank in the normal-ogive metric, multiply discriminations and intercepts, or Rasch "
    "difficulties, by 1.7.",
    INTENSITY: "Give them as natural logs of seconds.",
    TIME_DISCRIMINATION: "Give them as 1 / SD of log time, not as an SD, variance or precision.",
}


def check_bank(
    data: Sittings, items: pl.Series, known: Known, rough: RoughFit, seed: int
) -> dict[str, float]:
    """Refuse a bank in the wrong metric, and name single items that the data contradict.

    Returns, for each parameter that could be checked, the data's scale over the bank's.
    """
    bank, checkable = known.given, known.fixed & (known.responses >= FEWEST_RESPONSES)
    rows = [row for row in _REMEDIES if checkable[row].sum() >= FEWEST_ITEMS]
    if not rows:
        return {}
    # Slopes stay fixed: a factor on all of them only changes the SD of ability.
    freed, rng = known.without(*_REMEDIES), np.random.default_rng(seed)
    chains = GibbsChains(data, freed, rough, lambda _: [], rng, count=2)
    chains.run_to(100)
    ratios = {}
    for row in rows:
        chosen = checkable[row]
        draws = chains.draws["items"][:, :, row, chosen].reshape(-1, chosen.sum()).astype(float)
        given = bank[row, chosen]
        ratio: float | None
        if row == TIME_DISCRIMINATION:
            ratio = _level(np.log(draws / given), DISCRIMINATION_FACTOR, row)
        else:
            if row == INTENSITY:
                _level(draws - given, TIME_FACTOR, row)
            # Each set of linked groups has its own place, which moves an intercept by its slope.
            of_group = freed.references()[int(row == INTENSITY)]
            part = of_group[known.groups.takers.argmax(axis=0)][chosen, None]
            location = (part == np.unique(part)) * (
                bank[SLOPE, chosen, None] if row == INTERCEPT else 1
            )
            ratio = _spread(draws, given, location, items.filter(chosen), row)
        if ratio is not None:
            ratios[PARAMETERS[row]] = ratio
    return ratios


def _level(log_ratios: np.ndarray, allowed: float, row: int) -> float:
    """Return the typical factor between the data's values and the bank's."""
    each = log_ratios.mean(axis=0)
    level, error = np.median(each), each.std(ddof=1) / np.sqrt(len(each))
    if abs(level) > max(np.log(allowed), STANDARD_ERRORS * error):
        what = "times" if row == INTENSITY else "values"
        _refuse(row, f"the responses' {what} are {np.exp(level):.3g} times those of the bank")
    return float(np.exp(level))


def _spread(
    draws: np.ndarray, given: np.ndarray, location: np.ndarray, items: pl.Series, row: int
) -> float | None:
    """Return the slope of the data's values on the bank's, by weighted least squares."""
    sd = draws.std(axis=0)
    # Items drift a little however many answer them, so none may outweigh the rest.
    weight = 1 / np.hypot(sd, np.median(sd))
    design = np.column_stack([given, location]) * weight[:, None]
    if np.linalg.matrix_rank(design) < design.shape[1] or len(given) <= design.shape[1]:
        return None
    solve = np.linalg.pinv(design)
    slopes, mean = (draws * weight) @ solve[0], draws.mean(axis=0) * weight
    residual = mean - design @ (solve @ mean)
    scatter = residual @ residual / (len(given) - len(solve)) * (solve[0] @ solve[0])
    slope, error = float(slopes.mean()), np.sqrt(slopes.var() + scatter)
    near = 1 / SPREAD_FACTOR < slope < SPREAD_FACTOR
    if not near and abs(slope - 1) > STANDARD_ERRORS * error:
        _refuse(row, f"the responses' values rise by {slope:.2f} for each 1 in the bank")
    far = np.abs(residual / weight) > DRIFT[row] + STANDARD_ERRORS * sd
    if far.any():
        log.warning(
            "the responses contradict the bank's %s for %s: %s.",
            _name(row),
            count(int(far.sum()), "item"),
            listing(items.filter(far)),
        )
    return slope


def _name(row: int) -> str:
    return "difficulty or intercept" if row == INTERCEPT else PARAMETERS[row]


def _refuse(row: int, finding: str) -> None:
    raise InputError(
        f"the bank's {_name(row)} does not fit the data: {finding}. {_REMEDIES[row]} "
        "Or leave that column out, to estimate it."
    )
