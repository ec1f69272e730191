"""A quiz broken down by a column, such as the tutorial group."""

from typing import NamedTuple

import polars as pl
from scipy.special import stdtrit

from respcli.quiz.marks.grouped import one_row_each
from respcli.report.figure import Chart
from respcli.report.quiz import item_figures, mark_figures, student_figures
from respcli.report.quiz.drawing import in_panels
from respcli.report.quiz.summary import MARK, Quiz, one_row_for
from respcli.report.quiz.views import View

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


def breakdown(view: View, place: int, name: str) -> Breakdown:
    """Return the quiz by the ``place``th column of ``--by``."""
    quiz, group = view.quiz, f"group{place}"
    groups, members = group_statistics(quiz, place)
    size = pl.col("n").rank("ordinal", descending=True)
    rows = groups.filter(size <= MAX_ROWS).with_row_index("row")
    members = members.join(rows.select(group, "row"), group, "left", maintain_order="left")
    averages = mark_figures.by_group(view, place, rows, members) if quiz.has("credit") else None
    largest = dict(groups.filter(size <= MAX_PANELS).select(group, "name").rows())
    answers = quiz.responses.filter(pl.col(group).is_in(largest)).drop_nulls("question")
    usual = {"easiness": pl.mean("credit"), "median_time": pl.median("time")}
    items = one_row_for(answers, [group, "question"], "item", "label", "level", **usual)
    items = items.with_columns(named=False)
    charts = [
        mark_figures.histogram(view, members, group),
        item_figures.easiness_and_time(view, items),
        item_figures.item_times(view, items, group),
        student_figures.order_together(view),
        student_figures.built_up(view, group),
    ]
    panels = [in_panels(each, place, largest) for each in charts if each and len(largest) > 1]
    return Breakdown(name, groups, members, averages, panels)


def group_statistics(quiz: Quiz, place: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return each group's ``average`` mark with a t interval, and the students' that it is over.

    A student's mark in a group is their average over its sittings.
    """
    mark, average, group = pl.col("mark"), pl.col("average"), f"group{place}"
    sittings = one_row_for(quiz.responses, [group, "sitting"], "person", "rod", mark=MARK)
    in_order = (pl.col("rod") == 0).mean()
    members = one_row_for(sittings, [group, "person"], mark=mark.mean(), in_order=in_order)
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
    # Penalties and bonuses can take marks beyond 0 and 100%.
    possible = members.select(low=mark.min().clip(None, 0), high=mark.max().clip(1)).row(0)
    return groups.with_columns(
        name=quiz.groups[place].gather(groups[group]),
        lower=(average - margin).clip(*possible),
        upper=(average + margin).clip(*possible),
    ), members.drop("in_order")
