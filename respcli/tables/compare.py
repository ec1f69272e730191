"""Do two results agree, and if not, what changed in how they were made?"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from respcli.errors import InputError
from respcli.tables import tolerance
from respcli.tables.digest import digest
from respcli.tables.files import read_bytes
from respcli.tables.ids import unnamed
from respcli.tables.provenance import facts
from respcli.tables.table import Table, from_parquet
from respcli.wording import count, listing

#: The columns that name a row, for each kind of table; those present are used.
_KEYS: dict[str | None, tuple[str, ...]] = {
    "time_fit": ("term",),
    "score_fit": ("term",),
    "draws": ("imputation", "chain", "draw", "term"),
    "effects": ("group", "level", "term"),
    "groups": ("by", "group"),
    "pairs": ("person", "partner"),
    "power": ("method", "leaked", "known", "time_factor", "seconds"),
}
_USUAL_KEYS = ("imputation", "person", "assessment", "item")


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


def verify(a: Path, b: Path, *, monte_carlo: bool = False) -> Comparison:
    """Compare two Parquet tables, or two folders of results file by file."""
    if a.is_dir() != b.is_dir():
        folder, other = (a, b) if a.is_dir() else (b, a)
        raise InputError(
            f"{folder} is a folder and {other} is not. Give two tables or two folders."
        )
    if not a.is_dir():
        return compare(_load(a), _load(b), monte_carlo=monte_carlo)
    in_a, in_b = _files(a), _files(b)
    if not any(name.suffix == ".parquet" for name in in_a | in_b):
        raise InputError(f"neither {a} nor {b} holds a Parquet table. Give folders of results.")
    differences, changes = [], []
    for name in sorted(in_a | in_b):
        if name not in in_a or name not in in_b:
            differences.append(f"{name}: only in {'A' if name in in_a else 'B'}")
        elif name.suffix == ".parquet":
            found = compare(_load(a / name), _load(b / name), monte_carlo=monte_carlo)
            differences += [f"{name}: {difference}" for difference in found.differences]
            changes += found.changes
        elif not monte_carlo and read_bytes(a / name) != read_bytes(b / name):
            differences.append(f"{name}: its contents")
    return Comparison(differences, list(dict.fromkeys(changes)))


def compare(a: Table, b: Table, *, monte_carlo: bool = False) -> Comparison:
    """Compare two tables exactly, or within Monte Carlo error, whatever their order of rows."""
    changes = _changes(a, b)
    if a.kind and b.kind and a.kind != b.kind:
        return Comparison([f"A is of kind {a.kind} and B of kind {b.kind}"], changes)
    differences = _column_differences(a.frame, b.frame)
    if a.kind and b.kind:
        differences += _info_differences(a, b, monte_carlo)
    if digest(a.frame) != digest(b.frame):
        if monte_carlo:
            a, b = tolerance.comparable(a), tolerance.comparable(b)
        differences += _row_differences(a, b, monte_carlo)
    return Comparison(differences, changes)


def _load(path: Path) -> Table:
    return from_parquet(read_bytes(path), str(path))


def _files(folder: Path) -> set[Path]:
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {name for name in names if not any(part.startswith(".") for part in name.parts)}


def _changes(a: Table, b: Table) -> list[str]:
    chains = [" | ".join(str(step["command"]) for step in each.steps) for each in (a, b)]
    if chains[0] != chains[1]:
        return [f"the commands: {chains[0] or 'unknown'} in A, {chains[1] or 'unknown'} in B"]
    made_a, made_b = (
        {(step, setting): value for step, setting, value in facts(each.steps)} for each in (a, b)
    )
    changes = []
    for step, setting in made_a | made_b:
        values = [made.get((step, setting), "not given") for made in (made_a, made_b)]
        if values[0] != values[1]:
            place = "" if setting.startswith("version") else f" of step {step}"
            changes.append(f"{setting}{place}: {_both(*values)}")
    return list(dict.fromkeys(changes))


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


def _info_differences(a: Table, b: Table, monte_carlo: bool) -> list[str]:
    if monte_carlo:
        names = tolerance.info_beyond_error(a.info, b.info)
    else:
        names = [name for name in a.info | b.info if a.info.get(name) != b.info.get(name)]
    return [f"the stored summary's {listing(names, 10)}"] if names else []


def _row_differences(a: Table, b: Table, monte_carlo: bool) -> list[str]:
    kind = a.kind or b.kind
    types = b.frame.schema
    common = [name for name, dtype in a.frame.schema.items() if types.get(name) == dtype]
    keys = [name for name in _KEYS.get(kind, _USUAL_KEYS) if name in common]
    pairs = _numbered(a.frame, keys, "A").join(
        _numbered(b.frame, keys, "B"), [*keys, "nth"], "full", nulls_equal=True, coalesce=True
    )
    pairs = pairs.sort("A", "B", nulls_last=True)

    def label(row: dict[str, Any]) -> str:
        return ", ".join(f"{key} {row[key]}" for key in keys) or f"row {row['nth'] + 1}"

    differences = []
    for side, other, table in (("A", "B", a), ("B", "A", b)):
        lone = pairs.filter(pl.col(other).is_null())
        if monte_carlo:
            lone = lone.filter(tolerance.must_recur(table)[lone[side].to_numpy()])
        if lone.height:
            first = label(lone.row(0, named=True))
            differences.append(f"{count(lone.height, 'row')} only in {side} (first: {first})")

    pairs = pairs.drop_nulls(["A", "B"])
    rows_a = {name: unnamed(a.frame[name]).gather(pairs["A"]) for name in common}
    rows_b = {name: unnamed(b.frame[name]).gather(pairs["B"]) for name in common}
    if monte_carlo:
        apart = tolerance.beyond_error(a, b, rows_a, rows_b)
    else:
        apart = {name: rows_a[name].ne_missing(rows_b[name]).to_numpy() for name in common}
    for name, rows in apart.items():
        if rows.any():
            row = int(rows.argmax())
            first = label(pairs.row(row, named=True))
            differences.append(
                f"{name} in {int(rows.sum()):,} of {count(len(rows), 'row')} "
                f"(first: {first}: {_both(rows_a[name][row], rows_b[name][row])})"
            )
    return differences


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
