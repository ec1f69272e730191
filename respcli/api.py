"""The function behind each command.

Each is imported on first use, so only those that sample load JAX. Where one takes a frame, it
also takes a path, a `Table`, a result or a pandas frame.
"""

import os
from collections.abc import Callable, Mapping
from importlib import import_module
from inspect import isfunction
from typing import Any

from respcli.errors import InputError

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
_SIDE_TABLES = ("key", "gradebook", "bank", "compromised", "retired", "reviewed")
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = getattr(import_module(_HOMES[name]), name)
    if name not in _NAMES["errors"]:
        from respcli.tables.result import Result

        Result.build_report = lambda *given, **more: __getattr__("build_report")(*given, **more)
    if isfunction(found):
        found = _accepting(name, found)
        found.__module__ = __name__  # Where pickle looks for it, as a pool of processes needs.
    return globals().setdefault(name, found)


def _accepting(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Say which arguments of which function are tables. ``responses`` always is one."""
    # Not at the top: `set_threads` must still be able to come before Polars.
    from respcli.tables.arguments import accepting, as_frame, as_table, is_table, several

    def source(given: Any, argument: str) -> Any:
        """Leave a path, or a list of ids, for the function to read."""
        return as_frame(given, argument) if is_table(given) else given

    def side_table(given: Any, argument: str) -> Any:
        """Read a file of any format, as the command does."""
        from respcli.ingest.sources import Options, open_table

        is_path = isinstance(given, str | os.PathLike)
        return open_table(given, Options())[1] if is_path else source(given, argument)

    def mapping(given: Any, argument: str) -> Any:
        if not isinstance(given, Mapping):
            raise InputError(f"{argument} is a {type(given).__name__}. Give a dictionary.")
        return given

    def stored(given: Any, argument: str) -> Any:
        return given if isinstance(given, str | os.PathLike) else as_table(given, argument)

    def calibration(given: Any, argument: str) -> Any:
        wanted = __getattr__("Calibration")
        return given if isinstance(given, wanted) else wanted.load(stored(given, argument))

    sides = dict.fromkeys(_SIDE_TABLES, side_table)
    own: dict[str, dict[str, Any]] = {
        "ingest": {"files": several(source), "col": mapping, "na": mapping}
        | dict.fromkeys(("persons", "items", "times"), source),
        "flag": {"calibration": calibration, "history": several(as_frame)},
        "run_exam": {"late": as_frame, "baseline": as_frame, "history": several(as_frame)},
        "compare": {"a": as_table, "b": as_table},
        "verify": {"a": stored, "b": stored},
        "to_arviz": {
            "draws": lambda given, _: given if hasattr(given, "tables") else as_table(given)
        },
        "write_table": {"table": as_table},
    }
    return accepting(function, **sides, **own.get(name, {}))


def __dir__() -> list[str]:
    return __all__
