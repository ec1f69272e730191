"""Covariates: their types, and the tables of persons and items that bring them."""

import logging
import re
from dataclasses import replace

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean import numbers, roles
from respcli.ingest.clean.layout import with_roles
from respcli.ingest.clean.rows import BadValues, Rows, as_text, existing, place, visible
from respcli.ingest.clean.spelling import in_lower_case
from respcli.ingest.clean.values import as_labels
from respcli.ingest.options import DecimalMark, Options
from respcli.wording import count, listing

log = logging.getLogger(__name__)

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|code|zip))$|[a-z](ID|Id|Code)$")
#: A leading zero marks a code, and so do more digits than a float holds.
_CODE = r"^0\d|^\+|^\d{16,}$"
_BRINGS = {
    "person": ("assessment",),
    "item": (
        *("assessment", "position", "n_options", "cognitive_level"),
        *("max_score", "points_available", "scored", "key", "label", "pool"),
    ),
}


def typed(column: pl.Series, decimal: DecimalMark | None) -> pl.Series:
    """Return a covariate as whole numbers, floats or booleans if it is such, else as text."""
    if column.dtype == pl.Null or column.dtype.is_numeric() and _ID_NAME.search(column.name):
        return as_text(column)
    if column.dtype != pl.String:
        return column

    def parse(text: pl.Series) -> pl.Series:
        known = ~numbers.is_missing(text)
        if known.any() and not _ID_NAME.search(column.name) and not text.str.contains(_CODE).any():
            lower = text.str.to_lowercase()
            if lower.filter(known).is_in(["true", "false"]).all():
                return (lower == "true").set(~known, None)
            values = numbers.plain_numbers(text, decimal)
            if values is None:
                values = numbers.lenient_numbers(text, decimal)
            if values.is_finite().sum() == known.sum():
                whole = ((values == values.round()) & (values.abs() < 2**53)).all()
                return values.cast(pl.Int64) if whole else values
            if values.count() >= max(10, 0.9 * int(known.sum())):
                odd = listing(text.filter(known & values.is_null()).sort(), 3)
                log.warning('Column "%s" is text because of %s; see --na.', column.name, odd)
        # In text "None" or "-" may be a level, so only R's NA is missing.
        return text.set(text == "NA", None)

    try:
        return numbers.by_distinct(column, parse)
    except BadValues as bad:
        log.warning('Column "%s" is text: a value %s. %s', column.name, bad.problem, bad.remedy)
        return column


class SideTable:
    """A table with one row for each person or item; ``role`` says which."""

    def __init__(self, role: str, table: pl.DataFrame, source: str, rows: Rows, options: Options):
        """Find the id column, which may bear the name it has in the responses."""
        columns = visible(table)
        key = (
            roles.find(options.col.get(role) or rows.labels.get(role) or role, columns)
            or roles.assign(columns, {}, [role]).get(role)
            or roles.find("id", columns)
            or roles.find(roles.ROW_LABELS, columns)
        )
        if key is None:
            raise InputError(
                f"{source} has no column of {role} ids (it has {listing(columns, 12)}). "
                f'Name that column "{role}".'
            )
        others = [name for name in columns if name != key]
        self.role, self.source = role, source
        self.labels = roles.assign(others, options.col, _BRINGS[role]) | {role: key}
        frame = with_roles(table, self.labels, role)
        frame = frame.with_columns(as_text(frame[n]) for n in existing(frame, role, "assessment"))
        self.frame = in_lower_case(frame.drop_nulls(role), options.ids)

    def join(self, rows: Rows) -> Rows:
        """Return the rows with this table's columns added."""
        frame = rows.frame
        if rows.wide and "position" in self.labels and "position" not in rows.labels:
            frame = frame.drop("position", strict=False)  # It was only the order of the columns.
        keys = self._keys(frame)
        added = self.frame.select(visible(self.frame)).drop(keys)[self._matches(frame)]
        for column in added:
            name = column.name
            if name in ("key", "label", "pool") and name in frame.columns:
                frame = frame.with_columns(as_text(column).fill_null(frame[name]))
            elif name not in frame.columns or not as_text(frame[name]).equals(as_text(column)):
                while name in frame.columns:
                    name = f"{name}_{self.role}"
                if name != column.name:
                    log.warning('%s: "%s" is taken; kept as "%s".', self.source, column.name, name)
                frame = frame.with_columns(column.alias(name))
        return replace(rows, frame=as_labels(frame), labels={**self.labels, **rows.labels})

    def check_covers(self, frame: pl.DataFrame, allow_unmatched: bool) -> None:
        """Refuse, or only count, the ids in the frame that this table has no row for."""
        ids = frame.select(*self._keys(frame), *existing(frame, "pool")).unique()
        unmatched = ids[self.role].filter(self._matches(ids).is_null()).unique().sort()
        if unmatched.is_empty():
            return
        problem = f"{self.source} has no row for {count(len(unmatched), self.role)}"
        if allow_unmatched:
            log.warning("%s; their covariates are missing.", problem)
            return
        spelled = {_loosely(each): each for each in self.frame[self.role]}
        near = next((each for each in unmatched if _loosely(each) in spelled), None)
        hint = f' It writes "{near}" as "{spelled[_loosely(near)]}".' if near else ""
        raise InputError(
            f"{problem} ({listing(unmatched)}).{hint} Add or correct the ids, leave them out "
            "with --where, or give --allow-unmatched to keep them without covariates."
        )

    def _keys(self, frame: pl.DataFrame) -> list[str]:
        return [self.role, *existing(frame, *existing(self.frame, "assessment"))]

    def _matches(self, frame: pl.DataFrame) -> pl.Series:
        """Return this table's row for each of the frame's, or null."""
        keys = self._keys(frame)
        novel = self.frame.select(visible(self.frame)).to_struct().is_first_distinct()
        index = self.frame.select(keys).with_row_index("index").filter(novel)
        if (repeated := index.filter(pl.struct(keys).is_duplicated())).height:
            row = self.frame.row(repeated["index"][-1], named=True)
            raise InputError(
                f'{place(row)}: {self.role} "{row[self.role]}" is listed before with other '
                f"values. Keep one row for each {self.role}."
            )
        if self.role == "item" and "pool" in frame.columns:  # A pool's row serves its questions.
            listed = pl.col("item").is_in(index["item"].implode())
            frame = frame.with_columns(item=pl.when(listed).then("item").otherwise("pool"))
        return frame.select(keys).join(index, keys, "left", maintain_order="left")["index"]


def _loosely(label: str) -> str:
    return label.casefold().removesuffix(".0").lstrip("0")
