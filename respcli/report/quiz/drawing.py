"""What a quiz's figures share: the student they highlight, tooltips, and a panel for each group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from respcli.report.columns import Registry
from respcli.report.figure import WIDTH, Chart, Spec, tooltip
from respcli.report.labels import short_names
from respcli.report.quiz.summary import STUDENT, Quiz


@dataclass(frozen=True)
class Drawing:
    """A quiz to draw. The ``picked`` and ``listed`` students are in any sample of it.

    With a column in ``by``, a figure's data keep it, so that `in_panels` can divide them.
    """

    quiz: Quiz
    columns: Registry
    mastery: float
    picked: str | None
    listed: Sequence[str]
    by: Sequence[str] = ()

    def hover(self, rows: pl.DataFrame, *names: str) -> tuple[list[pl.Series], list[Spec]]:
        """Return those columns that hold a value, as they are written, and their tooltip."""
        known = {name: self.columns[name] for name in names if rows[name].count()}
        texts = [
            pl.Series(f"{name}_text", map(column.write, rows[name]))
            if column.write
            else rows[name].fill_null("").alias(f"{name}_text")
            for name, column in known.items()
        ]
        return texts, tooltip(**{f"{name}_text": each.title for name, each in known.items()})

    def following(self, chart: Chart, name: str, everyone: pl.DataFrame, **facts: Any) -> Chart:
        """Return a chart whose data of this ``name`` are the highlighted student's rows."""
        own = everyone.filter(pl.col("person").eq_missing(self.picked))
        return replace(
            chart,
            data={**chart.data, name: own},
            marks_are=(STUDENT, "person"),
            follows=[name],
            highlighted=self.picked,
            private=["person", "person_text", "wide", "narrow"],
            facts=facts,
        )


def in_panels(whole: Chart, place: int, groups: Mapping[int, str]) -> Chart:
    """Return a chart again for each of the groups of the ``place``th column, on common scales."""
    columns = 2 if len(groups) in (2, 4) else 3
    titles = short_names(groups.values(), 30)

    def panel(code: int) -> Spec:
        own = {"filter": f"!isDefined(datum.group{place}) || datum.group{place} == {code}"}
        layers = [
            each
            | {"transform": [*each.get("transform", []), own]}
            | ({"name": f"{each['name']}{code}"} if "name" in each else {})
            for each in whole.spec["layer"]
        ]
        title = {"text": titles[groups[code]], "fontSize": 12.5, "offset": 4, "frame": "group"}
        return {"title": title, "width": WIDTH // columns - 72, "height": 170, "layer": layers}

    spec = {
        "concat": [*map(panel, groups)],
        "columns": columns,
        "resolve": {"scale": {"x": "shared", "y": "shared"}},
    }
    return replace(whole, name=f"{whole.name}-by-group-{place + 1}", spec=spec)
