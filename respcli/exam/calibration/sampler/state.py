"""The problem as the sampler sees it. `respcli.exam.models.densities` has the model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.sampler.layout import Layout, arrange
from respcli.exam.calibration.sampler.steps import Manner
from respcli.exam.models.densities import Setting, padded
from respcli.exam.models.item_model import ItemModel
from respcli.exam.models.known import (
    FEW_SCORES,
    INTENSITY,
    INTERCEPT,
    SCORE_ROWS,
    SHAPE_ROWS,
    SLOPE,
    Known,
)
from respcli.sampling.arrays import power_of_two

#: The least lengths of arrays: of persons or of censored responses, and of items.
FEWEST_PERSONS, FEWEST_ITEMS = 2048, 256
#: Overrelaxation on a fixed form, and where the takers of an item are all alike in ability.
#: It hurries the slow drifts of an adaptive test, and elsewhere only slows the tails' mixing.
MILDEST, STRONGEST = -0.15, -0.7


class Censored(NamedTuple):
    """The responses that reached a time limit. Padding has a ``weight`` of 0."""

    person: Any
    item: Any
    cell: Any
    limit: Any
    weight: Any
    #: For each item, whether many of its times reach a limit; whether most do; and then that limit.
    limited: Any
    usual: Any
    usual_limit: Any


class Stragglers(NamedTuple):
    """The items that mix slowest, which get further trajectories in each sweep."""

    chosen: Any
    rounds: Any
    #: An order of the stacks, and how many of them from the first hold all these items' scores.
    order: Any
    stacks: Any


@jax.tree_util.register_static
@dataclass(frozen=True)
class Program:
    """What the compiled code is made for."""

    model: ItemModel
    #: Whether items have shape values to sample, and so move along trajectories.
    shaped: bool
    #: Whether the population is moved against the items, which costs two passes over the scores.
    placed: bool


class Problem(NamedTuple):
    """The data, padded, so that one compiled program serves many sizes and any bank or prior."""

    program: Program
    setting: Setting
    by_person: Layout
    #: A cell holds one group's responses to one item.
    by_cell: Layout
    cell_item: Array
    cell_group: Array
    censored: Censored | None
    top: Array
    #: Speed is coupled to ability only where there are both scores and times.
    coupled: Array
    self_scaled: Array
    #: About the mean ability of those who took each item. An error costs only speed.
    takers_ability: Array
    #: On an adaptive test, the ability that each person's items suggest.
    level: Array | None
    manner: Manner
    #: For `shape_updates`: which items move in the model's straightened coordinates, and the
    #: scales of their trajectories.
    straightened: Array
    root: Array
    stragglers: Stragglers


def pose(data: Sittings, known: Known) -> Problem:
    """Arrange the problem."""
    groups, persons = known.groups, power_of_two(data.n_persons, FEWEST_PERSONS)
    items = power_of_two(data.n_items, FEWEST_ITEMS)
    count = power_of_two(len(groups.names), 4 if len(groups.names) > 1 else 1)
    setting, taken = Setting.of(known, (persons, items, count)), groups.takers.T > 0
    cells, free = power_of_two(int(taken.sum()), items), setting.free
    cell = (np.cumsum(taken) - 1)[data.item * len(groups.names) + data.spread(groups.of)]
    # With more scores than this, free items set their own scale and need no move to stretch it.
    loose = known.adaptive or 0 < np.median(known.responses[SLOPE]) < 2 * FEW_SCORES
    placed = bool(loose or known.anchored[[SLOPE, INTENSITY]].any() or known.linked.any())
    program = Program(known.model, bool(free[SHAPE_ROWS].any()), placed)
    by_cell = arrange(data, cell, data.person, 1 if program.shaped else 64)
    overrelaxation = np.float32(MILDEST + (STRONGEST - MILDEST) * known.selectivity)
    arrays = {
        "setting": jax.tree.map(np.asarray, setting),
        "cell_item": padded(np.nonzero(taken)[0], cells),
        "cell_group": padded(np.nonzero(taken)[1], cells),
        "censored": _censored(data, cell, setting) if data.censored.any() else None,
        "top": padded(known.top, items).clip(1),
        "coupled": known.timed and known.scored,
        "self_scaled": known.self_scaled,
        "takers_ability": np.zeros(items),
        "level": np.zeros(persons) if known.adaptive else None,
        "manner": Manner(overrelaxation, np.False_, np.False_),
        "straightened": free[INTERCEPT] & ~setting.fixed[SHAPE_ROWS].any(axis=0),
        "root": np.zeros((len(free[SCORE_ROWS]), *free[SCORE_ROWS].shape)),
        "stragglers": Stragglers(free[0] & False, np.int32(0), by_cell.order, np.int32(0)),
    }
    by_person = arrange(data, data.person, data.item)
    return Problem(program, by_person=by_person, by_cell=by_cell, **jax.device_put(arrays))


def _censored(data: Sittings, cell: np.ndarray, setting: Setting) -> tuple:
    rows, free = np.flatnonzero(data.censored), setting.free
    weight = np.arange(power_of_two(len(rows), FEWEST_PERSONS)) < len(rows)
    rows = np.resize(rows, len(weight))
    share = padded(data.by_item(data.censored) / data.by_item(data.timed).clip(1), free.shape[1])
    usual, item = (share > 0.5) & free[0] & free[1], data.item[rows]
    of_items = share > 0.1, 1 * usual, np.where(usual, padded(data.caps, len(usual)), 0)
    return Censored(data.person[rows], item, cell[rows], data.caps[item], weight, *of_items)
