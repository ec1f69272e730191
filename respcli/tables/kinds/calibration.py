"""A calibration's items and persons."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from respcli.tables.contents import Table
from respcli.tables.kinds.kind import NUMBER, TEXT, WHOLE, YES_NO, Column, Kind, columns
from respcli.tables.kinds.tolerance import (
    R_HAT,
    RUN_LENGTH,
    SD_ERROR,
    Matched,
    as_z,
    equal,
    estimate,
    further,
    mostly,
    within,
)

#: The most categories above 0 that an item may have.
MOST_STEPS = 12


@dataclass(frozen=True)
class Population:
    """Ability and speed among the candidates; None for what the data could not show."""

    ability_mean: float | None
    ability_sd: float | None
    speed_mean: float | None
    speed_sd: float | None
    correlation: float | None


@dataclass(frozen=True)
class Group:
    """A group's means with their 95% intervals, and how well items link it to the largest group."""

    name: str
    n_persons: int
    link: Literal["sound", "weak", "none"]
    ability_mean: float | None
    ability_lower: float | None
    ability_upper: float | None
    speed_mean: float | None
    speed_lower: float | None
    speed_upper: float | None


@dataclass(frozen=True)
class Sampling:
    """How the sampler ran, with the worst diagnostics of all values and of the population's."""

    chains: int
    draws: int
    thinning: int
    r_hat: float
    ess_bulk: float
    population_r_hat: float
    population_ess_bulk: float
    sampler: str = "gibbs"
    ess_tail: float | None = None
    #: The share of proposals accepted, by kind of update.
    acceptance: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Dimensions:
    """The strength of a second dimension of the scores over that of ability, and the verdict."""

    second_over_first: float
    far_from_one: bool


@dataclass(frozen=True)
class BankCheck:
    """For each parameter that could be checked, the data's scale over the bank's."""

    data_over_bank: dict[str, float]


@dataclass(frozen=True)
class CalibrationFacts:
    """The model and its fit. ``baseline`` is what screening learnt, for it alone to read."""

    model: str
    correct_at: float | None
    min_responses: int
    n_persons: int
    population: Population
    sampling: Sampling
    bank: BankCheck | None
    partial_share: float | None = None
    duplicate_records: int = 0
    #: The largest first; empty if all candidates are one population.
    groups: list[Group] = field(default_factory=list)
    dimensions: Dimensions | None = None
    baseline: dict[str, Any] | None = None


def _estimates(names: str, optional: bool = False) -> dict[str, Column]:
    """Declare posterior means, each followed by its SD."""
    declared: dict[str, Column] = {}
    for name in names.split():
        declared |= columns(name, NUMBER, estimate(f"{name}_sd"), optional=optional)
        declared |= columns(
            f"{name}_sd", NUMBER, estimate(f"{name}_sd", SD_ERROR), optional=optional
        )
    return declared


def _population(values: Matched) -> np.ndarray:
    """Allow 1 / sqrt(persons), about the largest posterior SD among these values."""
    return further(values, max(values.tables[0].info.get("n_persons", 1), 1) ** -0.5)


def _difficulty(values: Matched) -> np.ndarray:
    """Judge a difficulty by the intercept that it implies: a ratio to a slope near 0 is wild."""
    if not values.has("discrimination"):
        return equal(values)
    slopes = values.column("discrimination")
    implied = Matched(values.a * slopes.a, values.b * slopes.b, values.tables, values.rows)
    return estimate("intercept_sd")(implied)


def _with_partial_share(table: Table) -> Table:
    """Without --correct-at, which its steps would show, format 1 took no partial score."""
    options = table.steps[-1].get("options", {}) if table.steps else {}
    if table.info.get("correct_at") != 1 or "correct_at" in options:
        return table
    return replace(table, info={"partial_share": 0.0} | table.info)


def _loadings(values: Matched) -> np.ndarray:
    """A component's sign is arbitrary."""
    return further(values.mapped(pl.Series.abs), 0.05)


#: What screening learns of the baseline. It inherits the error of the item values.
_BASELINE_COLUMNS = (
    columns("baseline_timed honest_n", NUMBER, within(3, share=0.05))
    | columns("baseline_fast baseline_fast_correct", pl.List(NUMBER), within(3, share=0.1))
    | columns("honest_quickness", NUMBER, within(3, share=0.1))
    | columns("honest_offset_*", NUMBER, within(0.06))
    | columns("honest_sd_*", NUMBER, within(share=0.1))
    | columns("honest_skew_*", NUMBER, within(0.2))
    | columns("honest_stray_*", NUMBER, within(0.002, share=0.5))
    | columns("loading_*", NUMBER, _loadings)
    | columns("pattern_*", NUMBER, within(0.25))
    | columns("wrong_answers", pl.List(TEXT), mostly(0.01))
    | columns("wrong_counts", pl.List(WHOLE), mostly(0.01, within(2, share=0.05)))
    | columns("wrong_abilities", pl.List(NUMBER), mostly(0.01, within(0.5, share=0.1)))
)
_BASELINE_FACTS = {
    "baseline.set_aside": within(2, share=0.6),
    "baseline.scale_weight": within(share=1.0),
    "baseline.reference.slope*": within(0.02),
    "baseline.reference.centre*": within(0.02),
    "baseline.reference.spread*": within(0.02),
    "baseline.reference.stretch*": within(0.15),
    "baseline.reference.persons": within(3, share=0.1),
    "baseline.*.quantiles": within(0.3, share=0.1),
    "baseline.*.mean_excess": within(share=0.2),
    "baseline.paper": within(0.005, share=0.5),
    "baseline.patterns.*": within(0.05),
}

CALIBRATION = Kind(
    "calibration",
    columns("item", TEXT)
    | columns("n", WHOLE)
    | _estimates("time_intensity time_discrimination discrimination intercept")
    | columns("difficulty", NUMBER, _difficulty)
    | _estimates("guessing", optional=True)
    | _estimates(" ".join(f"step_{k}" for k in range(1, MOST_STEPS + 1)), optional=True)
    | columns("cut_*", NUMBER)
    | columns("r_hat", NUMBER, R_HAT)
    | columns("ess_bulk", NUMBER, RUN_LENGTH)
    | columns("lognormal_p fit_p", NUMBER, as_z(0.5))
    | columns("time_cap share_at_cap", NUMBER)
    | columns("judged", YES_NO)
    | columns("n_times", WHOLE)
    | columns("duplicate_of", TEXT, optional=True)
    | _BASELINE_COLUMNS,
    keys=("item",),
    needed=("item", "time_intensity", "time_discrimination"),
    subject="exam",
    facts=CalibrationFacts,
    migrations={1: _with_partial_share},
    fact_rules={
        "population.*": _population,
        "sampling.*r_hat": R_HAT,
        "groups.ability_*": within(0.1),
        "groups.speed_*": within(0.03),
        "sampling.*ess_*": RUN_LENGTH,
        "sampling.draws": RUN_LENGTH,
        "sampling.thinning": RUN_LENGTH,
        "sampling.acceptance.*": within(0.2),
        "dimensions.second_over_first": within(0.05, share=0.2),
        "bank.*": within(share=0.1),
    }
    | _BASELINE_FACTS,
)
CALIBRATION_PERSONS = Kind(
    "calibration_persons",
    columns("person", TEXT)
    | columns("assessment group", TEXT, optional=True)
    | columns("n_items", WHOLE)
    | _estimates("ability speed"),
    keys=("person", "assessment"),
    needed=("person", "ability", "ability_sd", "speed", "speed_sd"),
)
