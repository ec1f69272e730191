"""Records that a reader can look up by id. The page's script builds each one when it is asked for.

They are stored by column, as compressed codes, so that a record costs a few bytes a row.
"""

import base64
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from respcli.report.figure import Figure, rounded
from respcli.tables.ids import index_of, unnamed

#: Rows of one part that a page holds, which take about 5 MB. The first records get them.
MAX_PART_ROWS = 1_000_000
Look = Literal["table", "tiles", "text"]


class Field(NamedTuple):
    """A column to show. ``write`` puts a number in words; ids of a ``kind`` become links."""

    header: str
    column: str
    write: Callable[[Any], str] | None = None
    kind: str | None = None


@dataclass(frozen=True)
class Rows:
    """Rows that belong to records, each to the one whose id is in its ``record`` column.

    A record shows the ``fields`` of its own rows as a table, as tiles or as sentences, leaving
    out what is empty. A figure that ``follows`` this ``name`` can draw any of the columns.
    """

    name: str
    frame: pl.DataFrame
    fields: Sequence[Field] = ()
    look: Look = "table"
    title: str = ""


@dataclass(frozen=True)
class Records:
    """Every record of one kind, such as "Student". As a block it takes no room in its section.

    ``ids`` are distinct, the most wanted first. An id in ``sheets`` leads to that anchor instead.
    """

    kind: str
    ids: pl.Series
    parts: Sequence[Rows | Figure] = ()
    sheets: Mapping[str, str] = field(default_factory=dict)

    def packed(self, place: Callable[[Figure], dict[str, Any]]) -> dict[str, Any]:
        """Return what the script needs; ``place`` stores a figure with those of the page."""
        parts = [
            _packed(part, self.ids) if isinstance(part, Rows) else {"figure": place(part)}
            for part in self.parts
        ]
        sheets = list(self.sheets.items())
        return {"kind": self.kind, "ids": self.ids.to_list(), "sheets": sheets, "parts": parts}


def _packed(rows: Rows, ids: pl.Series) -> dict[str, Any]:
    owner = index_of(rows.frame["record"], ids)
    ends = np.cumsum(np.bincount(owner + 1, minlength=len(ids) + 1))
    held = int(np.searchsorted(ends - ends[0], MAX_PART_ROWS, "right")) - 1
    frame = rows.frame.drop("record")[np.argsort(owner, kind="stable")[ends[0] : ends[held]]]
    writers = {each.column: each.write for each in rows.fields}
    return {
        "name": rows.name,
        "look": rows.look,
        "title": rows.title,
        "fields": [
            {"header": header, "column": column, "kind": kind, "number": write is not None}
            for header, column, write, kind in rows.fields
        ],
        "starts": _deflated((ends[: held + 1] - ends[0]).tolist()),
        "columns": {each.name: _column(each, writers.get(each.name)) for each in frame},
    }


def _column(values: pl.Series, write: Callable[[Any], str] | None) -> dict[str, Any]:
    """Return each row's code, and for each code its value and its text.

    Values that a chart cannot tell apart share a code, unless they read differently.
    """
    values = unnamed(values)
    distinct = values.unique().sort(nulls_last=True)
    if values.dtype == pl.String:
        codes = index_of(values, distinct.drop_nulls()) % max(len(distinct), 1)
    else:
        codes = (values.rank("dense") - 1).fill_null(max(len(distinct) - 1, 0)).to_numpy()
    texts = pl.Series([write(each) for each in distinct] if write else None, dtype=pl.String)
    table = rounded(distinct.to_frame("value")).with_columns(text=texts if write else pl.lit(None))
    first = table.select(pl.struct("value", "text").rle_id()).to_series()
    table = table.filter(first.is_first_distinct())
    width = np.min_scalar_type(table.height).itemsize
    return {
        "width": width,
        "codes": _deflated(first.to_numpy()[codes].astype(f"<u{width}").tobytes()),
        "values": _deflated(table.rows()),
    }


def _deflated(content: bytes | list[Any]) -> str:
    if not isinstance(content, bytes):
        content = json.dumps(content, separators=(",", ":"), allow_nan=False).encode()
    return base64.b64encode(zlib.compress(content, 4)).decode()
