"""What a quiz's figures share: the student they highlight, tooltips, and a panel for each group."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from respcli.report.figure import WIDTH, Chart, Spec, tooltip
from respcli.report.labels import short_names
from respcli.report.quiz.summary import STUDENT
from respcli.report.quiz.views import View


def hover(view: View, rows: pl.DataFrame, *names: str) -> tuple[list[pl.Series], list[Spec]]:
    """Return those columns that hold a value, as they are written, and their tooltip."""
    known = {name: view.columns[name] for name in names if rows[name].count()}
    texts = [
        pl.Series(f"{name}_text", [(column.write or str)(each) for each in rows[name]]).set(
            rows[name].is_null(), ""
        )
        for name, column in known.items()
    ]
    return texts, tooltip(**{f"{name}_text": each.title for name, each in known.items()})


def following(view: View, chart: Chart, name: str, everyone: pl.DataFrame | None = None) -> Chart:
    """Return a chart whose data of this ``name`` are the highlighted student's rows."""
    rows = view.own[name] if everyone is None else everyone
    return replace(
        chart,
        data={**chart.data, name: rows.filter(pl.col("person").eq_missing(view.picked))},
        marks_are=(STUDENT, "person"),
        follows=[name],
        highlighted=view.picked,
        private=["person", "person_text", "wide", "narrow"],
    )


def in_panels(whole: Chart, place: int, groups: Mapping[int, str]) -> Chart:
    """Return a chart again for each of the groups of the ``place``th column, on common scales."""
    columns = 2 if len(groups) in (2, 4) else 3
    titles = short_names(groups.values(), 30)

    def panel(code: int) -> Spec:
        own = {"filter": f"!isDefined(datum.group{place}) || datum.group{place} == {code}"}
        layers = [each | {"transform": [*each["transform"], own]} for each in whole.spec["layer"]]
        title = {"text": titles[groups[code]], "fontSize": 12.5, "offset": 4, "frame": "group"}
        return {"title": title, "width": WIDTH // columns - 72, "height": 170, "layer": layers}

    shared = {"scale": {"x": "shared", "y": "shared"}}
    spec = {"concat": [*map(panel, groups)], "columns": columns, "resolve": shared}
    return replace(whole, name=f"{whole.name}-by-group-{place + 1}", spec=spec)
