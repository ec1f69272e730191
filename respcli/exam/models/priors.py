"""The prior of the joint model. Abilities are standardised here, and speeds have mean 0."""

from typing import Any, NamedTuple

import numpy as np


class Normal(NamedTuple):
    mean: Any
    sd: Any


#: An intercept d has the density exp(-(d / INTERCEPT_REACH)⁴). It is flat where items lie,
#: because on an adaptive test any pull towards the centre shrinks the whole scale, and its
#: steep sides hold an item that everyone got right.
INTERCEPT_REACH = 7.0

#: Speed is normal around `coupling` × ability, with the SD `speed_spread`.
COUPLING = Normal(0.0, 0.5)
LOG_SPEED_SPREAD = Normal(np.log(0.25), 1.0)

#: Where a bank fixes the scale, the population's place on it is free.
ABILITY_MEAN = SPEED_MEAN = Normal(0.0, 100.0)
#: Of the SD of ability where slopes are fixed, and of the mean slope where they are not.
LOG_SCALE = Normal(0.0, 1.0)

#: Three families of item parameters are each normal around a centre, with a spread: slopes,
#: time intensities and log time discriminations. The slopes' centre is the log of their mean,
#: and their spread is relative to that mean, so that this prior has no say in the scale.
CENTRE = Normal(np.array([LOG_SCALE.mean, 4.0, 0.5]), np.array([LOG_SCALE.sd, 3.0, 1.0]))
LOG_SPREAD = Normal(np.log([0.4, 0.5, 0.25]), np.full(3, 0.7))
#: Items are never pooled more tightly than this. One that differs from the rest keeps a value
#: of its own, and the sampler meets no funnel.
LEAST_SPREAD = np.array([0.2, 0.1, 0.1])
