"""How a column is headed and written, wherever it is shown: in a table, a tile or a record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from respcli.report.formats import duration, probability


@dataclass(frozen=True)
class Column:
    """A column's ``title``, and what writes a value; without ``write`` the value is text.

    It ``reads`` the frame's column of its own name, or else these, and sorts by the first.
    Ids of a ``kind`` link to their records. ``about`` explains it under a table that shows it.
    Numbers are aligned right and text left; "prose" gets room to wrap.
    """

    title: str
    write: Callable[..., str] | None = None
    about: str = ""
    kind: str | None = None
    reads: tuple[str, ...] = ()
    align: Literal["left", "right", "prose"] | None = None


Registry = Mapping[str, Column]

#: The columns that mean the same in a quiz and an exam. Each of those adds its own.
COMMON: Registry = {
    "item": Column("Item", kind="Item"),
    "label": Column("Question", align="prose"),
    "answer": Column("Answer"),
    "time": Column("Time", duration),
    "p_value": Column("p-value", probability),
    "q_value": Column("q-value", probability),
}
