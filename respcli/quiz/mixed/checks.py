"""Posterior predictive checks: does the fitted model produce data like those it was given?"""

from typing import Any

import numpy as np
from scipy.special import expit

from respcli.quiz.mixed.design import Design
from respcli.tables.ids import encode

_REPLICATES = 200


def predictive_checks(
    design: Design, coefficients: np.ndarray, residual_sd: np.ndarray, rng: np.random.Generator
) -> list[dict[str, Any]]:
    """Compare statistics of the first copy with those of data drawn from its posterior.

    ``lower`` and ``upper`` hold 95% of the replicates, and ``p`` is the share of them above
    the observed value, ties counting half. A ``p`` near 0 or 1 shows misfit.
    """
    rows = design.rows(0)
    matrix = rows.matrix(design.size)
    person, item = (_Grouping(encode(design.variables.ids[n])[0]) for n in ("person", "item"))
    statistics = _of_times if design.family == "time" else _of_scores

    def measure(outcome: np.ndarray) -> dict[str, float]:
        return statistics(design.origin + design.unit * outcome, person, item)

    replicates = []
    for draw in rng.permutation(len(coefficients))[:_REPLICATES]:
        predictor = matrix @ coefficients[draw]
        if design.family == "time":
            outcome = predictor + residual_sd[draw] * rng.standard_normal(len(predictor))
        else:
            outcome = (rng.random(len(predictor)) < expit(predictor)).astype(float)
        replicates.append(list(measure(outcome).values()))
    checks = []
    for (name, observed), values in zip(
        measure(rows.outcome).items(), np.transpose(replicates), strict=True
    ):
        lower, upper = np.quantile(values, [0.025, 0.975])
        above = np.mean(np.sign(np.round(values - observed, 12)) + 1) / 2
        figures = {"observed": observed, "lower": lower, "upper": upper, "p": above}
        checks.append({"statistic": name} | {key: float(x) for key, x in figures.items()})
    return checks


class _Grouping:
    def __init__(self, codes: np.ndarray) -> None:
        self.codes = codes.astype(np.intp)
        self.sizes = np.bincount(self.codes)

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes, values) / self.sizes


def _of_times(times: np.ndarray, person: _Grouping, item: _Grouping) -> dict[str, float]:
    centred, item_means = times - times.mean(), item.means(times)
    squares = centred * centred
    item_variances = item.means((times - item_means[item.codes]) ** 2)
    return {
        "SD of log times": np.sqrt(squares.mean()),
        "skewness of log times": np.mean(squares * centred) / squares.mean() ** 1.5,
        "SD of persons' mean log times": person.means(times).std(),
        "SD of items' mean log times": item_means.std(),
        "SD of items' SDs of log time": np.sqrt(item_variances).std(),
    }


def _of_scores(scores: np.ndarray, person: _Grouping, item: _Grouping) -> dict[str, float]:
    marks = person.means(scores)
    return {
        "share correct": scores.mean(),
        "SD of persons' shares correct": marks.std(),
        "share of persons with all correct": np.mean(marks == 1),
        "SD of items' shares correct": item.means(scores).std(),
    }
