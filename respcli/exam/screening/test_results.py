"""What a method of flagging concludes, before error control is applied."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Verdicts:
    """``persons`` and ``items`` map column names to arrays, and hold `evidence` and `p_value`.

    ``by_answers`` marks the persons whose p-value comes mainly from shared answers, and
    ``suspect`` the responses that the rest of it comes from.
    """

    persons: dict[str, np.ndarray]
    items: dict[str, np.ndarray]
    guessing: np.ndarray
    suspect: np.ndarray
    by_answers: np.ndarray
    pairs: pl.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
