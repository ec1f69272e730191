"""The normal approximation, rearranged into the arrays that the compiled posterior takes."""

from typing import NamedTuple

import numpy as np

from respcli.quiz.mixed.design import FEWEST_ROWS, Design, padded
from respcli.quiz.mixed.sampler.approximation import (
    Approximation,
    Curvature,
    by_level,
    level_blocks,
)


class Levels(NamedTuple):
    """A many-level group, with the larger groups integrated out. Levels are the last axis."""

    #: Information from the data, then the same with the approximation's prior added.
    information: np.ndarray
    precision: np.ndarray
    #: The entries of the precision matrix between its effects and those of smaller groups.
    own: np.ndarray
    earlier: np.ndarray
    coupling: np.ndarray


class Geometry(NamedTuple):
    """The normal approximation, in the pieces that the map needs. All copies share it."""

    residual_variance: float
    #: The information and precision of the few-level groups, all else integrated out.
    few: tuple[np.ndarray, np.ndarray]
    many: tuple[Levels, ...]
    fixed_response: np.ndarray
    fixed_root: np.ndarray
    #: The variance of each column of ``fixed_root``: a constant, then its slope in each
    #: group's variance. It is 1 at the approximation's variances.
    fixed_variance: np.ndarray
    tail_response: np.ndarray
    #: For each group, the standard error of one level's effects.
    noise: tuple[np.ndarray, ...]
    #: As in `Design`.
    parents: tuple[np.ndarray, ...]
    #: Of each coordinate; None for times, whose coefficients are normal given the variances.
    skewness: np.ndarray | None


def geometry_of(approximation: Approximation) -> Geometry:
    """Rearrange the approximation's precision matrix for the compiled posterior."""
    design, curvature = approximation.design, approximation.curvature
    fixed, head = slice(design.fixed), slice(design.fixed, design.head)
    precision = curvature.head_precision
    fixed_response = np.linalg.solve(precision[fixed, fixed], precision[fixed, head])
    few = precision[head, head] - precision[head, fixed] @ fixed_response
    many = _eliminated(design, curvature)
    noise = []
    for number, (group, own) in enumerate(zip(design.groups, curvature.information, strict=True)):
        own = many[number].information.T if number in many else own
        typical = own[: len(group.levels)].diagonal(0, 1, 2).mean(axis=0)
        noise.append(np.maximum(typical, 0.25) ** -0.5)
    return Geometry(
        float(curvature.variances.residual),
        (few - curvature.prior[head, head].toarray(), few),
        tuple(reversed(many.values())),
        fixed_response,
        *_fixed_axes(design, curvature),
        curvature.response.T.astype(np.float32),
        tuple(noise),
        tuple(design.parents.values()),
        approximation.skewness() if design.family == "score" else None,
    )


def _fixed_axes(design: Design, curvature: Curvature) -> tuple[np.ndarray, np.ndarray]:
    """Return a root of the fixed coefficients' covariance, and how its columns' variances move.

    A coefficient of a person's covariate is as uncertain as persons are varied. With hundreds
    of them, coordinates that ignored this would pin the persons' SD in a funnel.
    """
    fixed = slice(design.fixed)
    root = np.linalg.inv(np.linalg.cholesky(curvature.head_precision[fixed, fixed])).T
    variances = np.array([covariance[0, 0] for covariance in curvature.variances.groups])
    traded = {
        number: curvature.response[block.start - design.head :][: block.slots, fixed] @ root
        for number, block in enumerate(design.blocks)
        if not block.few
    }
    whole = sum((t.T @ t / variances[number] for number, t in traded.items()), 0 * root)
    axes = np.linalg.eigh(whole)[1]
    slopes = np.zeros((len(variances), design.fixed))
    for number, effects in traded.items():
        slopes[number] = np.sum((effects @ axes) ** 2, axis=0) / variances[number] ** 2
    # Some variance must remain when every SD is 0.
    slopes /= np.maximum(variances @ slopes / 0.98, 1)
    return root @ axes, np.vstack([1 - variances @ slopes, slopes])


def _eliminated(design: Design, curvature: Curvature) -> dict[int, Levels]:
    """Integrate the many-level groups out one at a time, from the largest down.

    Links between the levels of one group are dropped, which keeps the work linear. Nested
    groups have none, and for crossed ones they are weak.
    """
    many, matrix = {}, curvature.tail
    numbers = [number for number, block in enumerate(design.blocks) if not block.few]
    for number in sorted(numbers, key=design.blocks.__getitem__, reverse=True):
        block = design.blocks[number]
        block = block._replace(start=block.start - design.head)
        prior = np.linalg.inv(curvature.variances.groups[number])
        # Dropped links can leave a level with less than no information.
        strength, axes = np.linalg.eigh(level_blocks(matrix, block) - prior)
        information = (axes * np.maximum(strength, 0)[:, None]) @ axes.mT
        coupling = matrix[block.span, : block.start]
        entries = coupling.tocoo()
        gap = (0, padded(entries.nnz, FEWEST_ROWS) - entries.nnz if block.start else 0)
        links = (np.pad(part, gap) for part in (entries.row, entries.col, entries.data))
        many[number] = Levels(information.T, (information + prior).T, *links)
        inverse = np.linalg.inv(information + prior)
        spread = by_level([block._replace(start=0)], [inverse], coupling.shape[0])
        matrix = matrix[: block.start, : block.start] - coupling.T @ (spread @ coupling)
    return many


def parameters_near(design: Design, curvature: Curvature, geometry: Geometry) -> np.ndarray:
    """Return variance parameters with the approximation's SDs, and rough scales for them."""
    sds = [np.sqrt(covariance.diagonal()) for covariance in curvature.variances.groups]
    values, scales = [], []

    def narrowed(scale: float, site: str, sd: np.ndarray, slope: np.ndarray) -> np.ndarray:
        return (scale**-2 + design.priors.as_normal(site, sd)[1] * slope**2) ** -0.5

    for number, (sd, noise) in enumerate(zip(sds, geometry.noise, strict=True)):
        own = np.log(sd) if design.paper else np.arcsinh(sd / noise)
        values.append(np.pad(own, (0, len(sd) * (len(sd) - 1) // 2)))
        scales.append(np.full(len(values[-1]), len(design.groups[number].levels) ** -0.5))
        scales[-1][: len(sd)] = narrowed(scales[-1][0], f"sd {number}", sd, np.hypot(sd, noise))
    for outer, inner in design.shape.twins:
        values[outer] = np.arctan2(sds[outer], sds[inner])
        values[inner] = np.log(np.hypot(sds[outer], sds[inner]))
        # Only the inner levels that share an outer level say anything about the angle.
        shared = len(design.groups[inner].levels) - len(design.groups[outer].levels)
        scales[outer] = np.array([(shared + 4) ** -0.5])
    if design.family == "time":
        sd = np.sqrt([curvature.variances.residual])
        values.append(np.log(sd))
        scales.append(
            narrowed((2 * design.variables.counts["rows"]) ** -0.5, "residual_sd", sd, sd)
        )
    return np.array([np.concatenate([[], *each]) for each in (values, scales)])
