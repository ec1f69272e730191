"""Figures of marks: their spread, their course over a term, and their average by group."""

import numpy as np
import polars as pl

from respcli.quiz.marks.grouped import one_row_each
from respcli.report import figure as draw
from respcli.report.figure import Chart, chart, layer, quantity, share_axis, tooltip
from respcli.report.formats import mark as written
from respcli.report.labels import short_names
from respcli.report.quiz.drawing import Drawing

#: Marks that lie at least this far apart get a bar each; otherwise bars are this wide.
_LEAST_STEP, _BIN = 0.025, 0.05
_OWN_MARK = {"field": "mark", "title": "Mark", "format": ".2~%"}
_OWN = {"color": draw.VERMILION, "stroke": "white", "filled": True, "size": 170, "opacity": 1}


def histogram(drawing: Drawing, marks: pl.DataFrame) -> Chart | None:
    """Return the number of students at each mark. No bar crosses the target.

    Bins over few possible marks would hold one of them here and two there, so those get a bar each.
    """
    marked, mastery = marks.select("mark", *drawing.by).drop_nulls(), drawing.mastery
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
    bins = marked.group_by(*drawing.by, start=start, end=end)
    bars = bins.agg(students=pl.len(), low=mark.min(), high=mark.max()).sort(pl.all())
    ends = ([written(each, mastery) for each in ends] for ends in bars["low", "high"].rows())
    bars = bars.with_columns(shown=pl.Series(" to ".join(dict.fromkeys(each)) for each in ends))
    low, high = bars.select(pl.min("start"), pl.max("end")).row(0)
    span = {"domain": [round(min(low, 0), 3), round(max(high, 1), 3)], "nice": False}
    x = quantity("start", "Mark", span, format="%", tickCount=5, grid=False)
    own, name = (
        {"x": x | {"field": "mark"}, "tooltip": [_OWN_MARK]},
        "_".join(["mark", *drawing.by]),
    )
    spec = chart(
        200,
        layer(
            "bars",
            "rect",
            {"fill": draw.BLUE, "stroke": "white", "strokeWidth": 1},
            x=x,
            x2={"field": "end"},
            y=draw.whole_axis("students", "Students", 4),
            y2={"datum": 0},
            tooltip=tooltip(shown="Mark", students="Students"),
        ),
        draw.reference_line("x", mastery),
        layer(name, "rule", {"color": draw.VERMILION, "strokeWidth": 2.5}, **own),
        layer(name, "point", _OWN | {"shape": "diamond"}, **own, y={"value": 8}),
    )
    drawn = Chart("marks-histogram", spec, {"bars": bars}, needs=["mark"])
    return drawing.following(drawn, name, marks)


def over_term(drawing: Drawing, sittings: pl.DataFrame) -> Chart | None:
    """Return the class's marks on each quiz, and one student's among the ``sittings``."""
    quiz, mark = drawing.quiz, pl.col("mark")
    if not (quiz.is_term and quiz.has("credit")):
        return None
    cuts = {name: mark.quantile(cut, "linear") for name, cut in (("low", 0.25), ("high", 0.75))}
    spread = one_row_each(quiz.sittings, "quiz", "assessment", average=mark.mean(), **cuts)
    texts, hover = drawing.hover(spread, "assessment", "average")
    names = quiz.quiz_names
    spread = spread.with_columns(
        *texts, mark="average", label=names.replace(short_names(names, 20))
    )
    axis = {"title": None, "labelExpr": "data('spread')[datum.value].label", "labelOverlap": True}
    x = {
        "field": "quiz",
        "type": "ordinal",
        "axis": axis | {"labelAngle": -35, "labelSeparation": 0},
    }
    y = share_axis("mark", "Mark")
    # Quizzes in no known order are not joined up.
    joined = quiz.analysis.ordered
    lines = [
        layer("spread", "line", {"color": draw.BLUE, "strokeDash": [6, 3]}, x=x, y=y),
        layer("sittings", "line", {"color": draw.INK}, x=x, y=y),
    ]
    half = {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}}
    spec = chart(
        240,
        layer("spread", "area" if joined else "bar", {"opacity": 0.16, "fill": draw.BLUE}, **half),
        *(lines if joined else []),
        layer("spread", "square", {"color": draw.BLUE, "size": 50}, x=x, y=y, tooltip=hover),
        layer("sittings", "point", _OWN | {"color": draw.INK}, x=x, y=y, tooltip=[_OWN_MARK]),
    )
    drawn = Chart("marks-over-term", spec, {"spread": spread}, needs=["mark"])
    return drawing.following(drawn, "sittings", sittings)


def by_group(drawing: Drawing, place: int, groups: pl.DataFrame, marks: pl.DataFrame) -> Chart:
    """Return the average mark of each of these groups, and one student's among the ``marks``."""
    texts, hover = drawing.hover(groups, "n", "average")
    label = pl.col("name").replace(short_names(groups["name"], 45))
    rows = groups.with_columns(*texts, label=label, value="average", clear=True)
    x, name = share_axis("value", "Average mark"), f"mark_group{place}"
    own = layer(name, "point", _OWN | {"shape": "diamond"}, x=x | {"field": "mark"})
    own["transform"] = [{"filter": "isValid(datum.row)"}]
    spec = draw.interval_rows(x, rows.height, None, [*tooltip(name="Group"), *hover], own)
    drawn = Chart(f"marks-by-group-{place + 1}", spec, {"estimates": rows}, needs=["mark", "row"])
    return drawing.following(drawn, name, marks)
