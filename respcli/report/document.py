"""A report: a template, the facts that it words, and the files that are made from them."""

import base64
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from respcli import __version__
from respcli.errors import InputError
from respcli.report.canvas import CURRENT, MAX_ROWS, Canvas
from respcli.report.chart_library import chart_library
from respcli.report.columns import COMMON, Registry
from respcli.report.figure import Chart, figure_files
from respcli.report.formats import FORMATS
from respcli.report.lookup import Records
from respcli.report.spacing import Spacing, tidy
from respcli.tables.files import Outputs
from respcli.wording import count

_SCRIPTS = ("figures.js", "tables.js", "records.js", "search.js", "page.js")
_LONGEST_NAME = 60
#: What makes a page for each of some people, by file name.
Pages = Callable[[], Iterable[tuple[str, "Report"]]]


@dataclass(frozen=True)
class Report:
    """A page. Its ``template`` gets the ``facts`` as variables, and writes the sections.

    The template also sets ``title``, ``subtitle`` and, to head each printed page, ``running_head``.
    """

    template: str
    facts: Mapping[str, Any]
    columns: Registry = field(default_factory=lambda: COMMON)
    records: Sequence[Records] = ()
    subject: Literal["quiz", "exam"] = "exam"
    make_workbook: Callable[[], bytes] | None = None
    make_dossiers: Pages | None = None
    make_feedback: Pages | None = None

    @cached_property
    def _written(self) -> tuple[Canvas, dict[str, Markup]]:
        canvas = Canvas(self.columns, {each.kind: each for each in self.records if len(each.ids)})
        token = CURRENT.set(canvas)
        try:
            page = _environment().get_template(self.template).make_module(dict(self.facts))
        finally:
            CURRENT.reset(token)
        heads = ("title", "subtitle", "running_head")
        words = {name: tidy(Markup.escape(getattr(page, name, ""))) for name in heads}
        return canvas, words | {"body": tidy(str(page))}

    @property
    def subtitle(self) -> str:
        """The line under the heading."""
        return self._written[1]["subtitle"].unescape()

    @property
    def body(self) -> str:
        """The sections as HTML, without the page's frame and scripts."""
        return str(self._written[1]["body"])

    @property
    def figures(self) -> list[Chart]:
        """Every figure, in page order."""
        return self._written[0].figures

    def figure_files(self) -> dict[str, bytes]:
        """Return each figure as SVG and as PNG, by file name."""
        return figure_files(self.figures)

    def workbook(self) -> bytes | None:
        """Return a quiz's marks and item analysis as an Excel file; None if there are no marks."""
        return self.make_workbook() if self.make_workbook else None

    def dossiers(self) -> dict[str, bytes]:
        """Return, by file name, a page for each flagged or named candidate that names no other."""
        lacking = "--dossiers is for an exam's candidates: add the table that `flag` writes."
        return _pages(self.make_dossiers, lacking)

    def feedback(self) -> dict[str, bytes]:
        """Return, by file name, a page for each student that names no other."""
        return _pages(self.make_feedback, "--feedback is for a quiz's students: add its responses.")

    def linking(self, folder: Path, page: Path | None) -> "Report":
        """Return the report for a ``page`` that links to the dossiers in this folder."""
        relative = Path(os.path.relpath(folder, page.parent if page else "."))
        return replace(self, facts={**self.facts, "dossier_folder": quote(relative.as_posix())})

    def files(self) -> dict[str, bytes | None]:
        """Return the page, and for a quiz its workbook, under their names in a run's folder."""
        workbook = {"marks.xlsx": self.workbook()} if self.subject == "quiz" else {}
        return {"report.html": self.html().encode(), **workbook}

    def save(self, path: str | Path) -> None:
        """Write the page whole or not at all, for its owner alone."""
        with Outputs() as outputs:
            outputs.add(Path(path), self.html().encode())

    def _repr_html_(self) -> str:
        """Show the page in a notebook, in a frame that keeps its styles and scripts to itself."""
        frame = '<iframe sandbox="allow-scripts" width="100%" height="720" srcdoc="{}"></iframe>'
        return str(Markup(frame).format(self.html()))

    def html(self) -> str:
        """Return the page. Its policy lets only its own scripts run, and nothing load."""
        canvas, words = self._written
        stored = canvas.for_script()
        scripts = [chart_library()] if stored["figures"] else []
        scripts.append("".join(map(_asset, _SCRIPTS)))
        frame = _environment().get_template("page.html.j2")
        assets = {"hashes": [*map(_hash, scripts)], "style": Markup(_asset("page.css"))}
        page = frame.render(**words, **assets, canvas=canvas, stored=stored, version=__version__)
        # The scripts go in afterwards, since no character of theirs may change.
        start, end = str(tidy(page)).split("</body>")
        return "".join([start, *(f"<script>{each}</script>" for each in scripts), "</body>", end])


def file_name(role: str, person: str, ambiguous: bool = False) -> str:
    """Return a name for a person's page that is safe on any file system, and that no other gets.

    An id that has to be altered, or is ``ambiguous`` where case is ignored, gets a digest too.
    """
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", person)[:_LONGEST_NAME]
    if safe != person or ambiguous:
        safe += "." + hashlib.sha256(person.encode()).hexdigest()[:16]
    return f"{role}-{safe}.html"


def _pages(make: Pages | None, lacking: str) -> dict[str, bytes]:
    if make is None:
        raise InputError(lacking)
    return {name: page.html().encode() for name, page in make()}


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("respcli.report"),
        autoescape=True,
        auto_reload=False,
        optimized=False,  # Folding constants takes longer than one page gains by it.
        undefined=jinja2.StrictUndefined,
        extensions=[Spacing, "jinja2.ext.do"],
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= FORMATS | {"counted": count}
    environment.globals |= FORMATS | {
        "MAX_ROWS": MAX_ROWS,
        "page": CURRENT.get,
        "col": lambda *given, **changes: CURRENT.get().column(*given, **changes),
        "ref": lambda kind, name: CURRENT.get().link(kind, name),
    }
    macros = vars(environment.get_template("macros.html.j2").module)
    environment.globals |= {name: macro for name, macro in macros.items() if name[0] != "_"}
    return environment


@cache
def _asset(name: str) -> str:
    return (files("respcli.report") / "assets" / name).read_text(encoding="utf-8")


@cache
def _hash(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
