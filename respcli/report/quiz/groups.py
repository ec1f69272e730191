"""A quiz broken down by a column, such as the tutorial group."""

from collections.abc import Sequence

import polars as pl
from scipy.special import stdtrit

from respcli.quiz.marks.grouped import numbered, one_row_each
from respcli.report.blocks import Block, Grid, Heading, Section, Text
from respcli.report.figure import Figure, interval_rows, share_axis, tooltip
from respcli.report.formats import duration, interval, percent, whole
from respcli.report.labels import short_names
from respcli.report.quiz.group_figures import split_figures
from respcli.report.quiz.summary import Quiz

#: A smaller group gets no interval, since its own spread is hardly known.
MIN_STUDENTS = 5
MAX_DRAWN = 30


def groups_section(quiz: Quiz, by: Sequence[str], paths: pl.DataFrame, mastery: float) -> Section:
    """Return a table, a plot of marks and the paper's figures for each column in ``by``."""
    blocks: list[Block] = [
        Text("Groups differ in many ways at once, so a gap between them does not show its cause.")
    ]
    for place, name in enumerate(by):
        members = group_members(quiz, place)
        groups = group_statistics(quiz, place, members)
        margins = [
            interval(percent(lower), percent(upper))
            for lower, upper in groups.select("lower", "upper").iter_rows()
        ]
        blocks.append(Heading(f"By {name}"))
        if groups["value"].count():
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
        blocks += split_figures(quiz, name, place, members, paths, mastery)
    return Section("groups", "Groups", blocks if by else [])


def group_members(quiz: Quiz, place: int) -> pl.DataFrame:
    """Return a row for each student of each group, with their average mark over its sittings."""
    rows = quiz.responses.select(
        "person", "sitting", "points", "worth", "rod", label=f"group {place}"
    )
    rows = rows.with_columns(group=numbered(rows, "label"))
    sittings = one_row_each(
        rows.with_columns(both=pl.col("group").cast(pl.Int64) * rows.height + pl.col("sitting")),
        "both",
        *("group", "label", "person", "rod"),
        mark=pl.when(pl.col("worth").sum() > 0).then(
            pl.col("points").sum() / pl.col("worth").sum()
        ),
    )
    return one_row_each(
        sittings.with_columns(member=numbered(sittings, "label", "person")),
        "member",
        *("group", "label"),
        mark=pl.col("mark").mean(),
        in_order=(pl.col("rod") == 0).mean(),
    )


def group_statistics(quiz: Quiz, place: int, members: pl.DataFrame) -> pl.DataFrame:
    """Return each group's average mark (``value``), with a t interval over its students."""
    mark = pl.col("mark")
    times = quiz.responses.group_by(label=f"group {place}").agg(pl.median("time"))
    groups = one_row_each(
        members,
        "group",
        "label",
        students=pl.len(),
        marked=mark.count(),
        value=mark.mean(),
        error=mark.std() / mark.count().sqrt(),
        in_order=pl.col("in_order").mean(),
    ).join(times, on="label", maintain_order="left")
    t = pl.Series(stdtrit(groups["marked"].to_numpy() - 1.0, 0.975))
    margin = pl.when(pl.col("marked") >= MIN_STUDENTS).then(pl.col("error") * t)
    return groups.with_columns(
        lower=(pl.col("value") - margin).clip(0, 1), upper=(pl.col("value") + margin).clip(0, 1)
    )


def _marks_figure(groups: pl.DataFrame, name: str, place: int) -> Figure:
    size = pl.col("students").rank("ordinal", descending=True)
    drawn = groups.filter(size <= MAX_DRAWN).with_row_index("row")
    drawn = drawn.with_columns(
        pl.col("label").replace(short_names(drawn["label"], 45)),
        name="label",
        clear=True,
        mark=pl.Series(map(percent, drawn["value"])),
    )
    hover = tooltip(name="Group", students="Students", mark="Average mark")
    return Figure(
        f"marks-by-group-{place + 1}",
        f"Average mark by {name}",
        "Lines are 95% intervals: where they overlap much, the groups may not differ."
        + (f" The {MAX_DRAWN} largest groups are drawn." if groups.height > MAX_DRAWN else ""),
        interval_rows(share_axis("value", "Average mark"), drawn.height, None, hover),
        {"estimates": drawn},
    )
