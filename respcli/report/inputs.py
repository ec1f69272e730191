"""Telling apart the tables that a report is given."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from respcli.errors import InputError
from respcli.tables import kinds
from respcli.tables.arguments import as_table
from respcli.tables.digest import digest
from respcli.tables.kinds.flags import FLAG_KINDS
from respcli.tables.lineage import origin, require_one_run
from respcli.tables.result import Result
from respcli.tables.table import Table
from respcli.wording import listing

log = logging.getLogger(__name__)

EXAM_KINDS = tuple(name for name, kind in kinds.declared().items() if kind.subject == "exam")


@dataclass(frozen=True)
class Inputs:
    """A report's tables, each with its kind. ``runs`` has those of each run of `flag`, as given."""

    tables: list[Table]
    runs: list[list[Table]]

    @classmethod
    def of(cls, given: Iterable[object]) -> "Inputs":
        """Gather tables, frames, paths and results, and refuse those that make no one report."""
        alone = isinstance(given, str | os.PathLike | Table | Result | pl.DataFrame)
        tables: list[Table] = []
        for each in [given] if alone else given:
            tables += (
                filter(None, each.tables.values()) if isinstance(each, Result) else [as_table(each)]
            )
        tables = [_recognised(table, number) for number, table in enumerate(tables, 1)]
        runs = _runs(tables)
        nights = len(runs) > 1 and all("persons" in {each.kind for each in run} for run in runs)
        if not nights:
            require_one_run(tables)
            runs = [[table for table in tables if table.kind in FLAG_KINDS]]
        if note := without_facts(tables):
            log.warning("%s", note)
        return cls(tables, runs)

    def every(self, *names: str) -> list[Table]:
        """Return the tables of these kinds."""
        return [table for table in self.tables if table.kind in names]

    def single(self, kind: str) -> Table | None:
        """Return the table of a kind that a report can hold only once."""
        tables = self.every(kind)
        if len(tables) > 1:
            raise InputError(
                f"{len(tables)} tables are of kind {kind}, and a report takes one. "
                "Give the tables of one run."
            )
        return next(iter(tables), None)


def _runs(tables: Sequence[Table]) -> list[list[Table]]:
    runs: list[list[Table]] = []
    for table in (each for each in tables if each.kind in FLAG_KINDS):
        alike = (run for run in runs if (run[0].steps, run[0].info) == (table.steps, table.info))
        if run := next((run for run in alike if all(t.kind != table.kind for t in run)), None):
            run.append(table)
        else:
            runs.append([table])
    return runs


def without_facts(tables: Sequence[Table]) -> str | None:
    """Say which tables lack the stored facts that parts of a report are made from."""
    declared = kinds.declared()
    informed = {declared[str(table.kind)].facts for table in tables if table.info}
    bare = [
        table.kind
        for table in tables
        if (kind := declared[str(table.kind)]).subject and kind.facts not in {None, *informed}
    ]
    if not bare:
        return None
    return (
        f"Some tables came without their stored facts ({listing(dict.fromkeys(bare), 10)}), so "
        "the report lacks what those tell: the settings, notes, model checks and comparisons "
        "with the baseline. Give the files as respcli wrote them, or in Python the whole result."
    )


def _recognised(table: Table, number: int) -> Table:
    columns = table.frame.columns
    kind = kinds.declared().get(table.kind) if table.kind else kinds.recognised(columns)
    if kind is None:
        raise InputError(
            f"table {number} has the columns {listing(table.frame.columns, 8)}, which no stage "
            "writes. Read it with `respcli ingest` first."
        )
    if missing := kind.lacking(columns):
        raise InputError(f"the {kind.name} table has no column {listing(missing)}. Make it again.")
    return replace(table, kind=kind.name)


def early_and_late(inputs: Inputs, baseline: Table | None) -> tuple[Table | None, Table | None]:
    """Return an exam's baseline responses, and the responses that were examined.

    The calibration and the flags each record a digest of the responses they came from.
    """
    responses = inputs.every("responses")
    calibrated = _sources(inputs.every("calibration"), "baseline", "input")
    examined = _sources(inputs.every(*FLAG_KINDS), "input")
    early, late, unknown = baseline, None, []
    for table in responses:
        fingerprint = digest(table.frame) if calibrated or examined else None
        if fingerprint in examined:
            late = table
        elif fingerprint in calibrated:
            early = early or table
        else:
            unknown.append(table)
    _refuse_other_responses(inputs.every("calibration"), baseline, "the baseline", "baseline")
    _refuse_other_responses(inputs.every(*FLAG_KINDS), next(iter(unknown), None), "the responses")
    if len(unknown) > (late is None):
        raise InputError(
            "cannot tell which responses are the baseline and which were examined: they are not "
            "the ones these results came from. Name the early ones with --baseline FILE."
        )
    return early, late or next(iter(unknown), None)


def _refuse_other_responses(
    results: Sequence[Table], responses: Table | None, name: str, *roles: str
) -> None:
    """Refuse responses whose provenance shows that the results were made from others."""
    used = _sources(results, *roles, "input")
    if used and responses and (found := origin(responses)):
        origins = set() if _sources(results, *roles) else set(map(origin, results))
        if found not in origins and not used & {found, digest(responses.frame)}:
            raise InputError(
                f"{name} and the {results[0].kind} table come from different runs: it was made "
                "from other responses. Give those, or leave these out."
            )


def _sources(tables: Sequence[Table], *roles: str) -> set[str]:
    """Return the digest of what each table was made from, in the first role that it has."""
    digests = set()
    for table in tables:
        recorded = table.steps[-1].get("inputs", []) if table.steps else []
        by_role = {source["role"]: source["digest"] for source in recorded}
        digests.update([by_role[role] for role in roles if role in by_role][:1])
    return digests
