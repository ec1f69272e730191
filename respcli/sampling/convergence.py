"""The rule that decides when a run is long enough."""

from collections.abc import Sequence

import numpy as np

from respcli.errors import ConvergenceError

R_HAT = 1.01
#: Item parameters are so many that the worst of them passes 1.01 by chance.
R_HAT_ITEMS = 1.03
MAX_DIVERGENT_SHARE = 0.01


def shortfall(
    names: Sequence[str],
    r_hat: np.ndarray,
    ess: np.ndarray,
    min_ess: float,
    max_r_hat: float | np.ndarray = R_HAT,
) -> str | None:
    """Describe the worst breach of the rule, or return None when the run has converged."""
    limit = np.broadcast_to(max_r_hat, r_hat.shape)
    excess = np.nan_to_num(r_hat - limit, nan=np.inf)
    if (excess > 0).any():
        worst = int(excess.argmax())
        return f"{names[worst]} has R-hat {r_hat[worst]:.3f}, above {limit[worst]:g}"
    if not (ess >= min_ess).all():
        worst = int(np.nan_to_num(ess).argmin())
        return f"{names[worst]} has an effective sample size of {ess[worst]:.0f}, under {min_ess:g}"
    return None


def check_divergences(divergent: int, transitions: int, remedy: str) -> None:
    """Refuse a run in which too many trajectories diverged to trust its draws."""
    if divergent > MAX_DIVERGENT_SHARE * transitions:
        raise ConvergenceError(
            f"the sampler did not converge: {divergent / transitions:.1%} of its transitions "
            f"diverged, above {MAX_DIVERGENT_SHARE:.0%}. {remedy}"
        )
