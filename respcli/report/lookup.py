"""Records that a reader can look up by id. The page's script fills each one in when asked.

They are stored by column, as compressed codes, so that a record costs a few bytes a row.
"""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import numpy as np
import polars as pl

from respcli.report.figure import rounded
from respcli.tables.ids import index_of

#: Rows of one part that a page holds, which take about 5 MB. The first records get them.
MAX_PART_ROWS = 1_000_000


@dataclass(frozen=True)
class Records:
    """The ids of one kind of record, such as "Student": distinct, and the most wanted first.

    An id in ``sheets`` leads to that anchor instead. ``names`` also find an id in the look-up.
    """

    kind: str
    ids: pl.Series
    sheets: Mapping[str, str] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _known(self) -> set[str]:
        return set(self.ids)

    def anchor(self, name: str) -> str | None:
        """Return where a link to this id leads, if it has a record."""
        if name not in self._known:
            return None
        return self.sheets.get(name) or urlencode({self.kind: name})

    def packed(self) -> dict[str, Any]:
        """Return what the script needs to find an id."""
        pairs = {"sheets": list(self.sheets.items()), "names": list(self.names.items())}
        return {"kind": self.kind, "ids": self.ids.to_list(), **pairs}

    def in_order(self, rows: pl.DataFrame, key: str) -> tuple[pl.DataFrame, str]:
        """Return the rows that there is room for, by record, and how many each record has."""
        owner = index_of(rows[key], self.ids)
        ends = np.cumsum(np.bincount(owner + 1, minlength=len(self.ids) + 1))
        held = int(np.searchsorted(ends - ends[0], MAX_PART_ROWS, "right")) - 1
        kept = rows[np.argsort(owner, kind="stable")[ends[0] : ends[held]]]
        return kept, _deflated(np.diff(ends[: held + 1]).tolist())


def distinct(rows: pl.DataFrame) -> tuple[np.ndarray, pl.DataFrame]:
    """Return a code for each row, and the distinct rows in order, which the codes count."""
    values = rows.unique().sort(rows.columns)
    coded = values.with_row_index("#")
    codes = rows.join(coded, rows.columns, "left", nulls_equal=True, maintain_order="left")
    return codes["#"].to_numpy(), values


def packed_column(codes: np.ndarray, values: Sequence[Any]) -> dict[str, Any]:
    """Return a column as the script reads it. Equal values come to share a code.

    The codes' lowest bytes come first, then their next, since like bytes compress best together.
    """
    places: dict[Any, int] = {}
    merged = np.array([places.setdefault(each, len(places)) for each in values], dtype=int)
    width = np.min_scalar_type(len(places)).itemsize
    planes = merged.astype(f"<u{width}")[codes].view("u1").reshape(-1, width).T
    return {"width": width, "codes": _deflated(planes.tobytes()), "values": _deflated(list(places))}


def packed_values(values: pl.Series) -> dict[str, Any]:
    """Return a column that a chart draws."""
    codes, rows = distinct(rounded(values.to_frame()))
    return packed_column(codes, rows.to_series().to_list())


def _deflated(content: bytes | list[Any]) -> str:
    if not isinstance(content, bytes):
        content = json.dumps(content, separators=(",", ":"), allow_nan=False).encode()
    return base64.b64encode(zlib.compress(content, 4)).decode()
