"""What a run of every stage gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from respcli.report.page import Report, build_report
from respcli.tables.arguments import accepting
from respcli.tables.kinds.flags import FLAG_KINDS, open_flags
from respcli.tables.result import Result
from respcli.tables.table import Table


@dataclass(frozen=True)
class Results(Result):
    """Every stage's table by name; None for a stage that the data could not support.

    ``baseline`` is an input, so it is not saved: give it to `report` again after `load`.
    """

    tables: Mapping[str, Table | None]
    baseline: Table | None = None
    any_flagged: bool = False

    @classmethod
    def from_tables(cls, tables: Mapping[str, Table]) -> Self:
        """Return the results of a folder that a run wrote."""
        if "persons" not in tables and "responses" not in tables:
            raise KeyError("responses or persons")
        judged = [table.frame for table in tables.values() if table.kind in FLAG_KINDS]
        flagged = any(open_flags(frame).height for frame in judged if "flagged" in frame.columns)
        return cls(tables, any_flagged=flagged)

    def report(self, *others: Any, **options: Any) -> Report:
        """Return the report of these tables; the options are those of ``build_report``."""
        options.setdefault("baseline", self.baseline)
        return accepting(build_report)([self, *others], **options)
