"""Letting a function that is written for frames take whatever plainly stands for one."""

import inspect
import os
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import polars as pl

from respcli.errors import InputError
from respcli.tables.result import Result
from respcli.tables.table import Table, read_table
from respcli.wording import listing


def accepting(function: Callable[..., Any], *stages: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function so that each argument becomes what its annotation asks for.

    A path, a `Table`, a result or a pandas frame can stand for a frame or a table, and a
    path, a table or a frame for a result such as a calibration. ``stages`` are the functions
    to which it passes its further keywords.
    """
    signature = inspect.signature(function)
    hints = ChainMap(*map(get_type_hints, (function, *stages)))

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        signature.bind(*arguments, **keywords)  # Python's own TypeError, before any reading.
        placed = zip(signature.parameters, arguments, strict=False)
        return function(
            *(_as(hints.get(name), value, name) for name, value in placed),
            **{name: _as(hints.get(name), value, name) for name, value in keywords.items()},
        )

    return call


def as_table(given: Any, name: str = "a table") -> Table:
    """Return the table that a value stands for; of a result, its main one."""
    if isinstance(given, Table):
        return given
    if isinstance(given, Result):
        return next(table for table in given.tables.values() if table)
    if isinstance(given, str | os.PathLike):
        return read_table(os.fspath(given))
    if isinstance(given, pl.LazyFrame):
        return Table(given.collect())
    if isinstance(given, pl.DataFrame):
        return Table(given)
    if _is_frame(given):
        try:
            return Table(pl.DataFrame(_with_index(given)))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name} cannot be read: {error}. Give each column one type."
            ) from error
    raise InputError(f"{name} is a {type(given).__name__}. Give a frame, a table or a path.")


def _is_frame(value: object) -> bool:
    return isinstance(value, pl.LazyFrame) or all(
        hasattr(value, name) for name in ("columns", "__arrow_c_stream__")
    )


def _with_index(frame: Any) -> Any:
    """Make a pandas index a column, unless it only numbers the rows or repeats a column."""
    index = getattr(frame, "index", None)
    if index is None or {*index.names} & {*frame.columns}:
        return frame
    if index.names != [None]:
        return frame.reset_index()
    # `ingest` knows this name as that of the row labels in a CSV file.
    return frame if index.dtype.kind in "iu" else frame.reset_index(names="column 1")


def _as(hint: Any, value: Any, name: str) -> Any:
    choices = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    bare = [os.PathLike if get_origin(each) is os.PathLike else each for each in choices]
    classes = tuple(each for each in bare if isinstance(each, type) and each is not Any)
    if isinstance(value, classes):
        return value
    words = [word for each in choices if get_origin(each) is Literal for word in get_args(each)]
    if words and isinstance(value, str) and value not in words:
        raise InputError(
            f"{name}={value!r} is not known. Choose from {listing(words, len(words))}."
        )
    keyed = any(get_origin(each) is Mapping for each in choices)
    if keyed and not isinstance(value, (Mapping, *classes)):
        raise InputError(f"{name} is a {type(value).__name__}. Give a dictionary.")
    single = isinstance(value, str | os.PathLike | Table | Result) or _is_frame(value)
    for choice in choices:
        if get_origin(choice) is Sequence and value is not None:
            if not single:
                return [_as(get_args(choice)[0], each, name) for each in value]
            # One text is one name, where it cannot be a table's path, and never its letters.
            if set(choices) <= {choice, NoneType}:
                return [_as(get_args(choice)[0], value, name)]
    for wanted in classes:
        if issubclass(wanted, Result) and wanted is not Result:
            return wanted.load(value if isinstance(value, str | Path) else as_table(value, name))
        if wanted is Table:
            return as_table(value, name)
        if wanted is pl.DataFrame:
            return as_table(value, name).frame
    return value
