"""The few sizes and levels by which the audit and screening judge, so that each has one value."""

import numpy as np

#: The fewest persons or items that make a group; several, which show a common cause; and many,
#: from which an item can be learnt. What is presumed in advance weighs as much as many persons.
FEWEST, SEVERAL, MANY = 3, 5, 20
#: With fewer usable responses than this, a person is not assessed.
MIN_RESPONSES = 10
#: The chances, or shares, at which something is worth noting, rare, very rare and negligible.
NOTABLE, RARE, VERY_RARE, NEGLIGIBLE = 0.05, 0.01, 1e-3, 1e-4
#: The log likelihood ratio that settles a question about a whole sample.
DECISIVE = 10.0
#: The bulk of some values lies within this many SDs.
BULK = 3.0
#: Honest groups differ, so pace and group means have a t's tail with these degrees of freedom.
DEGREES = 8
#: An item's log odds, of a right answer or a quick one, drift between cohorts with this SD. Its
#: mean time residual drifts by half as much, and so does either from one night to the next.
DRIFT = 0.1
#: No answer or coincidence counts as rarer than this.
LEAST_CHANCE = 0.02
SMALLEST_P = float(np.finfo(float).tiny)
