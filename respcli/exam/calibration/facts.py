"""What a calibration says of its sample as a whole."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from respcli.exam.models.item_model import item_models
from respcli.tables.kinds.calibration import Dimensions, Group, Sampling

#: The `model` of a calibration with no model of scores.
TIME_ONLY = "time"

Kind = TypeVar("Kind", "Population", Dimensions, Sampling, "Facts")


@dataclass(frozen=True)
class Population:
    """Ability and speed among the calibration's persons. What is not known has a usual value."""

    ability_mean: float = 0.0
    ability_sd: float = 1.0
    speed_mean: float = 0.0
    speed_sd: float = 0.25
    correlation: float = 0.0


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
    duplicate_records: int = 0
    population: Population = Population()
    groups: tuple[Group, ...] = ()
    dimensions: Dimensions | None = None
    sampling: Sampling | None = None

    @property
    def scored(self) -> bool:
        """Whether scores are modelled."""
        return self.model != TIME_ONLY

    @property
    def title(self) -> str:
        """The model of scores as a sentence would name it, such as "2PL"; empty if none."""
        return item_models()[self.model].title if self.scored else ""

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> "Facts":
        sampling, dimensions = info.get("sampling"), info.get("dimensions")
        parts = {
            "population": _filled(Population, info.get("population") or {}),
            "groups": tuple(Group(**each) for each in info.get("groups") or ()),
            "dimensions": _filled(Dimensions, dimensions) if dimensions else None,
            "sampling": _filled(Sampling, sampling) if sampling else None,
        }
        return _filled(cls, {**info, **parts})


def _filled(kind: type[Kind], known: Mapping[str, Any]) -> Kind:
    names = [each.name for each in fields(kind)]
    return kind(**{name: known[name] for name in names if known.get(name) is not None})
