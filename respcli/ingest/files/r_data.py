"""Data frames and matrices saved by R."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import rdata
from rdata.parser import RData, RObject, RObjectType

from respcli.errors import InputError
from respcli.ingest.clean.roles import ROW_LABELS, is_usual
from respcli.ingest.files.archives import File, damaged

_SECONDS_IN = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def read_r(file: File) -> pl.DataFrame:
    """Return the table in an R file. Functions, models and the like beside it are not opened."""
    with damaged(file.name, "R data", Exception), warnings.catch_warnings():
        # It warns of each R class that it has no converter for, such as a tibble's.
        warnings.filterwarnings("ignore", "Missing constructor")
        single = not file.data.startswith(b"RD")
        parsed = rdata.parser.parse_data(file.data, extension=".rds" if single else ".rda")
        tables = {name: each for name, each in _objects(parsed).items() if _is_table(each)}
        chosen = _convert(parsed, tables[file.choose(list(tables))])
        if chosen.ndim != 2:
            raise InputError(
                f"{file.name} holds an array of {chosen.ndim} dimensions, and a table has two. "
                "Save the scores and the times as a matrix each, and give the second as --times."
            )
        table = _as_frame(chosen)
        if _has_row_labels(table):
            table = table.reset_index(names=ROW_LABELS)
        return pl.from_pandas(table.rename(columns=str))


def _as_frame(values: Any) -> pd.DataFrame:
    """Return a matrix or data frame, whose columns count from 1 if they have no names."""
    table = pd.DataFrame(values.to_pandas() if hasattr(values, "to_pandas") else values)
    if isinstance(table.columns, pd.RangeIndex):
        table.columns += 1
    return table


def _has_row_labels(table: pd.DataFrame) -> bool:
    """Whether row names may be ids. Beside a column of ids, numbers are left from a subset."""
    if isinstance(table.index, pd.RangeIndex):
        return False
    with_ids = any(is_usual(str(name), "person", "item") for name in table.columns)
    return not (with_ids and pd.api.types.is_integer_dtype(table.index))


def _objects(parsed: RData) -> dict[str, RObject]:
    """Return the objects of a workspace, the elements of a named list, or the one object."""
    top = parsed.object
    if top.info.type == RObjectType.LIST:
        return _pairs(top)
    names = _pairs(top.attributes).get("names")
    if top.info.type != RObjectType.VEC or names is None or _is_table(top):
        return {"": top}
    return dict(zip(map(str, _convert(parsed, names)), top.value, strict=True))


def _pairs(node: RObject | None) -> dict[str, RObject]:
    """Return the values in one of R's linked lists, by their tags."""
    found = {}
    while node is not None and node.info.type == RObjectType.LIST and node.tag is not None:
        symbol = node.tag.referenced_object or node.tag
        found[symbol.value.value.decode(errors="replace")], node = node.value
    return found


def _is_table(each: RObject) -> bool:
    return bool(_pairs(each.attributes).keys() & {"dim", "row.names"})


def _convert(parsed: RData, each: RObject) -> Any:
    classes: dict[Any, Any] = {**rdata.conversion.DEFAULT_CLASS_MAP, **_CLASSES}
    value = rdata.conversion.convert(replace(parsed, object=each), classes)
    dim = _pairs(each.attributes).get("dim")
    if each.info.type == RObjectType.STR and dim is not None:
        # The library leaves a matrix of text as one vector.
        names = _pairs(each.attributes).get("dimnames")
        labels = [None, None] if names is None else _convert(parsed, names)
        value = value.reshape(dim.value, order="F")
        if value.ndim == 2:
            return pd.DataFrame(value, *(labels.values() if isinstance(labels, dict) else labels))
    return value


def _elapsed(values: Any, seconds: int) -> Any:
    """Return durations in the shape of a vector or matrix of counts of so many seconds."""
    values = np.ma.filled(values.astype(float), np.nan) if np.ma.isMA(values) else values
    with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN.
        return (values * (seconds * 1e6)).round().astype("timedelta64[us]")


def _integer64(values: Any, _: Mapping[str, Any]) -> Any:
    """Package bit64 keeps each integer in the bits of a double, and the least is its NA."""
    whole = np.asarray(values).view(np.int64)
    return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)


def _difftime(values: Any, attributes: Mapping[str, Any]) -> Any:
    durations = _elapsed(values, _SECONDS_IN[attributes["units"][0]])
    # The library would take a column of NumPy durations for integers.
    return pd.array(durations) if isinstance(values, np.ndarray) and values.ndim == 1 else durations


def _calendar_times(fields: Mapping[str, Any], _: Mapping[str, Any]) -> Any:
    """`strptime` gives a list of fields, with years from 1900 and months from 0."""
    names = ("year", "mon", "mday", "hour", "min", "sec")
    table = pd.DataFrame({name: fields[name] for name in names}).astype(float)
    year, month, day, hour, minute, second = (table[name] for name in names)
    dates = pd.to_datetime(pd.DataFrame({"year": year + 1900, "month": month + 1, "day": day}))
    return (dates + pd.to_timedelta(3600 * hour + 60 * minute + second, "s")).to_numpy()


def _data_frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> Any:
    """A column can be a matrix or a data frame, whose own columns R calls ``name.part``."""
    flat = {}
    for name, values in columns.items():
        if getattr(values, "ndim", 1) != 2:
            flat[name] = values
        else:
            flat |= {f"{name}.{part}": each.array for part, each in _as_frame(values).items()}
    return rdata.conversion.DEFAULT_CLASS_MAP["data.frame"](flat, attributes)


_EPOCH = np.datetime64(0, "us")
_CLASSES = {
    "data.frame": _data_frame,
    "integer64": _integer64,
    "difftime": _difftime,
    "POSIXct": lambda values, _: _EPOCH + _elapsed(values, 1),
    "POSIXlt": _calendar_times,
    "Date": lambda values, _: _EPOCH + _elapsed(values, _SECONDS_IN["days"]),
}
