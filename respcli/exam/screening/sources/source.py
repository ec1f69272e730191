"""What a source of evidence about persons is."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
import polars as pl

from respcli.exam.screening.sample import Sample

PREKNOWLEDGE, SHARED_ANSWERS = "preknowledge", "shared answers"
#: Evidence that must not flag anyone takes a p-value no lower than this.
LEAST_INNOCENT_P = 0.05
#: However fast, one response could be a slip of the hand. A flag takes about two.
FEWEST_KNOWN = 1.75


@dataclass(frozen=True)
class Evidence:
    """Each person's log likelihood ratio, which ranks, and p-value, which flags.

    ``suspect`` marks the responses that a flag would put in doubt. ``finding`` is what such a flag
    is called, for all or for each person. ``pairs`` has the persons ``first`` and ``second``.
    """

    log_ratio: np.ndarray | None = None
    p_value: np.ndarray | None = None
    suspect: np.ndarray | None = None
    finding: np.ndarray | str = PREKNOWLEDGE
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    pairs: pl.DataFrame | None = None
    notes: tuple[str, ...] = ()


class Source(Protocol):
    """One way in which a record can be suspect. Its p-values go in the column ``<name>_p``."""

    name: str
    #: What it looks for, as in "not tested for ...".
    title: str
    #: What a small p-value means, for a report.
    sentence: str
    #: Sources with one sign are alternative accounts of the same responses; signs multiply.
    sign: Literal["items", "partners", "pace"]
    #: Its share of the error rate. With 0 it ranks, and never flags.
    weight: float
    #: Whether many may know the same suspect items, which would account for similar answers.
    common_items: bool = False

    def usable(self, sample: Sample) -> np.ndarray | None:
        """Mark the responses that it can use; None if it has no part in this run."""

    def learn(self, sample: Sample, typical: np.ndarray) -> object | None:
        """Return a dataclass of what to store about a baseline's ``typical`` persons."""
        return None

    def weigh(self, sample: Sample) -> Evidence:
        """Test every person."""


def unless_too_few(p_value: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Keep from flagging those whose p-value rests on too few responses that seem ``known``."""
    return np.where(known < FEWEST_KNOWN, np.maximum(p_value, LEAST_INNOCENT_P), p_value)
