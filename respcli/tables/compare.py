"""Do two results agree, and if not, what changed in how they were made?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.tables import kinds, provenance
from respcli.tables.arguments import as_table, is_table
from respcli.tables.digest import digest
from respcli.tables.files import read_bytes
from respcli.tables.ids import unnamed
from respcli.tables.kinds.kind import Kind
from respcli.tables.kinds.tolerance import Matched, Rule, equal
from respcli.tables.table import Table
from respcli.wording import count, listing

_UNKNOWN = Kind("unknown", {}, keys=("imputation", "person", "assessment", "item"), needed=())


@dataclass(frozen=True)
class Comparison:
    """What differs in the results, and what differs in their provenance.

    A change of provenance alone, such as a new library version, is no difference.
    """

    differences: list[str]
    changes: list[str]

    @property
    def agree(self) -> bool:
        return not self.differences


def verify(a: Any, b: Any, *, monte_carlo: bool = False) -> Comparison:
    """Compare two tables, stored or not, or two folders of results file by file."""
    folders = [each for each in (a, b) if not is_table(each) and Path(each).is_dir()]
    if not folders:
        return compare(a, b, monte_carlo=monte_carlo)
    if len(folders) == 1:
        raise InputError(f"only {folders[0]} is a folder. Give two tables or two folders.")
    a, b = map(Path, folders)
    in_a, in_b = _files(a), _files(b)
    if not any(name.suffix == ".parquet" for name in in_a | in_b):
        raise InputError(f"neither {a} nor {b} holds a Parquet table. Give folders of results.")
    differences, changes = [], []
    for name in sorted(in_a | in_b):
        if name not in in_a or name not in in_b:
            differences.append(f"{name}: only in {'A' if name in in_a else 'B'}")
        elif name.suffix == ".parquet":
            found = compare(a / name, b / name, monte_carlo=monte_carlo)
            differences += [f"{name}: {difference}" for difference in found.differences]
            changes += found.changes
        elif not monte_carlo and read_bytes(a / name) != read_bytes(b / name):
            differences.append(f"{name}: its contents")
    return Comparison(differences, list(dict.fromkeys(changes)))


def compare(a: Any, b: Any, *, monte_carlo: bool = False) -> Comparison:
    """Compare two tables exactly, or within Monte Carlo error, whatever their order of rows."""
    a, b = as_table(a, "a"), as_table(b, "b")
    changes = provenance.changes(a.steps, b.steps)
    if a.kind and b.kind and a.kind != b.kind:
        return Comparison([f"A is of kind {a.kind} and B of kind {b.kind}"], changes)
    differences = _column_differences(a.frame, b.frame)
    if a.kind and b.kind:
        differences += _info_differences(a, b, monte_carlo)
    if digest(a.frame) != digest(b.frame):
        if monte_carlo and (summarise := _kind(a, b).summarise):
            a, b = summarise(a), summarise(b)
        differences += _row_differences(a, b, monte_carlo)
    return Comparison(differences, changes)


def _files(folder: Path) -> set[Path]:
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {name for name in names if not any(part.startswith(".") for part in name.parts)}


def _column_differences(a: pl.DataFrame, b: pl.DataFrame) -> list[str]:
    differences = []
    for side, own, other in (("A", a.schema, b.schema), ("B", b.schema, a.schema)):
        if extra := [name for name in own if name not in other]:
            differences.append(f"{count(len(extra), 'column')} only in {side}: {listing(extra)}")
    types = b.schema
    return differences + [
        f"the type of {name}: {_both(dtype, types[name])}"
        for name, dtype in a.schema.items()
        if name in types and dtype != types[name]
    ]


def _kind(a: Table, b: Table) -> Kind:
    stated = kinds.declared().get(a.kind or b.kind or "")
    return stated or kinds.recognised(a.frame.columns) or _UNKNOWN


def _info_differences(a: Table, b: Table, monte_carlo: bool) -> list[str]:
    kind = _kind(a, b)

    def apart(path: str, ours: Any, theirs: Any) -> Iterator[str]:
        types = {type(ours), type(theirs)}
        if ours == theirs:
            return
        if types == {dict}:
            for name in ours | theirs:
                yield from apart(f"{path}.{name}".lstrip("."), ours.get(name), theirs.get(name))
        elif types == {list} and {*map(type, ours + theirs)} <= {str, NoneType} and monte_carlo:
            yield from apart(path, *(", ".join(filter(None, each)) for each in (ours, theirs)))
        elif types == {list}:
            yield from apart(f"{path}.length", len(ours), len(theirs))
            for pair in zip(ours, theirs, strict=False):
                yield from apart(path, *pair)
        elif monte_carlo and (types <= {int, float} or types == {str}):
            first, second = (pl.Series([x if types == {str} else float(x)]) for x in (ours, theirs))
            if kind.fact_rule(path)(Matched(first, second, (a, b), ({}, {}))).any():
                yield path
        else:
            yield path

    names = dict.fromkeys(apart("", a.info, b.info))
    return [f"the stored summary's {listing(names, 10)}"] if names else []


def _row_differences(a: Table, b: Table, monte_carlo: bool) -> list[str]:
    kind = _kind(a, b)
    types = b.frame.schema
    common = [name for name, dtype in a.frame.schema.items() if types.get(name) == dtype]
    keys = [name for name in kind.keys if name in common]
    pairs = _numbered(a.frame, keys, "A").join(
        _numbered(b.frame, keys, "B"), [*keys, "nth"], "full", nulls_equal=True, coalesce=True
    )
    pairs = pairs.sort("A", "B", nulls_last=True)

    def label(row: dict[str, Any]) -> str:
        return ", ".join(f"{key} {row[key]}" for key in keys) or f"row {row['nth'] + 1}"

    differences = []
    for side, other, table in (("A", "B", a), ("B", "A", b)):
        lone = pairs.filter(pl.col(other).is_null())
        if monte_carlo and kind.must_recur and lone.height:
            lone = lone.filter(kind.must_recur(table)[lone[side].to_numpy()])
        if lone.height:
            first = label(lone.row(0, named=True))
            differences.append(f"{count(lone.height, 'row')} only in {side} (first: {first})")

    pairs = pairs.drop_nulls(["A", "B"])
    rows_a = {name: unnamed(a.frame[name]).gather(pairs["A"]) for name in common}
    rows_b = {name: unnamed(b.frame[name]).gather(pairs["B"]) for name in common}
    for name in common:
        rows = rows_a[name].ne_missing(rows_b[name]).to_numpy()
        if monte_carlo and rows.any():
            column = kind.column(name)
            matched = Matched(rows_a[name], rows_b[name], (a, b), (rows_a, rows_b))
            rows = _apart(column.rule if column else equal, matched)
        if rows.any():
            row = int(rows.argmax())
            first = label(pairs.row(row, named=True))
            differences.append(
                f"{name} in {int(rows.sum()):,} of {count(len(rows), 'row')} "
                f"(first: {first}: {_both(rows_a[name][row], rows_b[name][row])})"
            )
    return differences


def _apart(rule: Rule, values: Matched) -> np.ndarray:
    """Apply a rule to a column. Lists of text count as one text; others go value by value."""
    if values.a.dtype == pl.List(pl.String):
        return rule(values.mapped(lambda lists: lists.list.join(", ")))
    if values.a.dtype != pl.List:
        return rule(values)
    lengths = values.mapped(lambda lists: lists.list.len())
    apart = equal(lengths).copy()
    sizes = np.where(apart, 0, lengths.a.fill_null(0).to_numpy())
    a, b = (lists.filter(sizes > 0).explode() for lists in (values.a, values.b))
    if len(a):
        rows = np.repeat(np.arange(len(sizes)), sizes)
        apart[rows[_apart(rule, replace(values, a=a, b=b))]] = True
    return apart


def _numbered(frame: pl.DataFrame, keys: list[str], side: str) -> pl.DataFrame:
    """Return the keys, the row's number, and a count that tells rows with equal keys apart."""
    rows = pl.DataFrame(
        [pl.int_range(frame.height, eager=True).alias(side), *map(frame.get_column, keys)]
    )
    nth = pl.int_range(pl.len())
    return rows.with_columns(nth=nth.over(keys) if keys else nth)


def _both(a: object, b: object) -> str:
    a, b = (value.to_list() if isinstance(value, pl.Series) else value for value in (a, b))
    return f"{a!s:.200} in A, {b!s:.200} in B"
