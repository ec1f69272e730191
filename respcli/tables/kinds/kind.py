"""What is declared of a kind of table."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal, TypeVar

import numpy as np
import polars as pl

from respcli.tables.contents import Table
from respcli.tables.kinds.tolerance import Rule, equal

DataType = pl.DataType | type[pl.DataType]
TEXT, NUMBER, WHOLE, YES_NO = pl.String(), pl.Float64(), pl.Int64(), pl.Boolean()
Value = TypeVar("Value")


@dataclass(frozen=True)
class Column:
    """A column's type (None if it has several), and how far two sound runs may differ in it.

    An ``optional`` column appears only when the input or the options call for it.
    """

    dtype: DataType | None
    rule: Rule = equal
    optional: bool = False


def columns(
    names: str, dtype: DataType | None, rule: Rule = equal, *, optional: bool = False
) -> dict[str, Column]:
    """Declare columns alike. A name with a star, such as ``step_*``, stands for any number."""
    return {name: Column(dtype, rule, optional or "*" in name) for name in names.split()}


@dataclass(frozen=True, eq=False)
class Kind:
    """A kind of table. Whatever has no rule of its own must be equal in two runs."""

    name: str
    #: In the order that tables show them.
    columns: Mapping[str, Column]
    #: The columns that name a row; those present are used.
    keys: tuple[str, ...]
    #: The columns without which a table is not of this kind.
    needed: tuple[str, ...]
    #: The report that a table of this kind calls for.
    subject: Literal["quiz", "exam"] | None = None
    #: The dataclass that ``info`` holds; see `respcli.tables.kinds.facts`.
    facts: type | None = None
    #: Rules for facts by their path, such as ``population.*``. Places in lists are left out.
    fact_rules: Mapping[str, Rule] = field(default_factory=dict)
    #: By format version, what turns a table of that version into one of the next.
    migrations: Mapping[int, Callable[[Table], Table]] = field(default_factory=dict)
    #: What to compare in the table's place, where rows mean nothing one by one.
    summarise: Callable[[Table], Table] | None = None
    #: Which rows another sound run must have too, if not all.
    must_recur: Callable[[Table], np.ndarray] | None = None

    def column(self, name: str) -> Column | None:
        """Return what is declared of a column, by its name or else by the first pattern."""
        return _look_up(self.columns, name)

    def fact_rule(self, path: str) -> Rule:
        """Return the rule for a fact, by its path or else by the first pattern."""
        return _look_up(self.fact_rules, path) or equal

    def lacking(self, names: Collection[str]) -> list[str]:
        """Return the needed columns that are not among these."""
        return [name for name in self.needed if name not in names]

    def shaped(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return the declared columns in their order and types, null where none was given."""
        frame = frame.with_columns(pl.selectors.float().fill_nan(None))
        names = {name: name for name in self.columns}
        declared_as = [(_look_up(names, values.name), values) for values in frame]
        shaped = []
        for declared, column in self.columns.items():
            given = [values for name, values in declared_as if name == declared]
            if not given and not column.optional:
                given = [pl.Series(declared).extend_constant(None, frame.height)]
            shaped += [values.cast(column.dtype or values.dtype) for values in given]
        return pl.DataFrame(shaped)


def _look_up(declared: Mapping[str, Value], name: str) -> Value | None:
    if name in declared:
        return declared[name]
    return next((declared[key] for key in declared if "*" in key and fnmatchcase(name, key)), None)
