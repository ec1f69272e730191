"""Item values that the user gives, to be held fixed."""

import logging

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.tables.ids import as_ids, index_of
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: The rows of every array of item values.
PARAMETERS = ("discrimination", "intercept", "time_intensity", "time_discrimination")
_SCORE_COLUMNS = ("discrimination", "intercept", "difficulty")
_COLUMNS = (*PARAMETERS, "difficulty")
#: Beyond these a value is a missing-value code or in another unit.
_RANGES = {
    "discrimination": (-50, 50),
    "intercept": (-200, 200),
    "time_intensity": (-10, 20),
    "time_discrimination": (0.01, 100),
}


def given_values(bank: pl.DataFrame | None, items: pl.Series, model: str) -> pl.DataFrame:
    """Return PARAMETERS and difficulty for each of the items, with null where none is given.

    The Rasch model gives every discrimination as 1; the time model takes no score values.
    """
    given = items.to_frame("item")
    if bank is not None:
        bank = _tidy(bank)
        absent = int((index_of(bank["item"], items) < 0).sum())
        if absent == bank.height:
            raise InputError(
                f"no item of the bank ({listing(bank['item'], 3)}) is in the responses "
                f"({listing(items, 3)}). Write the ids the same way in both."
            )
        if absent:
            log.info("%s of the bank left out: no responses.", count(absent, "item"))
        given = given.join(bank, on="item", how="left", maintain_order="left")
    unknown = pl.lit(None, pl.Float64)
    ignored = _SCORE_COLUMNS if model == "time" else ()
    given = given.with_columns(
        unknown.alias(name) for name in _COLUMNS if name in ignored or name not in given.columns
    )
    slope, intercept, difficulty = map(pl.col, _SCORE_COLUMNS)
    if model == "rasch":
        _refuse(
            given.filter(slope != 1),
            "a discrimination other than 1, which the Rasch model cannot have",
            "Use --model 2pl, or a bank of Rasch difficulties.",
        )
        given = given.with_columns(discrimination=pl.lit(1.0))
    _refuse(
        given.filter(slope.is_null() & pl.coalesce(intercept, difficulty).is_not_null()),
        "a difficulty or intercept but no discrimination",
        "Add a discrimination column, or use --model rasch.",
    )
    _refuse(
        given.filter((intercept + slope * difficulty).abs() > 0.05 + 0.01 * difficulty.abs()),
        "an intercept that is not -discrimination × difficulty",
        "Keep only the column that is right.",
    )
    given = given.with_columns(intercept.fill_null(-slope * difficulty))
    for name, (least, most) in _RANGES.items():
        _refuse(
            given.filter(~pl.col(name).is_between(least, most)),
            f"a value of {name} outside {least} to {most}",
            "Use logits and log seconds, and leave unknown values empty.",
        )
    return given.select("item", *_COLUMNS)


def as_array(given: pl.DataFrame) -> np.ndarray:
    """Return :func:`given_values` with the rows PARAMETERS, and NaN where none is given."""
    return given.select(PARAMETERS).to_numpy().T.copy()


def _tidy(bank: pl.DataFrame) -> pl.DataFrame:
    names = [name for name in _COLUMNS if name in bank.columns]
    if "item" not in bank.columns or not names:
        raise InputError(
            f'the bank needs an "item" column and at least one of {", ".join(_COLUMNS)}; '
            f"it has {listing(bank.columns, 12)}. Rename its columns."
        )
    ids = as_ids(bank["item"])
    bank = bank.select(ids, *names)
    if ids.has_nulls():
        raise InputError(f"the bank has {count(ids.null_count(), 'row')} with no item. Name them.")
    _refuse(bank.filter(~ids.is_first_distinct()), "a second row", "Keep one row for each item.")
    for name in names:
        text = pl.col(name).cast(pl.String).str.strip_chars()
        # No item value reaches a thousand, so a comma can only be a decimal mark.
        number = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        _refuse(
            bank.filter(number.is_null() & ~text.is_in(["", "NA"])),
            f"a {name} that is not a number",
            "Leave unknown values empty.",
        )
        bank = bank.with_columns(number.fill_nan(None))
    return bank


def _refuse(rows: pl.DataFrame, problem: str, remedy: str) -> None:
    if rows.height:
        raise InputError(
            f"the bank has {count(rows.height, 'item')} with {problem} "
            f"(first: {rows['item'][0]}). {remedy}"
        )
