"""What a method of flagging makes of persons and items, before any error control."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from respcli.tables.kinds.flags import LeakFacts


@dataclass(frozen=True)
class Verdicts:
    """``persons`` and ``items`` hold columns, with ``evidence`` and ``p_value`` among them.

    A p-value is NaN where nothing was tested. Per person, ``finding`` is what a flag would be
    called, and ``strength`` and ``guessing`` are findings that are no flags. ``suspect`` marks
    the responses that a flag would put in doubt, and ``copied`` the persons whose other
    answers may be a partner's too.
    """

    persons: dict[str, np.ndarray | pl.Series]
    items: dict[str, np.ndarray | pl.Series]
    finding: np.ndarray
    strength: np.ndarray
    guessing: np.ndarray
    suspect: np.ndarray
    copied: np.ndarray | bool = False
    pairs: pl.DataFrame | None = None
    leaks: list[LeakFacts] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
