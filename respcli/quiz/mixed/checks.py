"""Posterior predictive checks: does the fitted model produce data like those it was given?"""

import logging

import numpy as np

from respcli.quiz.mixed.design import Design
from respcli.quiz.mixed.matrix import Matrix
from respcli.settings import in_parallel
from respcli.tables.kinds.fits import PredictiveCheck

log = logging.getLogger(__name__)

_REPLICATES = 200
#: Replicates are made this many at a time, which takes one pass over the design.
_BATCH = 8
#: The names of each statistic of scores, for right or wrong and for ordered categories.
_OF_SCORES = (
    ("share correct", "mean score"),
    ("SD of persons' shares correct", "SD of persons' mean scores"),
    ("share of persons with all correct", "share of persons always in the top category"),
    ("SD of items' shares correct", "SD of items' mean scores"),
)


def predictive_checks(
    design: Design, coefficients: np.ndarray, residual_sd: np.ndarray, rng: np.random.Generator
) -> list[PredictiveCheck]:
    """Compare statistics of the first copy with those of data drawn from its posterior.

    ``lower`` and ``upper`` hold 95% of the replicates, and ``p`` is the share of them above
    the observed value, ties counting half. A ``p`` near 0 or 1 shows misfit.
    """
    rows, variables = design.rows(0), design.variables
    matrix, size = Matrix(*(x.astype("f") for x in rows.matrix(design.size))), len(rows.outcome)
    person, item = (_Grouping(x[variables.copies[0]]) for x in (variables.person, variables.item))
    top, categories = design.gaps + 1, variables.categories
    graded = (item.means(rows.outcome > top) == 0)[item.codes]
    # A score stands for its category's mean; the last is for a wrong answer on an ungraded item.
    worth = np.array([*(each.mean for each in categories), 0] if categories else [0.0, 1.0])

    def measure(outcome: np.ndarray) -> dict[str, float]:
        if design.family == "time":
            return _of_times(design.unit * outcome, person, item)
        scores, flawless = worth[outcome], np.mean(person.means(outcome == top) == 1)
        values = scores.mean(), person.means(scores).std(), flawless, item.means(scores).std()
        return {names[bool(categories)]: x for names, x in zip(_OF_SCORES, values, strict=True)}

    def drawn(draw: int, predictor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if design.family == "time":
            return predictor + residual_sd[draw] * rng.standard_normal(size, np.float32)
        uniform = rng.random(size, np.float32).clip(1e-9)
        latent = predictor + np.log(uniform / (1 - uniform))
        category = (latent > 0).astype(np.intp)
        for threshold in design.thresholds(coefficients[draw]):
            category += latent > -threshold
        return np.where(graded | (category == top), category, top + 1) if design.gaps else category

    def replicate(job: tuple[np.ndarray, np.random.Generator]) -> list[list[float]]:
        draws, rng = job
        predictors = zip(draws, matrix.times(coefficients[draws]), strict=True)
        return [list(measure(drawn(*each, rng)).values()) for each in predictors]

    chosen = rng.permutation(len(coefficients))[:_REPLICATES]
    batches = np.array_split(chosen, -(-len(chosen) // _BATCH))
    jobs = zip(batches, rng.spawn(len(batches)), strict=True)
    observed = measure(rows.outcome if design.family == "time" else rows.outcome.astype(np.intp))
    checks = []
    for name, values in zip(observed, np.vstack(in_parallel(replicate, jobs)).T, strict=True):
        lower, upper = np.quantile(values, [0.025, 0.975])
        above = np.mean(np.sign(np.round(values - observed[name], 12)) + 1) / 2
        checks.append(PredictiveCheck(name, *map(float, (observed[name], lower, upper, above))))
    return checks


def warn_of_misfit(design: Design, checks: list[PredictiveCheck]) -> None:
    """Say which statistics lie beyond all their replicates, and what may be the cause."""
    failed = [
        f"the {x.statistic} is {x.observed:.3g}, where it expects {x.lower:.3g} to {x.upper:.3g}"
        for x in checks
        if x.p in (0, 1)
    ]
    advice = "A term may be missing from the model, and its intervals may be too narrow."
    if design.family == "time" and not design.variables.was_imputed:
        advice = "Times that include a break distort a fit: run `respcli impute` first."
    elif design.paper:
        advice += " --paper leaves out the items' effects."
    if failed:
        log.warning("the model fails a check against its data: %s. %s", "; ".join(failed), advice)


class _Grouping:
    def __init__(self, codes: np.ndarray) -> None:
        self.codes = np.unique(codes, return_inverse=True)[1]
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
