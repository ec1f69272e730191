"""What a calibration holds. Importing this module does not import JAX."""

from dataclasses import dataclass
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Calibration:
    """One row an item, and JSON facts about the model, the population and the run.

    ``items`` and ``info`` are the calibration file, and name no person. ``persons`` and
    ``draws`` come only from a fresh fit.
    """

    items: pl.DataFrame
    info: dict[str, Any]
    persons: pl.DataFrame | None = None
    draws: pl.DataFrame | None = None
