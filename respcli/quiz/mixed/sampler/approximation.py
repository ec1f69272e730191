"""A normal approximation to all coefficients, given the variances.

The sampler measures its coordinates against it. A poor approximation makes sampling
slower, but cannot change the distribution that is sampled.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

from respcli.quiz.mixed import model
from respcli.quiz.mixed.design import Block, Design
from respcli.quiz.mixed.matrix import Matrix

_MAX_ITERATIONS, _MAX_SOLVER_STEPS = 30, 100
#: Newton steps on the logit overshoot when they are longer than this.
_LONGEST_STEP = 2.0
_SMALLEST_VARIANCE = 1e-4
#: Far out in a prior's tail. Starting at its peak would hide a better answer that the data give.
_FAR = 10.0


class Variances(NamedTuple):
    """Each group's covariance matrix, and the residual variance (1 for scores)."""

    groups: list[np.ndarray]
    residual: float


class Curvature(NamedTuple):
    """The precision matrix of the coefficients, with the many-level groups eliminated.

    The *head* is the fixed coefficients and the few-level groups; the *tail* is the rest.
    """

    variances: Variances
    #: The centres and precisions of normals that stand for the fixed coefficients' priors.
    near_prior: np.ndarray
    prior: sparse.csr_array
    #: What the data say about each level of each group alone: (slots, terms, terms).
    information: list[np.ndarray]
    tail: sparse.csr_array
    #: The covariance of each level's effects, given all others.
    alone: sparse.csr_array
    #: The tail's conditional mean falls by ``response @ x`` when the head rises by x.
    response: np.ndarray
    head_precision: np.ndarray

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        """Return the Newton step for a gradient."""
        head, tail = np.split(gradient, [len(self.head_precision)])
        step = np.linalg.solve(self.head_precision, head - tail @ self.response)
        own = _conjugate_gradients(self.tail, self.alone[len(head) :, len(head) :], tail)
        return np.concatenate([step, own - self.response @ step])


class _Rows:
    """One copy as rows of a linear or a logistic regression.

    An ordered score makes up to two: it reached its own category, and missed the next. Each has
    a column for every gap between thresholds, and the middle categories add a term of their own.
    """

    def __init__(self, design: Design, copy: int) -> None:
        rows, top = design.rows(copy), design.gaps + 1
        self.outcome, self.matrix = rows.outcome, rows.matrix(design.size)
        self.in_middle: np.ndarray = np.zeros(0)
        if design.gaps:
            category = rows.outcome.astype(int)
            self.in_middle = np.bincount(category, minlength=top)[1:top]
            reached = np.flatnonzero((category > 0) & (category <= top))
            missed = np.flatnonzero(category != top)
            hurdle = np.concatenate([category[reached], np.minimum(category[missed] + 1, top)])
            gaps = sparse.csr_array(np.arange(1, top) >= hurdle[:, None], dtype=float)
            placed = gaps @ sparse.eye_array(design.gaps, design.size, k=design.log_gaps.start)
            both = np.concatenate([reached, missed])
            self.matrix = Matrix(rows.dense[:, both], self.matrix.rest[both] + placed)
            self.outcome = np.repeat([1.0, 0.0], [len(reached), len(missed)])


class Approximation:
    """Fitted to the first copy; other copies differ so little that only the centre moves.

    For scores, the logistic is averaged over each row's uncertainty. That puts the centre
    near the posterior mean; the mode lies many standard errors from it in a large course.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.rows, self.centre = _Rows(design, 0), np.zeros(design.size)
        self.uncertainty = np.zeros(len(self.rows.outcome))
        start = Variances([np.eye(block.terms) / 4 for block in design.blocks], 1.0)
        self.refit(start, learn=True)

    def refit(self, variances: Variances, learn: bool = False) -> None:
        """Find the centre and curvature at these variances, or with ``learn`` starting there."""
        matrix, priors = self.rows.matrix.rest, self.design.priors
        default = model.coefficient_prior(priors)
        for iteration in range(_MAX_ITERATIONS):
            near = self.centre[: self.design.fixed] + _FAR * (learn and not iteration)
            near_prior = priors.as_normal("fixed", near, default.loc, default.scale**-2)
            gradient, weight, _ = self._working(self.rows, self.centre, variances)
            data = self._information(weight)
            self.curvature = curvature = _curvature(self.design, data, variances, near_prior)
            step = self._step(gradient, self.centre)
            self.centre = self.centre + step
            if self.design.family == "score":
                self.uncertainty = (matrix @ curvature.alone).multiply(matrix).sum(axis=1)
            if learn:
                variances = self._improved(variances, curvature.alone.diagonal())
            if np.abs(step).max() < 0.02 and variances.residual > curvature.variances.residual / 2:
                break

    def centre_of(self, copy: int) -> np.ndarray:
        """Return the centre for one copy's rows."""
        rows, centre = _Rows(self.design, copy) if copy else self.rows, self.centre
        for _ in range(3 if self.design.family == "score" else 1):
            gradient = self._working(rows, centre, self.curvature.variances)[0]
            centre = centre + self._step(gradient, centre)
        return centre

    def skewness(self) -> np.ndarray:
        """Return the skewness of each effect of the largest group, given all else; 0 elsewhere.

        It is most of what the normal misses in a large class. Correlated terms are left at 0.
        """
        design, result = self.design, np.zeros(self.design.size)
        if design.size > design.head and (block := max(design.blocks)).terms == 1:
            _, weight, growth = self._working(self.rows, self.centre, self.curvature.variances)
            third = (weight * growth) @ self.rows.matrix.rest.power(3)
            precision = self.curvature.tail.diagonal()[-block.slots :]
            result[block.span] = -third[block.span] / precision**1.5
        return result

    def _step(self, gradient: np.ndarray, centre: np.ndarray) -> np.ndarray:
        away = centre - np.pad(self.curvature.near_prior[0], (0, len(centre) - self.design.fixed))
        step = self.curvature.solve(gradient - self.curvature.prior @ away)
        if self.design.family == "time":
            return step
        return step / max(1, np.abs(step).max() / _LONGEST_STEP)

    def _working(
        self, rows: _Rows, centre: np.ndarray, variances: Variances
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the log likelihood's gradient, each row's weight in its curvature, and the
        share by which that weight grows with the row's predictor."""
        if self.design.family == "time":
            weight = np.full(len(rows.outcome), 1 / variances.residual)
            errors = rows.outcome - rows.matrix.times(centre)
            return rows.matrix.sums(errors * weight), weight, np.zeros(1)
        at, linear = self.design.log_gaps, centre.copy()
        linear[at] = gaps = np.exp(centre[at])
        # Copies have the same rows, unless someone filtered them; then any values will do.
        flattening = np.resize((1 + np.pi / 8 * self.uncertainty) ** -0.5, len(rows.outcome))
        chance = expit(flattening * rows.matrix.times(linear))
        gradient = rows.matrix.sums(rows.outcome - chance)
        gradient[at] = gaps * (gradient[at] + rows.in_middle / np.expm1(gaps))
        return gradient, flattening * chance * (1 - chance) + 1e-9, flattening * (1 - 2 * chance)

    def _information(self, weight: np.ndarray) -> sparse.csr_array:
        """Return what the data say about the coefficients, near the centre."""
        at, slope, own = self.design.log_gaps, np.ones(self.design.size), np.zeros(self.design.size)
        slope[at] = gaps = np.exp(self.centre[at])
        own[at] = self.rows.in_middle * (gaps / (2 * np.sinh(gaps / 2))) ** 2
        linear, slopes = self.rows.matrix.gram(weight), sparse.diags_array(slope)
        return (slopes @ linear @ slopes + sparse.diags_array(own)).tocsr()

    def _improved(self, variances: Variances, alone: np.ndarray) -> Variances:
        """One fixed-point step: a variance is a sum of squares over its degrees of freedom."""
        groups, used = [], 0.0
        for number, block in enumerate(self.design.blocks):
            effects, left = (x[block.span].reshape(block.terms, -1) for x in (self.centre, alone))
            prior = variances.groups[number].diagonal()
            freedom = np.sum(1 - left / prior[:, None], axis=1)
            estimate = ((effects**2).sum(axis=1) + prior / 2) / (freedom + 1 / 2)
            estimate = self._with_prior(f"sd {number}", estimate, freedom + 1 / 2)
            groups.append(np.diag(np.clip(estimate, _SMALLEST_VARIANCE, 25)))
            used += freedom.sum()
        if self.design.family == "score":
            return Variances(groups, 1.0)
        errors = self.rows.outcome - self.rows.matrix.times(self.centre)
        freedom = max(len(errors) - used, 1)
        estimate = np.array([errors @ errors / freedom + 1e-9])
        return Variances(groups, self._with_prior("residual_sd", estimate, freedom)[0])

    def _with_prior(self, site: str, variance: np.ndarray, freedom: Any) -> np.ndarray:
        """Move estimated variances towards any priors that the user gave their SDs."""
        centre, precision = self.design.priors.as_normal(site, np.sqrt(variance))
        sds = np.linspace(np.sqrt(variance), np.maximum(centre, 1e-3), 1000)
        loss = freedom * (2 * np.log(sds) + variance / sds**2) + precision * (sds - centre) ** 2
        return sds[loss.argmin(axis=0), np.arange(len(variance))] ** 2


def _curvature(
    design: Design, data: sparse.csr_array, variances: Variances, near_prior: np.ndarray
) -> Curvature:
    blocks, head = design.blocks, design.head
    information = [level_blocks(data, block) for block in blocks]
    precisions = [np.linalg.inv(covariance) for covariance in variances.groups]
    fixed = np.pad(near_prior[1], (0, design.size - design.fixed))
    prior = by_level(blocks, precisions, design.size) + sparse.diags_array(fixed)
    guesses = [np.linalg.inv(own + p) for own, p in zip(information, precisions, strict=True)]
    alone = by_level(blocks, guesses, design.size)

    total = data + prior
    tail, coupling = total[head:, head:], total[head:, :head].toarray()
    response = _conjugate_gradients(tail, alone[head:, head:], coupling)
    # This form errs upwards if the solver stops early, and so stays positive definite.
    explained = response.T @ (2 * coupling - tail @ response)
    head_precision = total[:head, :head].toarray() - (explained + explained.T) / 2
    return Curvature(
        variances, near_prior, prior, information, tail, alone, response, head_precision
    )


def _places(block: Block) -> tuple[np.ndarray, ...]:
    """Return the row and column, in the whole matrix, of each entry of each level's block."""
    place = np.arange(block.span.start, block.span.stop).reshape(block.terms, block.slots).T
    return np.broadcast_arrays(place[:, :, None], place[:, None, :])


def level_blocks(matrix: sparse.csr_array, block: Block) -> np.ndarray:
    """Return the small square block of each of a group's levels."""
    row, column = _places(block)
    return matrix[row.ravel(), column.ravel()].reshape(row.shape)


def by_level(blocks: list[Block], values: list[np.ndarray], size: int) -> sparse.csr_array:
    """Return a sparse matrix with a small square block for each level of each group."""
    matrix = sparse.csr_array((size, size))
    for block, value in zip(blocks, values, strict=True):
        row, column = _places(block)
        entries = np.broadcast_to(value, row.shape).ravel()
        matrix += sparse.csr_array((entries, (row.ravel(), column.ravel())), (size, size))
    return matrix


def _conjugate_gradients(
    matrix: sparse.csr_array, guess: sparse.csr_array, targets: np.ndarray
) -> np.ndarray:
    """Solve for all columns as one system, given a ``guess`` at the inverse.

    Direct solvers grow faster than linearly on crossed groups. With one many-level group the
    guess is exact.
    """
    system, inverse = (
        LinearOperator([targets.size] * 2, lambda x, m=m: m @ x.reshape(targets.shape), dtype=float)
        for m in (matrix, guess)
    )
    found = cg(system, targets.ravel(), rtol=1e-8, maxiter=_MAX_SOLVER_STEPS, M=inverse)[0]
    return found.reshape(targets.shape)
