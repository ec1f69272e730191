"""Checks on where a command will write, made before it starts on minutes of work."""

import os
import stat
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from respcli.cli.options import OUTPUTS, Use
from respcli.errors import InputError, RespcliError
from respcli.tables.files import is_stream, table_format
from respcli.tables.manifest import RESULTS, replaceable

STANDARD_STREAM = Path("-")
REPORT = "report.html"
#: The tables that a command writes into its folder, or removes from it.
_TABLES = {
    "run quiz": "responses marks item_marks option_marks pools term_marks contacts item_comparison "
    "time_fit time_draws time_effects time_fit_other_model time_fit_without_ceiling "
    "score_fit score_draws score_effects score_fit_other_model score_fit_without_ceiling",
    "run exam": "calibration calibration_persons calibration_draws "
    "persons items residuals pairs groups",
}
#: What would pass for a file of the set that an option writes.
_LOOKALIKES = {"dossiers": "candidate-*.html", "feedback": "student-*.html"}


def folder_files(command: str) -> list[str]:
    """Return every name that a command may use in the folder of its results."""
    pages = [REPORT, "marks.xlsx"] if command == "run quiz" else [REPORT]
    return [f"{table}.parquet" for table in _TABLES[command].split()] + pages


def paths_in(value: object) -> list[Path]:
    """Return the paths that an argument holds."""
    values = value if isinstance(value, list | tuple) else [value]
    return [each for each in values if isinstance(each, Path)]


def check_outputs(command: str, arguments: Mapping[str, Any], uses: Mapping[str, Use]) -> None:
    """Refuse outputs that cannot be written, that coincide, or that would lose a user's file."""
    inputs = _redirected(0) + [
        _identity(file)
        for name, value in arguments.items()
        if uses.get(name) not in OUTPUTS
        for path in paths_in(value)
        for file in (path, path.parent / path.name.rpartition("#")[0])  # As in book.xlsx#Sheet.
        if os.path.isfile(file)
    ]
    taken: dict[Hashable, str] = {}
    if "output" in arguments and arguments["output"] is None:
        taken = dict.fromkeys([STANDARD_STREAM, *_redirected(1)], "the main result")
    for name, path in arguments.items():
        if uses.get(name) not in OUTPUTS or path is None:
            continue
        option, is_folder = "--" + name.replace("_", "-"), uses[name] is Use.FOLDER_OUT
        if not is_folder and is_stream(path):
            continue
        files = folder_files(command) if is_folder and name == "output" else []
        for target in (path, *(path / file for file in files)):
            key = target if target == STANDARD_STREAM else _identity(target)
            if key in inputs:
                raise InputError(f"{target} is an input, and would be overwritten. Use another.")
            if key in taken:
                raise InputError(f"{taken[key]} and {option} both go to {target}. Change one.")
            taken[key] = option
        if is_folder:
            _check_folder(option, path)
            replaceable(path, RESULTS if files else name, files, _LOOKALIKES.get(name, ""))
        elif path != STANDARD_STREAM:
            _check_file(option, path)
            if uses[name] is Use.TABLE_OUT:
                table_format(path)


def _check_file(option: str, path: Path) -> None:
    if os.path.isdir(path):
        raise InputError(f"{option} {path} is a folder. Give the path of a file.")
    folder = Path(os.path.realpath(path)).parent
    if not os.path.isdir(folder):
        raise RespcliError(f"cannot write {path}: there is no folder {folder}. Create it first.")
    _check_writable(path, folder)


def _check_folder(option: str, path: Path) -> None:
    nearest = next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))
    if path == STANDARD_STREAM or not os.path.isdir(nearest):
        raise InputError(f"{option} {path} cannot be a folder. Give the path of a folder.")
    _check_writable(path, nearest)


def _check_writable(path: Path, folder: Path) -> None:
    if not os.access(folder, os.W_OK | os.X_OK):
        raise RespcliError(f"cannot write {path}: the folder {folder} is read-only for this user.")


def _identity(path: Path) -> Hashable:
    """Return what is equal for two names of one file, whether it exists yet or not."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _redirected(descriptor: int) -> list[Hashable]:
    """Return the identity of the file that the shell put behind a standard stream, if any."""
    with suppress(OSError):
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode):
            return [(status.st_dev, status.st_ino)]
    return []
