"""The priors of a mixed model: the defaults, and those that `--prior` puts in their place."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from respcli.errors import InputError
from respcli.quiz.mixed.defaults import Named
from respcli.wording import listing

#: In SDs of the outcome or in logits, for a change of one unit.
COEFFICIENT_SD, INTERCEPT_SD = 2.5, 5.0
#: An SD is half Student t with scale 1, in those units.
SD_FREEDOM = 3
LKJ_SHAPE = 2
#: The SD of a log gap between thresholds: 95% of gaps lie from 0.02 to 50 logits.
LOG_GAP_SD = 2.0
PAPER_COEFFICIENT_SD = 1e4
#: The paper's inverse-gamma prior of a variance has this shape and this rate.
PAPER_VARIANCE_PRIOR = 0.001

_ARGUMENTS = {
    "normal": ("centre", "scale"),
    "student_t": ("freedom", "centre", "scale"),
    "cauchy": ("centre", "scale"),
    "exponential": ("rate",),
}


class Scalar(NamedTuple):
    """A coefficient or an SD. Users read it as origin + unit × the model's ``site[place]``."""

    name: str
    term: str
    site: str
    place: int
    unit: float
    origin: float = 0.0


class Priors(NamedTuple):
    """What the model needs to know of its priors, in its own units."""

    coefficient_sd: np.ndarray
    #: The outcome's unit.
    unit: float
    #: By site and family: places in the site, and their degrees of freedom, centres and scales.
    chosen: dict[tuple[str, str], tuple[np.ndarray, ...]]

    def as_normal(self, site: str, near: Any, centre: Any = 0, precision: Any = 0) -> np.ndarray:
        """Return centres and precisions of normals that pull as the chosen priors do at ``near``.

        Places without a chosen prior keep the given centre and precision.
        """
        result = np.array(np.broadcast_arrays(centre, precision, near)[:2], float)
        for (own, family), (places, freedom, middle, scale) in self.chosen.items():
            if own == site:
                away = np.abs(near[places] - middle)
                variance = scale**2 + (away**2 - scale**2) / (freedom + 1)
                variance = scale * away if family == "exponential" else variance
                result[:, places] = middle, 1 / variance
        return result


class Prior(NamedTuple):
    """A distribution in the user's units. An SD's is cut off at 0."""

    family: str
    arguments: dict[str, float]

    def __str__(self) -> str:
        return f"{self.family}({', '.join(f'{each:.12g}' for each in self.arguments.values())})"


def choose(options: Named, scalars: list[Scalar]) -> dict[Scalar, Prior]:
    """Read ``TERM=PRIOR`` options. A factor's name stands for those of its levels not named."""
    if isinstance(options, Mapping):
        options = [f"{name}={prior}" for name, prior in options.items()]
    named = {}
    for option in options:
        name, _, text = (part.strip() for part in option.rpartition("="))
        prior, sites = _parse(option, text), {s.site for s in scalars if name in (s.name, s.term)}
        if not sites:
            raise InputError(
                f'--prior "{option}" names no coefficient or SD. Write TERM={text}, with one of '
                f"{listing((scalar.name for scalar in scalars), 30)}."
            )
        if "fixed" in sites and prior.family == "exponential":
            raise InputError(f'--prior "{option}" is for an SD. Give a coefficient normal(0, 1).')
        named[name] = prior
    return {s: found for s in scalars if (found := named.get(s.name) or named.get(s.term))}


def gathered(chosen: Mapping[Scalar, Prior]) -> dict[tuple[str, str], tuple[np.ndarray, ...]]:
    """Return `Priors.chosen`."""
    lines = defaultdict(list)
    for scalar, prior in chosen.items():
        given = {"freedom": np.inf if prior.family == "normal" else 1, "centre": 0}
        given |= prior.arguments
        centre, scale = given["centre"] - scalar.origin, given.get("scale") or 1 / given["rate"]
        line = scalar.place, given["freedom"], centre / scalar.unit, scale / scalar.unit
        lines[scalar.site, prior.family].append(line)
    return {key: tuple(map(np.array, zip(*own, strict=True))) for key, own in lines.items()}


def _parse(option: str, text: str) -> Prior:
    try:
        family, *numbers = re.split("[(,]", text.removesuffix(")"))
        family = family.strip().lower()
        arguments = dict(zip(_ARGUMENTS[family], map(float, numbers), strict=True))
    except (KeyError, ValueError):
        known = (f"{family}({', '.join(names)})" for family, names in _ARGUMENTS.items())
        raise InputError(
            f'--prior "{option}" is not understood. Write TERM= and one of {listing(known)}. '
            "For an SD, normal(0, 1) is the half normal."
        ) from None
    for name, value in arguments.items():
        if not (-1e12 if name == "centre" else 1e-12) <= value <= 1e12:
            least = "" if name == "centre" else " above 0"
            raise InputError(f'--prior "{option}": give an ordinary number{least} as its {name}.')
    return Prior(family, arguments)
