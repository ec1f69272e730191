"""What a run of every stage gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from respcli.report.page import Report, build_report
from respcli.tables.table import Table


@dataclass(frozen=True)
class Results:
    """Every stage's table by name; None for a stage that the data could not support."""

    tables: Mapping[str, Table | None]
    baseline: Table | None = None
    any_flagged: bool = False

    def report(self, **options: Any) -> Report:
        """Return the report of these tables; the options are those of ``build_report``."""
        made = [table for table in self.tables.values() if table]
        return build_report(made, baseline=self.baseline, **options)
