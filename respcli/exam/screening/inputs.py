"""Checking what `flag` is given besides responses: options, calibration and leaked items."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.calibration.result import Calibration
from respcli.exam.screening import paper_method as paper
from respcli.tables.ids import encode
from respcli.tables.responses import present
from respcli.wording import count, listing

log = logging.getLogger(__name__)


def check_options(method: str = "combined", threshold: float = 1.96, fdr: float = 0.05) -> None:
    """Refuse options that are out of range."""
    if method not in ("combined", "paper"):
        raise InputError(f'--method "{method}" is not known. Choose combined or paper.')
    lowest, highest = paper.THRESHOLDS[0], paper.THRESHOLDS[-1]
    if not lowest <= threshold <= highest:
        raise InputError(f"--threshold {threshold:g} must be from {lowest:g} to {highest:g}.")
    if not 0 < fdr < 1:
        raise InputError(f"--fdr {fdr:g} must be between 0 and 1, such as 0.05.")


def usable_calibration(calibration: Calibration) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return a calibration's items and facts, filling in what one from elsewhere may lack."""
    items = calibration.items
    for name in ("item", "time_intensity", "time_discrimination"):
        if name not in items.columns or items[name].null_count() or items.is_empty():
            raise InputError(
                f'the calibration lacks "{name}" values. Make one with `respcli calibrate-rt`.'
            )
    if items["item"].is_duplicated().any() or not (items["time_discrimination"] > 0).all():
        raise InputError("the calibration needs one row an item, with time_discrimination above 0.")
    items = items[np.argsort(encode(items["item"].cast(pl.String))[0])]
    if "baseline" in calibration.info:
        return items, calibration.info
    scored = len(present(items, "discrimination", "intercept")) == 2
    numbers = ("time_intensity", "time_discrimination", "discrimination", "intercept")
    items = items.select(
        pl.col("item").cast(pl.String),
        *(pl.col(n) if n in items else pl.lit(0.0).alias(n) for n in (*numbers, "intercept_sd")),
        judged=True,
    )
    return items, {"model": "2pl" if scored else "time", "correct_at": None, "population": {}}


def known_items(
    compromised: pl.DataFrame | Sequence[str] | None, items: pl.Series
) -> np.ndarray | None:
    """Mark the listed items; where the list has a `compromised` column, only rows it marks."""
    if compromised is None:
        return None
    if not isinstance(compromised, pl.DataFrame):
        compromised = pl.DataFrame({"item": list(compromised)})
    columns = {column.name.strip().lower(): column.cast(pl.String) for column in compromised}
    if "item" not in columns:
        raise InputError(f'--compromised needs an "item" column; it has {listing(columns)}.')
    listed = columns["item"]
    if marks := [name for name in ("compromised", "flagged") if name in columns]:
        mark = columns[marks[0]].str.to_lowercase()
        listed = listed.filter(mark.is_in(["1", "1.0", "true", "yes", "y", "t", "x"]))
        log.info('%s marked in the list\'s "%s" column.', count(len(listed), "item"), marks[0])
    listed = listed.drop_nulls().unique(maintain_order=True)
    known = items.is_in(listed.implode()).to_numpy()
    if not known.any() or known.all():
        raise InputError(
            f"--compromised names {'all' if known.any() else 'none'} of the calibration's items "
            f"({listing(items, 3)}). List some of them, by the same ids."
        )
    if len(unknown := listed.filter(~listed.is_in(items.implode()))):
        log.warning("compromised items not in the calibration are ignored: %s.", listing(unknown))
    return known
