"""Writing a quiz's marks into the platform's own gradebook export."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from respcli.errors import InputError
from respcli.quiz.marks.analysis import ATTEMPTS
from respcli.quiz.marks.roster import POINTS_POSSIBLE
from respcli.tables.files import read_bytes
from respcli.tables.responses import present
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: How Moodle ("Quiz: Week 1 (Real)") and Canvas ("Week 1 (4711)") head an activity's column.
_ACTIVITY = r": .*\)$|\(\d+\)$"
_NUMBER, _EMPTY = r"^-?\d+([.,]\d+)?$", r"^'?-$"
#: Platforms round an attempt's total to two decimals.
_ROUNDING = 0.0051
_RECORD = r'(?:"[^"]*"|[^\r\n])+'


@dataclass(frozen=True)
class Gradebook:
    """A gradebook's ``cells`` as text, and the ``sittings``, each with its ``row`` among them.

    ``named`` is the column that the user gave as the quiz's.
    """

    cells: pl.DataFrame
    sittings: pl.DataFrame
    named: str | None

    def column(self) -> str | None:
        """Return the column that was named, or else the one activity that has the quiz's marks."""
        names = self.cells.columns
        if self.named is None:
            found = [name for name in names if re.search(_ACTIVITY, name) and self._holds(name)]
            return found[0] if len(found) == 1 else None
        part = rf"(?<!\w){re.escape(self.named.strip())}(?!\w)"
        found = [name for name in names if re.fullmatch(part, name, re.I)]
        if len(found := found or [name for name in names if re.search(part, name, re.I)]) != 1:
            raise InputError(
                f'--gradebook-column "{self.named}" must name one of {listing(found or names, 30)}.'
            )
        return found[0]

    def filled(self, path: str | Path) -> bytes:
        """Return the export that is at ``path`` with the quiz's marks, and all else byte for byte.

        A mark goes on the column's own scale. A cell stays as it is if regrading did not change
        the mark, if it holds a word such as EX, or if some answers still await marking.
        """
        if self.sittings["person"].is_duplicated().any():
            raise InputError("--gradebook-out fills one quiz's column. Ingest that quiz alone.")
        if (name := self.column()) is None:
            raise InputError(
                "cannot tell which column of --gradebook is this quiz's. Name it with "
                f"--gradebook-column (it has {listing(self.cells.columns, 30)})."
            )
        rows = self._compared(name, "recorded")
        if rows["apart"].any():
            raise InputError(self._disagreement(name, rows.filter("apart")))
        mark, cell = pl.col("mark"), pl.col("cell")
        # The export's own total is finer than the sum of its rounded items.
        new = pl.when(mark.is_in([0.0, 1.0])).then(mark).otherwise("regraded") * pl.col("scale")
        empty = cell.str.contains(_EMPTY).fill_null(True)
        ready = rows.filter(
            "complete", pl.col("row").is_not_null(), empty | cell.str.contains(_NUMBER)
        )
        why = "Answers await marking, or the gradebook has no row or no number of points for them."
        if ready.is_empty():
            raise InputError(f'no mark can be written in "{name}" for these students. {why}')
        if left := sorted(set(rows["person"]) - set(ready["person"])):
            log.warning("no mark is written for %s. %s", listing(left), why)
        changed = ready.filter(empty | (pl.col("regraded") != pl.col("recorded")))
        places = max(_decimals(rows["cell"]), 2)
        point = "," if self.cells[name].str.contains(r"^\d+,\d+$").any() else "."
        texts = {
            row: f"{value:.{places}f}".replace(".", point)
            for row, value in changed.select("row", new.clip(lower_bound=0)).rows()
        }
        data = _spliced(read_bytes(Path(path)), self.cells, name, texts)
        size, scale = count(len(texts), "new mark"), rows["scale"][0]
        log.info('Gradebook: %s to import, out of %g, in "%s".', size, scale, name)
        return data

    def _compared(self, name: str, marks: str) -> pl.DataFrame:
        """Return each sitting's ``cell``, its ``scale``, and whether it is ``apart`` from a mark.

        The scale is the one that Canvas states. Otherwise it is the quiz's points, or the round
        number that the cells show if that fits more of them.
        """
        column = self.cells[name]
        rows = self.sittings.with_columns(
            cell=column.gather(self.sittings["row"]),
            value=_numbers(column).gather(self.sittings["row"]),
            complete=pl.col("mark").is_not_null() & (pl.col("n_unmarked") == 0),
        )
        ratio = (pl.col("value") / pl.col(marks)).filter(pl.col(marks) > 0)
        usual = pl.when(ratio.count() > 2).then(ratio.median())
        points, *shown = rows.select(
            pl.median("points_in_all"), round=usual.round_sig_figs(2), fine=usual.round_sig_figs(3)
        ).row(0)
        stated = _numbers(column.filter(self.cells[:, 0].str.to_lowercase() == POINTS_POSSIBLE))

        def on(scale: float) -> pl.DataFrame:
            slack = 10.0 ** -_decimals(rows["cell"]) / 2 + _ROUNDING * max(1, scale / points)
            # A gradebook into which this regrading was already imported agrees too.
            own = scale * pl.col(["recorded", "regraded"] if marks == "recorded" else marks)
            far = (pl.col("value").clip(lower_bound=0) - own.clip(lower_bound=0)).abs() > slack
            return rows.with_columns(scale=scale, apart=pl.all_horizontal(far, "complete"))

        scales = [*filter(None, stated)] or [*filter(None, (points, *shown))]
        return min(map(on, scales), key=lambda each: each["apart"].sum())

    def _holds(self, name: str) -> bool:
        """Whether most of a column's cells, and not all alike, are the marks of some attempt."""
        attempts = present(self.sittings, "recorded", *ATTEMPTS)
        agreeing = (self._compared(name, each).filter("complete", apart=False) for each in attempts)
        most = (self.sittings["n_unmarked"] == 0).sum() / 2
        return any(rows.height > most and rows["value"].n_unique() > 2 for rows in agreeing)

    def _disagreement(self, name: str, apart: pl.DataFrame) -> str:
        remedy = (
            "No --attempt agrees. In a copy of the gradebook, delete those rows to keep their "
            "marks, or clear their cells to replace them"
        )
        for marks in reversed(present(self.sittings, *ATTEMPTS)):
            if not self._compared(name, marks)["apart"].any():
                rule = marks.removesuffix("_mark")
                remedy = f"The gradebook counts another attempt: ingest with --attempt {rule}"
        shown = apart.select("person", "cell", pl.col("recorded") * pl.col("scale")).rows()
        examples = listing((f"{who} has {cell}, not {own:.2f}" for who, cell, own in shown), 3)
        return (
            f'"{name}" disagrees with {count(apart.height, "mark")} of the quiz before any '
            f"regrading: {examples}. {remedy}."
        )


def _numbers(cells: pl.Series) -> pl.Series:
    return cells.str.extract(_NUMBER, 0).str.replace(",", ".").cast(pl.Float64)


def _decimals(cells: pl.Series) -> int:
    return max(cells.str.extract(r"^-?\d+[.,](\d+)$").str.len_chars().drop_nulls(), default=0)


def _unquoted(field: str) -> str:
    return re.sub(r'(?s)^"(.*)"$', r"\1", field.strip("\ufeff ")).replace('""', '"').strip()


def _spliced(data: bytes, cells: pl.DataFrame, name: str, texts: dict[int, str]) -> bytes:
    """Return delimited text with some of a column's cells replaced, by their row in ``cells``."""
    pieces = re.split(f"({_RECORD})", data.decode(errors="surrogateescape"))
    places = [place for place, each in enumerate(pieces) if re.search(r'[^\s",;]', each)]
    places = places[-cells.height - 1 :]
    between = max(",;\t", key=re.sub('"[^"]*"', "", pieces[places[0]]).count)
    field = re.compile(rf'{between}((?:"[^"]*"|[^{between}])*)')
    header, *records = (field.findall(between + pieces[place]) for place in places)
    names = [" ".join(_unquoted(each).split()) for each in header]
    same = len(records) == cells.height and all(
        {each for each in cells.row(row) if each and each.isalnum() and each.isascii()}
        <= set(map(_unquoted, records[row]))
        for row in texts
    )
    if not same or names.count(name) != 1:
        raise InputError(
            "--gradebook-out needs the gradebook as the platform imports it: CSV in UTF-8, with "
            f'one column "{name}". In Moodle, export it as a plain text file.'
        )
    for row, text in texts.items():
        fields, place = records[row], names.index(name)
        fields[place] = f'"{text}"' if between in text or '"' in fields[place] else text
        pieces[places[row + 1]] = between.join(fields)
    return "".join(pieces).encode(errors="surrogateescape")
