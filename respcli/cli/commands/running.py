"""What `run quiz` and `run exam` share: their stages' options, and writing their folder."""

import inspect
import logging
from collections.abc import Callable, Collection
from dataclasses import replace
from operator import call
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from respcli.cli.commands.report import write_dossiers, write_pages
from respcli.cli.options import OUTPUTS, Use, use_of
from respcli.cli.paths import REPORT
from respcli.cli.stage import Stage
from respcli.settings import in_parallel
from respcli.tables.manifest import RESULTS

if TYPE_CHECKING:
    from respcli.run.results import Results

log = logging.getLogger(__name__)

Command = Callable[..., None]
Folder = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="DIR", help="Write the tables and report.html here."),
    Use.FOLDER_OUT,
]


def with_options_of(*stages: Command, but: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command the options of these stages, which it receives as ``**options``.

    The stages' inputs and outputs are left out, and so is each option named in ``but``.
    """

    def extend(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        parameters = {parameter.name: parameter for parameter in own}
        for stage in stages:
            _, _, *options = inspect.signature(stage).parameters.values()
            for option in options:
                if use_of(option) not in OUTPUTS and option.name not in but:
                    parameters.setdefault(option.name, option.replace(kind=option.KEYWORD_ONLY))
        command.__signature__ = inspect.Signature([*parameters.values()])  # type: ignore[attr-defined]
        return command

    return extend


def write_results(
    stage: Stage,
    results: "Results",
    folder: Path,
    figures: Path | None,
    dossiers: Path | None = None,
    feedback: Path | None = None,
    **options: Any,
) -> None:
    """Write each table with its provenance, and the report made with ``options``.

    The table of a skipped stage is removed, so that an earlier run's cannot pass for this one's.
    """
    tables = {
        name: table and stage.table(str(table.kind), table.frame, table.info)
        for name, table in results.tables.items()
    }
    results = replace(results, tables=tables)
    report = results.report(**options)
    report = report.linking(dossiers, folder / REPORT) if dossiers else report
    stored, pages = in_parallel(call, [results.files, report.files])
    stage.write_set(folder, RESULTS, stored | pages)
    if dossiers:
        write_dossiers(stage, report, dossiers)
    if feedback:
        write_pages(stage, "feedback", report.feedback(), feedback)
    if figures:
        stage.write_set(figures, "figures", report.figure_files())
    log.info("Report: %s", folder / REPORT)
