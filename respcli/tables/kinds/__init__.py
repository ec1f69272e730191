"""Each kind of table, declared once, in one module a family.

A `Kind` at the top level of any module here is found: there is no list to extend.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from respcli.tables.contents import Table
    from respcli.tables.kinds.kind import Kind


@cache
def declared() -> dict[str, Kind]:
    """Return every kind by name."""
    from respcli.tables.kinds.kind import Kind  # Late: reading a current table needs no NumPy.

    modules = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]
    values = [value for module in modules for value in vars(module).values()]
    return {value.name: value for value in values if isinstance(value, Kind)}


def recognised(columns: Collection[str]) -> Kind | None:
    """Return the kind of a table from elsewhere: of those it could be, the one that names most."""
    possible = [kind for kind in declared().values() if not kind.lacking(columns)]
    return max(possible, key=lambda kind: len(kind.columns.keys() & columns), default=None)


def identified(table: Table) -> Table:
    """Return the table with the kind that its columns show, if it states none."""
    kind = None if table.kind else recognised(table.frame.columns)
    return replace(table, kind=kind.name) if kind else table
