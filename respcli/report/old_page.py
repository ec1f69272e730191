"""The page made from blocks, for the reports that have no templates yet."""

import base64
import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

import jinja2
import polars as pl
from markupsafe import Markup, escape

from respcli import __version__
from respcli.errors import InputError
from respcli.report.blocks import Cell, Link, Ref, Section, every_block
from respcli.report.chart_library import chart_library
from respcli.report.figure import THEME, Figure, figure_files, rounded
from respcli.report.records import Records
from respcli.tables.files import Outputs

log = logging.getLogger(__name__)

_ASSETS = files("respcli.report") / "old_assets"
_SCRIPTS = ("figures.js", "records.js", "page.js")


@dataclass(frozen=True)
class Report:
    """A report's contents, from which the page and the figure files are made.

    A ``running_head`` is repeated at the top of every printed page.
    """

    title: str
    subtitle: str
    sections: Sequence[Section]
    subject: Literal["quiz", "exam"] = "exam"
    make_workbook: Callable[[], bytes] | None = None
    make_dossiers: Callable[[], Iterable[tuple[str, "Report"]]] | None = None
    running_head: str = ""

    @property
    def figures(self) -> list[Figure]:
        """Every figure, in page order."""
        return [block for block in every_block(self.sections) if isinstance(block, Figure)]

    def figure_files(self) -> dict[str, bytes]:
        """Return each figure as SVG and as PNG, by file name."""
        return figure_files(self.figures)

    def workbook(self) -> bytes | None:
        """Return a quiz's marks and item analysis as an Excel file; None if there are no marks."""
        return self.make_workbook() if self.make_workbook else None

    def dossiers(self) -> dict[str, bytes]:
        """Return, by file name, a page for each flagged or named candidate that names no other."""
        if self.make_dossiers is None:
            raise InputError(
                "--dossiers is for an exam's candidates: add the table that `flag` writes."
            )
        return {name: dossier.html().encode() for name, dossier in self.make_dossiers()}

    def files(self) -> dict[str, bytes | None]:
        """Return the page, and for a quiz its workbook, under their names in a run's folder."""
        workbook = {"marks.xlsx": self.workbook()} if self.subject == "quiz" else {}
        return {"report.html": self.html().encode(), **workbook}

    def save(self, path: str | Path) -> None:
        """Write the page whole or not at all, for its owner alone."""
        with Outputs() as outputs:
            outputs.add(Path(path), self.html().encode())

    def html(self) -> str:
        """Return the page. Its policy lets only its own two scripts run, and nothing load."""
        scripts = [chart_library(), "".join(map(_asset, _SCRIPTS))]
        records = [block for block in every_block(self.sections) if isinstance(block, Records)]
        hashes = [base64.b64encode(hashlib.sha256(each.encode()).digest()) for each in scripts]
        allowed = " ".join(f"'sha256-{each.decode()}'" for each in hashes)
        return _template().render(
            title=self.title,
            subtitle=self.subtitle,
            sections=self.sections,
            running_head=self.running_head,
            version=__version__,
            policy=Markup(
                f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; "
                "img-src data:; base-uri 'none'; form-action 'none'"
            ),
            style=Markup(_asset("page.css")),
            scripts=[Markup(script) for script in scripts],
            ref=Ref,
            cell=_cell_writer(records),
            kinds=[each.kind for each in records],
            charts=_charts(self.figures, records),
        )


def _cell_writer(records: Sequence[Records]) -> Callable[[Cell], Markup]:
    """Return what writes a cell as HTML: its text escaped, and the ids of ``records`` as links."""
    known = {each.kind: (set(each.ids), each.sheets) for each in records}

    def written(cell: Cell) -> Markup:
        if isinstance(cell, Link):
            return Markup('<a href="#{}">{}</a>').format(cell.anchor, cell.text)
        if isinstance(cell, Ref):
            ids, sheets = known.get(cell.kind, (set(), {}))
            if cell.id not in ids:
                return escape(cell.id)
            anchor = sheets.get(cell.id) or urlencode({cell.kind: cell.id})
            return Markup(f'<a class="id" href="#{escape(anchor)}">{escape(cell.id)}</a>')
        if isinstance(cell, list | tuple):
            return Markup("".join(map(written, cell)))
        return escape(cell)

    return written


def _charts(figures: Sequence[Figure], records: Sequence[Records]) -> dict[str, Any]:
    """Return what the page's script draws. A spec, dataset or text that recurs is stored once."""
    parts: dict[str, int] = {}
    texts: dict[str, int] = {}

    def stored(part: dict[str, Any]) -> int:
        return parts.setdefault(json.dumps(part), len(parts))

    def packed(frame: pl.DataFrame) -> int:
        columns = frame.to_dict(as_series=False)
        coded = frame.select(pl.selectors.string(), pl.selectors.enum())
        for name in coded.columns:
            columns[name] = [texts.setdefault(text, len(texts)) for text in columns[name]]
        return stored({"columns": columns, "coded": coded.columns})

    def placed(figure: Figure) -> dict[str, Any]:
        return {
            "spec": stored(figure.spec),
            "data": {name: packed(rounded(frame)) for name, frame in figure.data.items()},
            "marksAre": figure.marks_are,
            "follows": list(figure.follows),
            "needs": list(figure.needs),
        }

    def in_record(figure: Figure) -> dict[str, Any]:
        return placed(figure) | {"title": figure.title, "caption": figure.caption}

    contents = {
        "figures": {figure.name: placed(figure) for figure in figures},
        "records": [each.packed(in_record) for each in records],
    }
    return contents | {"theme": THEME, "texts": list(texts), "parts": [*map(json.loads, parts)]}


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.tests["kind"] = lambda block, name: type(block).__name__ == name
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(_asset("page.html.j2"))


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
