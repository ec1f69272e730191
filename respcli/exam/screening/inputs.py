"""Checking what `flag` is given besides responses: its options, and lists of ids."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.screening.paper_method import THRESHOLDS
from respcli.tables.ids import as_ids
from respcli.tables.responses import present, require, require_groups
from respcli.wording import count, listing

log = logging.getLogger(__name__)

Listed = pl.DataFrame | Sequence[str] | None
_YES = ("1", "true", "yes", "y", "t", "x")


def check_options(
    method: str = "combined",
    threshold: float = 1.96,
    fdr: float = 0.05,
    pass_mark: float | None = None,
    window: int = 0,
) -> None:
    """Refuse options that are out of range."""
    if method not in ("combined", "paper"):
        raise InputError(f'--method "{method}" is not known. Choose combined or paper.')
    lowest, highest = THRESHOLDS[0], THRESHOLDS[-1]
    if not lowest <= threshold <= highest:
        raise InputError(f"--threshold {threshold:g} must be from {lowest:g} to {highest:g}.")
    if not 0 < fdr < 1:
        raise InputError(f"--fdr {fdr:g} must be between 0 and 1, such as 0.05.")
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


def read_list(given: Listed, option: str, *keys: str) -> pl.DataFrame:
    """Return a list's ids, in a column for each of the ``keys`` and for ``by``, perhaps null.

    Where the list has a column named as the option, or `flagged`, only rows it marks count. Bare
    ids stand for any of the keys.
    """
    if given is None or not isinstance(given, pl.DataFrame):
        ids = pl.Series([] if given is None else list(given), strict=False)
        given = pl.DataFrame(dict.fromkeys(keys, ids))
    columns = {column.name.strip().lower(): as_ids(column).str.strip_chars() for column in given}
    if not any(key in columns for key in keys):
        wanted = " or ".join(f'"{key}"' for key in keys)
        names = (name for name in columns if not name.startswith("__"))
        raise InputError(f"--{option} needs a column {wanted}; it has {listing(names)}.")
    nothing = pl.repeat(None, given.height, dtype=pl.String, eager=True)
    listed = pl.DataFrame({name: columns.get(name, nothing) for name in (*keys, "by")})
    if marks := [name for name in (option, "flagged") if name in columns]:
        # A table from `flag` has both columns. What it flags is dealt with, but not proven leaked.
        marks = marks[:1] if option == "compromised" else marks
        said = (columns[name].str.to_lowercase().replace("1.0", "1").is_in(_YES) for name in marks)
        listed = listed.filter(pl.any_horizontal(said))
        log.info(
            "%s of --%s marked as %s.", count(listed.height, "row"), option, " or ".join(marks)
        )
    return listed


def in_exam(listed: pl.DataFrame, option: str, items: pl.Series) -> pl.Series:
    """Return a list's items, and warn of those that the exam does not have."""
    ids = listed["item"].drop_nulls().unique(maintain_order=True)
    if len(unknown := ids.filter(~ids.is_in(items.implode()))):
        log.warning("%s items that are not in the exam are ignored: %s.", option, listing(unknown))
    return ids


def known_items(compromised: Listed, items: pl.Series) -> np.ndarray | None:
    """Mark the listed items."""
    if compromised is None:
        return None
    listed = in_exam(read_list(compromised, "compromised", "item"), "compromised", items)
    known = items.is_in(listed.implode()).to_numpy()
    if not known.any() or known.all():
        raise InputError(
            f"--compromised names {'all' if known.any() else 'none'} of the items "
            f"({listing(items, 3)}). List some of them, by the same ids."
        )
    return known
