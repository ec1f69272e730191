"""The mixed models' summaries and effects, and any sampler's draws."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl

from respcli.tables.contents import Table
from respcli.tables.kinds.kind import NUMBER, TEXT, WHOLE, Kind, columns
from respcli.tables.kinds.tolerance import (
    QUANTILE_ERROR,
    R_HAT,
    RUN_LENGTH,
    SD_ERROR,
    Matched,
    Rule,
    estimate,
    further,
    same_words,
    within,
)

_BATCHES = 30
#: Above this Pareto k, importance sampling cannot stand in for a refit (Vehtari et al., 2017).
MOST_PARETO_K = 0.7


@dataclass(frozen=True)
class PredictiveCheck:
    """A statistic of the data, 95% of its replicates, and the share of them above it."""

    statistic: str
    observed: float
    lower: float
    upper: float
    p: float


@dataclass(frozen=True)
class ScoreCategory:
    """The scores that count as one of the ordered categories, and their share of the rows."""

    lowest: float
    highest: float
    mean: float
    share: float


@dataclass(frozen=True)
class TimeSlope:
    """The change in log odds for one unit of log time at a cognitive level, with 95% interval."""

    level: str
    mean: float
    lower: float
    upper: float


@dataclass(frozen=True)
class FitFacts:
    """What was fitted, to how much, and how the sampler ran."""

    model: Literal["time", "score"]
    formula: str
    paper: bool
    rows: int
    rows_left_out: int
    persons: int
    persons_left_out: int
    log_time_centre: float | None
    references: dict[str, str]
    linear: list[str]
    notes: list[str]
    imputations: int
    chains: int
    draws: int
    transitions: int
    divergences: int
    checks: list[PredictiveCheck]
    sampler: Literal["auto", "nuts"] = "auto"
    #: The mean acceptance probability of the chain that accepted least.
    acceptance: float | None = None
    #: Scores are cut at ``correct_at``, or else fall in ordered ``categories``, the lowest first.
    correct_at: float | None = None
    categories: list[ScoreCategory] | None = None
    time_slopes: list[TimeSlope] = field(default_factory=list)
    #: Each parameter's prior in its own units; releases before 0.3.0 did not record them.
    priors: dict[str, str] = field(default_factory=dict)
    #: What any predictions are of: chance, score, seconds, or else the formula's outcome.
    predicted: str | None = None
    #: A digest of the rows and outcomes that were cross-validated.
    outcomes: str | None = None
    #: Of the further fits that `run quiz` makes.
    variant: str | None = None
    about: str | None = None
    variant_notes: list[str] = field(default_factory=list)


_FACT_RULES: dict[str, Rule] = {
    "draws": RUN_LENGTH,
    "transitions": RUN_LENGTH,
    "divergences": within(30, share=4.0),
    "acceptance": within(0.4),
    "time_slopes.*": within(0.2, share=0.25),
    # These follow the imputed times, and the checks use one copy and 200 replicates.
    "log_time_centre": within(0.05),
    "checks.p": within(0.5),
    "checks.*": within(0.15, share=0.25),
    "priors.*": same_words,
    "notes": same_words,
    "variant_notes": same_words,
}
_SUMMARIES = (
    columns("mean", NUMBER, estimate("sd"))
    | columns("sd", NUMBER, estimate("sd", SD_ERROR))
    | columns("lower upper", NUMBER, estimate("sd", QUANTILE_ERROR))
)

TIME_FIT = Kind(
    "time_fit",
    columns("term", TEXT)
    | _SUMMARIES
    | columns("r_hat", NUMBER, R_HAT)
    | columns("ess_bulk ess_tail", NUMBER, RUN_LENGTH),
    keys=("term",),
    needed=("term", "mean", "lower", "upper"),
    subject="quiz",
    facts=FitFacts,
    fact_rules=_FACT_RULES,
)
SCORE_FIT = replace(
    TIME_FIT,
    name="score_fit",
    columns={**TIME_FIT.columns}
    | columns("odds_ratio", NUMBER, estimate("sd", log=True))
    | columns(
        "odds_ratio_lower odds_ratio_upper", NUMBER, estimate("sd", QUANTILE_ERROR, log=True)
    ),
    needed=(*TIME_FIT.needed, "odds_ratio"),
)
EFFECTS = Kind(
    "effects",
    columns("group level term", TEXT) | _SUMMARIES,
    keys=("group", "level", "term"),
    needed=("group", "level", "term", "mean"),
    facts=FitFacts,
    fact_rules=_FACT_RULES,
)


def _within_interval(values: Matched) -> np.ndarray:
    """Allow a quarter of the 95% interval's width, which is about one SD."""
    widths = values.column("upper").numbers() - values.column("lower").numbers()
    return further(values, widths.min(axis=0) / 4)


PREDICTIONS = replace(
    EFFECTS,
    name="predictions",
    columns=columns("by level against", TEXT)
    | columns("mean lower upper", NUMBER, _within_interval),
    keys=("by", "level", "against"),
    needed=("by", "level", "against", "mean", "lower", "upper"),
)
LOO = replace(
    EFFECTS,
    name="loo",
    columns=columns("person", TEXT)
    | columns("rows", WHOLE)
    | columns("elpd", NUMBER, within(0.3, share=0.02))
    | columns("pareto_k", NUMBER, within(0.8)),
    keys=("person",),
    needed=("person", "elpd", "pareto_k"),
)
COMPARISON = Kind(
    "comparison",
    columns("model", TEXT)
    | columns("elpd difference difference_se elpd_se", NUMBER)
    | columns("unreliable", WHOLE),
    keys=("model",),
    needed=("model", "elpd", "difference", "difference_se"),
)


def _summarise_draws(table: Table) -> Table:
    """Return each parameter's mean, SD and ESS by batch means, as a fit would state them."""
    terms = [name for name, dtype in table.frame.schema.items() if dtype.is_float()]
    if table.frame.height < 2 * _BATCHES or not terms:
        return table
    draws = np.column_stack([table.frame[term].to_numpy() for term in terms])
    means = np.array([batch.mean(axis=0) for batch in np.array_split(draws, _BATCHES)])
    variance = draws.var(axis=0, ddof=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        ess = np.fmin(_BATCHES * variance / means.var(axis=0, ddof=1), len(draws))
    summary = {"term": terms, "mean": draws.mean(axis=0), "sd": np.sqrt(variance), "ess_bulk": ess}
    return replace(table, frame=pl.DataFrame(summary), kind=TIME_FIT.name)


#: A column a parameter. A fit's draws carry its facts; a calibration's have none.
DRAWS = Kind(
    "draws",
    columns("imputation", pl.Int32, optional=True)
    | columns("chain draw", pl.Int32)
    | columns("*", None),
    keys=("imputation", "chain", "draw"),
    needed=("chain", "draw"),
    fact_rules=_FACT_RULES,
    summarise=_summarise_draws,
)
