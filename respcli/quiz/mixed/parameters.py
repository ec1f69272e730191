"""The parameters that a fit reports: their names, and their draws in the user's units."""

from itertools import combinations

import numpy as np

from respcli.quiz.mixed import priors
from respcli.quiz.mixed.design import Design
from respcli.quiz.mixed.formula import spread_name
from respcli.quiz.mixed.model import Draw
from respcli.tables.kinds.fits import DRAWS


def names_of(design: Design) -> list[str]:
    """Return the coefficients' names, any thresholds, each group's SDs and correlations, and
    the residual SD.

    A name that is taken already, as by a covariate called ``draw``, goes between backticks.
    """
    middle = (design.variables.categories or [])[1:-1]
    names = [*design.names, *(f"threshold({category.lowest:g})" for category in middle)]
    for group in design.groups:
        spreads = [*combinations(group.terms, 1), *combinations(group.terms, 2)]
        names += [spread_name(group.name, *terms) for terms in spreads]
    if design.family == "time":
        names.append("sd(residual)")
    distinct = dict.fromkeys(DRAWS.keys)
    for name in names:
        while name in distinct:
            name = f"`{name}`"
        distinct[name] = None
    return list(distinct)[len(DRAWS.keys) :]


def priors_of(design: Design) -> dict[str, str]:
    """Return every parameter's prior in the user's units, as `--prior` would be written."""
    stated = {}
    for scalar in design.scalars():
        if scalar in design.chosen:
            prior = str(design.chosen[scalar])
        elif scalar.site == "fixed":
            sd = design.priors.coefficient_sd[scalar.place] * scalar.unit
            prior = f"normal({scalar.origin:.3g}, {sd:.3g})"
            prior += " at the predictors' means" if scalar.name == "Intercept" else ""
        elif design.paper:
            rate = priors.PAPER_VARIANCE_PRIOR * (scalar.unit / design.unit) ** 2
            prior = f"inverse_gamma({priors.PAPER_VARIANCE_PRIOR}, {rate:.3g}) on the variance"
        else:
            prior = f"student_t({priors.SD_FREEDOM}, 0, {scalar.unit:.3g})"
        stated[scalar.name] = prior
    if any(len(group.terms) > 1 for group in design.groups):
        stated["correlations"] = f"lkj({priors.LKJ_SHAPE})"
    if design.gaps:
        stated["gaps between thresholds"] = f"lognormal(0, {priors.LOG_GAP_SD:g})"
    return stated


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
