"""Two ways to choose, for each missing value, an observed one to stand in for it."""

from typing import Literal

import numpy as np

Method = Literal["forest", "pmm"]

CANDIDATES = 5
#: With fewer values the trees cannot split, and every gap would get the same five donors.
MIN_FOREST_ROWS = 100


def covariate_donors(
    target: np.ndarray, predictors: np.ndarray, method: Method, rng: np.random.Generator
) -> np.ndarray:
    """Return the row of a donor for each NaN in ``target``, given complete ``predictors``.

    Matching is Bayesian, as in mice: donors are placed by the estimated coefficients, and
    recipients by a posterior draw of them. The forest gets that uncertainty from a bootstrap.
    """
    seen, missing = np.flatnonzero(~np.isnan(target)), np.flatnonzero(np.isnan(target))
    forest = method == "forest" and len(seen) >= MIN_FOREST_ROWS
    if forest:
        seen = rng.choice(seen, len(seen))
    basis, centred = orthonormal(predictors, seen), target[seen] - target[seen].mean()
    coefficients = centred @ basis[seen]
    fitted, size, width = basis @ coefficients, len(seen), len(coefficients)
    if forest and np.ptp(fitted) > 0:
        # Small trees alone would flatten many weak, additive effects.
        return by_forest(target, np.column_stack([fitted, predictors]), seen, missing, 1, rng)[0]
    squares = np.sum((centred - fitted[seen]) ** 2)
    sigma = np.sqrt(squares / rng.chisquare(max(size - width - 1, 1)))
    drawn = coefficients + sigma * rng.standard_normal(width)
    wanted = basis[missing] @ drawn + sigma * rng.standard_normal() / np.sqrt(size)
    return seen[nearest(fitted[seen], wanted, CANDIDATES, rng)]


def nearest(
    offered: np.ndarray, wanted: np.ndarray, candidates: int, rng: np.random.Generator
) -> np.ndarray:
    """Return, for each wanted value, the place of one of the offered values around it."""
    ladder = np.argsort(offered, kind="stable")
    heights, reach = offered[ladder], min(candidates, len(offered))
    # The run of nearest values starts where a step up would no longer gain.
    start = np.searchsorted((heights[:-reach] + heights[reach:]) / 2, wanted)
    chosen = heights[start + rng.integers(reach, size=len(wanted))]
    # Donors with equal predictions are equally near, however many they are.
    first, last = (np.searchsorted(heights, chosen, side) for side in ("left", "right"))
    return ladder[rng.integers(first, last)]


def by_forest(
    target: np.ndarray,
    features: np.ndarray,
    training: np.ndarray,
    missing: np.ndarray,
    copies: int,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Return each copy's donor rows, matched on the predictions of miceforest's random forest."""
    import pandas as pd
    from miceforest import ImputationKernel

    # miceforest rejects some characters in names, so users' names never reach it.
    data = pd.DataFrame(features[np.concatenate([training, missing])]).add_prefix("x")
    kernel = ImputationKernel(
        data.assign(target=np.append(target[training], np.full(len(missing), np.nan))),
        num_datasets=copies,
        variable_schema={"target": list(data.columns)},
        mean_match_candidates=CANDIDATES,
        random_state=int(rng.integers(2**31)),
    )
    kernel.mice(
        1,
        num_iterations=12,
        num_leaves=int(np.clip(len(training) // 150, 16, 128)),
        min_data_in_leaf=20,
        num_threads=1,
        deterministic=True,
        force_col_wise=True,
    )
    by_value = training[np.argsort(target[training], kind="stable")]
    drawn = (kernel.complete_data(copy)["target"][len(training) :] for copy in range(copies))
    return [by_value[np.searchsorted(target[by_value], values)] for values in drawn]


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
