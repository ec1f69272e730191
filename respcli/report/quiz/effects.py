"""A model's effects: each for one size of change, wherever it is shown."""

from math import ceil, exp, log, log10
from typing import NamedTuple

import numpy as np

from respcli.quiz.mixed.variables import Variables
from respcli.report.quiz.fits import LEVEL, LOG_TIME, Model, Term

#: An interval closer to 0 than this reads as a ratio of 1.00, so it is given for more units.
_LEGIBLE = 0.05
_FIGURES = ("mean", "lower", "upper")


class Effect(NamedTuple):
    """A change in the linear predictor with its 95% interval, for a ``step`` in its term.

    A level is set against the ``reference``; a slope without one is that of time at its level.
    A number's step runs from ``start``, if the responses are known.
    """

    term: Term
    reference: str
    mean: float
    lower: float
    upper: float
    step: float
    start: float | None
    two_valued: bool

    @property
    def direction(self) -> int:
        """1 or -1 where the interval excludes 0, and otherwise 0."""
        return int(self.lower > 0) - int(self.upper < 0)

    @property
    def ratios(self) -> list[float]:
        """The estimate and its limits as ratios."""
        return [exp(min(change, 50)) for change in (self.mean, self.lower, self.upper)]


def effects_of(model: Model, variables: Variables | None) -> list[Effect]:
    """Return the effects in the order of the fit, those of time at each level first."""
    names, time = model.names, Term("number", LOG_TIME)
    found: dict[tuple[Term, str], list[float] | None] = {}
    stated = {name: rest for name, *rest in model.summary["term", *_FIGURES].rows()}

    def summed(weights: dict[Term, int]) -> list[float] | None:
        own = {names[term]: weight for term, weight in weights.items() if term in names}
        if len(own) == 1 or model.draws is None:
            return stated[next(iter(own))] if len(own) == 1 else None
        draws = np.sum([weight * model.draws[name].to_numpy() for name, weight in own.items()], 0)
        return [draws.mean(), *np.quantile(draws, [0.025, 0.975])]

    by_level = model.is_plain and any(term.kind == "slope" for term in names)
    stored = {x["level"]: [x[n] for n in _FIGURES] for x in model.info.get("time_slopes") or []}
    for level in model.levels() if by_level else []:
        slope = Term("slope", LEVEL, level)
        found[slope, ""] = summed({time: 1, slope: 1}) or stored.get(level)
    for term in names:
        reference = model.references[term.variable] if term.level else ""
        is_base = term.kind == "intercept" or (term.level and term.level == reference)
        if not is_base and not (by_level and term == time):
            # Without an intercept, the reference level has a coefficient too.
            found[term, reference] = summed({term._replace(level=reference): -1} | {term: 1})
    values = {v.label(): x for v, x in variables.values.items()} if variables else {}
    effects = []
    for (term, reference), estimate in found.items():
        if not estimate:
            continue
        step, start, two_valued, own = 1.0, None, False, values.get(term.variable)
        if term.kind == "slope" or term == time:
            step = log(2)
        elif isinstance(own, np.ndarray) and np.ptp(own):
            two_valued = bool(np.isin(own, (own.min(), own.max())).all())
            start = own.min() if two_valued else own.mean()
            step = np.ptp(own) if two_valued else float(f"{own.std(ddof=1):.3g}")
        elif term.kind != "level":
            step = 10.0 ** max(ceil(log10(_LEGIBLE / max(*map(abs, estimate), 1e-300))), 0)
        mean, lower, upper = step * np.array(estimate)
        effects.append(Effect(term, reference, mean, lower, upper, step, start, two_valued))
    return effects
