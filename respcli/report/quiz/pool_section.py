"""Random pools: which have variants that differ, and whose marks that moved."""

import polars as pl

from respcli.quiz.marks.pools import MIN_STUDENTS
from respcli.report.blocks import Cell, Finding, Grid, Link, Ref, Section, Text
from respcli.report.figure import BLUE, GREY, Figure, chart, layer, share_axis, tooltip
from respcli.report.formats import percent, probability, signed, whole
from respcli.report.labels import with_assessment
from respcli.report.quiz.item_section import MAX_SUBJECTS
from respcli.report.quiz.summary import ITEM, STUDENT, Quiz, items_linked

MAX_DRAWN, _NAMED = 30, 5


def _pools(quiz: Quiz) -> pl.DataFrame:
    """Return the pools with the labels that the report gives them and their items."""
    pools, several = quiz.analysis.pools, quiz.analysis.quizzes.height > 1
    return pools.with_columns(
        with_assessment(quiz.items, name).alias(name) if several else name
        for name in ("pool", "hardest", "easiest")
    )


def pool_cards(quiz: Quiz) -> list[Finding]:
    """Return the pools whose variants differ, and the marks that moved most."""
    pools = _pools(quiz)
    if pools.is_empty():
        return []
    spread = pl.col("easiest_easiness") - pl.col("hardest_easiness")
    uneven = pools.filter("differ").sort(spread, descending=True, maintain_order=True)
    if uneven.is_empty():
        advice = "With few students on each variant, only a large difference would show."
        return [Finding("No random pool's variants clearly differ", advice)]
    subjects: list[tuple[Cell, Cell]] = [
        (
            pool["pool"],
            [
                f"Easiness is {percent(pool['hardest_easiness'])} on ",
                Ref(ITEM, pool["hardest"]),
                f" and {percent(pool['easiest_easiness'])} on ",
                Ref(ITEM, pool["easiest"]),
                f", among {pool['variants']} variants.",
            ],
        )
        for pool in uneven.head(MAX_SUBJECTS).iter_rows(named=True)
    ]
    if (more := uneven.height - MAX_SUBJECTS) > 0:
        subjects.append((f"{more:,} more", ["See ", Link("Random pools", "pools"), "."]))
    for title, sign in (("Lost most by the draw", -1), ("Gained most", 1)):
        luck = sign * pl.col("draw_effect")
        moved = quiz.students.filter(luck > 0).sort(-luck, maintain_order=True).head(_NAMED)
        names: list[Cell] = [
            [", " * bool(place), Ref(STUDENT, person), f" ({signed(effect)})"]
            for place, (person, effect) in enumerate(moved["person", "draw_effect"].iter_rows())
        ]
        subjects += [(title, names)] if names else []
    advice = (
        "In brackets: the percentage points that the student's variants added to the mark, if they "
        "were drawn at random. Each student's record has theirs; no mark was adjusted."
    )
    return [Finding("Variants of one question differ", advice, subjects)]


def pools_section(quiz: Quiz) -> Section:
    """Return a plot of each pool's variants and a table of the pools; it may be empty."""
    pools = _pools(quiz)
    if pools.is_empty():
        return Section("pools", "Random pools", [])
    about = Text(
        "A pool's items are variants of one question, of which each student had only some. Items "
        "count as such if they took turns at the same places, or if a column named pool says so. "
        "A fair pool's variants are equally easy."
    )
    table = Grid.of(
        [
            ("Pool", "l", pools["pool"].to_list()),
            ("Variants", "r", [*map(whole, pools["variants"])]),
            ("Hardest", "l", items_linked(pools["hardest"])),
            ("Its easiness", "r", [*map(percent, pools["hardest_easiness"])]),
            ("Easiest", "l", items_linked(pools["easiest"])),
            ("Its easiness", "r", [*map(percent, pools["easiest_easiness"])]),
            ("p-value", "r", [*map(probability, pools["p_value"])]),
            (
                "Variants differ",
                "l",
                ["yes" if each else "not clearly" for each in pools["differ"]],
            ),
        ],
        "The p-value is the chance of such differences among equal variants. Hardest and easiest "
        f"pass over the rarer variants if they have under {MIN_STUDENTS} students.",
    )
    return Section("pools", "Random pools", [about, _figure(quiz, pools), table])


def _figure(quiz: Quiz, pools: pl.DataFrame) -> Figure:
    drawn = pools.head(MAX_DRAWN)
    named = pl.col("easiness").is_between("hardest_easiness", "easiest_easiness")
    variants = (
        quiz.items.filter("scored")
        .with_columns(pool=with_assessment(quiz.items, "pool"))
        .join(
            drawn.select("pool", "differ", "hardest_easiness", "easiest_easiness"),
            on="pool",
            maintain_order="left",
        )
        .select("item", "pool", "differ", "easiness", "n", named=named)
    )
    variants = variants.with_columns(shown=pl.Series(map(percent, variants["easiness"])))
    axis = {"title": None, "ticks": False, "domain": False, "grid": True, "labelLimit": 150}
    dots = layer(
        "variants",
        "circle",
        {"opacity": 0.6, "cursor": "pointer"},
        x=share_axis("easiness", "Easiness"),
        y={"field": "pool", "type": "nominal", "sort": drawn["pool"].to_list(), "axis": axis},
        color={"condition": {"test": "datum.differ", "value": BLUE}, "value": GREY},
        size={"condition": {"test": "datum.named", "value": 70}, "value": 14},
        tooltip=tooltip(item="Item", shown="Easiness", n="Students"),
    )
    return Figure(
        "pool-variants",
        "Easiness of each pool's variants",
        "Each point is a variant; those of pools that clearly differ are blue."
        + ("" if variants["named"].all() else " Small points had too few students to be named.")
        + (f" The first {MAX_DRAWN} pools are drawn." if pools.height > MAX_DRAWN else ""),
        chart(28 * drawn.height, dots),
        {"variants": variants},
        marks_are=(ITEM, "item"),
    )
