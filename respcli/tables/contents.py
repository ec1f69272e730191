"""A frame with its kind, summary facts and provenance."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

FORMAT_VERSION = 3


@dataclass(frozen=True)
class Table:
    """A frame and what the ``respcli`` metadata key says about it.

    ``kind`` is None for a Parquet file from elsewhere. ``info`` holds JSON facts about
    the whole table, such as a calibration's population; ``steps`` is how it was made.
    ``edited`` is true if another program has rewritten the file and kept that metadata.
    """

    frame: pl.DataFrame
    kind: str | None = None
    info: dict[str, Any] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)
    edited: bool = False

    @property
    def header(self) -> dict[str, Any]:
        """What is stored as JSON under the metadata key."""
        return {
            "kind": self.kind,
            "format_version": FORMAT_VERSION,
            "info": self.info,
            "steps": self.steps,
        }

    def _repr_html_(self) -> str:
        return self.frame._repr_html_()
