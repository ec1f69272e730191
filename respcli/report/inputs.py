"""Telling apart the tables that a report is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from respcli.errors import InputError
from respcli.tables import kinds
from respcli.tables.digest import digest
from respcli.tables.kinds.flags import FLAG_KINDS
from respcli.tables.table import Table
from respcli.wording import listing

EXAM_KINDS = tuple(name for name, kind in kinds.declared().items() if kind.subject == "exam")


@dataclass(frozen=True)
class Inputs:
    """A report's tables, each with its kind."""

    tables: list[Table]

    @classmethod
    def of(cls, given: Iterable[Table | pl.DataFrame]) -> "Inputs":
        """Find the kind of each table, and refuse one that lacks what its kind promises."""
        return cls([_recognised(each, number) for number, each in enumerate(given, 1)])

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


def _recognised(given: Table | pl.DataFrame, number: int) -> Table:
    table = given if isinstance(given, Table) else Table(given)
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
    if len(unknown) > (late is None):
        raise InputError(
            "cannot tell which responses are the baseline and which were examined: they are not "
            "the ones these results came from. Name the early ones with --baseline FILE."
        )
    return early, late or next(iter(unknown), None)


def _sources(tables: Sequence[Table], *roles: str) -> set[str]:
    """Return the digest of what each table was made from, in the first role that it has."""
    digests = set()
    for table in tables:
        recorded = table.steps[-1].get("inputs", []) if table.steps else []
        by_role = {source["role"]: source["digest"] for source in recorded}
        digests.update([by_role[role] for role in roles if role in by_role][:1])
    return digests
