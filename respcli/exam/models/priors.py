"""The numbers in the joint model's prior. `densities` says what each one does."""

from math import log
from typing import Any, NamedTuple

SCALARS = ("coupling", "log_speed_spread", "ability_mean", "log_ability_sd", "speed_mean")


class Normal(NamedTuple):
    """A normal distribution, for the arrays of NumPy and JAX alike. Densities omit 2π."""

    mean: Any
    sd: Any

    def log_density(self, value: Any) -> Any:
        return self.summed(1, (value - self.mean) ** 2)

    def summed(self, n: Any, squares: Any) -> Any:
        """Return the log density of ``n`` values, given their squared distances from the mean."""
        return -n * squares.__array_namespace__().log(self.sd) - squares * (0.5 / self.sd**2)


class Family(NamedTuple):
    """Item values that are normal around a centre, with a spread; both are estimated."""

    centre: Normal
    log_spread: Normal
    #: Items are never pooled more tightly than this. One that differs from the rest keeps a value
    #: of its own, and the sampler meets no funnel.
    least_spread: Any


class Priors(NamedTuple):
    """Abilities have SD 1 in each group here, and the largest group has means of 0."""

    time_intensity: Family = Family(Normal(4.0, 3.0), Normal(log(0.5), 0.7), 0.1)
    log_time_discrimination: Family = Family(Normal(0.5, 1.0), Normal(log(0.25), 0.7), 0.1)
    #: The centre is the log of the mean slope, and the spread is relative to that mean, so that
    #: this prior has no say in the scale.
    slope: Family = Family(Normal(0.0, 1.0), Normal(log(0.4), 0.7), 0.2)
    #: Only for the intercepts that `Known.pooled` marks.
    intercept: Family = Family(Normal(0.0, 2.0), Normal(log(1.2), 0.7), 0.5)
    #: Every intercept d has the factor exp(-(d / reach)⁴). It is flat where items lie, because on
    #: an adaptive test any pull towards the centre shrinks the whole scale, and its steep sides
    #: hold an item that everyone got right.
    intercept_reach: Any = 7.0

    #: Speed is normal around `coupling` × ability, with the SD `speed_spread`.
    coupling: Normal = Normal(0.0, 0.5)
    log_speed_spread: Normal = Normal(log(0.25), 1.0)
    #: A group's mean ability or speed, less that of the largest group.
    offset: Normal = Normal(0.0, 10.0)

    #: Where a bank fixes the scale, the population's place on it is free.
    ability_mean: Normal = Normal(0.0, 100.0)
    speed_mean: Normal = Normal(0.0, 100.0)
    log_ability_sd: Normal = Normal(0.0, 1.0)

    @property
    def families(self) -> tuple[Family, ...]:
        """In the order of the rows of item values."""
        return self.time_intensity, self.log_time_discrimination, self.slope, self.intercept

    @property
    def shared(self) -> list[Normal]:
        """The priors of the families' centres, of their spreads, and of the `SCALARS`."""
        centres, spreads, _ = zip(*self.families, strict=True)
        return [*centres, *spreads, *(getattr(self, name) for name in SCALARS)]
