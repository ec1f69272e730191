"""Lists of ids: items that are compromised or retired, and persons or groups reviewed."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.tables.ids import as_ids
from respcli.wording import count, listing

log = logging.getLogger(__name__)

Listed = pl.DataFrame | Sequence[str] | None
_YES = ("1", "true", "yes", "y", "t", "x")


def read_list(given: Listed, option: str, *keys: str) -> pl.DataFrame:
    """Return a list's ids, in a column for each of the ``keys`` and for ``by``, perhaps null.

    Where the list has a column named as the option, `flagged` or for persons `unusual`, only rows
    that those mark count. Bare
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
    raised = ("flagged", "unusual") if "person" in columns else ("flagged",)
    if marks := [name for name in (option, *raised) if name in columns]:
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


def from_outside(compromised: Listed) -> bool:
    """Tell whether a list is more than the items that `flag` itself flagged.

    Those were picked by the responses, so doing well on them is no further evidence.
    """
    names = set(compromised.columns) if isinstance(compromised, pl.DataFrame) else set()
    return "compromised" in names or not {"flagged", "evidence"} <= names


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


def with_reviewed(groups: pl.DataFrame, reviewed: pl.DataFrame, persons: pl.Series) -> pl.DataFrame:
    """Mark the listed groups. A row without a ``by`` stands for that name in any column.

    A bare id lands in a list's first column, so a listed person who is nobody's id is a group.
    """
    stray = pl.when(~pl.col("person").is_in(persons.implode())).then("person")
    listed = set(reviewed.select("by", pl.coalesce("group", stray)).rows())
    marks = [
        (by, name) in listed or (None, name) in listed
        for by, name in groups.select("by", "group").rows()
    ]
    return groups.with_columns(reviewed=pl.Series(marks, dtype=pl.Boolean))
