"""Charts of answers item by item: one record's, a group's, and shares over time or difficulty."""

from collections.abc import Mapping, Sequence

import polars as pl

from respcli.report import figure
from respcli.report.figure import Chart, category, chart, layer, quantity, reference_line, tooltip
from respcli.report.labels import short_names
from respcli.tables.ids import natural_order

#: From the most telling answer to the least. They differ in lightness, for grey printers.
_SHADES = ("#8f2d00", "#7cbfe8", "#e1e5e9")
SHARED = ("Same wrong answer", "Same right answer", "Another answer")
#: Members and items that one grid of answers can hold.
_MOST_MEMBERS, _MOST_ITEMS = 100, 200
_LABEL = 16


def place_title(rows: pl.DataFrame) -> str:
    """Return what the ``place`` of these responses is."""
    return "Responses, as listed" if rows["position"].has_nulls() else "Position in the exam"


def lanes(rows: pl.DataFrame, labels: Sequence[str], name: str) -> Chart | None:
    """Return a bar for each response, at its ``place``, in the ``lane`` with that label."""
    if rows.is_empty():
        return None
    y = quantity("top", None, {"domain": [0, len(labels)], "reverse": True}) | {"axis": None}
    span = {"domain": [min(rows["place"]) - 0.5, max(rows["place"]) + 0.5], "nice": False}
    x = figure.whole_axis("left", place_title(rows), 12, span, grid=False)
    place, lane = pl.col("place"), pl.col("lane")
    bars = rows.select(
        "item", lane, left=place - 0.36, right=place + 0.36, top=lane + 0.48, bottom=lane + 0.92
    )
    counted = [f"{label}: {(rows['lane'] == each).sum()}" for each, label in enumerate(labels)]
    named = pl.DataFrame({"label": counted}).with_columns(top=pl.int_range(pl.len()) + 0.28)
    fill = category("lane", range(3), (_SHADES[0], figure.BLUE, figure.GREY), legend=None)  # type: ignore[arg-type]
    corners = {"x": x, "x2": {"field": "right"}, "y": y, "y2": {"field": "bottom"}}
    bold = {"align": "left", "fontSize": 12.5, "fontWeight": 600}
    spec = chart(
        46 * len(labels),
        layer("bars", "rect", None, **corners, fill=fill, tooltip=tooltip(item="Item")),
        layer("lanes", "text", bold, x={"value": 0}, y=y, text={"field": "label"}),
    )
    return Chart(name, spec, {"bars": bars, "lanes": named})


def members_by_items(cells: pl.DataFrame, order: Sequence[str], name: str) -> Chart | None:
    """Return each ``candidate``'s ``lane`` on each ``item``, shared wrong answers first."""
    if cells.is_empty():
        return None
    by_name = pl.col("item").cast(pl.Enum(natural_order(cells["item"])))
    wrong = cells.group_by("item").agg(wrong=(pl.col("lane") == 0).sum())
    items = wrong.sort("wrong", by_name, descending=[True, False])["item"][:_MOST_ITEMS]
    rows, columns = short_names(order[:_MOST_MEMBERS], _LABEL), short_names(items, _LABEL)
    drawn = cells.select(
        *("candidate", "item"),
        kind=pl.col("lane").replace_strict(dict(enumerate(SHARED))),
        row=pl.col("candidate").replace_strict(rows, default=None),
        column=pl.col("item").replace_strict(columns, default=None),
    )

    def axis(field: str, labels: Mapping[str, str], **look: object) -> dict[str, object]:
        scale = {"domain": list(labels.values()), "paddingInner": 0.1}
        return {"field": field, "type": "nominal", "scale": scale, "axis": {"ticks": False, **look}}

    found = [kind for kind in SHARED if kind in drawn["kind"]]
    grid = layer(
        "cells",
        "rect",
        x=axis("column", columns, title="Item", labelOverlap="greedy", labelSeparation=2),
        y=axis("row", rows, title=None, domain=False, labelOverlap="greedy"),
        fill=category("kind", found, [_SHADES[SHARED.index(kind)] for kind in found]),
        tooltip=tooltip(candidate="Candidate", item="Item", kind="Answer"),
    )
    narrow = {"config": {"legend": {"columns": 1}, "axis": {"labelFontSize": 11}}}
    spec = chart(min(18 * len(rows), 720), grid, usermeta={"narrow": narrow})
    data = {"cells": drawn.drop_nulls().sort("candidate", "item")}
    cut = {"members": len(rows), "items": len(columns), "cut": data["cells"].height < cells.height}
    return Chart(name, spec, data, ("Candidate", "candidate"), facts=cut)


def shares(steps: pl.DataFrame, what: str, name: str, since: str | None = None) -> Chart:
    """Return each ``step``'s ``seen`` and ``expected`` share, with a line at ``since``."""
    steps = steps.with_row_index("place")
    label = "data('trend')[datum.value] ? data('trend')[datum.value].step : ''"
    span = {"domain": [-0.5, steps.height - 0.5], "nice": False}
    ticks = list(range(0, steps.height, -(-steps.height // 10)))
    x = quantity("place", None, span, grid=False, values=ticks, labelExpr=label, labelOverlap=True)
    y = quantity("seen", what, {"zero": True}, format="%", tickCount=4)
    start = steps.filter(pl.col("step").eq_missing(since))["place"]
    usual = {"color": figure.GREY, "strokeDash": [5, 4]}
    seen = {"color": figure.BLUE, "point": {"color": figure.BLUE}}
    spec = chart(
        150,
        layer("trend", "line", usual, x=x, y=y | {"field": "expected"}),
        layer("trend", "line", seen, x=x, y=y, tooltip=tooltip(responses="Responses")),
        *(reference_line("x", place - 0.5, dashed=False) for place in start),
    )
    return Chart(name, spec, {"trend": steps})
