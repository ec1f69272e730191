"""What a report is made of. Every string here is plain text; the template escapes it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from respcli.report.figure import Figure
from respcli.wording import count

#: A table shows this many rows, folds the next ones away, and leaves out those past the limit.
ROWS_SHOWN = 30
MAX_ROWS = 2000


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Notice:
    """A paragraph set apart: a caution, or what to export to get a missing part."""

    title: str
    text: str
    command: str | None = None


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]
    title: str | None = None


@dataclass(frozen=True)
class Tiles:
    """Headline numbers, as pairs of value and label."""

    values: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Finding:
    """One kind of finding: what to do about it, and a sentence for each subject."""

    title: str
    advice: str
    subjects: Sequence[tuple[str, str]] = ()
    urgent: bool = False


@dataclass(frozen=True)
class Link:
    """A table cell that leads to a sheet of the same page."""

    text: str
    anchor: str


@dataclass(frozen=True)
class Student:
    """A table cell that highlights a student in the figures."""

    text: str


Cell = str | Link | Student


@dataclass(frozen=True)
class Grid:
    """A table. ``align`` has one letter a column: l, r for numbers, or w for prose."""

    headers: Sequence[str]
    align: str
    rows: Sequence[Sequence[Cell]]
    note: str | None = None
    shown: int = ROWS_SHOWN

    @classmethod
    def of(
        cls,
        columns: Sequence[tuple[str, str, Sequence[Cell]]],
        note: str | None = None,
        shown: int = ROWS_SHOWN,
    ) -> "Grid":
        """Build a table from (header, alignment, cells), leaving out wholly empty columns."""
        headers, align, cells = zip(*(each for each in columns if any(each[2])), strict=True)
        rows = list(zip(*cells, strict=True))
        if len(rows) > MAX_ROWS:
            note = f"Only the first {MAX_ROWS:,} of {count(len(rows), 'row')} are listed. " + (
                note or ""
            )
        return cls(headers, "".join(align), rows[:MAX_ROWS], note, shown)


@dataclass(frozen=True)
class Picker:
    """A box that highlights one of ``students`` in every figure that can."""

    students: Sequence[str]
    chosen: str


@dataclass(frozen=True)
class Sheet:
    """The evidence on one candidate or item; it folds on screen and has its own printed page."""

    anchor: str
    title: str
    label: str
    blocks: Sequence["Block"]
    open: bool = True


Block = Heading | Text | Notice | Bullets | Tiles | Finding | Grid | Picker | Figure | Sheet


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]


def figures_in(blocks: Sequence[Block]) -> Iterator[Figure]:
    """Yield the figures among the blocks, those in sheets included, in page order."""
    for block in blocks:
        if isinstance(block, Figure):
            yield block
        elif isinstance(block, Sheet):
            yield from figures_in(block.blocks)
