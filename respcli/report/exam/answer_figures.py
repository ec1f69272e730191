"""Figures of answers item by item: one record's, a group's, and an item's over time."""

from collections.abc import Mapping, Sequence

import polars as pl

from respcli.report.exam.results import CANDIDATE
from respcli.report.figure import (
    BLUE,
    GREY,
    INK,
    Figure,
    category,
    chart,
    layer,
    quantity,
    tooltip,
)
from respcli.report.labels import short_names

#: From the most telling answer to the least. They differ in lightness, for grey printers.
SHADES = ("#8f2d00", "#7cbfe8", "#e1e5e9")
#: Members and items that one grid of answers can hold.
MOST_MEMBERS, MOST_ITEMS = 40, 200
_LANE_COLOURS = (SHADES[0], BLUE, GREY)
_LABEL = 16


def place_title(rows: pl.DataFrame) -> str:
    """Return what the ``place`` of these responses is."""
    return "Responses, as listed" if rows["position"].has_nulls() else "Position in the exam"


def lanes(rows: pl.DataFrame, labels: Sequence[str], name: str, title: str, caption: str) -> Figure:
    """Return a bar for each response, at its ``place``, in the ``lane`` with that label."""
    y = quantity("top", None, {"domain": [0, len(labels)], "reverse": True}) | {"axis": None}
    ends = [rows["place"].to_numpy().min() - 0.5, rows["place"].to_numpy().max() + 0.5]
    span = {"domain": list(map(float, ends)), "nice": False, "zero": False}
    x = quantity("left", place_title(rows), span, grid=False, tickMinStep=1, format="d")
    bars = rows.select(
        *("item", "place", "lane"),
        left=pl.col("place") - 0.36,
        right=pl.col("place") + 0.36,
        top=pl.col("lane") + 0.48,
        bottom=pl.col("lane") + 0.92,
    )
    named = pl.DataFrame({"label": labels}).with_columns(top=pl.int_range(pl.len()) + 0.28)
    spec = chart(
        46 * len(labels),
        layer(
            "bars",
            "rect",
            x=x,
            x2={"field": "right"},
            y=y,
            y2={"field": "bottom"},
            fill=category("lane", range(3), _LANE_COLOURS, legend=None),  # type: ignore[arg-type]
            tooltip=tooltip(item="Item"),
        ),
        layer(
            "lanes",
            "text",
            {"align": "left", "fontSize": 12.5, "fontWeight": 600},
            x={"value": 0},
            y=y,
            text={"field": "label"},
        ),
    )
    return Figure(name, title, caption, spec, {"bars": bars.drop("place"), "lanes": named})


def members_by_items(
    cells: pl.DataFrame, kinds: Sequence[str], name: str, title: str, caption: str
) -> Figure:
    """Return a grid of each ``candidate``'s answer to each ``item``, of one of three ``kinds``.

    ``cells`` come sorted: members and items are drawn in the order in which they first appear.
    """
    names = {key: cells[key].unique(maintain_order=True) for key in ("candidate", "item")}
    members, items = names["candidate"][:MOST_MEMBERS], names["item"][:MOST_ITEMS]
    for drawn, key, noun in ((members, "candidate", "members"), (items, "item", "items")):
        if len(drawn) < len(names[key]):
            caption += f" The first {len(drawn)} of {len(names[key]):,} {noun} are drawn."
    cells = cells.filter(
        pl.col("candidate").is_in(members.implode()), pl.col("item").is_in(items.implode())
    )
    rows, columns = short_names(members, _LABEL), short_names(items, _LABEL)
    cells = cells.select(
        *("candidate", "item", "kind"),
        row=pl.col("candidate").replace_strict(rows),
        column=pl.col("item").replace_strict(columns),
    )

    def axis(field: str, labels: Mapping[str, str], **look: object) -> dict[str, object]:
        scale = {"domain": list(labels.values()), "paddingInner": 0.1}
        return {"field": field, "type": "nominal", "scale": scale, "axis": {"ticks": False, **look}}

    found = [kind for kind in kinds if kind in cells["kind"]]
    grid = layer(
        "cells",
        "rect",
        x=axis("column", columns, title="Item", labelOverlap="greedy", labelSeparation=2),
        y=axis("row", rows, title=None, domain=False),
        fill=category("kind", found, [SHADES[kinds.index(kind)] for kind in found]),
        tooltip=tooltip(candidate="Candidate", item="Item", kind="Answer"),
    )
    narrow = {"config": {"legend": {"columns": 1}, "axis": {"labelFontSize": 11}}}
    spec = chart(18 * len(members), grid, usermeta={"narrow": narrow})
    return Figure(name, title, caption, spec, {"cells": cells}, (CANDIDATE, "candidate"))


def over_time(trend: pl.DataFrame, what: str, name: str, title: str, caption: str) -> Figure:
    """Return each ``period``'s ``seen`` and ``expected`` share, with a line at ``since``."""
    trend = trend.with_row_index("place")
    label = "data('trend')[datum.value] ? data('trend')[datum.value].period : ''"
    span = {"domain": [-0.5, trend.height - 0.5], "nice": False}
    ticks = list(range(0, trend.height, -(-trend.height // 10)))
    x = quantity("place", None, span, grid=False, values=ticks, labelExpr=label, labelOverlap=True)
    y = quantity("seen", what, {"zero": True}, format="%", tickCount=4)
    start = layer("trend", "rule", {"color": INK}, x=x)
    start["transform"] = [
        {"filter": "datum.since"},
        {"calculate": "datum.place - 0.5", "as": "place"},
    ]
    usual = {"color": GREY, "strokeDash": [5, 4]}
    hover = tooltip(period="Period", responses="Responses")
    spec = chart(
        150,
        layer("trend", "line", usual, x=x, y=y | {"field": "expected"}),
        layer("trend", "line", {"color": BLUE, "point": {"color": BLUE}}, x=x, y=y, tooltip=hover),
        start,
    )
    return Figure(name, title, caption, spec, {"trend": trend})
