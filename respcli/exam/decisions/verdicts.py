"""What a method of flagging makes of persons and items, before any error control."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from respcli.exam.classical.paper import Counted
from respcli.exam.hypotheses.leaks.pattern import Pattern

PREKNOWLEDGE, SHARED_ANSWERS = "preknowledge", "shared answers"
Columns = dict[str, np.ndarray | pl.Series]


@dataclass(frozen=True)
class Verdicts:
    """``persons`` and ``items`` hold columns, with ``evidence`` and ``p_value`` among them.

    A p-value is NaN where nothing was tested. Per person: whether the evidence ``accuses``, what
    a flag would be called (its ``finding``), the place in ``patterns`` of any that it would rest on
    (else -1), and whether their other answers may be ``copied`` too. ``suspect`` marks the
    responses that a flag would put in doubt.
    """

    persons: Columns
    items: Columns
    accuses: np.ndarray
    finding: np.ndarray
    pattern: np.ndarray
    copied: np.ndarray
    guessing: np.ndarray
    suspect: np.ndarray
    patterns: list[Pattern] = field(default_factory=list)
    pairs: pl.DataFrame | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def by_paper(cls, counted: Counted) -> "Verdicts":
        persons, items = counted.persons, counted.items
        everyone = np.ones(len(persons), bool)
        return cls(
            persons={"evidence": -np.log10(persons), "p_value": persons},
            items={"evidence": -np.log10(items), "p_value": items, "drift_p": counted.drift},
            accuses=everyone,
            finding=np.full(len(persons), PREKNOWLEDGE),
            pattern=np.full(len(persons), -1),
            copied=~everyone,
            guessing=counted.guessing,
            suspect=counted.suspect,
        )
