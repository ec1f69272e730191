"""Updates of the priors that items share, given the items."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from respcli.exam.calibration.sampler.state import Problem, log_normal
from respcli.exam.calibration.sampler.steps import LATTICE_POINTS, Noise, lattice_step
from respcli.exam.models import priors
from respcli.exam.models.joint import FAMILY_ROWS, Parameters, families

#: Centres and spreads lean on each other, and cost next to nothing, so they take several turns.
ROUNDS = 3


def update_families(noise: Noise, state: Parameters, problem: Problem) -> Parameters:
    """Update the centre and then the spread of each family's free values."""
    values, free = state.items[FAMILY_ROWS], problem.free[FAMILY_ROWS]
    n, total, squares = (jnp.sum(free * values**power, axis=1) for power in range(3))

    def log_density(centre: Array, log_spread: Array) -> Array:
        mean, sd = families(centre, log_spread)
        density = -n * jnp.log(sd) - (squares - 2 * mean * total + n * mean**2) / (2 * sd**2)
        density += log_normal(centre, priors.CENTRE) + log_normal(log_spread, priors.LOG_SPREAD)
        return jnp.where(log_spread >= np.log(priors.LEAST_SPREAD), density, -jnp.inf)

    def along(place: Array, turn: tuple) -> tuple[Array, None]:
        centres, uniform = turn
        information = jnp.where(
            centres,
            n * jnp.exp(-2 * place[1]) + priors.CENTRE.sd**-2,
            2 * n + priors.LOG_SPREAD.sd**-2,
        )
        direction = jnp.stack([centres, ~centres])[:, None]
        change = lattice_step(
            Noise(uniform), lambda x: log_density(*(place + direction * x)), information**-0.5
        )
        return place + direction * change, None

    turns = np.tile([True, False], ROUNDS), noise.uniform(2 * ROUNDS, 3 * (LATTICE_POINTS + 2))
    (centre, log_spread), _ = jax.lax.scan(
        along, jnp.stack([state.centre, state.log_spread]), turns
    )
    return state._replace(centre=centre, log_spread=log_spread)
