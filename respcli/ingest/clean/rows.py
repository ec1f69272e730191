"""Rows on their way to a responses table, which remember where they came from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean.roles import find
from respcli.ingest.options import Options
from respcli.tables.ids import as_ids
from respcli.wording import count

#: Working columns, which never reach the output.
HIDDEN = "__respcli_"
FILE = f"{HIDDEN}file"
ROW = f"{HIDDEN}row"
ATTEMPT = f"{HIDDEN}attempt"
#: True where a score is a share, whatever the item's maximum.
IS_SHARE = f"{HIDDEN}is share"
#: The maximum that a platform's reader presumes, or null if it cannot; a stated one wins.
PRESUMED_MAX = f"{HIDDEN}presumed maximum"
#: True in rows that an earlier `ingest` wrote, whose units and ids were settled then.
INGESTED = f"{HIDDEN}ingested"
FIRST_ANSWER = f"{HIDDEN}first answer"
#: A sitting's points and its maximum, as the file states them.
TOTAL, POSSIBLE = f"{HIDDEN}total", f"{HIDDEN}possible"
#: The most by which rounding can have moved the sum of a sitting's marks, if a reader knows.
SLACK = f"{HIDDEN}slack"
#: Equal where two students met the same question.
VARIANT = f"{HIDDEN}variant"
#: In a row that only stands for someone who submitted nothing: whether they began. Otherwise null.
ABSENT = f"{HIDDEN}absent"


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

    @contextmanager
    def reading(self, name: str) -> Iterator[pl.Series]:
        """Lend a column, and turn `BadValues` in it into a message that says where they are."""
        column = self.frame[name]
        try:
            yield column
        except BadValues as bad:
            found = column.is_in(bad.values.implode(), nulls_equal=True)
            first = self.frame.row(found.arg_true()[0], named=True)
            role = name.removeprefix(HIDDEN)
            label = self.labels.get(role, role).replace("{item}", str(first.get("item")))
            value = "" if first[name] is None else f' "{str(first[name])[:60]}"'
            others = f" ({count(int(found.sum()), 'such value')} in all)" if found.sum() > 1 else ""
            futile = self.in_export and "--na " in bad.remedy
            remedy = "Correct it, or export the file again." if futile else bad.remedy
            raise InputError(
                f'{place(first)}, column "{label}":{value} {bad.problem}{others}. {remedy}'
            ) from None


class BadValues(Exception):
    """Values of one column that cannot be used."""

    def __init__(self, values: pl.Series, problem: str, remedy: str) -> None:
        super().__init__(problem)
        self.values, self.problem, self.remedy = values, problem, remedy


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
    return Rows(stack([part.frame for part in parts]), labels, sittings, wide)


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


def alike(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """Return columns with one type between them, so that they can be stacked."""
    kinds = {column.dtype for column in columns if column.count()} or {columns[0].dtype}
    if len(kinds) == 1:
        (kind,) = kinds
        blank = pl.Series(dtype=kind)
        return [c if c.dtype == kind else blank.clear(len(c)).alias(c.name) for c in columns]
    return [as_text(column) for column in columns]


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Return the rows of all frames, with nulls where one lacks a column."""
    if len(frames) == 1:
        return frames[0]
    names = dict.fromkeys(name for frame in frames for name in frame.columns)
    absent = [pl.repeat(None, frame.height, eager=True) for frame in frames]
    return pl.DataFrame(
        pl.concat(
            alike([f.get_column(name, default=a) for f, a in zip(frames, absent, strict=True)])
        ).alias(name)
        for name in names
    )
