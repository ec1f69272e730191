"""Figures of marks: their spread, their course over a term, and their average by group."""

import numpy as np
import polars as pl

from respcli.quiz.marks.grouped import one_row_each
from respcli.report import figure as draw
from respcli.report.figure import Chart, chart, layer, quantity, share_axis, tooltip
from respcli.report.formats import mark as written
from respcli.report.labels import shortened
from respcli.report.quiz.drawing import following, hover
from respcli.report.quiz.views import View

#: Marks that lie at least this far apart get a bar each; otherwise bars are this wide.
_LEAST_STEP, _BIN = 0.025, 0.05
_OWN_MARK = [{"field": "mark", "title": "Mark", "format": ".2~%"}]
_OWN = {"color": draw.VERMILION, "stroke": "white", "filled": True, "size": 170, "opacity": 1}
_DIAMOND = _OWN | {"shape": "diamond"}


def histogram(view: View, marks: pl.DataFrame, *by: str) -> Chart | None:
    """Return the number of students at each mark. No bar crosses the target.

    Bins over few possible marks would hold one of them here and two there, so those get a bar each.
    """
    marked, mastery = marks.select("mark", *by).drop_nulls(), view.mastery
    if marked.is_empty():
        return None
    mark = pl.col("mark").round(9)
    step = np.diff(marked.select(mark.unique().sort()).to_series()).min(initial=2 * _BIN)
    if step >= _LEAST_STEP:
        start, end = mark - 0.45 * step, mark + 0.45 * step
    else:
        place = pl.when(mark == 1).then(1 / _BIN - 1).otherwise((mark / _BIN).round(9).floor())
        start, end = place * _BIN, (place + 1) * _BIN
    if mastery < 1:
        start = pl.when(mark >= mastery).then(start.clip(lower_bound=mastery)).otherwise(start)
        end = pl.when(mark < mastery).then(end.clip(upper_bound=mastery)).otherwise(end)
    bins = marked.group_by(*by, start=start, end=end)
    bars = bins.agg(students=pl.len(), low=mark.min(), high=mark.max()).sort(pl.all())
    ends = ([written(each, mastery) for each in ends] for ends in bars["low", "high"].rows())
    bars = bars.with_columns(shown=pl.Series(" to ".join(dict.fromkeys(each)) for each in ends))
    low, high = bars.select(pl.min("start"), pl.max("end")).row(0)
    span = {"domain": [round(min(low, 0), 3), round(max(high, 1), 3)], "nice": False}
    x = quantity("start", "Mark", span, format="%", tickCount=5, grid=False)
    name, own = "_".join(["mark", *by]), {"x": x | {"field": "mark"}, "tooltip": _OWN_MARK}
    tip = tooltip(shown="Mark", students="Students")
    spec = chart(
        200,
        draw.count_bars("bars", x, {"fill": draw.BLUE, "stroke": "white"}, tooltip=tip),
        draw.reference_line("x", mastery),
        layer(name, "rule", {"color": draw.VERMILION, "strokeWidth": 2.5}, **own),
        layer(name, "point", _DIAMOND, **own, y={"value": 8}),
    )
    drawn = Chart("marks-histogram", spec, {"bars": bars}, needs=["mark"])
    return following(view, drawn, name, marks)


def over_term(view: View) -> Chart:
    """Return the class's marks on each quiz. Quizzes in no known order are not joined up."""
    quiz, mark = view.quiz, pl.col("mark")
    cuts = {name: mark.quantile(cut, "linear") for name, cut in (("low", 0.25), ("high", 0.75))}
    spread = one_row_each(quiz.sittings, "quiz", "assessment", average=mark.mean(), **cuts)
    texts, tip = hover(view, spread, "assessment", "average")
    spread = spread.with_columns(*texts, mark="average", label=shortened(quiz.quiz_names, 20))
    x = draw.labelled("quiz", "spread", labelOverlap=True, labelAngle=-35, labelSeparation=0)
    y, joined = share_axis("mark", "Mark"), quiz.analysis.ordered
    lines = [
        layer("spread", "line", {"color": draw.BLUE, "strokeDash": [6, 3]}, x=x, y=y),
        layer("sittings", "line", {"color": draw.INK}, x=x, y=y),
    ]
    half = {"x": x, "y": y | {"field": "low"}, "y2": "high"}
    spec = chart(
        240,
        layer("spread", "area" if joined else "bar", {"opacity": 0.16, "fill": draw.BLUE}, **half),
        *(lines if joined else []),
        layer("spread", "square", {"color": draw.BLUE, "size": 50}, x=x, y=y, tooltip=tip),
        layer("sittings", "point", _OWN | {"color": draw.INK}, x=x, y=y, tooltip=_OWN_MARK),
    )
    drawn = Chart("marks-over-term", spec, {"spread": spread}, needs=["mark"])
    return following(view, drawn, "sittings")


def by_group(view: View, place: int, groups: pl.DataFrame, marks: pl.DataFrame) -> Chart:
    """Return the average mark of each of these groups, and one student's among the ``marks``."""
    texts, tip = hover(view, groups, "n", "average")
    label = shortened(groups["name"], 45)
    rows = groups.with_columns(*texts, label=label, value="average", clear=True)
    x, name = share_axis("value", "Average mark"), f"mark_group{place}"
    own = layer(name, "point", _DIAMOND, draw.known("row"), x=x | {"field": "mark"})
    spec = draw.interval_rows(x, rows.height, None, [*tooltip(name="Group"), *tip], own)
    drawn = Chart(f"marks-by-group-{place + 1}", spec, {"estimates": rows}, needs=["mark", "row"])
    return following(view, drawn, name, marks)
