"""The problem as the sampler sees it. `respcli.exam.models.joint` has the model."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.sampler.layout import Layout, arrange, arrange_limits
from respcli.exam.calibration.sampler.steps import Manner
from respcli.exam.models import priors
from respcli.exam.models.item_model import ItemModel
from respcli.exam.models.joint import Parameters, bank_of, families, log_intercept_prior
from respcli.exam.models.known import INTERCEPT, SCORE_ROWS, SHAPE_ROWS, SLOPE, Known
from respcli.sampling.arrays import power_of_two

FEWEST_PERSONS, FEWEST_ITEMS, FEWEST_CENSORED = 2048, 256, 4096
#: Overrelaxation on a fixed form, and where the takers of an item are all alike in ability.
#: It hurries the slow drifts of an adaptive test, and elsewhere only slows the spreads' mixing.
MILDEST, STRONGEST = -0.4, -0.7
#: With this many scores each, free items set their own scale and need no move to stretch it.
SELF_SCALING = 200
#: With fewer scores than this, even a slope and an intercept alone are far from normal.
FEW_SCORES = 20
#: Added to an intercept's curvature in proposals, since its prior has none at the centre.
INTERCEPT_CURVATURE = 0.07


class Censored(NamedTuple):
    """The responses that reached a time limit. Padding has a ``weight`` of 0."""

    person: jax.Array
    item: jax.Array
    limit: jax.Array
    weight: jax.Array
    by_item: Layout
    #: For each item, whether many of its times reach a limit; and that limit if most do, or NaN.
    limited: jax.Array
    usual_limit: jax.Array


class Stragglers(NamedTuple):
    """The items that mix slowest, which get further trajectories in each sweep."""

    chosen: jax.Array
    rounds: jax.Array
    #: An order of the blocks, and how many of them from the first hold all these items' scores.
    order: jax.Array
    blocks: jax.Array


@jax.tree_util.register_static
@dataclass(frozen=True)
class Scores:
    """What the compiled program is made for."""

    model: ItemModel
    shape_priors: tuple[priors.Normal, ...]
    #: Whether items move along trajectories: for shape values, or where most have few scores.
    shaped: bool
    #: Whether the population is moved against the items, which costs a pass over the scores.
    rescaled: bool


class Problem(NamedTuple):
    """The data, padded, so that one compiled program serves many sizes and any bank."""

    scores: Scores
    by_person: Layout
    by_item: Layout
    censored: Censored | None
    #: False for padding.
    is_person: jax.Array
    top: jax.Array
    #: Item values to hold fixed, on the bank's scale, and 0 elsewhere.
    bank: jax.Array
    #: Which item values are given and which are sampled; padding is neither.
    fixed: jax.Array
    free: jax.Array
    #: Whether any value of each row is given, so that the bank sets that part of the scale.
    anchored: jax.Array
    #: Speed is coupled to ability only where there are both scores and times.
    timed: jax.Array
    coupled: jax.Array
    #: About the mean ability of those who took each item. An error costs only speed.
    takers_ability: jax.Array
    #: On an adaptive test that sets its own scale, the ability that each person's items suggest.
    level: jax.Array | None
    manner: Manner
    #: For `shape_updates`: which items move in the model's straightened coordinates, and the
    #: scales of their trajectories.
    straightened: jax.Array
    root: jax.Array
    stragglers: Stragglers


def pose(data: Sittings, known: Known, selectivity: float) -> Problem:
    """Arrange the problem; ``selectivity`` is the share of ability's variance between items."""
    padding = power_of_two(data.n_items, FEWEST_ITEMS) - data.n_items
    bank, fixed, free = (
        np.pad(rows, ((0, 0), (0, padding))) for rows in (bank_of(known), known.fixed, known.free)
    )
    adaptive, persons = selectivity > 0.5, power_of_two(data.n_persons, FEWEST_PERSONS)
    weak = np.median(known.responses[SLOPE]) < SELF_SCALING or adaptive
    arrays = {
        "censored": _censored(data, padding),
        "is_person": np.arange(persons) < data.n_persons,
        "top": np.pad(known.top, (0, padding), constant_values=1),
        "bank": bank,
        "fixed": fixed,
        "free": free,
        "anchored": known.anchored,
        "timed": known.timed,
        "coupled": known.timed and known.scored,
        "takers_ability": np.zeros(bank.shape[1]),
        "level": np.zeros(persons) if adaptive and not known.anchored[INTERCEPT] else None,
        "straightened": free[INTERCEPT] & ~fixed[SHAPE_ROWS].any(axis=0),
        "root": np.zeros((len(free[SCORE_ROWS]), *free[SCORE_ROWS].shape)),
        "manner": Manner(np.float32(MILDEST + (STRONGEST - MILDEST) * selectivity), np.False_),
    }
    thin = known.free[INTERCEPT] & (known.responses[INTERCEPT] < FEW_SCORES)
    shaped = bool(free[SHAPE_ROWS].any() or thin.mean() > 0.5)
    rescaled = known.scored and bool(known.anchored[SLOPE] or weak)
    scores = Scores(known.model, tuple(known.shape_priors.values()), shaped, rescaled)
    by_person, by_item = arrange(data)
    none = np.zeros(bank.shape[1], bool), np.int32(0), by_item.order, np.int32(0)
    arrays["stragglers"] = Stragglers(*jax.device_put(none))
    return Problem(scores, by_person, by_item, **jax.device_put(arrays))


def _censored(data: Sittings, padding: int) -> Censored | None:
    rows = np.flatnonzero(data.censored)
    if not len(rows):
        return None
    columns = data.person[rows], data.item[rows], data.caps[data.item[rows]]
    weight = np.arange(power_of_two(len(rows), FEWEST_CENSORED)) < len(rows)
    person, item, limit = (np.resize(each, len(weight)) for each in columns)
    arrays = person.astype(np.int32), item.astype(np.int32), limit, weight
    share = np.pad(
        data.by_item(data.censored) / np.maximum(data.by_item(data.timed), 1), (0, padding)
    )
    usual = np.where(share > 0.5, np.pad(data.caps, (0, padding)), np.nan)
    return Censored(*jax.device_put([*arrays, arrange_limits(*columns), share > 0.1, usual]))


def log_normal(value: jax.Array, prior: priors.Normal) -> jax.Array:
    """Return a normal log density, up to a constant."""
    return -(((value - prior.mean) / prior.sd) ** 2) / 2


def normal_prior(value: Any, prior: priors.Normal) -> tuple[Any, Any, Any]:
    """Return the log density, its derivative and its curvature."""
    curvature = prior.sd**-2 + 0 * value
    return log_normal(value, prior), (prior.mean - value) * curvature, curvature


def intercept_prior(value: Any) -> tuple[Any, Any, Any]:
    """As :func:`normal_prior`, for an intercept."""
    curvature = 12 * value**2 / priors.INTERCEPT_REACH**4
    return log_intercept_prior(value), -curvature * value / 3, curvature + INTERCEPT_CURVATURE


def score_priors(xp: ModuleType, problem: Problem, state: Parameters, values: Any) -> list[tuple]:
    """Return the three parts of :func:`normal_prior`, each with a row for each of ``values``."""
    of_slopes = priors.Normal(*(each[0] for each in families(state.centre, state.log_spread, xp)))
    rows = [normal_prior(values[0], of_slopes), intercept_prior(values[1])]
    rows += map(normal_prior, values[2:], problem.scores.shape_priors)
    return list(zip(*rows, strict=True))
