"""The section that says how the numbers in a report were made."""

from collections.abc import Sequence
from itertools import groupby

from respcli.report.blocks import Block, Grid, Section, Text
from respcli.report.formats import whole
from respcli.report.inputs import without_facts
from respcli.tables.provenance import facts
from respcli.tables.table import Table


def provenance(tables: Sequence[Table]) -> Section:
    """Return the tables used, and each distinct step behind them with its options and inputs."""
    steps: dict[tuple[str, str, str], None] = {}
    versions: dict[str, None] = {}
    tables = sorted(tables, key=lambda table: (str(table.kind), table.frame.height))
    for table in tables:
        for step, group in groupby(facts(table.steps), key=lambda fact: fact[0]):
            options, inputs = [], []
            for _, setting, value in group:
                kind, _, name = setting.rpartition(" ")
                if kind == "version of":
                    versions[f"{name} {value}"] = None
                elif kind != "option":
                    inputs.append(f"{setting}: {value}")
                elif value not in ("false", "[]"):
                    options.append(
                        name.removeprefix("--") + ("" if value == "true" else f" {value}")
                    )
            if options or inputs:
                steps[step, "; ".join(options), "; ".join(inputs)] = None
    sizes = ", ".join(f"{table.kind} ({whole(table.frame.height)})" for table in tables)
    blocks: list[Block] = [Text(f"Tables behind this report, with their numbers of rows: {sizes}.")]
    if note := without_facts(tables):
        blocks.append(Text(note))
    if edited := [str(table.kind) for table in tables if table.edited]:
        blocks.append(Text(f"Saved again by another program since: {', '.join(edited)}."))
    if steps:
        note = "A digest changes when any value of its table does."
        blocks.append(Grid(("Step", "Options", "Inputs"), "lww", list(steps), note))
        blocks.append(Text(f"Versions: {', '.join(sorted(versions))}."))
    return Section("provenance", "Provenance", blocks)
