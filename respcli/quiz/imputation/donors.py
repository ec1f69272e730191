"""Two ways to choose, for each missing value, an observed one to stand in for it.

Both take a numeric ``target`` with NaN where it is missing and complete numeric
``predictors``, and return the row of a donor for each missing row.
"""

from typing import Literal

import numpy as np

Method = Literal["forest", "pmm"]

CANDIDATES = 5
#: With fewer values the trees cannot split, and every gap would get the same five donors.
MIN_FOREST_ROWS = 100
#: More rows than this make the forest slower without changing what it learns.
MAX_FOREST_ROWS = 50_000


class Donors:
    """Fits the regression once, then draws any number of sets of donors."""

    def __init__(self, target: np.ndarray, predictors: np.ndarray) -> None:
        self.target = target
        self.seen = np.flatnonzero(~np.isnan(target))
        self.missing = np.flatnonzero(np.isnan(target))
        self.predictors = predictors
        self.basis = orthonormal(predictors, self.seen)
        centred = target[self.seen] - target[self.seen].mean()
        self.coefficients = centred @ self.basis[self.seen]
        self.fitted = self.basis @ self.coefficients
        self.squared_error = np.sum((centred - self.fitted[self.seen]) ** 2)

    def draw(self, method: Method, copies: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return one array of donor rows for each copy."""
        if method == "forest" and len(self.seen) >= MIN_FOREST_ROWS and np.ptp(self.fitted) > 0:
            return self._forest(copies, rng)
        return [self._matching(rng) for _ in range(copies)]

    def _matching(self, rng: np.random.Generator) -> np.ndarray:
        """Bayesian linear predictive mean matching, as in mice.

        Donors are placed by the estimated coefficients and recipients by a posterior draw
        of them; each recipient takes one of its nearest donors at random.
        """
        size, width = len(self.seen), len(self.coefficients)
        sigma = np.sqrt(self.squared_error / rng.chisquare(max(size - width - 1, 1)))
        drawn = self.coefficients + sigma * rng.standard_normal(width)
        wanted = self.basis[self.missing] @ drawn + sigma * rng.standard_normal() / np.sqrt(size)

        shuffled = rng.permutation(self.seen)
        ladder = shuffled[np.argsort(self.fitted[shuffled], kind="stable")]
        heights = self.fitted[ladder]
        reach = min(2 * CANDIDATES, size)
        start = np.clip(np.searchsorted(heights, wanted) - CANDIDATES, 0, size - reach)
        window = start[:, None] + np.arange(reach)
        nearest = np.argsort(np.abs(heights[window] - wanted[:, None]), axis=1, kind="stable")
        rows = np.arange(len(wanted))
        chosen = window[rows, nearest[rows, rng.integers(min(CANDIDATES, size), size=len(rows))]]
        # Donors with equal predictions are equally near, however many they are.
        first = np.searchsorted(heights, heights[chosen], "left")
        return ladder[rng.integers(first, np.searchsorted(heights, heights[chosen], "right"))]

    def _forest(self, copies: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Mean matching on the predictions of miceforest's random forest.

        The linear prediction is one of its inputs: small trees alone would flatten the
        many weak, additive effects that the fits then estimate.
        """
        import pandas as pd
        from miceforest import ImputationKernel

        training = rng.permutation(self.seen)[:MAX_FOREST_ROWS]
        rows = np.concatenate([training, self.missing])
        # miceforest rejects some characters in names, so users' names never reach it.
        data = pd.DataFrame(np.column_stack([self.fitted[rows], self.predictors[rows]]))
        data = data.add_prefix("x")
        kernel = ImputationKernel(
            data.assign(target=self.target[rows]),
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
        by_value = training[np.argsort(self.target[training], kind="stable")]
        drawn = (kernel.complete_data(copy)["target"][len(training) :] for copy in range(copies))
        return [by_value[np.searchsorted(self.target[by_value], values)] for values in drawn]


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
