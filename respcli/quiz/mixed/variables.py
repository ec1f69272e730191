"""A formula's variables as numbers or levels, on the rows that have them all."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.quiz.imputation.predictors import codes_of
from respcli.quiz.mixed.categories import categorise
from respcli.quiz.mixed.defaults import LOG_TIME, Family
from respcli.quiz.mixed.formula import Formula, Variable
from respcli.quiz.rod import ROD_LEVELS
from respcli.tables.ids import as_ids, index_of, natural_order, unnamed
from respcli.tables.kinds.fits import ScoreCategory
from respcli.tables.responses import BLOOM_RANKS, MAX_PARTIAL_SHARE, correct, present, require
from respcli.wording import count, listing

log = logging.getLogger(__name__)

_KNOWN_ORDER = {"rod_level": ROD_LEVELS, "cognitive_level": tuple(BLOOM_RANKS)}
#: Squares of larger numbers, summed over the rows, would overflow.
_LARGEST = 1e30


@dataclass(frozen=True)
class Factor:
    """Each row's place among ``levels``; the first level is the reference."""

    codes: np.ndarray
    levels: pl.Series


class Variables:
    """The complete rows of all imputed copies, from which variables are read by name.

    ``log_time`` is log minutes, centred when it is a predictor; ``minutes`` is the time
    in minutes, unless the table has a column of that name. With no ``family``, no outcome is read.
    """

    def __init__(
        self,
        responses: pl.DataFrame,
        model: Formula,
        family: Family | None,
        references: Mapping[str, Any],
        correct_at: float | None,
        notes: list[str],
        log_time_centre: float | None = None,
    ) -> None:
        self.references, self._predictors = references, model.predictors()
        grouping = [variable for group in model.groups for variable in group.by]
        used = [*[model.outcome] * bool(family), *model.predictors(), *grouping]
        columns = {variable.column: _column(responses, variable.column) for variable in used}
        copy = _copy_numbers(responses)
        complete = np.logical_and.reduce([c.is_not_null().to_numpy() for c in columns.values()])

        first = (copy == copy[0]).to_numpy()
        gaps = {name: column.filter(first).null_count() for name, column in columns.items()}
        self.counts = _account(gaps, responses["person"].filter(first), complete[first])
        self.columns = {name: column.filter(complete) for name, column in columns.items()}
        kept = copy.filter(complete).to_numpy()
        self.imputations, starts = np.unique(kept, return_index=True)
        self.copies = [slice(a, b) for a, b in pairwise([*starts.tolist(), len(kept)])]
        #: Each row's person and item as numbers; a person meets an item once in a copy.
        ids = responses.select(present(responses, "person", "assessment", "item"))
        self.ids = ids = ids.filter(complete)
        self.person, self.item = codes_of(ids, "person"), codes_of(ids, "assessment", "item")
        self.was_imputed = "imputed" in responses.columns
        imputed = responses["imputed"] if self.was_imputed else copy < copy
        self.recorded = imputed.cast(pl.Boolean, strict=False).ne_missing(True).to_numpy()[complete]
        #: The names by which a formula can read the time.
        self.clocks = [LOG_TIME.column, "time", *{"minutes"} - {*responses.columns}]

        #: The ordered categories of scores, unless they count as right or wrong.
        self.categories: list[ScoreCategory] | None = None
        self.log_time_centre = log_time_centre
        if LOG_TIME.column in columns and log_time_centre is None:
            self.log_time_centre = float(self.columns[LOG_TIME.column].to_numpy().mean())
        if family:
            self.outcome = self._outcome(model.outcome, family, correct_at, notes)
        self.values = {variable: self._predictor(variable) for variable in model.predictors()}

    def factor(self, variable: Variable) -> Factor:
        """Return a variable's levels, whatever its type."""
        name = variable.column
        if set(variable.functions) - {"factor", "C"}:
            raise InputError(f'{variable.label()} cannot give levels. Use "{name}" by itself.')
        column = self.columns[name]
        distinct = column.unique().sort()
        is_duration = column.dtype == pl.Duration
        levels = labels = distinct.dt.to_string("polars") if is_duration else as_ids(distinct)
        if column.dtype == pl.String:
            known = pl.Series(
                [x for x in _KNOWN_ORDER.get(name, ()) if x in labels], dtype=pl.String
            )
            levels = known.append(natural_order(labels)).unique(maintain_order=True)
        if (reference := self.references.get(name)) is not None:
            reference = _level("--categorical", name, levels, reference)
            levels = pl.Series([reference]).append(levels).unique(maintain_order=True)
        if column.dtype == pl.String:
            return Factor(index_of(column, levels), levels)
        return Factor(index_of(labels, levels)[column.rank("dense").to_numpy() - 1], levels)

    def at(self, variable: Variable, text: str, convert: Callable[[float], float]) -> str | float:
        """Return a predictor's value where its column holds ``text``, as a level or converted."""
        if isinstance(values := self.values[variable], Factor):
            return _level("--predict", variable.column, values.levels, text)
        with np.errstate(all="ignore"):
            value = convert(pl.Series([text]).cast(pl.Float64, strict=False).to_numpy()[0])
            found = self._transformed(variable, value)[-1]
        if not abs(found) < _LARGEST:
            raise InputError(
                f'--predict: "{text}" is no number at which {variable.label()} exists.'
            )
        return float(found)

    def _predictor(self, variable: Variable) -> np.ndarray | Factor:
        asked = variable.column in self.references or {"factor", "C"} & set(variable.functions)
        column = self.columns[variable.column]
        if asked or not (
            column.dtype.is_numeric() or column.dtype.is_temporal() or variable.functions
        ):
            return self.factor(variable)
        return self._numbers(variable)

    def _numbers(self, variable: Variable) -> np.ndarray:
        column = self.columns[variable.column]
        if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            raise InputError(
                f'"{variable.column}" holds {column.dtype} values where {variable.label()} needs '
                "numbers. Convert it, or name it with --categorical."
            )
        values = self._transformed(variable)
        if not (usable := np.abs(values) < _LARGEST).all():
            raise InputError(
                f"{variable.label()} is undefined, infinite or huge in "
                f'{count(int((~usable).sum()), "row")} (first: "{variable.column}" is '
                f"{column[int(usable.argmin())]}). Correct those values, or transform it otherwise."
            )
        return values

    def _transformed(self, variable: Variable, *more: float) -> np.ndarray:
        """Apply a variable's functions to its column, and alike to ``more`` values after it."""
        column = self.columns[variable.column]
        values = np.append(column.cast(pl.Float64).to_numpy(), more)
        if variable.column == LOG_TIME.column and variable in self._predictors:
            values -= self.log_time_centre
        with np.errstate(all="ignore"):
            for function in variable.functions:
                values = _apply(function, values, values[: len(column)])
        return values

    def _outcome(
        self, variable: Variable, family: Family, correct_at: float | None, notes: list[str]
    ) -> np.ndarray:
        values = self._numbers(variable)
        if family == "score":
            if values.min() < 0 or values.max() > 1:
                raise InputError(
                    f'the outcome {variable.label()} is not a score from 0 to 1. Write "score ~".'
                )
            first, rest = values[self.copies[0]], values[self.copies[0].stop :]
            if correct_at is None and np.mean((first > 0) & (first < 1)) > MAX_PARTIAL_SHARE:
                values, self.categories = categorise(values, self.item, self.copies[0], notes)
            else:
                # Only one copy is counted in the warning about partial credit.
                parts = zip((first, rest), (correct_at, correct_at or 1), strict=True)
                values = np.concatenate([correct(pl.Series(x), at).to_numpy() for x, at in parts])
        elif variable != LOG_TIME:
            log.warning("the outcome is %s; log_time would be log minutes.", variable.label())
        if np.ptp(values[self.copies[0]]) == 0:
            raise InputError(
                f"{variable.label()} is the same in every usable row, so there is nothing to "
                "explain. Check the export."
            )
        return values


def _column(responses: pl.DataFrame, name: str) -> pl.Series:
    if name == LOG_TIME.column or (name == "minutes" and name not in responses.columns):
        require(responses, "time")
        minutes = responses["time"] / 60
        return minutes if name == "minutes" else minutes.log()
    if name == "score":
        require(responses, name)
    if name not in responses.columns:
        raise InputError(
            f'the table has no column "{name}" (it has {listing(responses.columns, 20)}). '
            "Check the spelling, or join it with `respcli ingest --persons FILE` or `--items`."
        )
    column = unnamed(responses[name])
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise InputError(f'column "{name}" holds {column.dtype} values. Give numbers or text.')
    if column.dtype in (pl.String, pl.Categorical):
        return _spelled(name, column.cast(pl.String))
    return column


def _copy_numbers(responses: pl.DataFrame) -> pl.Series:
    if "imputation" not in responses.columns:
        return pl.repeat(1, responses.height, dtype=pl.Int32, eager=True)
    imputation = responses["imputation"]
    if not imputation.dtype.is_numeric() or imputation.has_nulls():
        raise InputError('column "imputation" must number every row\'s copy. Run `respcli impute`.')
    return imputation


def _account(gaps: dict[str, int], person: pl.Series, complete: np.ndarray) -> dict[str, int]:
    """Say which rows and persons of one copy are left out, and for want of what."""
    rows, persons = int(complete.sum()), person.filter(complete).n_unique()
    counts = {
        "rows": rows,
        "rows_left_out": len(person) - rows,
        "persons": persons,
        "persons_left_out": person.n_unique() - persons,
    }
    missing = listing(f"{name} in {number:,}" for name, number in gaps.items() if number)
    if rows < 2:
        raise InputError(
            f"the model has {count(rows, 'complete row')} to fit (missing: {missing or 'none'}). "
            "Give more responses, or leave out the columns with gaps."
        )
    if missing:
        log.warning(
            "left out %s, and with them %s, for missing values: %s.",
            count(counts["rows_left_out"], "row"),
            count(counts["persons_left_out"], "person"),
            missing,
        )
    return counts


def _apply(function: str, values: np.ndarray, own: np.ndarray) -> np.ndarray:
    if function in ("center", "scale"):
        return (values - own.mean()) / (own.std(ddof=1) if function == "scale" else 1)
    if function in ("factor", "C"):
        raise InputError(f"the outcome cannot be {function}() of a column. Use the column itself.")
    return {"log": np.log, "sqrt": np.sqrt, "I": np.square}[function](values)


def _spelled(name: str, column: pl.Series) -> pl.Series:
    """Give the levels that respcli knows one spelling, whatever their letter case."""
    known = {level.lower(): level for level in _KNOWN_ORDER.get(name, ())}
    return column.str.to_lowercase().replace_strict(known, default=column) if known else column


def _level(option: str, name: str, levels: pl.Series, given: Any) -> str:
    level = _spelled(name, as_ids(pl.Series([given])))[0]
    if level not in levels:
        raise InputError(
            f'{option}: "{name}" has no level "{level}". Choose one of {listing(levels, 10)}.'
        )
    return level
