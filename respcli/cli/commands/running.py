"""What `run quiz` and `run exam` share: writing their folder."""

import logging
from dataclasses import replace
from operator import call
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from respcli.cli.commands.report import write_sets
from respcli.cli.options import Use
from respcli.cli.paths import REPORT
from respcli.cli.stage import Stage
from respcli.settings import in_parallel
from respcli.tables.manifest import RESULTS

if TYPE_CHECKING:
    from respcli.run.results import Results

log = logging.getLogger(__name__)

Folder = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="DIR", help="Write the tables and report.html here."),
    Use.FOLDER_OUT,
]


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
    write_sets(stage, report, figures, dossiers, feedback)
    log.info("Report: %s", folder / REPORT)
