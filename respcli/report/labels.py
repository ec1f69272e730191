"""How a report names persons and items: among several assessments, and in little room."""

from collections import defaultdict
from collections.abc import Iterable
from os.path import commonprefix

import polars as pl


def with_assessment(frame: pl.DataFrame, column: str) -> pl.Expr:
    """Return the column's id, followed by the assessment's if the table holds several."""
    if "assessment" in frame.columns and frame["assessment"].n_unique() > 1:
        return pl.concat_str(column, "assessment", separator=" · ", ignore_nulls=True)
    return pl.col(column)


def short_names(names: Iterable[str], most: int) -> dict[str, str]:
    """Return a label of at most ``most`` characters for each name, and no two alike.

    A long name loses its middle, or if that is what sets it apart, everything but that.
    """
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        head = (most - 1) // 2
        alike[name if len(name) <= most else f"{name[:head]}…{name[head + 1 - most :]}"].append(
            name
        )
    labels: dict[str, str] = {}
    taken = {label for label, group in alike.items() if len(group) == 1}
    for label, group in alike.items():
        if len(group) == 1:
            labels[group[0]] = label
            continue
        start = max(len(commonprefix(group)) - most // 3, 0)
        for name in group:
            part, copy = f"…{name[start : start + most - 2]}…", 1
            label = part
            while label in taken:
                copy += 1
                label = f"{part[: most - len(str(copy)) - 3]}… #{copy}"
            taken.add(label)
            labels[name] = label
    return labels
