"""Telling, from what tables record of their making, whether they belong together.

A table that records nothing, as one from Python or another program, contradicts no other.
"""

from collections.abc import Iterable
from itertools import combinations
from typing import Any, NoReturn

from respcli.errors import InputError
from respcli.tables import kinds
from respcli.tables.digest import digest
from respcli.tables.kinds.flags import FLAG_KINDS
from respcli.tables.provenance import changes, withheld
from respcli.tables.table import Table

Steps = list[dict[str, Any]]
#: One report can hold several runs of these, such as a model beside the paper's.
_REPEATABLE = ("responses", "time_fit", "score_fit")


def require_one_run(tables: Iterable[Table]) -> None:
    """Refuse tables that are not the results of one analysis of the same responses."""
    tables = list(tables)
    for a, b in combinations(tables, 2):
        _require_siblings(a, b, tables)
    results = [table for table in tables if table.steps and _subject(table)]
    flags = next((table for table in results if table.kind in FLAG_KINDS), None)
    anchor = flags or next((table for table in results if _subject(table) == "quiz"), None)
    if anchor is None:
        return
    known = _origins(anchor.steps)
    for table in tables:
        if flags and table.kind == "calibration":
            _require_calibration(flags, table)
        elif None not in known and (found := origin(table)) and found not in known:
            _refuse(anchor, table, "they rest on different responses")


def origin(table: Table) -> str | None:
    """Return the digest of the responses that a table goes back to, as they were first stored."""
    if found := _first_input(table.steps):
        return found
    is_first = table.kind == "responses" and table.steps and not table.edited
    return digest(table.frame) if is_first else None


def _subject(table: Table) -> str | None:
    kind = kinds.declared().get(table.kind or "")
    return kind.subject if kind else None


def _first_input(steps: Steps, role: str = "input") -> str | None:
    # What `ingest` reads is no responses table, and one export can give several.
    inputs = (each for step in steps if step["command"] != "ingest" for each in _inputs(step))
    return next((source["digest"] for source in inputs if source["role"] == role), None)


def _inputs(step: dict[str, Any]) -> list[dict[str, Any]]:
    return step.get("inputs", [])


def _origins(steps: Steps) -> set[str | None]:
    """Return the origin of all responses behind a result, with None if one is not known."""
    found = {_first_input(steps)}
    for source in _inputs(steps[-1]):
        if source["role"] == "calibration":
            earlier = source.get("steps", [])
            found.add(_first_input(earlier))
            found |= _origins(earlier) if earlier else set()
        elif source["role"] in ("baseline", "history"):
            found.add(_first_input(source.get("steps", [])) or source["digest"])
    return found


def _require_siblings(a: Table, b: Table, tables: list[Table]) -> None:
    """Tables that one run writes together must record the same run."""
    both_flags = a.kind in FLAG_KINDS and b.kind in FLAG_KINDS
    if a.steps and b.steps:
        command = a.steps[-1]["command"]
        if a.steps == b.steps or not (both_flags or command == b.steps[-1]["command"]):
            return
        # A further fit stands by itself, but draws and effects need their own fit.
        standing = [table.steps for table in tables if table.kind in _REPEATABLE]
        if command.startswith("run ") or not (a.steps in standing and b.steps in standing):
            _refuse(a, b, next(iter(changes(a.steps, b.steps)), "their steps differ"))
    elif both_flags:
        for name in sorted(a.info.keys() & b.info.keys()):
            if a.info[name] != b.info[name]:
                _refuse(a, b, f"their {name} differs")


def _require_calibration(flags: Table, calibration: Table) -> None:
    used = next((each for each in _inputs(flags.steps[-1]) if each["role"] == "calibration"), None)
    # Steps decide where they can: a migration or an edit changes the digest.
    made_by = flags.steps if used is None else used.get("steps")
    if made_by and calibration.steps:
        same = withheld(made_by) == withheld(calibration.steps)
    else:
        same = used is None or used["digest"] == digest(calibration.frame)
    if not same:
        _refuse(flags, calibration, "the flags were made with another calibration")


def _refuse(a: Table, b: Table, reason: str) -> NoReturn:
    raise InputError(
        f"the {a.kind} table (A) and the {b.kind} table (B) come from different runs: "
        f"{reason}. Give the tables of one run, or run it again."
    )
