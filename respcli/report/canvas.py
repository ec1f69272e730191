"""The page that a template is filling: what its macros ask for, and leave for the script."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from markupsafe import Markup, escape

from respcli.report.columns import Column, Registry
from respcli.report.figure import THEME, Chart, rounded
from respcli.report.lookup import Records, distinct, packed_column, packed_values
from respcli.report.spacing import tidy

#: A table leaves out the rows past this.
MAX_ROWS = 2000


class Cells(NamedTuple):
    """A column as written. Row i reads ``texts[codes[i]]``, and sorts by its code."""

    column: Column
    align: str
    codes: np.ndarray
    texts: list[str]


@dataclass
class Canvas:
    """Templates reach the one being filled as ``page()``."""

    columns: Registry
    records: Mapping[str, Records]
    sections: list[tuple[str, str]] = field(default_factory=list)
    figures: list[Chart] = field(default_factory=list)
    #: The kind whose layout is being written.
    record: Records | None = None
    _charts: list[Chart] = field(default_factory=list)
    _parts: list[dict[str, Any]] = field(default_factory=list)

    def column(self, name: str | Sequence[str], *given: Any, **changes: Any) -> Column:
        """Return a registered column with any changes, or else a new one."""
        reads = (name,) if isinstance(name, str) else tuple(name)
        changes |= dict(zip(("title", "write"), given, strict=False))
        known = self.columns.get(name) if isinstance(name, str) else None
        column = replace(known, **changes) if known else Column(**changes)
        return replace(column, reads=column.reads or reads)

    def link(self, kind: str, name: str | None) -> Markup:
        """Return an id, as a link if it has a record."""
        anchor = name and kind in self.records and self.records[kind].anchor(name)
        if not anchor:
            return escape(name or "")
        return Markup(f'<a class="id" href="#{escape(anchor)}">{escape(name)}</a>')

    def written(self, frame: pl.DataFrame, wanted: Sequence[str | Column | None]) -> list[Cells]:
        """Write each distinct value once. A column that is absent or wholly blank is left out."""
        found = []
        for each in filter(None, wanted):
            column = self.column(each) if isinstance(each, str) else each
            if set(column.reads) <= set(frame.columns):
                codes, rows = distinct(frame.select(column.reads))
                texts = [self._text(column, row) for row in rows.iter_rows()]
                align = column.align or ("right" if rows.dtypes[0].is_numeric() else "left")
                found += [Cells(column, align, codes, texts)] if any(texts) else []
        return found

    def _text(self, column: Column, row: tuple[Any, ...]) -> str:
        if column.write:
            text = column.write(*row)
            return tidy(text) if isinstance(text, Markup) else escape(text)
        value = "" if row[0] is None else str(row[0])
        return self.link(column.kind, value) if column.kind else escape(value)

    def table_rows(self, cells: Sequence[Cells], sortable: bool) -> list[Markup]:
        """Return a table's rows as HTML. A template would take ten times as long over each cell."""
        columns = []
        for _, align, codes, texts in cells:
            key = ' data-key="{}"' if sortable and align == "right" else ""
            made = [f'<td class="{align}"{key.format(i)}>{t}</td>' for i, t in enumerate(texts)]
            columns.append([made[code] for code in codes.tolist()])
        return [Markup(f"<tr>{''.join(row)}</tr>") for row in zip(*columns, strict=True)]

    def add_figure(self, chart: Chart, title: str) -> int:
        """Return the number by which the script finds a chart."""
        self._charts.append(replace(chart, title=tidy(escape(title)).unescape()))
        if not self.record:
            self.figures.append(self._charts[-1])
        return len(self._charts) - 1

    def record_layout(self, kind: str, write: Callable[[], Markup]) -> Markup:
        """Return what ``write`` gives, and take the parts that it adds as this kind's."""
        self.record = self.records.get(kind)
        layout = write() if self.record else Markup()
        self.record = None
        return layout

    def add_cells(
        self, frame: pl.DataFrame, key: str, wanted: Sequence[Any]
    ) -> tuple[int, list[Cells]]:
        """Store columns for the records whose id is in ``key``; return their number, and them."""
        rows = self._add_part(frame, key)
        cells = self.written(rows, wanted)
        self._parts[-1]["columns"] = [packed_column(each.codes, each.texts) for each in cells]
        return len(self._parts) - 1, cells

    def add_data(self, frame: pl.DataFrame, key: str, name: str) -> None:
        """Store the rows that charts draw for a record, when they follow this ``name``."""
        rows = self._add_part(frame, key).drop(key)
        columns = [*map(packed_values, rows)]
        self._parts[-1] |= {"name": name, "fields": rows.columns, "columns": columns}

    def _add_part(self, frame: pl.DataFrame, key: str) -> pl.DataFrame:
        assert self.record, "parts belong inside a record"
        rows, sizes = self.record.in_order(frame, key)
        self._parts.append({"kind": self.record.kind, "sizes": sizes})
        return rows

    def for_script(self) -> dict[str, Any]:
        """Return what the script draws. A spec, dataset or text that recurs is stored once."""
        stored: dict[str, int] = {}
        texts: dict[str, int] = {}

        def store(value: dict[str, Any]) -> int:
            return stored.setdefault(json.dumps(value), len(stored))

        def packed(frame: pl.DataFrame) -> int:
            columns = frame.to_dict(as_series=False)
            coded = frame.select(pl.selectors.string(), pl.selectors.enum())
            for name in coded.columns:
                columns[name] = [texts.setdefault(text, len(texts)) for text in columns[name]]
            return store({"columns": columns, "coded": coded.columns})

        figures = [
            {
                "spec": store(chart.spec),
                "data": {name: packed(rounded(frame)) for name, frame in chart.data.items()},
                "marksAre": chart.marks_are,
                "follows": list(chart.follows),
                "needs": list(chart.needs),
            }
            for chart in self._charts
        ]
        return {
            "figures": figures,
            "records": [each.packed() for each in self.records.values()],
            "parts": self._parts,
            "theme": THEME,
            "texts": list(texts),
            "stored": [*map(json.loads, stored)],
        }


CURRENT: ContextVar[Canvas] = ContextVar("canvas")
