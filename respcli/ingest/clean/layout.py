"""From a user's long or wide table to rows with their roles."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices, limits
from respcli.ingest.clean import keys, roles, summaries, totals
from respcli.ingest.clean.roles import ITEM, ROW_LABELS
from respcli.ingest.clean.rows import Rows, alike, blank, visible
from respcli.ingest.clean.working import ABSENT, ATTEMPT, POSSIBLE, PRESUMED_MAX
from respcli.wording import count, listing

log = logging.getLogger(__name__)

_OF_A_SITTING = ("person", "assessment", "attempt", "sitting_date")


def to_rows(
    table: pl.DataFrame, source: str, col: Mapping[str, str], numbered: int, exact: bool
) -> Rows:
    """Return a table's rows; a wide one without ids numbers its persons after ``numbered``.

    If ids are ``exact``, none is taken for a summary's label.
    """
    columns = visible(table)
    patterns = {role: name for role, name in col.items() if ITEM in name}
    found = roles.assign(columns, {role: "" if role in patterns else n for role, n in col.items()})
    if not patterns and "item" not in found and "item" not in col:
        patterns = _usual_patterns(columns)
    dated = found.get("timestamp") if "timestamp" not in col else None
    if patterns:
        found = {r: name for r, name in found.items() if r in _OF_A_SITTING or r in col}
        if "person" not in col and "person" not in found and ROW_LABELS in columns:
            found["person"] = ROW_LABELS
    for role in ("person", "item"):
        if role not in found and (col.get(role) or not patterns):
            raise roles.no_column(source, role, col.get(role), columns)
    if not patterns and "person" not in col:
        found["person"] = _person_behind_row_ids(table, found)
    for role, name in found.items():
        if f"{name} (2)" in columns and not table[name].equals(table[f"{name} (2)"]):
            raise InputError(f'{source} has two columns "{name}" for the {role}. Rename one.')
    key_rows = table.clear()
    if "answer" in patterns and "key" not in patterns | dict(col):
        patterns |= keys.column_pattern(columns, patterns["answer"])
        is_key = keys.are_rows(table, found.get("person"), patterns["answer"])
        if not exact and is_key.any():
            key_rows, table = table.filter(is_key), table.filter(~is_key)
    if not exact:
        table = summaries.without_summary_rows(table, found)
    if not patterns:
        return Rows(with_roles(table, found, "original"), found)
    cells = _item_columns(table.drop(found.values()), patterns, source, exact)
    sittings = table.drop(name for names in cells.values() for name in names.values())
    sittings = sittings.with_columns(totals.stated(sittings.drop(found.values())))
    sittings = with_roles(sittings, found, "original")
    if dated and "sitting_date" not in found | dict(col):
        sittings = sittings.with_columns(sitting_date=table[dated])
    if "person" not in found:
        log.info("%s has no column of ids, so its rows are numbered; see --col person=.", source)
        sittings = sittings.with_columns(person=pl.int_range(1, pl.len() + 1) + numbered)
    values = {item: _cells(table, names, patterns) for item, names in cells.items()}
    if key_rows.height:
        answers = {item: names["answer"] for item, names in cells.items() if "answer" in names}
        for item, key in keys.from_rows(table, key_rows, answers, source).items():
            values[item]["key"], patterns["key"] = key, patterns["answer"]
    frame = _lengthen(sittings, values)
    if col.get("position") == "":
        frame = frame.drop("position")
    unstated = {POSSIBLE, "score"} <= {*frame.columns} and "max_score" not in frame.columns
    if unstated and ((maxima := totals.proven_maxima(frame)) != 1).any():
        frame = frame.with_columns(maxima.alias(PRESUMED_MAX))
    return Rows(frame, found | patterns, sittings=True, wide=True)


def _cells(
    table: pl.DataFrame, names: Mapping[str, str], patterns: Mapping[str, str]
) -> dict[str, pl.Series]:
    """Return an item's values by role, with the maximum and the label in its columns' names."""
    values = {role: table[name] for role, name in names.items()}
    for role, name in names.items():
        parts = roles.shape(patterns[role], role == "score").fullmatch(name)
        for part, text in parts.groupdict().items():  # type: ignore[union-attr]
            if text and part != "item":
                values.setdefault(part, pl.repeat(text, table.height, eager=True))
    return values


def with_roles(table: pl.DataFrame, found: Mapping[str, str], suffix: str) -> pl.DataFrame:
    """Rename columns to their roles; one that only bears a role's name gets the suffix."""
    # The attempt is a covariate too, so it keeps its own name.
    renamed = {name for role, name in found.items() if role != "attempt"}
    columns = {ATTEMPT if role == "attempt" else role: table[n] for role, n in found.items()}
    taken = {*roles.USUAL_NAMES, *table.columns} - {"attempt"}
    for column in table:
        name = column.name
        if name in roles.USUAL_NAMES and name not in (*renamed, "attempt"):
            while name in taken:
                name = f"{name}_{suffix}"
            log.info('Column "%s" is not used for that role; kept as "%s".', column.name, name)
        if column.name not in renamed:
            columns[name] = column
    return pl.DataFrame(columns)


def _person_behind_row_ids(table: pl.DataFrame, found: Mapping[str, str]) -> str:
    """Return the column of persons in a long table, where "id" may only number the rows."""
    ids = found["person"]
    other = roles.assign([n for n in visible(table) if n != ids], {}, ["person"]).get("person")
    if roles.plain(ids) != "id" or other is None or other in found.values():
        return ids
    keys = [other, *(found[role] for role in ("item", "assessment", "attempt") if role in found)]
    if table[other].n_unique() < table.height == table[ids].n_unique() == table.n_unique(keys):
        choices.note(f'Column "{ids}" numbers the rows, so "{other}" is the person.', "See --col.")
        return other
    return ids


def _usual_patterns(columns: Sequence[str]) -> dict[str, str]:
    """Recognise a wide file by names such as ``score_1`` and ``RT1``, or ``Q1_time``."""
    seen: Counter[tuple[str, str]] = Counter()
    for name in columns:
        before = re.fullmatch(r"([^\W\d_]+)([ ._-]|(?=\d)).*\d.*", name[:200])
        after = re.fullmatch(r".*\d.*([ ._-])([^\W\d_]+)", name[:200])
        for role in ("score", "time", "answer", "order", "position", "key"):
            if before and roles.is_usual(before[1], role):
                seen[role, before[1] + before[2] + ITEM] += 1
            elif after and roles.is_usual(after[2], role):
                seen[role, ITEM + after[1] + after[2]] += 1
    patterns = {role: pattern for (role, pattern), n in reversed(seen.most_common()) if n > 1}
    if "score" not in patterns and "answer" not in patterns:
        return {}
    log.info("Read as wide: %s.", ", ".join(f"{r} from {p}" for r, p in sorted(patterns.items())))
    return patterns


def _item_columns(
    table: pl.DataFrame, patterns: Mapping[str, str], source: str, exact: bool
) -> dict[str, dict[str, str]]:
    """Return each item's column for each role, with items in the file's order."""
    columns = visible(table)
    if misused := set(patterns) & {"person", "item", "attempt"}:
        raise InputError(f"--col {misused.pop()} names one column, so it cannot hold {ITEM}.")
    # "Q1_time" fits both {item} and {item}_time, and belongs to the longer.
    longest_first = sorted(patterns, key=lambda role: (-len(patterns[role]), role))
    shapes = {role: roles.shape(patterns[role], role == "score") for role in longest_first}
    cells: dict[str, dict[str, str]] = {}
    for name in columns:
        for role, shape in shapes.items():
            if match := shape.fullmatch(name):
                if match["item"].endswith(" (2)") and name.removesuffix(" (2)") in columns:
                    raise InputError(f'{source} has two columns "{name[:-4]}". Rename one.')
                names = cells.setdefault(match["item"].removeprefix(roles.ESCAPE), {})
                if names.setdefault(role, name) != name:
                    raise InputError(
                        f'{source}: "{names[role]}" and "{name}" are one item. Rename one.'
                    )
                break
    for role, pattern in patterns.items():
        if not any(role in names for names in cells.values()):
            raise roles.no_column(source, role, pattern, columns)
    for item in [] if exact else summaries.summary_columns(table, cells):
        del cells[item]
    partial = [item for item, names in cells.items() if len(names) < len(patterns)]
    complete = cells.keys() - partial
    if complete and all(re.search(r"\d", item) for item in complete):
        # "Year" fits Y{item} and "time_total" fits time_{item}, but they are covariates.
        stray = {item for item in partial if not re.search(r"\d", item)}
        cells = {item: names for item, names in cells.items() if item not in stray}
    if partial := [item for item in partial if item in cells]:
        log.warning(
            "%s: %s lack a column for some of %s (%s).",
            *(source, count(len(partial), "item"), listing(patterns), listing(partial)),
        )
    return cells


def _lengthen(sittings: pl.DataFrame, cells: Mapping[str, Mapping[str, pl.Series]]) -> pl.DataFrame:
    """Return one row for each filled cell, item by item, so that a sparse file stays small.

    A sitting with no filled cell gets one row, as an absentee.
    """
    nulls = blank(sittings.height)
    values = {role: list[pl.Series]() for columns in cells.values() for role in columns}
    rows, code = [], "NA" if "score" in values or "time" in values else ""
    for columns in cells.values():
        filled = nulls.is_not_null()
        for column in columns.values():
            filled |= (column != code) if column.dtype == pl.String else column.is_not_null()
        rows.append(filled.arg_true())
        for role, parts in values.items():
            parts.append(columns.get(role, nulls).gather(rows[-1]))
    limits.check_shape(sum(map(len, rows)), sittings.width, "the table in long form")
    answering = pl.concat(rows)
    index = pl.concat(pl.Series([at]).new_from_index(0, len(each)) for at, each in enumerate(rows))
    items = pl.Series(list(cells), dtype=pl.String)
    frame = sittings[answering].with_columns(item=items[index])
    if "position" not in sittings.columns:
        frame = frame.with_columns(position=index + 1)
    frame = frame.with_columns(pl.concat(alike(parts)).alias(r) for r, parts in values.items())
    empty = sittings.filter(~pl.int_range(pl.len()).is_in(answering.unique().implode()))
    empty = empty.with_columns(pl.lit(False).alias(ABSENT), item=pl.lit(items[0]))
    return pl.concat([frame, empty], how="diagonal_relaxed") if empty.height else frame
