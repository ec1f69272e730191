"""Two ways to choose, for each missing value, an observed one to stand in for it."""

from typing import Literal

import numpy as np

Method = Literal["forest", "pmm"]

CANDIDATES = 5
#: With fewer values the trees can hardly split.
MIN_FOREST_ROWS = 100
_LEAF_ROWS = 20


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
        features = np.column_stack([fitted, predictors])[np.concatenate([seen, missing])]
        return seen[by_forest(target[seen], features, rng)]
    squares = np.sum((centred - fitted[seen]) ** 2)
    sigma = np.sqrt(squares / rng.chisquare(max(size - width - 1, 1)))
    drawn = coefficients + sigma * rng.standard_normal(width)
    wanted = basis[missing] @ drawn + sigma * rng.standard_normal() / np.sqrt(size)
    return seen[nearest(fitted[seen], wanted, rng)]


def nearest(offered: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return, for each wanted value, the place of one of the offered values around it."""
    ladder = np.argsort(offered, kind="stable")
    heights = offered[ladder]
    reach = min(CANDIDATES * _uses(len(wanted), len(offered)) ** 2, len(offered))
    # The run of nearest values starts where a step up would no longer gain.
    start = np.searchsorted((heights[:-reach] + heights[reach:]) / 2, wanted)
    chosen = heights[start + rng.integers(reach, size=len(wanted))]
    # Donors with equal predictions are equally near, however many they are.
    first, last = (np.searchsorted(heights, chosen, side) for side in ("left", "right"))
    return ladder[rng.integers(first, last)]


def by_forest(known: np.ndarray, features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each recipient's donor, matched on the predictions of miceforest's random forest.

    ``features`` has a row for each of the ``known`` values, and then one for each recipient.
    """
    import pandas as pd
    from miceforest import ImputationKernel

    # miceforest rejects some characters in names, so users' names never reach it.
    data, size = pd.DataFrame(features).add_prefix("x"), len(known)
    kernel = ImputationKernel(
        data.assign(target=pd.Series(known)),
        variable_schema={"target": list(data.columns)},
        mean_match_candidates=0,
        random_state=int(rng.integers(2**31)),
    )
    kernel.mice(
        1,
        num_iterations=12,
        num_leaves=int(np.clip(size // 150, 16, 128)),
        min_data_in_leaf=_LEAF_ROWS * _uses(len(data) - size, size),
        num_threads=1,
        deterministic=True,
        force_col_wise=True,
    )
    # miceforest's own matching would give rows that are predicted alike the same few donors.
    model = kernel.get_model("target", 0)
    predicted = model.predict(data[model.feature_name()], num_threads=1)
    return nearest(predicted[:size], predicted[size:], rng)


def _uses(recipients: int, donors: int) -> int:
    """Return how often a donor serves in a copy. Chance features of the donors repeat as often."""
    return max(1, round(recipients / donors))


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
