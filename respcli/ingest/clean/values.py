"""Giving each role its type, and deriving score, status and order where the source implies them."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean import numbers, roles
from respcli.ingest.clean.numbers import spelled_scores
from respcli.ingest.clean.rows import Rows, as_text, existing, resolve, visible
from respcli.ingest.clean.stamps import sitting_dates, to_stamps
from respcli.ingest.clean.working import ATTEMPT, FILE, IS_SHARE
from respcli.ingest.options import Options
from respcli.tables.answers import canonical
from respcli.tables.ids import encode
from respcli.tables.responses import present
from respcli.wording import count, listing

log = logging.getLogger(__name__)

STATUSES = ("answered", "omitted", "not reached")
#: Roles that are text as written.
LABELS = (
    *("person", "item", "assessment", "answer", "key"),
    *("status", "cognitive_level", "label", "pool"),
)


def mark_missing(rows: Rows, options: Options) -> pl.DataFrame:
    """Return the frame with each ``--na`` code as null; the code 9 also matches 9.0."""
    frame = rows.frame
    for given, codes in options.na.items():
        if (name := resolve(rows, given)) is None:
            raise InputError(
                f'--na: there is no role or column "{given}" (there are '
                f"{listing(visible(frame), 20)})."
            )
        if (coded := _is_code(frame[name], codes)).any():
            choices.tell(f"{count(int(coded.sum()), 'value')} of {name} set to missing by --na.")
            frame = frame.with_columns(pl.when(~coded).then(frame[name]).alias(name))
    return frame


def parse_roles(rows: Rows, options: Options) -> pl.DataFrame:
    """Return the frame with numbers, seconds and stamps in place of their spellings."""
    rows, parsed = replace(rows, frame=_with_maxima_of_cells(rows.frame)), []
    decimal, maxima = options.decimal, options.max_score or "max_score" in rows.frame.columns
    for name in existing(rows.frame, *roles.USUAL_NAMES, ATTEMPT):
        with rows.reading(name) as column:
            if name == "score" and maxima and (shares := numbers.are_shares(column)).any():
                parsed.append(shares.alias(IS_SHARE))
            if name in ("score", "first_score"):
                column = numbers.to_numbers(column, decimal, "score", "a score", spelled_scores)
            elif name == "time":
                column = numbers.to_seconds(column, decimal, options.time_unit)
            elif name == "sitting_date":
                column = sitting_dates(column, options)
            elif name in ("timestamp", "start"):
                column = to_stamps(column, options, name)
            elif name in ("max_score", "points_available", "extra_points"):
                column = numbers.to_numbers(column, decimal, name)
            elif name in ("position", "order", "n_options", "visits"):
                column = numbers.whole_numbers(column, decimal)
            elif name == "scored":
                column = numbers.to_booleans(column, name)
            elif name == ATTEMPT:
                column = _attempt_numbers(column, options)
            parsed.append(column.alias(name))
    return rows.frame.with_columns(parsed)


def _with_maxima_of_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """Split scores such as "1.00 / 2". Among plain numbers, 1/2 could be half a point instead."""
    if "score" not in frame.columns or frame["score"].dtype != pl.String:
        return frame
    points, most = numbers.out_of(frame["score"])
    if not most.count():
        return frame
    cells = frame.select("item", most=most, fits=most.is_not_null() | numbers.is_missing(points))
    written, usual = cells.select(pl.all("fits").over("item"), pl.max("most").over("item"))
    stated = (pl.col(name).cast(pl.String) for name in existing(frame, "max_score"))
    return frame.with_columns(
        score=pl.when(written).then(points).otherwise("score"),
        max_score=pl.coalesce(most, *stated, usual),
    )


def with_answers(frame: pl.DataFrame, as_written: bool) -> pl.DataFrame:
    """Return the frame with answers and keys as values: sets in order, and R's NA as missing.

    NA is a student's answer if the file is ``as_written``, or shows that it is no code: it earned
    credit, occurs only where it is the key, or has a score in a column where other cells are blank.
    """
    texts = existing(frame, "answer", "key")
    if "answer" not in texts:
        return frame
    if not as_written and frame.select(pl.any_horizontal(pl.col(texts) == "NA").any()).item():
        score = pl.coalesce(*existing(frame, "score"), pl.lit(None, pl.Float64))
        keyed = pl.col("key").eq_missing("NA").all() if "key" in texts else False
        seen = score.is_not_null() & (pl.coalesce(*existing(frame, "time"), 1) > 0)
        marked = seen.all() & frame["answer"].has_nulls()
        given = frame.filter(pl.col("answer") == "NA")
        if not given.height or not given.select((score > 0).any() | keyed | marked).item():
            frame = frame.with_columns(pl.col(texts).replace("NA", None))
    item = existing(frame, "assessment", "item")
    parts = [frame.select(*item, "answer", *existing(frame, "score"))]
    parts += [frame.select(*item, answer="key") for _ in existing(frame, "key")]
    values = canonical(pl.concat(parts, how="diagonal"))
    keys = {"key": values[frame.height :]} if "key" in texts else {}
    return frame.with_columns(answer=values[: frame.height], **keys)


def with_status(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the frame with a status where the source states one, or records answers."""
    if "status" in frame.columns:
        stated = frame["status"].str.to_lowercase().str.replace("[_-]", " ")
        if stated.is_in(STATUSES).all():
            return frame.with_columns(stated)
        log.info('Column "status" holds other values than %s; kept apart.', listing(STATUSES))
        frame = frame.with_columns(status_original="status").drop("status")
    if "answer" not in frame.columns:
        return frame
    answered = pl.col("answer").is_not_null()
    unseen = ~(pl.coalesce(*existing(frame, "time"), 0) > 0) & ("time" in frame.columns)
    return frame.with_columns(
        status=pl.when(answered | (pl.coalesce(*existing(frame, "score"), 0) > 0))
        .then(pl.lit("answered"))
        # An item for which nobody has an answer, such as an essay, shows nothing.
        .when(answered.any().over(existing(frame, FILE, "item")))
        .then(pl.when(unseen).then(pl.lit("not reached")).otherwise(pl.lit("omitted")))
    )


def with_order(frame: pl.DataFrame, from_stamps: bool) -> pl.DataFrame:
    """Return the frame with ``order`` from 1 in each sitting; ties keep equal values."""
    clues = present(frame, "order", *(["timestamp"] if from_stamps else []))
    if not clues:
        return frame
    taker = existing(frame, "person", "assessment")
    frame = frame.with_columns(order=pl.col(clues[0]).rank("min").over(taker).cast(pl.Int32))
    blind = frame.select(((pl.max("order") == 1) & (pl.count("order") > 1)).over(taker)).to_series()
    if blind.any():
        log.warning(
            "%s: all items share one stamp or rank, so no order. Export when each was answered.",
            count(frame["person"].filter(blind).n_unique(), "person"),
        )
    return frame.with_columns(order=pl.when(~blind).then("order"))


def as_labels(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the frame with ids and other labels as text; R's NA is none, but is an id."""
    for name in existing(frame, *LABELS):
        if name == "cognitive_level" and frame[name].dtype == pl.Enum:
            continue
        text, as_written = as_text(frame[name]), name in ("person", "item", "answer", "key")
        frame = frame.with_columns(text if as_written else text.replace("NA", None))
    return frame


def _is_code(column: pl.Series, codes: Sequence[str]) -> pl.Series:
    text = as_text(column)
    coded = text.is_in(codes)
    values = pl.Series(codes, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    if len(values) and column.name not in ("person", "item"):
        whole = text.str.replace(r",0{1,2}$", "")
        coded |= whole.cast(pl.Float64, strict=False).is_in(values.implode())
    return coded.fill_null(False)


def _attempt_numbers(column: pl.Series, options: Options) -> pl.Series:
    """Return something that sorts as the attempts happened: 2 before 10, and dates by date."""
    if column.dtype != pl.String:
        return column
    if column.str.contains(r"\d[-/.]\d+[-/.]\d|\d:\d\d").any():
        return to_stamps(column, options, "attempt")
    # PHP's microtime, which TAO keeps, puts the fraction before the seconds.
    column = column.str.replace(r"^0(\.\d+) (\d+)$", "${2}${1}")
    if (counted := numbers.plain_numbers(column, None)) is not None:
        return counted
    return pl.Series(encode(column.fill_null(""))[0])
