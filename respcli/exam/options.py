"""Checking the options of `flag` before any work is done."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from respcli.errors import InputError, require_choice
from respcli.exam.classical.paper import THRESHOLDS
from respcli.tables.responses import present, require, require_groups

Method = Literal["combined", "paper"]


def check_options(
    method: str = "combined",
    threshold: float = 1.96,
    fdr: float = 0.05,
    pass_mark: float | None = None,
    window: int = 0,
) -> None:
    """Refuse options that are out of range."""
    require_choice("--method", method, Method)
    lowest, highest = THRESHOLDS[0], THRESHOLDS[-1]
    if not lowest <= threshold <= highest:
        raise InputError(f"--threshold {threshold:g} must be from {lowest:g} to {highest:g}.")
    if not 0 < fdr < 1:
        raise InputError(f"--fdr={fdr:g} must be between 0 and 1, such as 0.05.")
    if window < 0:
        raise InputError(f"--window {window} must be a number of candidates.")
    if pass_mark is not None and not 1 <= pass_mark < np.inf:
        raise InputError(
            f"--pass-mark {pass_mark:g} must be in points, such as 120, and not a share."
        )


def check_responses(responses: pl.DataFrame, method: str, groups: Sequence[str]) -> None:
    """Refuse a table that lacks a column which the options need."""
    require(responses, "person", "item")
    if method == "paper" or not present(responses, "score"):
        require(responses, "time")
    require_groups(responses, groups)
    if nested := [name for name in groups if responses[name].dtype.is_nested()]:
        raise InputError(f'column "{nested[0]}" holds lists. Name one with a value a person.')
