"""A Vega-Lite figure, the look that all figures share, and figures as files.

Users' text reaches a figure only as data or as the domain of a scale: never as a field
name or inside an expression.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
import vl_convert

from respcli.wording import printable

Spec = dict[str, Any]

#: Pixels across a figure: on a page, and on the narrowest phone that it is laid out for.
WIDTH, NARROW_WIDTH = 860, 340
#: Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
#: Shape or dash always repeats what a colour says, for grey printers.
BLUE, ORANGE, GREEN, PURPLE = "#0072b2", "#e69f00", "#009e73", "#cc79a7"
SKY, VERMILION = "#56b4e9", "#d55e00"
INK, GREY, FAINT = "#1c2733", "#66727f", "#e6eaee"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION)
SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
DASHES = ([1, 0], [7, 3], [2, 3], [9, 3, 2, 3], [12, 4], [4, 6])

THEME: Spec = {
    "font": "Helvetica Neue, Arial, Liberation Sans, sans-serif",
    "background": "white",
    "padding": 4,
    "view": {"stroke": None},
    "axis": {
        "domainColor": "#aab3bc",
        "tickColor": "#aab3bc",
        "gridColor": FAINT,
        "labelColor": "#47535f",
        "labelFontSize": 12,
        "labelLimit": 260,
        "labelSeparation": 6,
        "titleColor": INK,
        "titleFontSize": 12.5,
        "titleFontWeight": 500,
        "titlePadding": 8,
    },
    "legend": {
        "orient": "top",
        "title": None,
        "labelColor": INK,
        "labelFontSize": 12.5,
        "labelLimit": 240,
        "columnPadding": 18,
        "symbolOpacity": 1,
        "offset": 10,
    },
    "header": {"labelColor": INK, "labelFontSize": 12.5, "labelFontWeight": 600, "title": None},
    "title": {"anchor": "start", "color": INK, "fontSize": 15, "offset": 12, "limit": WIDTH},
    "text": {"color": INK, "fontSize": 11.5},
}

#: Ticks of seconds and of ratios, the roundest first.
_TIME_TICKS = (60, 3600, 1, 600, 10, 36000, 0.1, 180, 1800, 3, 30, 10800, 120, 300, 20, 5)
_RATIO_TICKS = (1, 10, 0.1, 100, 0.01, 1000, 0.001, 2, 0.5, 5, 0.2, 3, 0.33, 1.5, 0.67, 1.25, 0.8)
_TIME_LABEL = (
    "datum.value < 60 ? datum.value + ' s' : "
    "datum.value < 3600 ? datum.value / 60 + ' min' : datum.value / 3600 + ' h'"
)


@dataclass(frozen=True)
class Chart:
    """What a figure draws. ``name`` is its file name; ``spec`` refers to ``data`` by name.

    The template gives it its ``title``, and makes a caption from its ``facts``.
    On a phone the page draws it to fit; the keys of the spec's ``usermeta.narrow`` replace its own.
    ``marks_are`` gives a kind of record and the field that holds its id, for a click to open.
    ``follows`` names data that are the rows of the record last looked up, and until then
    those of ``highlighted``. A record has something to draw if a row holds all that it ``needs``.
    The ``private`` columns name people, and are left blank in figure files.
    """

    name: str
    spec: Spec
    data: Mapping[str, pl.DataFrame]
    marks_are: tuple[str, str] | None = None
    follows: Sequence[str] = ()
    highlighted: str | None = None
    needs: Sequence[str] = ()
    private: Sequence[str] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    title: str = ""


def rounded(rows: pl.DataFrame) -> pl.DataFrame:
    """Return data with no more digits than a chart can show, and only finite numbers."""
    finite = pl.selectors.float().replace([np.inf, -np.inf], None).fill_nan(None)
    return rows.with_columns(finite.round_sig_figs(4))


def chart(height: int, *layers: Spec, **more: Any) -> Spec:
    """Return a chart as wide as the page, drawn layer over layer."""
    size = {"type": "fit-x", "contains": "padding"}
    return {"width": WIDTH, "height": height, "autosize": size, "layer": list(layers), **more}


def layer(data: str | None, mark: str, style: Spec | None = None, *steps: Spec, **on: Any) -> Spec:
    """Return one layer of marks; without ``data`` it draws from the enclosing chart's.

    ``steps`` transform the data. A channel that is given as text reads the field of that name.
    """
    source = {"data": {"name": data}} if data else {}
    encoding = {name: {"field": to} if isinstance(to, str) else to for name, to in on.items()}
    look = {"type": mark, **(style or {})}
    return source | {"mark": look, "transform": list(steps), "encoding": encoding}


def known(field: str) -> Spec:
    """Return a step that leaves out the rows without this field."""
    return {"filter": f"isValid(datum.{field})"}


def count_bars(data: str | None, x: Spec, style: Spec | None = None, **more: Any) -> Spec:
    """Return a histogram of ``students`` from ``x`` to ``end``. The bars of one bin are stacked."""
    bins = {"x": x | {"bin": "binned"}, "x2": "end", "y": whole_axis("students", "Students", 4)}
    return layer(data, "bar", {"binSpacing": 0, **(style or {})}, **bins, **more)


def reference_line(channel: str, value: float, dashed: bool = True) -> Spec:
    """Return a line across the chart at one value of ``x`` or ``y``."""
    style = {"color": GREY, "strokeDash": [5, 4] if dashed else [1, 0]}
    return layer(None, "rule", style, **{channel: {"datum": value}}) | {"data": {"values": [{}]}}


def quantity(field: str, title: str | None = None, scale: Spec | None = None, **axis: Any) -> Spec:
    """Return a numeric channel."""
    channel = {"field": field, "type": "quantitative", "scale": scale or {}}
    return channel | {"axis": {"title": title, **axis}}


def labelled(field: str, data: str, **axis: Any) -> Spec:
    """Return a channel of row numbers in ``data``, shown by ``label``: two may read alike."""
    label = {"title": None, "labelExpr": f"data('{data}')[datum.value].label"}
    return {"field": field, "type": "ordinal", "axis": label | axis}


def whole_axis(field: str, title: str, ticks: int, scale: Spec | None = None, **axis: Any) -> Spec:
    """Return a channel of counts or places. Over a span of 1 or 2, Vega still ticks the halves."""
    whole = {"tickMinStep": 1, "format": ",d", "labelExpr": "datum.value % 1 ? '' : datum.label"}
    return quantity(field, title, scale, tickCount=ticks, **whole, **axis)


def share_axis(field: str, title: str) -> Spec:
    """Return a channel that runs from 0% to 100%."""
    return quantity(field, title, {"domain": [0, 1]}, format="%", tickCount=5)


def time_axis(field: str, title: str | None, seconds: pl.Series, ticks: int = 12) -> Spec:
    """Return a logarithmic channel over these times, with ticks such as 30 s and 10 min."""
    low, high = np.quantile(seconds.drop_nulls(), [0, 1])
    scale, axis = _logarithmic(low / 1.15, high * 1.15, _TIME_TICKS, ticks)
    return quantity(field, title, scale, **axis, labelExpr=_TIME_LABEL)


def ratio_axis(field: str, title: str, low: float, high: float) -> Spec:
    """Return a logarithmic channel over these ratios that always shows both sides of 1."""
    scale, axis = _logarithmic(min(low, 0.8) / 1.1, max(high, 1.25) * 1.1, _RATIO_TICKS, 9)
    return quantity(field, title, scale, **axis, labelExpr="'' + datum.value")


def _logarithmic(low: float, high: float, ticks: Sequence[float], most: int) -> tuple[Spec, Spec]:
    """Return a scale and its axis, with each of the ticks in turn that is far from the others."""
    values: list[float] = []
    for tick in (each for each in ticks if low <= each <= high):
        if all(most * abs(np.log(tick / other)) >= np.log(high / low) for other in values):
            values.append(tick)
    scale = {"type": "log", "domain": [float(f"{end:.4g}") for end in (low, high)], "nice": False}
    return scale, {"values": sorted(values) or [float(f"{(low * high) ** 0.5:.1g}")]}


def category(field: str, domain: Sequence[str], looks: Sequence[Any], **more: Any) -> Spec:
    """Return a channel that gives each value of ``domain`` one of the ``looks``, in turn."""
    scale = {"domain": list(domain), "range": list(looks[: len(domain)])}
    return {"field": field, "type": "nominal", "scale": scale, **more}


def tooltip(**titles: str) -> list[Spec]:
    """Return what hovering shows: each field under its title."""
    return [{"field": field, "type": "nominal", "title": title} for field, title in titles.items()]


def interval_rows(x: Spec, rows: int, null: float | None, hover: list[Spec], *more: Spec) -> Spec:
    """Return a plot of ``estimates``: for each ``label`` a ``value`` from ``lower`` to ``upper``.

    A row whose ``clear`` is false is grey and hollow. ``null`` is where to draw a line.
    ``more`` layers are placed by their own ``row``.
    """
    y = labelled("row", "estimates", ticks=False, domain=False, grid=True)
    # On a phone there is no room beside a row, so its label goes above it.
    above = {"labelAlign": "left", "labelOffset": -15, "labelPadding": 0, "labelLimit": 330}
    colour = {"condition": {"test": "datum.clear", "value": BLUE}, "value": GREY}
    fill = colour | {"value": "white"}
    shared = {"y": y, "stroke": colour, "tooltip": hover}
    ends = {"x": x | {"field": "lower"}, "x2": "upper"}
    estimates = [
        layer("estimates", "rule", {"strokeWidth": 2}, **ends, **shared),
        layer("estimates", "point", {"size": 70, "opacity": 1}, x=x, fill=fill, **shared),
        *(each | {"encoding": each["encoding"] | {"y": y}} for each in more),
    ]
    narrow: Spec = {"height": 42 * rows, "config": {"axisY": above}}
    if null is not None:
        # A whole line would cross the labels there, so each row gets a piece of it.
        piece = {"color": GREY, "size": 14, "orient": "vertical"}
        narrow["layer"] = [layer("estimates", "tick", piece, x={"datum": null}, y=y), *estimates]
        estimates.insert(0, reference_line("x", null))
    config = {"axisY": {"labelPadding": 8, "labelLimit": 400}}
    return chart(26 * rows, *estimates, config=config, usermeta={"narrow": narrow})


def log_bins(seconds: pl.Series, bins: int, between: tuple[float, float]) -> pl.DataFrame:
    """Return the ``start`` and ``end`` of each time's bin, on a logarithmic scale.

    The bins span two quantiles, and the end bins take what lies beyond: one tab left open
    for days would otherwise squeeze everyone else into a few bars.
    """
    low, high = np.quantile(seconds.log(), between) + np.array([-0.1, 0.1])
    step = (high - low) / bins
    start = low + step * ((seconds.log() - low) / step).floor().clip(0, bins - 1)
    return pl.DataFrame({"start": start.exp(), "end": (start + step).exp()})


def evenly(frame: pl.DataFrame, most: int) -> pl.DataFrame:
    """Return at most ``most`` rows, evenly spaced from the first to the last."""
    if frame.height <= most:
        return frame
    return frame[np.linspace(0, frame.height - 1, most).round().astype(int)]


def figure_files(figures: Iterable[Chart]) -> dict[str, bytes]:
    """Return each figure as SVG, for papers, and as PNG, for slides, by file name."""
    files = {}
    for figure in figures:
        blank = {name: pl.lit("") for name in figure.private}
        datasets = {
            name: rounded(rows).with_columns(**blank).to_dicts()
            for name, rows in figure.data.items()
        }
        named = {"subtitle": f"Highlighted: {figure.highlighted}"} if figure.highlighted else {}
        title = {"text": figure.title, **named}
        spec = _printable(figure.spec | {"title": title, "datasets": datasets})
        svg = vl_convert.vegalite_to_svg(spec, config=THEME, allowed_base_urls=[])
        files[f"{figure.name}.svg"] = svg.encode()
        files[f"{figure.name}.png"] = vl_convert.svg_to_png(svg, scale=2)
    return files


def _printable(value: Any) -> Any:
    """Spell out control characters in every string, since XML cannot hold them."""
    if isinstance(value, dict):
        return {key: _printable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_printable(each) for each in value]
    return printable(value.replace("\u00a0", " ")) if isinstance(value, str) else value
