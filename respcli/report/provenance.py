"""How the numbers in a report were made."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import polars as pl

from respcli.report.inputs import without_facts
from respcli.tables.provenance import facts
from respcli.tables.table import Table


class Provenance(NamedTuple):
    """``steps`` has each distinct ``command`` behind the tables, with its options and inputs."""

    tables: list[Table]
    steps: pl.DataFrame
    versions: list[str]
    without_facts: str | None


def provenance(tables: Sequence[Table]) -> Provenance:
    """Return what these tables record of their making."""
    tables = sorted(tables, key=lambda table: (str(table.kind), table.frame.height))
    steps, versions = [], set()
    for table in tables:
        for step, group in groupby(facts(table.steps), key=lambda fact: fact[0]):
            options, inputs = [], []
            for _, setting, value in group:
                kind, _, name = setting.rpartition(" ")
                if kind == "version of":
                    versions.add(f"{name} {value}")
                elif kind != "option":
                    inputs.append(f"{setting}: {value}")
                elif value not in ("false", "[]") and name != "--threads":
                    options.append(name[2:] if value == "true" else f"{name[2:]} {value}")
            if options or inputs:
                steps.append((step, "; ".join(options), "; ".join(inputs)))
    rows = pl.DataFrame(list(dict.fromkeys(steps)), ["command", "options", "inputs"], orient="row")
    return Provenance(tables, rows, sorted(versions), without_facts(tables))
