"""What to do about the items, and the evidence on each."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from respcli.report.exam import time_charts
from respcli.report.exam.answer_charts import shares
from respcli.report.exam.patterns import Pattern
from respcli.report.exam.results import Exam, Row, first_of
from respcli.report.figure import Chart

#: What to do about an item, the most pressing first.
ACTIONS = ("Retire now", "Replace when you can", "Check for a change")
#: Points in all the items' residual plots together, and the range for one plot.
_ITEM_POINTS, _FEWEST, _MOST = 50_000, 150, 2_000


def with_actions(exam: Exam, patterns: Sequence[Pattern]) -> pl.DataFrame:
    """Return the items with their ``patterns``, their ``action``, and whether they are in doubt.

    ``suspect_for`` counts the flagged candidates for whom an item is suspect.
    """
    keys = {each.name: {*each.key["item"]} for each in patterns}
    leaked = [item for each in patterns if each.is_leak for item in each.key["item"]]
    exposed = pl.col("item").is_in([*leaked, *exam.facts["listed"]])
    in_use = ~pl.col("retired")
    action = pl.when(in_use).then(first_of(ACTIONS, pl.col("flagged"), exposed, pl.col("unusual")))
    in_doubt = pl.col("flagged") | exposed | pl.col("suspect_for").is_not_null()
    suspects = exam.late.filter("suspect").group_by("item").len("suspect_for")
    items = exam.items.join(suspects, on="item", how="left", maintain_order="left")
    names = [[name for name, key in keys.items() if item in key] for item in items["item"]]
    among = pl.Series(names, dtype=pl.List(pl.String))
    items = items.with_columns(patterns=among, action=action, in_doubt=in_use & in_doubt)
    return items.sort("action", nulls_last=True, maintain_order=True)


def item_sheets(exam: Exam, items: pl.DataFrame, anchors: Mapping[str, str]) -> Iterator[Row]:
    """Yield the row of each item that has an anchor, with its charts, in the anchors' order."""
    wanted = pl.col("item").is_in(list(anchors))
    rows = {row["item"]: row for row in items.filter(wanted).to_dicts()}
    baseline = (exam.early.clear() if exam.facts["own_baseline"] else exam.early).filter(wanted)
    late = exam.late.filter(wanted).sort("candidate")
    most = min(max(_ITEM_POINTS // max(len(anchors), 1), _FEWEST), _MOST)
    for name, anchor in anchors.items():
        examined = late.filter(item=name).with_row_index("place", 1)
        samples = {"Baseline": baseline.filter(item=name), "Examined": examined}
        times = time_charts.early_against_late(samples, f"{anchor}-times")
        points = time_charts.residuals(examined, "candidate", anchor, exam.facts["threshold"], most)
        charts = {"trends": dict(_trends(rows[name], anchor)), "times": times, "residuals": points}
        yield rows[name] | charts | {"anchor": anchor}


def _trends(item: Row, anchor: str) -> Iterator[tuple[str, Chart]]:
    for name, total in (("right", "scored"), ("quick", "timed")):
        if item["periods"] and any(responses := item.get(f"trend_{total}") or ()):
            counts = {"seen": item[f"trend_{name}"], "expected": item[f"trend_{name}_expected"]}
            steps = pl.DataFrame({"step": item["periods"], "responses": responses, **counts})
            steps = steps.with_columns(pl.col(*counts) / pl.col("responses"))
            yield name, shares(steps, name.title(), f"{anchor}-{name}-over-time", item["since"])
