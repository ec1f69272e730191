"""The function behind each command.

Each is imported on first use, so only those that sample load JAX. Where one takes a frame, it
also takes a path, a `Table`, a result or a pandas frame.
"""

import os
from collections.abc import Callable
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
    "quiz.mixed.comparison": ("compare_fits",),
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
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = getattr(import_module(_HOMES[name]), name)
    if isfunction(found):
        found = _accepting(name, found)
        found.__module__ = __name__  # Where pickle looks for it, as a pool of processes needs.
    return globals().setdefault(name, found)


def _accepting(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the conversions that need more than `respcli.tables`, or hold for one function."""
    # Not at the top: `set_threads` must still be able to come before Polars.
    from respcli.tables.arguments import accepting, as_frame, as_table, path_or_frame
    from respcli.tables.files import SIDE_TABLES, TYPED_LISTS

    def side_table(given: Any, argument: str) -> Any:
        from respcli.ingest.sources import Options, open_table

        if isinstance(given, str | os.PathLike):
            return open_table(given, Options(short_rows=argument in TYPED_LISTS))[1]
        return path_or_frame(given, argument)

    def calibration(given: Any, argument: str) -> Any:
        if isinstance(given, wanted := __getattr__("Calibration")):
            return given
        return wanted.load(given if isinstance(given, str | os.PathLike) else as_table(given))

    own: dict[str, Any] = dict.fromkeys(SIDE_TABLES, side_table)
    if name == "ingest":
        own |= dict.fromkeys(["persons", "items", "times"], path_or_frame)
    if name == "run_exam":
        own |= dict.fromkeys(["late", "baseline"], as_frame)
    return accepting(function, calibration=calibration, **own)


def __dir__() -> list[str]:
    return __all__
