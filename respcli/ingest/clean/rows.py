"""Rows on their way to a responses table, which remember where they came from."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean.roles import find
from respcli.ingest.clean.working import ATTEMPT, FILE, HIDDEN, ROW
from respcli.ingest.options import Options
from respcli.tables.ids import as_ids
from respcli.wording import count


@dataclass(frozen=True)
class Rows:
    """A long frame whose role columns bear the roles' names.

    ``labels`` gives each role's name or pattern in the source. ``sittings`` says that
    repeated attempts are whole sittings, and ``wide`` that the rows are a wide table's cells.
    ``in_export`` says that a platform's reader has them, before ``--na`` and ``--col`` apply.
    ``visits`` says that a row is a visit. ``finish`` is a reader's step that needs ``--items``.
    """

    frame: pl.DataFrame
    labels: Mapping[str, str] = field(default_factory=dict)
    sittings: bool = False
    wide: bool = False
    in_export: bool = False
    visits: bool = False
    finish: Callable[["Rows", Options], pl.DataFrame] | None = None

    @property
    def sitting(self) -> list[str]:
        """The columns that tell sittings apart, even repeats that have no attempt number."""
        by_row = self.wide or (self.sittings and ATTEMPT not in self.frame.columns)
        return [FILE, ROW] if by_row and ROW in self.frame.columns else sitting(self.frame)

    def refuse(self, name: str, where: pl.Expr | pl.Series, problem: str, remedy: str) -> None:
        """Stop at the first of a column's bad values, if there is one, and say where it is."""
        if (bad := self.frame.filter(where)).is_empty():
            return
        first, role = bad.row(0, named=True), name.removeprefix(HIDDEN)
        label = self.labels.get(role, role).replace("{item}", str(first.get("item")))
        value = "" if first[name] is None else f' "{str(first[name])[:60]}"'
        others = f" ({count(bad.height, 'such value')} in all)" if bad.height > 1 else ""
        if self.in_export and "--na " in remedy:
            remedy = "Correct it, or export the file again."
        raise InputError(f'{place(first)}, column "{label}":{value} {problem}{others}. {remedy}')

    @contextmanager
    def reading(self, name: str) -> Iterator[pl.Series]:
        """Lend a column to a parser, and refuse the `BadValues` that it finds."""
        try:
            yield self.frame[name]
        except BadValues as bad:
            found = self.frame[name].is_in(bad.values.implode(), nulls_equal=True)
            self.refuse(name, found, bad.problem, bad.remedy)
            raise


@dataclass
class BadValues(Exception):
    """Values of one column that cannot be used."""

    values: pl.Series
    problem: str
    remedy: str


def reject(values: pl.Series, problem: str, remedy: str) -> None:
    """Raise `BadValues` if there are any."""
    if len(values):
        raise BadValues(values.unique(), problem, remedy)


def place(row: Mapping[str, object]) -> str:
    """Return the file and row that a row came from."""
    file = row.get(FILE) or "the input"
    return f"{file}, row {row[ROW]}" if row.get(ROW) else str(file)


def visible(frame: pl.DataFrame) -> list[str]:
    """Return the names of all but the working columns."""
    return [name for name in frame.columns if not name.startswith(HIDDEN)]


def existing(frame: pl.DataFrame, *names: str) -> list[str]:
    """Return those of the named columns that exist."""
    return [name for name in names if name in frame.schema]


def sitting(frame: pl.DataFrame) -> list[str]:
    """Return the columns that tell one person's go at one assessment from another."""
    return existing(frame, "person", "assessment", ATTEMPT)


def combine(parts: Sequence[Rows]) -> Rows:
    """Return the rows of several files together."""
    labels = {role: label for part in parts for role, label in part.labels.items()}
    sittings, wide = all(part.sittings for part in parts), all(part.wide for part in parts)
    return Rows(stack(part.frame for part in parts), labels, sittings, wide)


def resolve(rows: Rows, name: str) -> str | None:
    """Return the column that a user means: by its role, or by its name in the source."""
    known = {label: role for role, label in rows.labels.items() if role in rows.frame.columns}
    known |= {each: each for each in visible(rows.frame)}
    return known.get(find(name, list(known)) or "")


def as_text(column: pl.Series) -> pl.Series:
    """Return a column as text, with whole numbers written as such and lists joined by bars."""
    if column.dtype == pl.List and not column.explode().dtype.is_nested():
        return column.cast(pl.List(pl.String)).list.join("|")
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        raise InputError(f'column "{column.name}" holds {column.dtype}, where text is needed.')
    return as_ids(column)


def blank(height: int, dtype: pl.DataType | type[pl.DataType] = pl.Null) -> pl.Series:
    """Return a column of nulls."""
    return pl.Series(dtype=dtype).clear(height)


def alike(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """Return columns with one type between them, so that they can be stacked."""
    kinds = {column.dtype for column in columns if column.count()} or {columns[0].dtype}
    if len(kinds) == 1:
        return [c if c.dtype in kinds else blank(len(c), *kinds) for c in columns]
    return [as_text(column) for column in columns]


def stack(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return the rows of all frames, with nulls where one lacks a column."""
    if len(frames := list(tables)) == 1:
        return frames[0]
    names = dict.fromkeys(name for frame in frames for name in frame.columns)
    parts = [dict.fromkeys(names, blank(frame.height)) | frame.to_dict() for frame in frames]
    return pl.DataFrame({name: pl.concat(alike([part[name] for part in parts])) for name in names})
