"""The responses table: one row for each person and item presented."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.tables.ids import index_of
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: Columns with a fixed meaning, in the order tables show them. ``timestamp`` may be either
#: a datetime or seconds, so it has no one type; ``sitting_date`` is a datetime.
ROLES: dict[str, type[pl.DataType] | None] = {
    "person": pl.String,
    "item": pl.String,
    "score": pl.Float64,
    "time": pl.Float64,
    "answer": pl.String,
    "status": pl.String,
    "n_options": pl.Int32,
    "position": pl.Int32,
    "order": pl.Int32,
    "timestamp": None,
    "assessment": pl.String,
    "cognitive_level": pl.String,
    "max_score": pl.Float64,
    "points_available": pl.Float64,
    "extra_points": pl.Float64,
    "scored": pl.Boolean,
    "visits": pl.Int32,
    "first_score": pl.Float64,
    "label": pl.String,
    "pool": pl.String,
    "sitting_date": None,
    "first_mark": pl.Float64,
    "last_mark": pl.Float64,
    "best_mark": pl.Float64,
    "later_mark": pl.Float64,
    "stated_mark": pl.Float64,
}
#: Columns that `rod` and `impute` add.
DERIVED = ("rod", "rod_std", "rod_level", "imputation", "imputed", "time_recorded")
BLOOM_LEVELS = ("Recall", "Understand", "Apply", "Analyze", "Evaluate", "Create")
#: Other labels for each step of the ladder. The 1956 taxonomy has Synthesis below Evaluation.
_ALSO_CALLED = (
    ("Remember", "Remembering", "Knowledge"),
    ("Understanding", "Comprehension"),
    ("Applying", "Application"),
    ("Analyse", "Analyzing", "Analysing", "Analysis"),
    ("Evaluating", "Synthesis"),
    ("Creating", "Evaluation"),
)
#: The step, from 0, of every label of a Bloom level; lowest first.
BLOOM_RANKS = {
    label: rank for rank, level in enumerate(BLOOM_LEVELS) for label in (level, *_ALSO_CALLED[rank])
}
MAX_PARTIAL_SHARE = 0.10

_AS_SHARES = "Give scores as shares of the item's credit; `respcli ingest` converts them."
_RANGES = {
    "score": (0, 1, _AS_SHARES),
    "first_score": (0, 1, _AS_SHARES),
    "max_score": (0, np.inf, "Give the points that the item was worth."),
    "visits": (0, np.inf, "Give the number of visits to the item."),
}


def present(responses: pl.DataFrame, *names: str) -> list[str]:
    """Return those of the named columns that exist and hold at least one value."""
    return [
        name
        for name in names
        if name in responses.columns and responses[name].null_count() < responses.height
    ]


def require(responses: pl.DataFrame, *names: str) -> None:
    """Refuse a table that lacks a column, or any value in it, and say how to get it."""
    for name in names:
        if name not in responses.columns:
            problem = f'has no "{name}" column (it has {listing(responses.columns, 12)})'
        elif responses.height and not present(responses, name):
            problem = f'has no value in its "{name}" column'
        else:
            continue
        raise InputError(f"the table {problem}. Name it with `respcli ingest --col {name}=NAME`.")


def require_groups(responses: pl.DataFrame, by: Sequence[str]) -> None:
    """Refuse a ``--by`` that names no column."""
    for name in by:
        if name not in responses.columns:
            raise InputError(
                f'--by "{name}" is not a column (the table has {listing(responses.columns, 20)}). '
                "Join it with `respcli ingest --persons FILE`."
            )


def conform(
    responses: pl.DataFrame, needs: Sequence[str] = (), allow_empty: bool = False
) -> pl.DataFrame:
    """Return a checked responses table, with standard types and in the standard row order.

    Every stage starts here, which is why no result depends on the order of input rows.
    """
    require(responses, "person", "item")
    if responses.is_empty():
        if not allow_empty:
            raise InputError("the table has no rows. Check the export and any --where filter.")
    else:
        require(responses, *needs)
    responses = responses.with_columns(
        _typed(responses[name], dtype)
        for name, dtype in ROLES.items()
        if dtype is not None and name in responses.columns
    ).with_columns(pl.selectors.float().fill_nan(None))
    for name in ("person", "item"):
        if missing := responses[name].null_count():
            raise InputError(f'column "{name}" is empty in {count(missing, "row")}. Fill them in.')
    if "points_available" in responses.columns and "max_score" not in responses.columns:
        responses = responses.with_columns(max_score="points_available")
    for name, (least, most, remedy) in _RANGES.items():
        if name in responses.columns:
            outside = ~responses[name].is_between(least, most) | responses[name].is_infinite()
            bounds = f"outside {least:g} to {most:g}" if most < np.inf else "negative or infinite"
            _refuse(responses.filter(outside), f'a "{name}" {bounds}', remedy)
    if "time" in responses.columns:
        responses = null_impossible_times(responses, log.warning)
    return _in_standard_order(responses)


def null_impossible_times(responses: pl.DataFrame, say: Callable[[str], None]) -> pl.DataFrame:
    """Return the table without times that cannot be, and say how many there were."""
    impossible = (pl.col("time") <= 0) | pl.col("time").is_infinite()
    if found := responses.select(impossible.sum()).item():
        say(f"{count(found, 'zero, negative or infinite time')} set to missing.")
        return responses.with_columns(time=pl.when(~impossible).then("time"))
    return responses


def as_recorded(responses: pl.DataFrame) -> pl.DataFrame:
    """Undo `impute`: return one copy of the table, with the times that were recorded."""
    if "imputation" in responses.columns:
        responses = responses.filter(pl.col("imputation") == pl.col("imputation").min())
    if "time_recorded" in responses.columns:
        responses = responses.with_columns(time=pl.col("time_recorded"))
    return responses.drop("imputation", "imputed", "time_recorded", strict=False)


def correct(scores: pl.Series, correct_at: float | None) -> pl.Series:
    """Return 1.0 where a score counts as correct, 0.0 where it does not, and null if unknown."""
    if correct_at is None:
        partial = int(((scores > 0) & (scores < 1)).sum())
        if partial > MAX_PARTIAL_SHARE * scores.count():
            raise InputError(
                f"{partial / scores.count():.0%} of scores are partial credit. Say from which "
                "score a response counts as correct, for example --correct-at 0.8."
            )
        if partial:
            log.warning("%s counted as wrong; see --correct-at.", count(partial, "partial score"))
        correct_at = 1.0
    if not 0 < correct_at <= 1:
        raise InputError(f"--correct-at {correct_at:g} must be above 0 and at most 1.")
    # Shares are quotients of points, so 0.8 can arrive as 0.7999999999999999.
    return (scores >= correct_at - 1e-9).cast(pl.Float64)


def _typed(column: pl.Series, dtype: type[pl.DataType]) -> pl.Series:
    if column.dtype == dtype or (column.name == "cognitive_level" and column.dtype == pl.Enum):
        return column
    if dtype == pl.Boolean:
        if column.count() and not (column.dtype.is_numeric() and _is_binary(column)):
            raise InputError(
                f'column "{column.name}" must be true or false. `respcli ingest` reads yes and no.'
            )
        return column.cast(pl.Float64).fill_nan(None).cast(dtype)
    if column.dtype.is_float() and dtype != pl.Float64:
        column = column.fill_nan(None)
        whole = ((column == column.round()) & (column.abs() < 2**63)).all()
        if whole:  # R and pandas store whole-number ids as floats.
            column = column.cast(pl.Int64)
        elif dtype == pl.Int32:
            raise InputError(f'column "{column.name}" must hold whole numbers. Give 1, 2, 3, ...')
    elif column.dtype in (pl.Categorical, pl.Enum):
        column = column.cast(pl.String)
    elif column.dtype == pl.Duration and column.name == "time":
        column = column.dt.total_microseconds() / 1e6
    try:
        if column.dtype.is_temporal() and dtype != pl.String:
            raise pl.exceptions.InvalidOperationError
        return column.cast(dtype)
    except pl.exceptions.PolarsError as error:
        wanted = "text" if dtype == pl.String else "numbers"
        raise InputError(
            f'column "{column.name}" holds {column.dtype} values where {wanted} are needed. '
            "Read the file with `respcli ingest` first."
        ) from error


def _is_binary(column: pl.Series) -> bool:
    return column.cast(pl.Float64).fill_nan(None).is_in([0.0, 1.0]).all()


def _in_standard_order(responses: pl.DataFrame) -> pl.DataFrame:
    """Sort by imputation, person, assessment, position and item, refusing repeated rows.

    Sorting one integer key is several times quicker than sorting the columns themselves.
    """
    if responses.is_empty():
        return responses
    sitting = np.zeros(responses.height, dtype=np.int64)
    for name in present(responses, "imputation", "person", "assessment"):
        sitting = _joined(sitting, _ranks(responses[name]))
    item = _ranks(responses["item"])
    key = _joined(sitting, item)
    ordered = np.sort(key)
    if (repeated := np.flatnonzero(ordered[1:] == ordered[:-1])).size:
        _refuse(
            responses[np.argsort(key)[repeated + 1]],
            "a person and item seen before",
            'Tell attempts apart with an "assessment" column, or let `respcli ingest` choose one.',
        )
    if present(responses, "position"):
        key = _joined(_joined(sitting, _ranks(responses["position"])), item)
    return responses if (key[1:] > key[:-1]).all() else responses[np.argsort(key)]


def _ranks(values: pl.Series) -> np.ndarray:
    """Return integers from 0 that sort as the values do, with nulls last."""
    if values.dtype == pl.String:
        labels = values.unique().drop_nulls().sort()
        return index_of(values, labels) % (len(labels) + 1)
    if values.dtype != pl.Int32:
        values = values.rank("dense")
    values = values.cast(pl.Int64)
    values -= values.min()
    return values.fill_null(values.to_frame().max().item() + 1).to_numpy()


def _joined(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """Return one key that sorts by ``major``, then by ``minor``."""
    base = int(minor.max()) + 1
    if (int(major.max()) + 1) * base >= 2**63:
        major = np.unique(major, return_inverse=True)[1]
    key = major * base
    key += minor
    return key


def _refuse(rows: pl.DataFrame, problem: str, remedy: str) -> None:
    if rows.height:
        first = rows.row(0, named=True)
        raise InputError(
            f"the table has {count(rows.height, 'row')} with {problem} "
            f"(first: person {first['person']}, item {first['item']}). {remedy}"
        )
