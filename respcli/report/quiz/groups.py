"""A quiz broken down by a column, such as the tutorial group."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl
from scipy.special import stdtrit

from respcli.quiz.marks.grouped import one_row_each
from respcli.report.figure import Chart
from respcli.report.quiz import item_figures, mark_figures, student_figures
from respcli.report.quiz.drawing import Drawing, in_panels
from respcli.report.quiz.summary import Quiz

#: A smaller group gets no interval, since its own spread is hardly known.
MIN_STUDENTS = 5
#: Groups that get a row of the plot of marks, and a panel of the other figures.
MAX_ROWS, MAX_PANELS = 30, 6


class Breakdown(NamedTuple):
    """One column's ``groups``, its ``members``' marks, and its figures."""

    name: str
    groups: pl.DataFrame
    members: pl.DataFrame
    averages: Chart | None
    panels: list[Chart]


def breakdown(drawing: Drawing, place: int, name: str) -> Breakdown:
    """Return the quiz by the ``place``th column of ``--by``."""
    quiz, group = drawing.quiz, f"group{place}"
    members = group_members(quiz, group)
    groups = group_statistics(quiz, place, members)
    size = pl.col("n").rank("ordinal", descending=True)
    rows = groups.filter(size <= MAX_ROWS).with_row_index("row")
    members = members.join(rows.select(group, "row"), group, "left", maintain_order="left")
    members = members.select("person", "mark", "row", group)
    averages = mark_figures.by_group(drawing, place, rows, members) if quiz.has("credit") else None
    largest = dict(groups.filter(size <= MAX_PANELS).select(group, "name").rows())
    drawing = replace(drawing, by=[group])
    items = _each(
        quiz.responses.filter(pl.col(group).is_in(largest)).drop_nulls("question"),
        [group, "question"],
        *("item", "label", "level"),
        easiness=pl.col("credit").mean(),
        median_time=pl.col("time").median(),
    )
    charts = [
        mark_figures.histogram(drawing, members),
        item_figures.easiness_and_time(drawing, items),
        item_figures.item_times(drawing, items) if items["median_time"].count() else None,
        student_figures.order_together(drawing),
        student_figures.built_up(drawing),
    ]
    panels = [in_panels(each, place, largest) for each in charts if each and len(largest) > 1]
    return Breakdown(name, groups, members, averages, panels)


def _each(rows: pl.DataFrame, keys: list[str], *kept: str, **statistics: pl.Expr) -> pl.DataFrame:
    cells = rows.with_columns(cell=pl.struct(keys).rank("dense"))
    return one_row_each(cells, "cell", *keys, *kept, **statistics)


def group_members(quiz: Quiz, group: str) -> pl.DataFrame:
    """Return a row for each student of each group, with their average mark over its sittings."""
    points, worth = pl.col("points").sum(), pl.col("worth").sum()
    mark = pl.when(worth > 0).then(points / worth)
    sittings = _each(quiz.responses, [group, "sitting"], "person", "rod", mark=mark)
    in_order = (pl.col("rod") == 0).mean()
    return _each(sittings, [group, "person"], mark=pl.col("mark").mean(), in_order=in_order)


def group_statistics(quiz: Quiz, place: int, members: pl.DataFrame) -> pl.DataFrame:
    """Return each group's ``average`` mark, with a t interval over its students."""
    mark, average, group = pl.col("mark"), pl.col("average"), f"group{place}"
    groups = one_row_each(
        members,
        group,
        n=pl.len(),
        marked=mark.count(),
        average=mark.mean(),
        error=mark.std() / mark.count().sqrt(),
        in_order=pl.col("in_order").mean(),
    ).join(quiz.responses.group_by(group).agg(pl.median("time")), group, maintain_order="left")
    t = pl.Series(stdtrit(groups["marked"].to_numpy() - 1.0, 0.975))
    margin = pl.when(pl.col("marked") >= MIN_STUDENTS).then(pl.col("error") * t)
    return groups.with_columns(
        name=quiz.groups[place].gather(groups[group]),
        lower=(average - margin).clip(0, 1),
        upper=(average + margin).clip(0, 1),
    )
