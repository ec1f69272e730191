"""Telling, from what tables record of their making, whether they belong together."""

from collections.abc import Iterable
from itertools import combinations

from respcli.errors import InputError
from respcli.tables.table import Table


def require_one_run(tables: Iterable[Table]) -> None:
    """Refuse tables that one command made in two runs."""
    made = [table for table in tables if table.steps]
    for a, b in combinations(made, 2):
        if a.steps[-1]["command"] == b.steps[-1]["command"] and a.steps != b.steps:
            raise InputError(f"the {a.kind} and {b.kind} tables come from different runs.")
