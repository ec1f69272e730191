"""A quiz broken down by a column, such as the tutorial group."""

from collections.abc import Sequence

import polars as pl
from scipy.special import stdtrit

from respcli.report.blocks import Block, Grid, Heading, Section, Text
from respcli.report.figure import Figure, interval_rows, share_axis, tooltip
from respcli.report.formats import duration, interval, percent, whole
from respcli.report.quiz.marks import Quiz, one_row_each

#: A smaller group gets no interval, since its own spread is hardly known.
MIN_STUDENTS = 5
MAX_DRAWN = 30


def groups_section(quiz: Quiz, by: Sequence[str]) -> Section:
    """Return a table and a plot of marks for each column in ``by``."""
    blocks: list[Block] = [
        Text("Groups differ in many ways at once, so a gap between them does not show its cause.")
    ]
    for place, name in enumerate(by):
        groups = group_statistics(quiz, place)
        margins = [
            interval(percent(lower), percent(upper))
            for lower, upper in groups.select("lower", "upper").iter_rows()
        ]
        blocks.append(Heading(f"By {name}"))
        if quiz.has("score"):
            blocks.append(_marks_figure(groups, name, place))
        blocks.append(
            Grid.of(
                [
                    (name, "l", groups["label"].to_list()),
                    ("Students", "r", [*map(whole, groups["students"])]),
                    ("Average mark", "r", [*map(percent, groups["value"])]),
                    ("95% interval", "r", margins),
                    ("Median time an item", "r", [*map(duration, groups["time"])]),
                    ("In the order shown", "r", [*map(percent, groups["in_order"])]),
                ]
            )
        )
    return Section("groups", "Groups", blocks)


def group_statistics(quiz: Quiz, place: int) -> pl.DataFrame:
    """Return each group's average mark (``value``), with a t interval over its students."""
    rows = quiz.responses.with_columns(label=pl.col(f"group {place}")).with_columns(
        first=pl.struct("label", "student").is_first_distinct(),
        mark=pl.col("credit").mean().over("label", "student"),
    )
    marks = pl.col("mark").filter("first")
    groups = one_row_each(
        rows,
        "label",
        students=pl.col("first").sum(),
        marked=marks.count(),
        value=marks.mean(),
        error=marks.std() / marks.count().sqrt(),
        time=pl.col("time").median(),
        in_order=(pl.col("rod").filter("first") == 0).mean(),
    )
    t = pl.Series(stdtrit(groups["marked"].to_numpy() - 1.0, 0.975))
    margin = pl.when(pl.col("marked") >= MIN_STUDENTS).then(pl.col("error") * t)
    return groups.with_columns(
        lower=(pl.col("value") - margin).clip(0, 1), upper=(pl.col("value") + margin).clip(0, 1)
    )


def _marks_figure(groups: pl.DataFrame, name: str, place: int) -> Figure:
    size = pl.col("students").rank("ordinal", descending=True)
    drawn = groups.filter(size <= MAX_DRAWN).with_row_index("row")
    drawn = drawn.with_columns(clear=True, mark=pl.Series(map(percent, drawn["value"])))
    hover = tooltip(label="Group", students="Students", mark="Average mark")
    return Figure(
        f"marks-by-group-{place + 1}",
        f"Average mark by {name}",
        "Lines are 95% intervals: where they overlap much, the groups may not differ."
        + (f" The {MAX_DRAWN} largest groups are drawn." if groups.height > MAX_DRAWN else ""),
        interval_rows(share_axis("value", "Average mark"), drawn.height, None, hover),
        {"estimates": drawn},
    )
