"""Platforms that need no reader of their own: `declared.toml` says what their columns hold."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

import polars as pl

from respcli.ingest import choices
from respcli.ingest.clean import layout, roles, totals
from respcli.ingest.clean.roles import ITEM
from respcli.ingest.clean.rows import Rows, as_text, existing, visible
from respcli.ingest.clean.working import ABSENT, ATTEMPT, FILE, POSSIBLE, PRESUMED_MAX, ROW, VARIANT
from respcli.ingest.options import Format, Options
from respcli.ingest.platforms.export import name_left_out
from respcli.wording import count


@dataclass(frozen=True)
class Platform:
    """One declaration; the file explains the fields."""

    format: Format
    signature: Sequence[str]
    col: Mapping[str, str | list[str]]
    na: Sequence[str] = ()
    carry: Sequence[str] = ()
    skip: str = "^$"
    set: Mapping[str, str] = field(default_factory=dict)
    where: str = "TRUE"
    absent: str = "FALSE"
    rows: str = ""


_TEXT = files(__package__).joinpath("declared.toml").read_text("utf-8")
DECLARED = [Platform(**each) for each in tomllib.loads(_TEXT)["platform"]]


def recognise(table: pl.DataFrame) -> Platform | None:
    """Return the platform whose signature a table's header has."""
    names = visible(table)
    return next((p for p in DECLARED if all(roles.find_all(n, names) for n in p.signature)), None)


def read(
    platform: Platform, table: pl.DataFrame, source: str, numbered: int, options: Options
) -> Rows:
    """Return the rows of a declared export. ``--col`` overrides the declaration, role by role."""
    if (wanted := _worked_out(table, platform.where)) is not None and not wanted.all():
        choices.note(f"Left out {count(int((~wanted).sum()), 'row')} of previews or staff.")
        table = table.filter(wanted)
    for name, formula in platform.set.items():
        if (values := _worked_out(table, formula)) is not None:
            table = table.with_columns(values.alias(roles.find(name, table.columns) or name))
    table = table.rename(_repeats_numbered(visible(table), platform))
    names = [name for name in visible(table) if not re.search(platform.skip, name)]
    col, used, items = dict(options.col), {}, None
    for role, declared in {**platform.col, **options.col}.items():
        listed = [declared] if isinstance(declared, str) else declared
        found = {name: cells for name in listed if (cells := _cells(table, names, name))}
        if role == "person":
            found = {n: c for n, c in found.items() if not c[""].has_nulls()} or found
        if not found:
            col |= {} if declared else {role: ""}
            continue
        col[role], first = next(iter(found.items()))
        if "" not in first:
            items = items or set(first)
        for item, column in first.items():
            if not item or item in (items or ()):
                used[column.name] = pl.coalesce(c[item] for c in found.values() if item in c)
    carried = [n for each in (*platform.carry, *options.keep) for n in roles.find_all(each, names)]
    rest = [name for name in names if name not in used and name not in carried]
    name_left_out(name for name in rest if not re.search(r"\d|\]$|-\w+$", name))
    stated = totals.stated(table.select(FILE, *rest)) if items else []
    if (absent := _worked_out(table, platform.absent)) is not None:
        stated.append(pl.select(pl.when(absent).then(False)).to_series().alias(ABSENT))
    table = table.select(FILE, ROW, *(n for n in carried if n not in used), *stated, **used)
    rows = layout.to_rows(table, source, col, numbered, options.ids == "exact")
    frame = _as_responses(rows.frame, platform, bool(items))
    if {POSSIBLE, "score"} <= {*frame.columns} and "max_score" not in frame.columns:
        frame = frame.with_columns(totals.proven_maxima(frame).alias(PRESUMED_MAX))
    return Rows(frame, rows.labels, sittings=bool(items) or ATTEMPT in frame.columns)


def _repeats_numbered(names: Sequence[str], platform: Platform) -> dict[str, str]:
    """Return new names for the columns of a question that has the title of an earlier one."""
    patterns = [each for each in platform.col.values() if isinstance(each, str) and ITEM in each]
    renamed = {}
    for again in filter(None, (re.fullmatch(r"(.+) \((\d+)\)", name) for name in names)):
        for pattern in sorted(patterns, key=len):
            if again[1] in names and (match := roles.shape(pattern).fullmatch(again[1])):
                end = match.end("item")
                renamed[again[0]] = f"{again[1][:end]} #{again[2]}{again[1][end:]}"
    return renamed


def _worked_out(table: pl.DataFrame, formula: str) -> pl.Series | None:
    """Return the values of a formula in SQL, or None if the table lacks one of its columns."""
    expression = pl.sql_expr(formula)
    names = {name: name for name in expression.meta.root_names()}
    if not names or len(found := roles.pick(names, table.columns)) < len(names):
        return None
    columns = {name: as_text(table[theirs]) for name, theirs in found.items()}
    return pl.DataFrame(columns).select(expression).to_series()


def _cells(table: pl.DataFrame, names: Sequence[str], name: str) -> dict[str, pl.Series]:
    """Return the columns that fit a pattern, by item; a single column stands under no item."""
    if ITEM not in name:
        return {"": table[found]} if name and (found := roles.find(name, names)) else {}
    return {m["item"]: table[m[0]] for m in map(roles.shape(name).fullmatch, names) if m}


def _as_responses(frame: pl.DataFrame, platform: Platform, wide: bool) -> pl.DataFrame:
    texts = existing(frame, "answer", "score")
    frame = frame.with_columns(as_text(frame[name]).replace(platform.na, None) for name in texts)
    if wide and "answer" not in texts:  # The student handed it in, so a blank only awaits marking.
        awaiting = pl.col("score").is_null()
        frame = frame.with_columns(status=pl.when(awaiting).then(pl.lit("answered")))
    if "label" in frame.columns:  # Items are numbered as they were shown.
        frame = frame.with_columns(pl.col("label").alias(VARIANT))
    if platform.rows == "options":
        given = pl.col("answer").drop_nulls().str.join("; ").replace("", None)
        response = [name for name in frame.columns if name not in ("answer", ROW)]
        frame = frame.group_by(response, maintain_order=True).agg(given, pl.min(ROW))
    if wide and "score" in frame.columns:
        # Forms ask for names and the like in questions that carry no points.
        parts = pl.col("score").str.contains(r"^[-0.,]* ?/ ?0$")
        void = frame.select(parts.any().over("item") & parts.all().over("item")).to_series()
        if void.any():
            unmarked = choices.some(frame["item"].filter(void).unique().sort())
            choices.note(f"Left out questions that carry no points: {unmarked}.")
            frame = frame.filter(~void)
    return frame
