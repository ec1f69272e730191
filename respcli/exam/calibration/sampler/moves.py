"""Moves of the population, and of many persons and items at once.

Updates of one side at a time would crawl along the directions in which persons and items can
shift together. Each move is a family of transformations with its Jacobian (Liu and Sabatti, 2000),
and is judged by the model's own densities.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from respcli.exam.calibration.sampler.likelihood import TimeSums, scores_by_cell, summed
from respcli.exam.calibration.sampler.state import Problem
from respcli.exam.calibration.sampler.steps import (
    LATTICE_POINTS,
    Local,
    Noise,
    lattice_step,
    newton_step,
    roots,
)
from respcli.exam.models.densities import (
    Parameters,
    Setting,
    ability_prior,
    log_prior,
    log_time,
    speed_prior,
    with_bank,
)
from respcli.exam.models.known import INTENSITY, INTERCEPT, PARAMETERS, SLOPE, TIME_ROWS

#: The directions of `_slid`: seven named ones, then each family's centre and its spread.
SLIDES = 7 + 2 * len(PARAMETERS)


class _Persons(NamedTuple):
    """Parameters and setting for some persons, with one further value for each."""

    state: Parameters
    setting: Setting
    value: Any

    def stand_ins(self, weights: Array) -> "_Persons":
        """Return six persons for each row of weights and group, with its means and covariances.

        Moves are linear in persons, and their densities normal, so nothing else of them matters.
        """
        state, setting, value = self
        groups = np.arange(len(setting.shares))
        member = (weights[:, None] * (setting.group == groups[:, None])).reshape(-1, len(value))
        rows = jnp.stack([jnp.ones_like(value), state.ability, state.speed, value])
        gram = (rows * rows[:, None]) @ member.T
        mean, square = jnp.split(gram[:, 1:] / jnp.maximum(gram[0, 0], 1e-30), [1])
        root = np.sqrt(3) * roots(square - mean * mean[0, :, None])[0]
        ability, speed, value = jnp.moveaxis(mean + jnp.vstack([root, -root]), 0, -1).reshape(3, -1)
        group, weight = np.tile(groups, len(weights)).repeat(6), (gram[0, 0] / 6).repeat(6)
        state = state._replace(ability=ability, speed=speed)
        return _Persons(state, setting._replace(group=group, weight=weight), value)


def _add(rows: Array, added: dict[int, Any]) -> Array:
    place = np.arange(len(rows)).reshape(-1, *[1] * (rows.ndim - 1))
    return sum((jnp.where(place == row, each, 0) for row, each in added.items()), rows)


def _slid(persons: _Persons, change: Array, coupled: Array) -> _Persons:
    """Move persons, whose ``value`` is their pace, along each direction in turn.

    The first three change no prediction: they stretch the abilities, shift them and shift the
    speeds, and the items make up for it. Then come the coupling and the spread of speed, alone
    and with the speeds following; one way mixes well on long tests, and the other on short ones.
    Last come the families. The slopes' centre leaves their SD as it is.
    """
    state, setting, pace = persons
    stretch, abler, faster, coupling, tilt, spread, fan = change[:7]
    centre, log_spread = change[7:].reshape(2, -1)
    factor, shrink, anchored = jnp.exp(stretch), jnp.exp(-stretch), setting.anchored
    faster += state.coupling * shrink * abler
    log_ability_sd = state.log_ability_sd - anchored[SLOPE] * stretch
    slope = state.items[SLOPE] * shrink
    pooled_slope = state.items[SLOPE] @ setting.pooled / jnp.maximum(setting.pooled.sum(), 1)
    rows = {INTENSITY: faster, SLOPE: slope - state.items[SLOPE], INTERCEPT: -slope * abler}
    centres = {INTENSITY: faster, SLOPE: -stretch, INTERCEPT: -pooled_slope * shrink * abler}
    offsets = jnp.stack([state.offsets[0] * factor + abler, state.offsets[1] + faster])
    state = state._replace(
        ability=state.ability * factor + abler,
        speed=state.speed + faster,
        items=_add(state.items, rows),
        offsets=setting.linked * offsets,
        centre=_add(state.centre + centre, centres),
        log_spread=_add(state.log_spread + log_spread, {SLOPE: -centre[SLOPE]}),
        coupling=state.coupling * shrink + coupled * (coupling + tilt),
        log_speed_spread=state.log_speed_spread + spread + fan,
        ability_mean=state.ability_mean - anchored[INTERCEPT] * jnp.exp(log_ability_sd) * abler,
        log_ability_sd=log_ability_sd,
        speed_mean=state.speed_mean - anchored[INTENSITY] * faster,
    )
    speed = state.speed + coupled * tilt * (state.ability - ability_prior(state, setting).mean)
    speed += jnp.expm1(fan) * (speed - speed_prior(state, setting).mean)
    return _Persons(state._replace(speed=speed), setting, pace + faster)


def slide(
    noise: Noise,
    state: Parameters,
    problem: Problem,
    information: Array,
    pace: Array,
    scales: Array,
) -> tuple[Parameters, Array, Array]:
    """Make a Gibbs draw along each direction of `_slid`; also return the pace and the scales."""
    setting, coupled = problem.setting, problem.coupled
    n, everyone = setting.weight.sum(), _Persons(state, setting, pace)
    stretched = n + setting.linked[0].sum() - coupled - setting.free[SLOPE].sum()
    # Half of the stand-ins speak for the persons, and half for their times.
    few = everyone.stand_ins(setting.weight * jnp.stack([jnp.ones_like(pace), information]))
    of_times = np.arange(len(few.value)) >= len(few.value) / 2
    counted = few.setting._replace(weight=few.setting.weight * ~of_times)

    def log_density(change: Array) -> Array:
        moved, _, pace = _slid(few, change, coupled)
        times = -(few.setting.weight * of_times) @ (moved.speed - pace) ** 2 / 2
        return log_prior(moved, counted) + times + stretched * change[0] + n * change[6]

    def along(change: Array, turn: tuple) -> tuple[Array, Array]:
        direction, scale, uniform = turn
        length, sd = lattice_step(
            Noise(uniform), lambda x: log_density(change + x * direction), scale
        )
        return change + length * direction, sd

    turns = np.eye(SLIDES), scales, noise.uniform(SLIDES, LATTICE_POINTS + 2)
    change, sds = jax.lax.scan(along, jnp.zeros(SLIDES), turns)
    state, _, pace = _slid(everyone, change, coupled)
    growth = (jnp.clip(sds, scales / 8, 1) / scales) ** (problem.manner.tuning / 3)
    return state, pace, scales * growth


def _stretched(persons: _Persons, problem: Problem, amount: Array) -> _Persons:
    """Multiply the fixed slopes or, if there are none, all slopes and their mean.

    Free intercepts follow, so that each item stays as hard for its own takers. Where an adaptive
    test sets its own scale, the scores hold fast all of an ability but the person's level, which
    is their ``value``, so the stretch applies to that alone.
    """
    state, setting, level = persons
    anchored = setting.anchored[SLOPE]
    chosen = jnp.where(anchored, setting.fixed[SLOPE], setting.free[SLOPE])
    growth = chosen * state.items[SLOPE] * jnp.expm1(amount)
    pivot = setting.free[INTERCEPT] * problem.takers_ability
    state = state._replace(
        ability=level + (state.ability - level) * jnp.exp(-amount * problem.self_scaled),
        items=_add(state.items, {SLOPE: growth, INTERCEPT: -growth * pivot}),
        log_ability_sd=state.log_ability_sd + anchored * amount,
        centre=_add(state.centre, {SLOPE: ~anchored * amount}),
    )
    return _Persons(state, setting, level)


def _placed(persons: _Persons, problem: Problem, change: Array, pivot: Array) -> _Persons:
    """Stretch the scale, shift the population on a bank's scale, tilt the speeds, and shift each
    group with the items that it took; then each group's means alone. ``-change`` undoes it.

    The tilt is for adaptive tests, where able persons being quick looks much like hard items
    being short. ``pivot`` is the mean level of each item's takers.
    """
    (stretch, abler, faster, tilt), (link, alone) = change[:4], change[4:].reshape(2, 2, -1)
    state, setting, level = _stretched(persons, problem, stretch / 2)
    takers, free = link @ setting.takers, setting.free
    rows = {
        INTENSITY: free[INTENSITY] * (takers[1] + tilt * pivot),
        INTERCEPT: -(free[INTERCEPT] * state.items[SLOPE] * takers[0]),
    }
    state = state._replace(
        ability=state.ability + link[0][setting.group],
        speed=state.speed + link[1][setting.group] + tilt * level,
        items=_add(state.items, rows),
        offsets=state.offsets + link + alone,
        coupling=state.coupling + tilt,
        ability_mean=state.ability_mean + abler,
        speed_mean=state.speed_mean + faster,
    )
    return _stretched(_Persons(with_bank(state, setting), setting, level), problem, stretch / 2)


def place(
    noise: Noise, state: Parameters, problem: Problem, by_cell: Array, summed_at: Array
) -> tuple[Parameters, Array]:
    """Make all moves of `_placed` in one Newton step; also return the acceptance.

    ``by_cell`` is from `times_by_cell`, with the intensities at ``summed_at``.
    """
    setting, item, group = problem.setting, problem.cell_item, problem.cell_group
    sums, adaptive = TimeSums(*by_cell), problem.level is not None
    n, z = summed(jnp.stack(jnp.broadcast_arrays(sums.n, sums.z)), item, len(summed_at))
    everyone = _Persons(state, setting, problem.level if adaptive else 0 * state.ability)
    pivot = z / jnp.maximum(n, 1)
    stretched = ~setting.anchored[SLOPE] * setting.free[SLOPE].sum()
    stretched -= problem.self_scaled * setting.weight.sum()

    def evaluate(point: Array) -> Local:
        there = _placed(everyone, problem, point[:, 0], pivot)
        few = there.stand_ins(setting.weight[None])
        lever = jnp.where(problem.self_scaled, there.value, there.state.ability)
        scores = scores_by_cell(problem, there.state, range(2), lever=lever if adaptive else None)

        def log_density(change: Array) -> Array:
            change, total = change[:, 0], (point + change)[:, 0]
            moved = _placed(few, problem, change, pivot).state
            (abler, _), (_, faster) = (x[4:].reshape(4, -1)[:2, group] for x in (change, total))
            slope, intercept = (moved.items - few.state.items)[SLOPE : INTERCEPT + 1, item]
            lines = jnp.stack([slope, intercept + moved.items[SLOPE, item] * abler])
            times = log_time(moved.items[TIME_ROWS, item], faster)
            squares = sums.squares(summed_at[item] - times.mean, total[3])
            likelihood = jnp.sum(scores.near(lines) + times.summed(sums.n, squares))
            return (likelihood + log_prior(moved, few.setting) + stretched * total[0])[None]

        return Local.at(jnp.zeros_like(point), log_density)

    anchored, scored = setting.anchored, problem.by_cell.score_stacks > 0
    free = [scored, anchored[INTERCEPT], anchored[INTENSITY], problem.coupled & adaptive]
    moving = jnp.hstack([*free, *setting.linked, *setting.linked])[:, None]
    change, accepted = newton_step(noise, jnp.zeros(moving.shape), evaluate, moving, problem.manner)
    return _placed(everyone, problem, change[:, 0], pivot).state, accepted
