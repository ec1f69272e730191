"""The result of `flag`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from respcli.tables.kinds.flags import FLAGS, open_flags
from respcli.tables.result import Result
from respcli.tables.table import Table


@dataclass(frozen=True)
class Flags(Result):
    """``info`` holds JSON facts about the whole window."""

    persons: pl.DataFrame
    items: pl.DataFrame
    residuals: pl.DataFrame
    pairs: pl.DataFrame
    groups: pl.DataFrame
    info: dict[str, Any]

    @classmethod
    def of(cls, frames: Mapping[str, pl.DataFrame], info: dict[str, Any]) -> Self:
        """Give each frame the columns of its kind; one that is not given has no rows."""
        shaped = {kind.name: kind.shaped(frames.get(kind.name, pl.DataFrame())) for kind in FLAGS}
        return cls(**shaped, info=info)

    @classmethod
    def from_tables(cls, tables: Mapping[str, Table]) -> Self:
        return cls.of({name: table.frame for name, table in tables.items()}, tables["persons"].info)

    @property
    def tables(self) -> dict[str, Table | None]:
        tables = {
            kind.name: Table(getattr(self, kind.name), kind.name, self.info) for kind in FLAGS
        }
        return {**tables, "groups": tables["groups"] if self.groups.height else None}

    @property
    def any_flagged(self) -> bool:
        """Whether a person, an item or a group is flagged, or a record is unusual, and not yet
        retired or reviewed."""
        return any(open_flags(table).height for table in (self.persons, self.items, self.groups))
