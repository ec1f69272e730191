"""How well a fit predicts each person's responses without having seen them.

Leaving out one response hardly tests a covariate of persons, whose own effect absorbs it. So a
person is left out whole, with their effects integrated out, and Pareto-smoothed importance
sampling stands in for refitting (Vehtari, Gelman and Gabry, 2017).
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from scipy import linalg

from respcli.errors import InputError
from respcli.quiz.mixed import model
from respcli.quiz.mixed.design import Design
from respcli.quiz.mixed.matrix import Matrix
from respcli.quiz.mixed.model import Draw
from respcli.quiz.mixed.sampler.posterior import joint
from respcli.sampling.runtime import QUICK_TO_RUN, configured
from respcli.settings import in_parallel
from respcli.tables.digest import digest

#: Draws that are used, over all copies.
_DRAWS = 1000
#: Quadrature nodes for one effect a person, and random ones for more.
_NODES, _RANDOM_NODES = 7, 32


@configured()
def leave_out_persons(
    design: Design, copies: Sequence[Draw], rng: np.random.Generator
) -> tuple[pl.DataFrame, str]:
    """Return each person's ``elpd`` and ``pareto_k``, and a digest of the outcomes predicted.

    Imputed times differ between fits, so only recorded ones are predicted.
    """
    from arviz_stats.base import array_stats

    variables = design.variables
    scored = variables.recorded | (design.family == "score")
    rows, *others = (copy.start + np.flatnonzero(scored[copy]) for copy in variables.copies)
    if not all(np.array_equal(variables.person[rows], variables.person[x]) for x in others):
        raise InputError("--loo-out needs the same rows in every copy. Filter before `impute`.")
    jobs = zip(copies, [rows, *others], range(len(copies)), rng.spawn(len(copies)), strict=True)
    densities = np.vstack([_log_densities(design, *job) for job in jobs])
    elpd, pareto_k, _ = array_stats.loo(densities.T[:, None])
    ids = variables.ids[rows]
    persons = ids.group_by("person", maintain_order=True).agg(rows=pl.len().cast(int))
    elpd -= persons["rows"].to_numpy() * np.log(design.unit)
    outcomes = ids.with_columns(outcome=variables.outcome[rows].astype(np.float32))
    return persons.with_columns(elpd=elpd, pareto_k=pareto_k), digest(outcomes)


def _log_densities(
    design: Design, draws: Draw, scored: np.ndarray, copy: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the log density of each person's outcomes, at some of a copy's draws."""
    rows, kept = design.rows(copy), scored - design.variables.copies[copy].start
    matrix = Matrix(rows.dense[:, kept], rows.matrix(design.size).rest[kept])
    # Rows are sorted by person.
    begins = np.diff(design.variables.person[scored], prepend=-1) != 0
    starts, person = np.flatnonzero(begins), begins.cumsum() - 1
    shared, own, numbers = np.ones(design.size), [], []
    for number, (group, block) in enumerate(zip(design.groups, design.blocks, strict=True)):
        levels, level = np.unique(group.codes[scored], return_inverse=True)
        owners = np.unique(person * len(levels) + level, return_inverse=True)[1]
        if owners.max() < len(levels):  # No level has two persons.
            place = owners - np.minimum.reduceat(owners, starts)[person]
            entries = matrix.rest[:, block.span].tocoo()
            own.append(np.zeros((len(kept), place.max() + 1, block.terms)))
            own[-1][entries.row, place[entries.row], entries.col // block.slots] = entries.data
            numbers += [number] * own[-1].shape[1]
            shared[block.span] = 0
    multipliers = np.hstack([x.reshape(len(kept), -1) for x in own] or [np.zeros((len(kept), 1))])
    data = jax.device_put((rows.outcome[kept].astype("f"), person, multipliers.astype("f")))
    mean = draws.coefficients.mean(axis=0)
    near = _near(design.family, len(starts), data, matrix.times(mean), mean[design.log_gaps])

    def at(job: tuple[int, Any]) -> np.ndarray:
        coefficients, residual_sd, covariances = jax.tree.map(lambda x: x[job[0]], draws)
        roots = [np.linalg.cholesky(covariances[n]) for n in numbers] or [np.zeros((1, 1))]
        rest = matrix.times(coefficients * shared).astype("f")
        draw = rest, coefficients[design.log_gaps], residual_sd, linalg.block_diag(*roots)
        return np.asarray(_integrated(design.family, data, near, draw, *job[1]))

    count = min(-(-_DRAWS // len(design.variables.copies)), len(draws.coefficients))
    chosen = np.arange(count) * len(draws.coefficients) // count
    jobs = [(draw, _nodes(design.family, multipliers.shape[1], rng)) for draw in chosen.tolist()]
    # One runs alone, or each thread would compile the same program.
    return np.array([at(jobs[0]), *in_parallel(at, jobs[1:])])


def _nodes(family: str, effects: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return standard normal points and their weights. For times, any one point is exact."""
    if family == "time":
        return np.zeros((1, effects)), np.ones(1)
    if effects == 1:
        nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
        return nodes[:, None], weights
    half = rng.standard_normal((_RANDOM_NODES // 2, effects))
    return np.vstack([half, -half]), np.ones(_RANDOM_NODES)


def _log_density(family: str, outcome: Any, predictor: Any, log_gaps: Any, sd: Any) -> jax.Array:
    if family == "time":
        return model.normal_errors((outcome - predictor) ** 2, 1, sd)
    return model.cumulative_logit(outcome, predictor, jnp.exp(log_gaps))


@partial(jax.jit, static_argnums=(0, 1))
def _near(family: str, persons: int, rows: Any, predictor: Any, log_gaps: Any) -> tuple[Any, ...]:
    """Expand each row's log density about ``predictor``, with a residual SD of 1.

    Return its slope at a predictor of 0, its curvature, and the information on persons' effects.
    """
    outcome, person, own = rows
    gradient = jax.grad(lambda x: _log_density(family, outcome, x, log_gaps, 1.0).sum())
    slope, bend = jax.jvp(gradient, (predictor,), (jnp.ones_like(predictor),))
    products = -bend[:, None, None] * own[:, None] * own[..., None]
    return slope - bend * predictor, bend, jax.ops.segment_sum(products, person, persons)


@partial(jax.jit, static_argnums=0, compiler_options=QUICK_TO_RUN)
def _integrated(family: str, rows: Any, near: Any, draw: Any, nodes: Any, weights: Any) -> Any:
    """Integrate each person's effects out, on nodes placed around their posterior.

    ``rows`` holds outcomes, persons, and each row's multiplier of each of its person's effects.
    """
    (outcome, person, own), (slope, bend, information) = rows, near
    rest, log_gaps, sd, root = draw
    by_person = partial(jax.ops.segment_sum, segment_ids=person, num_segments=len(information))
    pull = by_person(own * (slope + bend * rest)[:, None])
    placed = jax.vmap(jax.vmap(joint, (None, None, None, 0)), (None, 0, 0, None))
    standard, log_slope = placed(root, information / sd**2, pull / sd**2, nodes)
    effects = (standard @ root.T).astype(jnp.float32)[person]
    predictor = rest[:, None] + jnp.sum(effects * own[:, None], axis=2)
    density = by_person(_log_density(family, outcome[:, None], predictor, log_gaps, sd))
    ratio = model.effect_prior().log_prob(standard) - jax.scipy.stats.norm.logpdf(nodes)
    return jax.nn.logsumexp(density + ratio.sum(axis=2) + log_slope, 1, weights / weights.sum())
