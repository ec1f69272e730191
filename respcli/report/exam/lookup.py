"""The record of every candidate, item and group, which a reader can look up by id."""

from collections.abc import Callable, Sequence
from itertools import starmap

import polars as pl

from respcli.report.blocks import Block, Sheet
from respcli.report.exam import words
from respcli.report.exam.results import CANDIDATE, GROUP, ITEM, TESTS, Exam, Row
from respcli.report.formats import duration, number, percent, probability, whole
from respcli.report.records import Field, Look, Records, Rows

#: Responses that candidates' records hold in all, which take about 1 MB. The first get them.
MOST_RESPONSES = 300_000
_DECIDING = [
    Field("p-value, all tests together", "p_value", probability),
    Field("q-value", "q_value", probability),
]


def records(
    exam: Exam, candidates: dict[str, str], items: dict[str, str], views: Sequence[Sheet]
) -> list[Block]:
    """Return each kind of record that the exam has. Those with a sheet lead to its anchor."""
    kinds = [_candidates(exam, candidates), _items(exam, items), _groups(exam, views)]
    return [kind for kind in kinds if len(kind.ids)]


def _part(name: str, frame: pl.DataFrame, fields: list[Field], look: Look, title: str = "") -> Rows:
    return Rows(name, frame.select(*(f.column for f in fields), "record"), fields, look, title)


def _said(frame: pl.DataFrame, **writers: Callable[[Row], str]) -> pl.DataFrame:
    rows = frame.to_dicts()
    return frame.with_columns(
        pl.Series(name, [*map(write, rows)], pl.String) for name, write in writers.items()
    )


def _candidates(exam: Exam, sheets: dict[str, str]) -> Records:
    persons = _said(
        exam.persons,
        standing=lambda person: words.standing(exam, person),
        result=lambda person: words.result(exam, person),
        in_leak=lambda person: words.leak_name(exam, person["leak"]),
    ).with_columns(
        record="candidate",
        in_ring="Ring " + pl.col("ring").cast(pl.String),
        share=pl.col("seconds") / pl.col("usual_seconds"),
        more=pl.lit("The option --person of respcli report adds a full sheet."),
    )
    said = [
        Field("", "standing"),
        Field("", "result"),
        Field("Counted in", "in_leak", kind=GROUP),
        Field("Member of", "in_ring", kind=GROUP),
        Field("Answers similar to those of", "partners"),
    ]
    tiles = [
        Field("ability", "ability", number),
        Field("recorded time", "seconds", duration),
        Field("of the median times, added up", "share", percent),
        *_DECIDING,
    ]
    tests = [Field(test.title, f"{name}_p", probability) for name, test in TESTS.items()]
    parts = [
        _part("standing", persons, said, "text"),
        _part("tiles", persons, tiles, "tiles"),
        _part("tests", persons, tests, "tiles", "The p-value of each test"),
        _part("more", persons, [Field("", "more")], "text"),
        _responses(exam, sheets),
    ]
    return Records(CANDIDATE, persons["record"], parts, sheets)


def _responses(exam: Exam, sheets: dict[str, str]) -> Rows:
    each = max(exam.late.height // max(exam.persons.height, 1), 1)
    wanted = exam.persons["candidate"].filter(~exam.persons["candidate"].is_in(list(sheets)))
    rows = exam.late.filter(pl.col("candidate").is_in(wanted[: MOST_RESPONSES // each].implode()))
    # Times are rounded as they are written, so that few values need words.
    time = (
        pl.when(pl.col("time") < 10).then(pl.col("time").round(1)).otherwise(pl.col("time").round())
    )
    rows = rows.with_columns(
        time.alias("time"),
        pl.col("residual").round(1),
        outcome=pl.Series(
            [*starmap(words.marked, rows["outcome", "score"].rows())], dtype=pl.String
        ),
        record="candidate",
    )
    fields = [
        Field("Item", "item", kind=ITEM),
        Field("Answer", "answer"),
        Field("Marked", "outcome"),
        Field("Seconds", "time", lambda seconds: number(seconds, int((seconds or 0) < 10))),
        Field("Residual", "residual", lambda residual: number(residual, 1)),
    ]
    return _part("responses", rows, fields, "table", "Responses")


def _items(exam: Exam, sheets: dict[str, str]) -> Records:
    items = _said(
        exam.items,
        standing=lambda item: words.item_standing(exam, item),
        in_leak=lambda item: words.leak_name(exam, item["leak"]),
    ).with_columns(record="item")
    said = [Field("", "standing"), Field("Counted in", "in_leak", kind=GROUP)]
    tiles = [
        Field("timed responses", "n", whole),
        Field("of them fast", "fast_rate", lambda rate: percent(rate, 1)),
        Field("fast in the baseline", "baseline_rate", lambda rate: percent(rate, 1)),
        Field("drift in difficulty (below 0 is easier)", "difficulty_drift", number),
        *_DECIDING,
    ]
    tests = [Field(title, name, probability) for name, (title, _) in words.ITEM_TESTS.items()]
    parts = [
        _part("standing", items, said, "text"),
        _part("tiles", items, tiles, "tiles"),
        _part("tests", items.filter("tested"), tests, "tiles", "The p-value of each test"),
    ]
    return Records(ITEM, items["record"], parts, sheets)


def _groups(exam: Exam, views: Sequence[Sheet]) -> Records:
    groups = _said(exam.groups, standing=words.group_standing).with_columns(record="name")
    tiles = [Field("sittings tested", "n", whole), Field("flagged", "n_flagged", whole)]
    judged = [
        Field("mean ability", "mean_ability", number),
        *(Field(f"p-value for {title}", p, probability) for p, title in words.GROUP_TESTS.items()),
        _DECIDING[1],
    ]
    parts = [
        _part("standing", groups, [Field("", "standing")], "text"),
        _part("tiles", groups, tiles, "tiles"),
        _part("tests", groups.filter(purpose="review"), judged, "tiles"),
    ]
    ids = pl.Series(
        [*dict.fromkeys([*(view.title for view in views), *groups["name"]])], dtype=pl.String
    )
    sheets = {view.title: view.anchor for view in views if view.title not in groups["name"]}
    return Records(GROUP, ids, parts, sheets)
