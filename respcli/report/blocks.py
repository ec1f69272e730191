"""What a report is made of. Every string here is plain text; the template escapes it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from respcli.report.figure import Figure
from respcli.report.records import Records
from respcli.wording import count

#: A table shows this many rows, folds the next ones away, and leaves out those past the limit.
ROWS_SHOWN = 30
MAX_ROWS = 2000


@dataclass(frozen=True)
class Link:
    """Words that lead to a section or a sheet of the same page."""

    text: str
    anchor: str


@dataclass(frozen=True)
class Ref:
    """An id that opens its record among the page's ``Records`` of that kind, if there is one."""

    kind: str
    id: str


#: Words with links among them: one piece, or several to be run together.
Cell = str | Link | Ref | Sequence["Cell"]


def refs(kind: str, ids: Iterable[str], most: int = 10) -> list[Cell]:
    """Return the first few ids as links, and how many more there are."""
    ids = list(ids)
    pieces: list[Cell] = [piece for each in ids[:most] for piece in (", ", Ref(kind, each))]
    return pieces[1:] + [f" and {len(ids) - most:,} more"] * (len(ids) > most)


def plain(words: Cell) -> str:
    """Return the words without their links."""
    if isinstance(words, Link | Ref):
        return words.text if isinstance(words, Link) else words.id
    return words if isinstance(words, str) else "".join(map(plain, words))


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: Cell


@dataclass(frozen=True)
class Notice:
    """A paragraph set apart: a caution, or what to export to get a missing part."""

    title: str
    text: Cell
    command: str | None = None


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[Cell]
    title: str | None = None


@dataclass(frozen=True)
class Tiles:
    """Headline numbers, as pairs of value and label."""

    values: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Finding:
    """One kind of finding: what to do about it, and a sentence for each subject."""

    title: str
    advice: Cell
    subjects: Sequence[tuple[Cell, Cell]] = ()
    urgent: bool = False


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
        total: int = 0,
    ) -> "Grid":
        """Build a table from (header, alignment, cells), leaving out wholly empty columns.

        ``total`` is the number of rows, if only the first ``MAX_ROWS`` were put in words.
        """
        headers, align, cells = zip(*(each for each in columns if any(each[2])), strict=True)
        rows = list(zip(*cells, strict=True))
        if (total := max(total, len(rows))) > MAX_ROWS:
            note = f"Only the first {MAX_ROWS:,} of {count(total, 'row')} are listed. {note or ''}"
        return cls(headers, "".join(align), rows[:MAX_ROWS], note, shown)


@dataclass(frozen=True)
class Sheet:
    """The evidence on one candidate or item; it folds on screen and has its own printed page."""

    anchor: str
    title: str
    label: str
    blocks: Sequence["Block"]
    open: bool = True


Block = Heading | Text | Notice | Bullets | Tiles | Finding | Grid | Figure | Sheet | Records


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]


def every_block(parts: Sequence[Section | Block]) -> Iterator[Section | Block]:
    """Yield the blocks, those in sections and sheets included, in page order."""
    for part in parts:
        yield part
        if isinstance(part, Section | Sheet):
            yield from every_block(part.blocks)
