"""Average predictions: the outcome expected if every response had one level of a predictor.

The other predictors keep their values. The effects of all groups are integrated out, so an
average is that of new persons on new items, and not the prediction at effects of 0.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtri

from respcli.errors import InputError
from respcli.quiz.mixed.defaults import LOG_TIME, Family, Named, named_values
from respcli.quiz.mixed.design import Design
from respcli.quiz.mixed.formula import Formula, Term, Variable, spread_name
from respcli.quiz.mixed.terms import expand
from respcli.quiz.mixed.variables import Factor
from respcli.settings import in_parallel
from respcli.tables.ids import as_ids
from respcli.tables.kinds.fits import DRAWS, PREDICTIONS
from respcli.wording import listing

#: By a predictor's label, the level or number that every response is given.
Setting = Mapping[str, str | float]
Values = Mapping[Variable, np.ndarray | Factor]

#: Rows that are averaged at the posterior mean, and rows that show how each draw departs from it.
_MANY_ROWS, _FEW_ROWS = 100_000, 400
_MOST_DRAWS = 4000
#: With more levels, each is set against the first alone.
_MOST_PAIRED = 12
#: The trapezoid rule for a standard normal.
_NODES = np.linspace(-5, 5, 25, dtype=np.float32)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
#: The seconds in the unit of each way to write the time.
_TIMES = {"time": 1, "log(time)": 1, "minutes": 60, "log(minutes)": 60, LOG_TIME.column: 60}


class Predictor:
    """Predicts from a fit's ``draws``, for the ``size`` rows of its predictors' ``values``.

    Times are predicted in seconds. For scores, ``gains`` holds what each row earns by reaching
    each category, the lowest first; without them the prediction is the chance of the top one.
    """

    def __init__(
        self,
        model: Formula,
        family: Family,
        values: Values,
        size: int,
        draws: pl.DataFrame,
        gains: np.ndarray | None = None,
        most_rows: int = _MANY_ROWS,
    ) -> None:
        rng = np.random.default_rng(0)
        rows = rng.choice(size, min(size, most_rows), replace=False)
        self._model, self._family, self._size = model, family, len(rows)
        self._values = {
            variable: Factor(x.codes[rows], x.levels) if isinstance(x, Factor) else x[rows]
            for variable, x in values.items()
        }
        self._gains = np.array([[0, 1]] * len(rows)) if gains is None else gains[rows]
        # Each of the few rows stands at its own quantile of the effects.
        self._normal = ndtri((rng.permutation(_FEW_ROWS)[:, None] + 0.5) / _FEW_ROWS)
        left = {x.name: x.to_numpy() for x in draws if x.name not in DRAWS.keys}

        def take(name: str) -> np.ndarray:
            """Follow `names_of`; what the fit left out is 0."""
            return left.pop(name if name in left else f"`{name}`", np.zeros(draws.height))

        def names(terms: Sequence[Term]) -> list[str]:
            return [name for columns in expand(terms, values) for name in columns.names]

        coefficients, covariances = [*map(take, names(model.terms))], []
        for group in model.groups:
            sd = {term: take(spread_name(group.name, term)) for term in names(group.terms)}
            for a, b in combinations_with_replacement(sd, 2):
                twice = 1 if a == b else 2 * take(spread_name(group.name, a, b))
                covariances.append(sd[a] * sd[b] * twice)
        covariances.append(take("sd(residual)") ** 2)
        cuts = [*(x for name, x in left.items() if name.startswith("threshold(")), take("")]
        parts = coefficients, covariances, cuts[1 - self._gains.shape[1] :]
        self._draws = [np.array(part).reshape(-1, draws.height) for part in parts]

    def average(self, setting: Setting, most_draws: int = _MOST_DRAWS) -> np.ndarray:
        """Return draws of the average outcome.

        All rows at every draw would take minutes. The average at the posterior mean is exact,
        and a sample of rows gives each draw's difference from it.
        """
        values = _set(self._values, setting)
        fixed, products = _matrix(self._model.terms, values, self._size), []
        for group in self._model.groups:
            columns = _matrix(group.terms, values, self._size).toarray().T
            products += [a * b for a, b in combinations_with_replacement(columns, 2)]
        spread = np.column_stack([*products, np.ones(self._size)])

        def outcome(rows: Any, draws: list[np.ndarray], normal: np.ndarray) -> np.ndarray:
            mean, variance = fixed[rows] @ draws[0], spread[rows] @ draws[1]
            if self._family == "time":
                return _in_seconds(self._model.outcome, mean, variance).mean(axis=0)
            floor, *gains = self._gains[rows].T.astype("f") / len(mean)
            latent = (mean + np.sqrt(np.abs(variance)) * normal).astype("f")
            chances = ((1 + np.tanh((latent + cut) / 2)) / 2 for cut in draws[2].astype("f"))
            return floor.sum() + sum(map(np.matmul, gains, chances))

        few, centre = np.arange(_FEW_ROWS) % self._size, [x.mean(1)[:, None] for x in self._draws]
        exact = np.sum(outcome(slice(None), centre, _NODES) * _WEIGHTS, dtype=float)
        some = [x[:, :: -(-x.shape[1] // most_draws)] for x in self._draws]
        found = exact + outcome(few, some, self._normal) - outcome(few, centre, self._normal)
        return found if self._family == "time" else found.clip(0, 1)


def _matrix(terms: Sequence[Term], values: Values, size: int) -> sparse.csr_array:
    parts = [sparse.csr_array((size, 0))]
    for columns in (each for each in expand(terms, values) if each.names):
        column, value = columns.entries(slice(0, size))
        shape = size, len(columns.names)
        parts.append(sparse.csr_array((value, column, np.arange(size + 1)), shape))
    return sparse.hstack(parts, "csr")


def _set(values: Values, setting: Setting) -> Values:
    def given(own: np.ndarray | Factor, value: Any) -> np.ndarray | Factor:
        if isinstance(own, Factor):
            return Factor(np.full_like(own.codes, own.levels.index_of(value)), own.levels)
        return np.full_like(own, value)

    return {
        v: given(x, setting[v.label()]) if v.label() in setting else x for v, x in values.items()
    }


def _in_seconds(outcome: Variable, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the seconds expected of a normal outcome; an unusual one stays on its own scale."""
    if outcome.label().startswith("log") and outcome.label() in _TIMES:
        mean = np.exp(np.minimum(mean + variance / 2, 200))
    return mean * _TIMES.get(outcome.label(), 1)


def settings_of(design: Design, options: Named) -> dict[str, dict[str, Setting]]:
    """Read ``NAME[=VALUE,...]`` options into a setting for each level of each name."""
    variables = design.variables
    columns = {variable.column for variable in variables.values}
    clocks = variables.clocks if columns & {*variables.clocks} else []
    settings: dict[str, dict[str, Setting]] = {}
    for name, given in named_values("--predict", options, sorted({*columns, *clocks})).items():
        own = [v for v in variables.values if v.column in (clocks if name in clocks else [name])]
        first = variables.values[own[0]]
        if given is None and isinstance(first, Factor):
            given = first.levels
        elif given is None:
            seen = _converted(variables.columns[own[0].column].to_numpy(), own[0].column, name)
            quartiles = [float(f"{x:.4g}") for x in np.quantile(seen, [0.25, 0.5, 0.75])]
            given = distinct if len(distinct := np.unique(seen)) <= 5 else quartiles
        elif isinstance(given, str):
            is_level = isinstance(first, Factor) and given in first.levels
            given = [given] if is_level else [each.strip() for each in given.split(",")]
        settings[name] = {
            level: {
                v.label(): variables.at(v, level, partial(_converted, unit=name, wanted=v.column))
                for v in own
            }
            for level in as_ids(
                pl.Series(np.ravel([given] if np.isscalar(given) else [*given]).tolist())
            )
        }
        if unknown := [level for level, x in settings[name].items() if not _estimable(design, x)]:
            raise InputError(
                f'--predict: the data cannot tell the average where "{name}" is '
                f"{listing(unknown)}, as it is constant, given by other terms, or never seen with "
                "some of their levels. Simplify the formula, or ask for other values."
            )
    return settings


def _estimable(design: Design, setting: Setting) -> bool:
    """Say whether the columns that the fit left out still follow from the others at a setting."""
    if not design.aliased.any():
        return True
    own, size = design.variables.values, design.variables.copies[0].stop
    seen, wanted = (_matrix(design.model.terms, x, size) for x in (own, _set(own, setting)))
    return bool(np.abs((wanted - seen) @ design.aliased).max() < 1e-6)


def _converted(values: Any, unit: str, wanted: str) -> Any:
    """Turn one of `time`, `minutes` and `log_time` into another."""
    if unit == wanted:
        return values
    values = (np.exp(values) if unit == LOG_TIME.column else values) * _TIMES[unit] / _TIMES[wanted]
    return np.log(values) if wanted == LOG_TIME.column else values


def predictions(
    design: Design, draws: pl.DataFrame, settings: Mapping[str, Mapping[str, Setting]]
) -> tuple[pl.DataFrame, str]:
    """Return the average at each level and the differences between levels, and name their scale."""
    variables, gains = design.variables, None
    outcome = design.model.outcome.label()
    scale = "chance" if design.family == "score" else "seconds" if outcome in _TIMES else outcome
    if categories := variables.categories:
        ungraded = np.bincount(variables.item, variables.outcome == len(categories))[variables.item]
        gains = np.diff([category.mean for category in categories], prepend=0)
        scale, gains = "score", np.where(ungraded[:, None], np.eye(len(gains))[-1], gains)
    size = len(variables.outcome)
    predictor = Predictor(design.model, design.family, variables.values, size, draws, gains)
    rows = []
    for name, levels in settings.items():
        found = dict(zip(levels, in_parallel(predictor.average, levels.values()), strict=True))
        pairs = [*combinations(found, 2)][: None if len(found) <= _MOST_PAIRED else len(found) - 1]
        # With few levels in a group, one draw of its SD could outweigh all others in seconds.
        overall = sum(found.values())
        usual = overall <= 100 * np.median(overall) if np.min(overall) > 0 else np.True_
        for against, level in [*((None, level) for level in found), *pairs]:
            values = found[level] - (0 if against is None else found[against])
            ends = np.quantile(values, [0.025, 0.975])
            rows.append((name, level, against, values.mean(where=usual), *ends))
    schema = {name: column.dtype for name, column in PREDICTIONS.columns.items()}
    return pl.DataFrame(rows, schema, orient="row"), scale
