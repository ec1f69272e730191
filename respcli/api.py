"""The function behind each command.

Each is imported on first use, so only those that sample load JAX. Where one takes a frame, it
also takes a path, a `Table`, a result or a pandas frame.
"""

from importlib import import_module
from inspect import isfunction
from typing import Any

_NAMES = {
    "errors": ("ConvergenceError", "InputError", "RespcliError"),
    "exam.calibrate": ("calibrate_rt",),
    "exam.calibration.result": ("Calibration",),
    "exam.flag": ("flag",),
    "exam.decisions.flags": ("Flags",),
    "ingest.pipeline": ("ingest",),
    "quiz.imputation.impute": ("impute",),
    "quiz.marks.marking": ("Marks", "marks"),
    "quiz.mixed.fit": ("Fit", "fit_score", "fit_time"),
    "quiz.rod": ("add_rod",),
    "report.page": ("build_report",),
    "run.exam": ("run_exam",),
    "run.quiz": ("run_quiz",),
    "run.results": ("Results",),
    "simulate.cat": ("simulate_cat",),
    "simulate.exam": ("simulate_exam",),
    "simulate.planting": ("Scenario",),
    "simulate.power": ("power",),
    "simulate.quiz": ("simulate_quiz",),
    "tables.compare": ("compare", "verify"),
    "tables.draws": ("to_arviz",),
    "tables.table": ("Table", "read_table", "write_table"),
}
_HOMES = {name: f"respcli.{module}" for module, names in _NAMES.items() for name in names}
#: The stages that take a function's further keywords.
_STAGES = {"run_exam": ("calibrate_rt", "flag")}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Not at the top: `set_threads` must still be able to come before Polars.
    from respcli.tables.arguments import accepting

    found = getattr(import_module(_HOMES[name]), name)
    if isfunction(found):
        found = accepting(found, *map(__getattr__, _STAGES.get(name, ())))
        found.__module__ = __name__  # Where pickle looks for it, as a pool of processes needs.
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return __all__
