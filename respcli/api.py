"""The function behind each command, on Polars frames.

Importing this module loads JAX. To avoid that, import a function from its own module.
"""

from pathlib import Path

from respcli.errors import ConvergenceError, InputError, RespcliError
from respcli.exam.calibration.calibrate import calibrate_rt
from respcli.exam.calibration.result import Calibration
from respcli.exam.screening.flag import flag
from respcli.exam.screening.flags import Flags
from respcli.ingest.pipeline import ingest
from respcli.quiz.imputation.impute import impute
from respcli.quiz.mixed.fit import Fit, fit_score, fit_time
from respcli.quiz.rod import add_rod
from respcli.report.page import build_report
from respcli.run.exam import run_exam
from respcli.run.quiz import run_quiz
from respcli.simulate.cat import simulate_cat
from respcli.simulate.exam import simulate_exam
from respcli.simulate.planting import Scenario
from respcli.simulate.power import power
from respcli.simulate.quiz import simulate_quiz
from respcli.tables.compare import compare, verify
from respcli.tables.files import Outputs, read_bytes
from respcli.tables.table import Table, from_parquet, to_parquet

__all__ = [
    "Calibration",
    "ConvergenceError",
    "Fit",
    "Flags",
    "InputError",
    "RespcliError",
    "Scenario",
    "Table",
    "add_rod",
    "build_report",
    "calibrate_rt",
    "compare",
    "fit_score",
    "fit_time",
    "flag",
    "impute",
    "ingest",
    "power",
    "read_table",
    "run_exam",
    "run_quiz",
    "simulate_cat",
    "simulate_exam",
    "simulate_quiz",
    "verify",
    "write_table",
]


def read_table(path: str | Path) -> Table:
    """Read a Parquet table with its kind, facts and provenance."""
    return from_parquet(read_bytes(Path(path)), str(path))


def write_table(table: Table, path: str | Path) -> None:
    """Write a table whole or not at all, for its owner alone."""
    with Outputs() as outputs:
        outputs.add(Path(path), to_parquet(table))
