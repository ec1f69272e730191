"""The parameters that a fit reports: their names, and their draws in the user's units."""

from itertools import combinations

import numpy as np

from respcli.quiz.mixed.design import Design
from respcli.quiz.mixed.model import Draw

#: The other columns of the table of draws.
DRAW_KEYS = ("imputation", "chain", "draw")


def names_of(design: Design) -> list[str]:
    """Return the coefficients' names, any thresholds, each group's SDs and correlations, and
    the residual SD.

    A name that is taken already, as by a covariate called ``draw``, goes between backticks.
    """
    middle = (design.variables.categories or [])[1:-1]
    names = [*design.names, *(f"threshold({category.lowest:g})" for category in middle)]
    for group in design.groups:
        for term in group.terms:
            names.append(f"sd({group.name})" if term == "Intercept" else f"sd({term}|{group.name})")
        names += [f"cor({a},{b}|{group.name})" for a, b in combinations(group.terms, 2)]
    if design.family == "time":
        names.append("sd(residual)")
    distinct = dict.fromkeys(DRAW_KEYS)
    for name in names:
        while name in distinct:
            name = f"`{name}`"
        distinct[name] = None
    return list(distinct)[len(DRAW_KEYS) :]


def bounded(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Mark, in the order of :func:`names_of`, the positive parameters and the correlations."""
    kinds = "c" * len(design.names) + "+" * design.gaps
    for terms in (len(group.terms) for group in design.groups):
        kinds += "+" * terms + "r" * (terms * (terms - 1) // 2)
    marks = np.array([*kinds, *"+" * (design.family == "time")])
    return marks == "+", marks == "r"


def reported(design: Design, draws: Draw) -> np.ndarray:
    """Return the draws with a last axis that follows :func:`names_of`."""
    columns = [design.coefficients(draws.coefficients), design.thresholds(draws.coefficients)]
    for group, covariance in zip(design.groups, draws.covariances, strict=True):
        sd = np.sqrt(covariance.diagonal(0, -2, -1))
        a, b = np.triu_indices(len(group.terms), 1)
        columns += [
            sd * design.unit / group.units,
            covariance[..., a, b] / (sd[..., a] * sd[..., b]),
        ]
    if design.family == "time":
        columns.append(design.unit * draws.residual_sd[..., None])
    return np.concatenate(columns, axis=-1)
