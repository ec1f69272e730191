"""How a report names persons and items: among several assessments, and in little room."""

from collections import Counter, defaultdict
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
    alike, head = defaultdict(list), (most - 1) // 2
    labels = {n: n if len(n) <= most else f"{n[:head]}…{n[head + 1 - most :]}" for n in names}
    for name, label in labels.items():
        alike[label].append(name)
    for group in (each for each in alike.values() if len(each) > 1):
        start = max(len(commonprefix(group)) - most // 3, 0)
        labels |= {name: f"…{name[start : start + most - 2]}…" for name in group}
    uses = Counter(labels.values())
    return {
        name: label if uses[label] == 1 else f"{label[: most - len(str(place)) - 3]}… #{place}"
        for place, (name, label) in enumerate(labels.items(), 1)
    }


def shortened(names: pl.Series, most: int) -> pl.Series:
    """Return these names as their `short_names`."""
    return names.replace(short_names(names, most))
