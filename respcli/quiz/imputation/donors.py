"""Two ways to choose, for each missing value, an observed one to stand in for it."""

from typing import Literal

import numpy as np

Method = Literal["forest", "pmm"]

CANDIDATES = 5
#: With fewer values the trees can hardly split.
MIN_FOREST_ROWS = 100
#: The forest learns only what a linear model misses, and more rows than this add little.
_MOST_FOREST_ROWS = 8000


def covariate_donors(
    target: np.ndarray, predictors: np.ndarray, method: Method, rng: np.random.Generator
) -> np.ndarray:
    """Return the row of a donor for each NaN in ``target``, given complete ``predictors``.

    Matching is Bayesian, as in mice: donors are placed by the estimated coefficients, and
    recipients by a posterior draw of them.
    """
    seen, missing = np.flatnonzero(~np.isnan(target)), np.flatnonzero(np.isnan(target))
    basis, centred = orthonormal(predictors, seen), target - target[seen].mean()
    coefficients = centred[seen] @ basis[seen]
    fitted, size, width = basis @ coefficients, len(seen), len(coefficients)
    errors = centred - fitted
    sigma = np.sqrt(np.sum(errors[seen] ** 2) / rng.chisquare(max(size - width - 1, 1)))
    drawn = coefficients + sigma * rng.standard_normal(width)
    wanted = basis[missing] @ drawn + sigma * rng.standard_normal() / np.sqrt(size)
    if method == "pmm" or size < MIN_FOREST_ROWS:
        return seen[nearest(fitted[seen], wanted, rng)]
    pool, own, theirs = by_forest(errors, fitted, predictors, missing, rng)
    return pool[nearest(fitted[pool] + own, wanted + theirs, rng)]


def nearest(offered: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return, for each wanted value, the place of one of the offered values around it."""
    ladder = np.argsort(offered, kind="stable")
    heights = offered[ladder]
    # A few donors who each served many times would pass their chance features on as often.
    uses = max(1, round(len(wanted) / len(offered)))
    reach = min(CANDIDATES * uses**2, len(offered))
    # The run of nearest values starts where a step up would no longer gain.
    start = np.searchsorted((heights[:-reach] + heights[reach:]) / 2, wanted)
    chosen = heights[start + rng.integers(reach, size=len(wanted))]
    # Donors with equal predictions are equally near, however many they are.
    first, last = (np.searchsorted(heights, chosen, side) for side in ("left", "right"))
    return ladder[rng.integers(first, last)]


def by_forest(
    errors: np.ndarray,
    fitted: np.ndarray,
    predictors: np.ndarray,
    missing: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Predict a linear model's errors, NaN where unknown, with miceforest's random forest.

    Return the rows that may be donors, their predictions, and those of the rows ``missing``.
    The forest does not learn from the donors: it would fit their noise, and so match recipients
    with those whose errors are small.
    """
    import pandas as pd
    from miceforest import ImputationKernel

    seen = rng.permutation(np.flatnonzero(~np.isnan(errors)))
    size = min(len(seen) // 2, _MOST_FOREST_ROWS)
    pool = seen[size:][: max(_MOST_FOREST_ROWS, len(missing))]
    rows = np.concatenate([seen[:size], pool, missing])
    # miceforest rejects some characters in names, so users' names never reach it.
    data = pd.DataFrame(np.column_stack([fitted[rows], predictors[rows]])).add_prefix("x")
    kernel = ImputationKernel(
        data.assign(target=pd.Series(errors[seen[:size]])),
        variable_schema={"target": list(data.columns)},
        # Its own matching would give all rows that are predicted alike the same few donors.
        mean_match_candidates=0,
        random_state=int(rng.integers(2**31)),
    )
    kernel.mice(
        1,
        num_iterations=12,
        num_leaves=max(size // 150, 16),
        min_data_in_leaf=20,
        num_threads=1,
        deterministic=True,
        force_col_wise=True,
    )
    predicted = kernel.complete_data()["target"].to_numpy()[size:]
    return pool, predicted[: len(pool)], predicted[len(pool) :]


def orthonormal(predictors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return combinations of the predictors that are centred and orthonormal over ``rows``.

    Constant and repeated predictors drop out here, and so do the weakest directions when
    there are too few rows to estimate them all.
    """
    centred = predictors - predictors[rows].mean(axis=0)
    centred /= np.maximum(centred[rows].std(axis=0), 1e-6 * np.abs(predictors).max(axis=0) + 1e-300)
    strength, directions = np.linalg.eigh(centred[rows].T @ centred[rows])
    kept = np.flatnonzero(strength > 1e-8 * len(rows))[::-1][: len(rows) // 5]
    return centred @ (directions[:, kept] / np.sqrt(strength[kept]))
