"""What the platform readers are given, and the steps that several of them take."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os.path import commonprefix
from pathlib import PurePath
from typing import Any
from xml.etree.ElementTree import Element

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean.numbers import to_numbers
from respcli.ingest.clean.rows import Rows, as_text, sitting
from respcli.ingest.clean.stamps import in_seconds
from respcli.ingest.clean.values import parse_roles
from respcli.ingest.clean.working import FILE
from respcli.ingest.options import Format, Options
from respcli.tables.ids import as_ids
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: As a column name in ``--col``, this stands for the file's name.
FILE_NAME = "{file}"


@dataclass(frozen=True)
class Export:
    """One opened file: a table, an XML document, or its JSON values."""

    name: str
    content: pl.DataFrame | Element | Iterator[Any]
    format: Format

    @property
    def stem(self) -> str:
        """The file's name without folder or extensions."""
        return PurePath(self.name.removesuffix(".gz")).stem

    def person(self, stated: str | None, field: str, options: Options) -> str:
        """Return whom a file about one person is about."""
        if options.col.get("person") == FILE_NAME:
            return self.stem
        if not stated:
            raise InputError(
                f"{self.name} does not say whose it is: it has no {field}. If each file is named "
                f"after its person, give --col 'person={FILE_NAME}'."
            )
        return stated

    def assessed(self, rows: Rows, options: Options) -> Rows:
        """Return this file's rows, as an assessment of their own if ``--col`` asks for that."""
        if options.col.get("assessment") != FILE_NAME:
            return rows
        frame = rows.frame.with_columns(assessment=pl.lit(self.stem))
        return replace(rows, frame=frame, labels={**rows.labels, "assessment": FILE_NAME})

    def not_from(self, platform: str, remedy: str) -> InputError:
        """Return the error for a file that this reader cannot use."""
        return InputError(f"{self.name} is not {platform}. {remedy}")


def parsed(
    records: Sequence[Sequence[str | None]], labels: Mapping[str, str], options: Options
) -> pl.DataFrame:
    """Return text records as a frame with typed roles. Each starts with its file's name.

    ``labels`` lists the other fields, each with the platform's own name for it.
    """
    frame = pl.DataFrame(records, dict.fromkeys([FILE, *labels], pl.String), orient="row")
    return parse_roles(Rows(frame, labels, in_export=True), options)


def numbers_in(table: pl.DataFrame, name: str, options: Options) -> pl.Series:
    """Return a column of numbers, or say where a value is not one."""
    with Rows(table, in_export=True).reading(name) as column:
        return to_numbers(column, options.decimal, name)


def database_ids(column: pl.Series) -> pl.Series:
    """Return a platform's numeric ids as text, without the ".0" that other programs add."""
    text = as_text(column)
    return as_ids(text.cast(pl.Float64)) if text.str.contains(r"^\d{1,15}\.0+$").all() else text


def name_unused(source: str, names: Sequence[str], what: str = "column") -> None:
    """Name the parts of an export that its reader does not understand."""
    if names:
        unused = count(len(names), what)
        log.warning("%s: %s not understood, so not used: %s.", source, unused, listing(names, 20))


def name_left_out(names: Iterable[str]) -> None:
    """Name the columns about persons and attempts that do not reach the table."""
    if names := list(dict.fromkeys(names)):
        log.info("Left out the columns %s; --persons joins covariates.", listing(names, 20))


def distinct_parts(paths: Sequence[str]) -> list[str]:
    """Return each path without the folders that all of them share."""
    parts = [PurePath(path).parts for path in paths]
    shared = min(len(commonprefix(parts)), *(len(each) - 1 for each in parts))
    return ["/".join(each[max(shared, 0) :]) for each in parts]


def with_stamped_order(frame: pl.DataFrame) -> pl.DataFrame:
    """Add the order of the stamps, all tied where they lie too close to be times of answering.

    Some systems write every result on submission, a few milliseconds apart.
    """
    stamp, time = pl.col("stamp"), pl.col("time")
    least = pl.max_horizontal(time.sum() - time.max(), stamp.count() - 1) / 2
    batch = (stamp.max() - stamp.min() < least).over(sitting(frame))
    order = pl.when(batch).then(stamp * 0).otherwise(stamp).rank("min").cast(pl.Int32)
    stamped = frame.with_columns(stamp=in_seconds(frame["timestamp"]))
    return stamped.with_columns(order=order).drop("stamp")
