"""What a calibration says of its sample as a whole."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from respcli.exam.models.item_model import item_models
from respcli.tables.kinds.calibration import Dimensions, Group, Sampling
from respcli.tables.kinds.facts import from_info

#: The `model` of a calibration with no model of scores.
TIME_ONLY = "time"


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
        shown = {name: x for name, x in (info.get("population") or {}).items() if x is not None}
        return from_info(cls, {**info, "population": shown}, "the calibration")
