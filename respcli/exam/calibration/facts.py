"""What a calibration says of its sample as a whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from respcli.exam.models.item_model import item_models

#: The `model` of a calibration with no model of scores: with times, and with answers alone.
TIME_ONLY, NO_MODEL = "time", "none"

Kind = TypeVar("Kind", "Population", "Sampling", "Facts")


@dataclass(frozen=True)
class Population:
    """Ability and speed among the calibration's persons. What is not known has a usual value."""

    ability_mean: float = 0.0
    ability_sd: float = 1.0
    speed_mean: float = 0.0
    speed_sd: float = 0.25
    correlation: float = 0.0


@dataclass(frozen=True)
class Sampling:
    """How the run went. R-hat and ESS are the worst of any parameter, and of the population's."""

    chains: int
    draws: int
    thinning: int
    r_hat: float
    ess_bulk: float
    population_r_hat: float
    population_ess_bulk: float
    sampler: str = "gibbs"
    #: The share of proposals accepted, by kind of update.
    acceptance: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Facts:
    """A calibration's ``info``, typed."""

    model: str
    #: The score from which a response is right; None where scores are graded or not modelled.
    correct_at: float | None = None
    #: The share of scores that were partial and counted as wrong for want of --correct-at.
    #: None where that was given.
    partial_share: float | None = None
    min_responses: int = 0
    n_persons: int = 0
    population: Population = Population()
    sampling: Sampling | None = None

    @property
    def scored(self) -> bool:
        """Whether scores are modelled."""
        return self.model not in (TIME_ONLY, NO_MODEL)

    @property
    def title(self) -> str:
        """The model of scores as a sentence would name it, such as "2PL"; empty if none."""
        return item_models()[self.model].title if self.scored else ""

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> "Facts":
        sampling = info.get("sampling")
        parts = {
            "population": _filled(Population, info.get("population") or {}),
            "sampling": _filled(Sampling, sampling) if sampling else None,
        }
        return _filled(cls, {**info, **parts})


def _filled(kind: type[Kind], known: Mapping[str, Any]) -> Kind:
    names = [each.name for each in fields(kind)]
    return kind(**{name: known[name] for name in names if known.get(name) is not None})
