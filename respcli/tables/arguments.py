"""What a caller in Python may give in place of a frame or a list, by the argument's name."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any

import polars as pl

from respcli.errors import InputError
from respcli.tables.provenance import CARRIED
from respcli.tables.result import Result
from respcli.tables.table import Table, read_table
from respcli.wording import listing

#: Takes a value and the name of its argument.
Conversion = Callable[[Any, str], Any]


def as_table(given: Any, name: str = "a table") -> Table:
    """Return the table that a value stands for; of a result, its main one."""
    if isinstance(given, Table):
        return given
    if isinstance(given, Result):
        return given.main
    if isinstance(given, str | os.PathLike):
        return read_table(os.fspath(given))
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return Table(given.collect() if isinstance(given, pl.LazyFrame) else given)
    if not is_table(given):
        raise InputError(f"{name} is a {type(given).__name__}. Give a frame, a table or a path.")
    try:
        return Table(_from_pandas(given) if hasattr(given, "index") else pl.DataFrame(given))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be read: {error}. Give each column one type.") from error


def as_frame(given: Any, name: str) -> pl.DataFrame:
    """Return the rows of the table that a value stands for."""
    return as_table(given, name).frame


def path_or_frame(given: Any, name: str) -> Any:
    """Leave a path, or a list of ids, for the function to read."""
    return as_frame(given, name) if is_table(given) else given


def _dictionary(given: Any, name: str) -> Any:
    if not isinstance(given, Mapping):
        raise InputError(f"{name} is a {type(given).__name__}. Give a dictionary.")
    return given


def is_table(value: object) -> bool:
    """Tell whether a value is a table in memory: ours, or a frame of any library."""
    return isinstance(value, Table | Result | pl.LazyFrame) or all(
        hasattr(value, name) for name in ("columns", "__arrow_c_stream__")
    )


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Keep the order of ordered categories, and an index that does more than number the rows."""
    if not {*frame.index.names} & {*frame.columns}:
        if frame.index.names != [None]:
            frame = frame.reset_index()
        elif frame.index.dtype.kind not in "iu":
            frame = frame.reset_index(names="column 1")  # As `ingest` names a CSV's row labels.
    ordered = {}
    for name, dtype in frame.dtypes.items():
        if getattr(dtype, "ordered", False):
            frame = frame.copy(deep=False)
            frame[name] = frame[name].cat.rename_categories(str)
            ordered[str(name)] = pl.Enum(list(frame[name].cat.categories))
    return pl.DataFrame(frame).cast(ordered)  # type: ignore[arg-type]


def several(convert: Conversion = lambda value, _: value) -> Conversion:
    """Convert each of a list. One text, path or table is a list of one; all else stays."""

    def listed(given: Any, name: str) -> Any:
        if isinstance(given, str | os.PathLike) or is_table(given):
            return [convert(given, name)]
        is_list = isinstance(given, Iterable) and not isinstance(given, Mapping)
        return [convert(each, name) for each in given] if is_list else given

    return listed


_NAMES = "by fairness condition group covariates categorical auxiliary priors predict drop_items"
_NAMES += " full_credit quiz_order persons items names drop keep"
_BY_NAME: dict[str, Conversion] = {
    **dict.fromkeys(_NAMES.split(), several()),
    **dict.fromkeys(["responses", "table"], as_table),
    **dict.fromkeys(["col", "na"], _dictionary),
    "files": several(path_or_frame),
    "history": several(as_frame),
    "draws": lambda given, name: given if isinstance(given, Result) else as_table(given, name),
}


def accepting(function: Callable[..., Any], **own: Conversion) -> Callable[..., Any]:
    """Wrap a function so that its arguments are converted, and may be spelt as their options.

    ``own`` holds the conversions that are particular to this function.
    """
    conversions = _BY_NAME | own
    parameters = inspect.signature(function).parameters
    # A repeatable option's keyword is its plural.
    spellings = {name.removesuffix("s"): name for name in parameters} | {"imputations": "m"}
    is_open = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    placed = [name for name, each in parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD]

    @wraps(function)
    def call(*arguments: Any, **given: Any) -> Any:
        keywords = {}
        for spelt, value in [*zip(placed, arguments, strict=False), *given.items()]:
            name = spelt if spelt in parameters else spellings.get(spelt, spelt)
            if name in keywords or not (is_open or name in parameters):
                raise TypeError(
                    f"{function.__name__}() cannot take {spelt}=. It takes, once each: "
                    f"{listing(parameters, len(parameters))}. What a command writes to files "
                    "is in the function's result."
                )
            is_plain = name not in conversions or (value is None and name not in placed[:1])
            keywords[name] = value if is_plain else conversions[name](value, name)
        if table := keywords.get("responses"):
            facts = {name: table.info[name] for name in CARRIED & parameters.keys() & {*table.info}}
            keywords = facts | keywords | {"responses": table.frame}
        if len(arguments) > len(placed):
            raise TypeError(f"{function.__name__}() takes only {listing(placed)} by position.")
        return function(**keywords)

    return call
