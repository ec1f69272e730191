"""A model's effects: each under one name and for one size of change, wherever it is shown."""

from dataclasses import dataclass
from math import ceil, log, log10

import numpy as np

from respcli.report.formats import significant
from respcli.report.quiz.fits import LEVEL, LOG_TIME, ROD, Model, Term

#: Odds ratios from which Liu et al. (2021) call an effect large, medium or small.
SIZES = {"large": 9.0, "medium": 3.5, "small": 1.5}
DOUBLING = log(2)
#: An interval closer to 0 than this reads as a ratio of 1.00, so it is given for more units.
_LEGIBLE = 0.05
_ORDER = {"low": "order shown", "medium": "some jumping", "high": "much jumping"}
_Estimate = tuple[float, float, float]


@dataclass(frozen=True)
class Effect:
    """A change in the linear predictor with its 95% interval; ``step`` is the term's own change.

    ``within`` is true for the slope of time at one cognitive level, rather than a difference.
    """

    label: str
    term: Term
    mean: float
    lower: float
    upper: float
    step: float = 1.0
    within: bool = False

    @property
    def direction(self) -> int:
        """1 or -1 where the interval excludes 0, and otherwise 0."""
        return int(self.lower > 0) - int(self.upper < 0)


def effects_of(model: Model) -> list[Effect]:
    """Return the effects in the order of the fit, those of time first.

    In a formula without an intercept each level of a factor has a coefficient of its own, and the
    effects are their differences from the reference. These need the draws.
    """
    stated = {
        name: tuple(rest) for name, *rest in model.summary["term", "mean", "lower", "upper"].rows()
    }
    by_level = model.has_slopes and model.is_plain
    effects = _slopes(model, stated) if by_level else []
    for name, term in model.terms.items():
        if term.kind == "intercept" or (by_level and term.variable == LOG_TIME):
            continue
        estimate: _Estimate | None = stated[name]
        if term.kind in ("level", "slope"):
            reference = Term(term.kind, term.variable, model.references[term.variable])
            if term == reference:
                continue
            if reference in model.names:
                estimate = _summarised(model, model.values(term) - model.values(reference))
        if estimate:
            label, step = _described(model, name, term, estimate)
            mean, lower, upper = (step * each for each in estimate)
            effects.append(Effect(label, term, mean, lower, upper, step))
    return effects


def _summarised(model: Model, draws: np.ndarray) -> _Estimate | None:
    return None if model.draws is None else (draws.mean(), *np.quantile(draws, [0.025, 0.975]))


def _slopes(model: Model, stated: dict[str, _Estimate]) -> list[Effect]:
    """Return the effect of twice the time at each cognitive level whose interval is known."""
    stored = {each["level"]: each for each in model.info.get("time_slopes") or []}
    effects = []
    for level in model.levels:
        parts = (Term("number", LOG_TIME), Term("slope", LEVEL, level))
        names = [model.names[term] for term in parts if term in model.names]
        estimate: _Estimate | None
        if len(names) == 1:
            estimate = stated[names[0]]
        elif level in stored:
            estimate = stored[level]["mean"], stored[level]["lower"], stored[level]["upper"]
        else:
            estimate = _summarised(model, model.time_slope(level))
        if estimate:
            mean, lower, upper = (DOUBLING * each for each in estimate)
            label = f"Twice the time on {level} items"
            effects.append(Effect(label, parts[1], mean, lower, upper, DOUBLING, within=True))
    return effects


def _described(model: Model, name: str, term: Term, estimate: _Estimate) -> tuple[str, float]:
    """Return a coefficient's name in words, and the change in its term that this names."""
    if term.kind in ("level", "slope"):
        both = term.level, model.references[term.variable]
        label = "{}: {} vs {}".format(term.variable, *both)
        if term.variable == LEVEL:
            label = "{} vs {} items".format(*both)
        elif term.variable == ROD and set(both) <= set(_ORDER):
            own, other = (_ORDER[each] for each in both)
            label = f"{own.capitalize()} ({term.level} ROD) vs {other}"
        return (label, 1.0) if term.kind == "level" else (f"Twice the time, {label}", DOUBLING)
    if term.variable == LOG_TIME:
        return "Twice the time" + ("" if model.is_plain else ", other terms at 0"), DOUBLING
    values = model.covariate(name) if term.kind == "number" else None
    if values is not None and values.min() < values.max():
        if np.isin(values, (values.min(), values.max())).all():
            # Two values are labels, such as years, and are written as the table has them.
            return f"{name}: {values.max():.12g} vs {values.min():.12g}", float(np.ptp(values))
        step = float(f"{values.std(ddof=1):.3g}")
        return f"{name}: {significant(step)} more (one SD)", step
    reach = max(*map(abs, estimate), 1e-300)
    step = 10.0 ** max(ceil(log10(_LEGIBLE / reach)), 0)
    return (
        name if term.kind == "other" and step == 1 else f"{name}: {significant(step)} more"
    ), step


def effect_size(odds_ratio: float) -> str:
    """Return the paper's label for an odds ratio; one below 1 counts by its reciprocal."""
    ratio = max(odds_ratio, 1 / max(odds_ratio, 1e-300))
    return next((name for name, least in SIZES.items() if ratio >= least), "very small")


def changed(model: Model, other: Model) -> dict[str, tuple[int, int]]:
    """Return the effects whose direction differs in another fit, with both directions.

    A label names its reference, so effects that mean different things are never compared.
    """
    theirs = {effect.label: effect.direction for effect in effects_of(other)}
    return {
        effect.label: (effect.direction, theirs[effect.label])
        for effect in effects_of(model)
        if theirs.get(effect.label, effect.direction) != effect.direction
    }
