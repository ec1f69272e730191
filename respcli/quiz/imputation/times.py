"""Draws of missing log times from a linear mixed model of the observed ones.

Every copy has its own posterior draw of the coefficients, the variances and each person's and
item's effect. A person's missing times then err together, and the copies differ by as much as is
unknown. Errors are borrowed from observed responses, so they need not be normal.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from respcli.quiz.imputation.donors import (
    MIN_FOREST_ROWS,
    Method,
    by_forest,
    nearest,
    orthonormal,
)

#: Sweeps of the Gibbs sampler between copies; twice as many come before the first.
_SWEEPS = 15
#: In the variance of log times: keeps the residual SD above 0 when the model fits exactly.
_LEAST_VARIANCE = 1e-8
#: A log SD moves by at most this much in a sweep.
_SLICE_WIDTH = 1.0


def time_donors(
    log_time: np.ndarray,
    predictors: np.ndarray,
    groups: Sequence[np.ndarray],
    missing: np.ndarray,
    method: Method,
    copies: int,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Return, for each copy, the rows whose times stand in for those of the rows ``missing``.

    ``log_time`` is NaN where unknown, and each of ``groups`` numbers the rows' levels.
    """
    seen = np.flatnonzero(~np.isnan(log_time))
    target = (log_time - log_time[seen].mean()) / max(log_time[seen].std(), 1e-9)
    basis = np.column_stack(
        [np.full(len(target), len(seen) ** -0.5), orthonormal(predictors, seen)]
    )
    by_time = seen[np.argsort(target[seen], kind="stable")]
    halfway = (target[by_time[1:]] + target[by_time[:-1]]) / 2
    result = []
    for mean, sd in islice(_posterior(target, basis, groups, seen, rng), copies):
        errors = target - mean
        if method == "forest" and len(seen) >= MIN_FOREST_ROWS:
            pool, offered, wanted = by_forest(errors, mean, predictors, missing, rng)
        else:
            pool, offered, wanted = seen, mean[seen], mean[missing]
        errors -= errors[pool].mean()
        scale = sd / np.sqrt(np.mean(errors[pool] ** 2) + _LEAST_VARIANCE)
        donors = pool[nearest(offered, wanted, rng)]
        result.append(by_time[np.searchsorted(halfway, mean[missing] + scale * errors[donors])])
    return result


def _posterior(
    target: np.ndarray,
    basis: np.ndarray,
    groups: Sequence[np.ndarray],
    seen: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield draws of every row's mean and of the residual SD, from cross-products alone.

    For each group in turn, its SD and the coefficients are drawn with its effects integrated
    out, and then the effects. Drawn apart, they would trade off against each other for long.
    """
    width, outcome, known = basis.shape[1], target[seen], basis[seen]
    edges = np.cumsum([width, *(codes.max() + 1 for codes in groups)])
    spans = [slice(*pair) for pair in pairwise(edges)]
    index = np.column_stack([codes + span.start for codes, span in zip(groups, spans, strict=True)])
    starts = np.arange(len(seen) + 1) * len(groups)
    member = sparse.csr_array(
        (np.ones(starts[-1]), index[seen].ravel(), starts), (len(seen), edges[-1])
    )
    sums, shared, totals = member.T @ known, (member.T @ member).tocsr(), outcome @ member
    sizes, projection = shared.diagonal(), outcome @ known
    links = [shared[span] for span in spans]
    kinds = [np.unique(sizes[span], return_inverse=True, return_counts=True) for span in spans]

    effects, coefficients = np.zeros(edges[-1]), projection
    sds, sd, sweeps = [0.5] * len(groups), 0.7, 2 * _SWEEPS
    while True:
        for _ in range(sweeps):
            for number, span in enumerate(spans):
                effects[span] = 0
                own, left = sums[span], totals[span] - links[number] @ effects
                distinct, kind, levels = kinds[number]
                misfit = (left - own @ coefficients) ** 2
                squares = np.bincount(kind, misfit) / np.maximum(distinct, 1)
                sds[number] = _next_sd(sds[number], squares, levels, distinct, sd**2, rng)
                share = 1 / (sizes[span] + (sd / sds[number]) ** 2)
                precision = np.eye(width) - (own.T * share) @ own
                pull = projection - effects @ sums - (share * left) @ own
                noise = np.linalg.cholesky(precision) @ rng.standard_normal(width)
                coefficients = np.linalg.solve(precision, pull + sd * noise)
                effects[span] = share * (left - own @ coefficients)
                effects[span] += sd * np.sqrt(share) * rng.standard_normal(len(share))
            error = outcome @ outcome + coefficients @ (coefficients - 2 * projection)
            error += effects @ (shared @ effects + 2 * (sums @ coefficients - totals))
            sd = _next_sd(sd, error + _LEAST_VARIANCE * len(seen), len(seen), 1.0, 0.0, rng)
        yield basis @ coefficients + effects[index].sum(axis=1), sd
        sweeps = _SWEEPS


def _next_sd(
    sd: float, squares: Any, number: Any, weight: Any, rest: float, rng: np.random.Generator
) -> float:
    """Update an SD by slice sampling its logarithm (Neal, 2003), under the fits' half-t prior.

    The data are ``number`` normal values, with variance ``rest + weight × SD²`` and this sum of
    ``squares``; each may be an array.
    """

    def log_density(x: float) -> float:
        variance = rest + weight * math.exp(2 * x)
        prior = x - 2 * math.log1p(math.exp(2 * x) / 3)
        return prior - np.sum(number * np.log(variance) + squares / variance) / 2

    start = math.log(sd)
    level = log_density(start) - rng.exponential()
    low = start - _SLICE_WIDTH * rng.random()
    high = low + _SLICE_WIDTH
    while log_density(x := rng.uniform(low, high)) < level:
        low, high = (x, high) if x < start else (low, x)
    return math.exp(x)
