"""From the files that people have to a responses table."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from respcli.errors import InputError, require_choice
from respcli.ingest import choices
from respcli.ingest.clean import (
    absentees,
    covariates,
    events,
    numbers,
    plausibility,
    pseudonyms,
    questions,
    roles,
    scores,
    spelling,
    totals,
    values,
)
from respcli.ingest.clean.attempts import one_attempt
from respcli.ingest.clean.covariates import SideTable
from respcli.ingest.clean.rows import Rows, existing, visible
from respcli.ingest.clean.where import Where
from respcli.ingest.clean.working import ABSENT, ATTEMPT, INGESTED
from respcli.ingest.options import (
    DEFAULT_ENCODING,
    DEFAULT_MIN_VISIT,
    AttemptRule,
    DecimalMark,
    Format,
    IdRule,
    Options,
    PageRule,
    TimeUnit,
)
from respcli.ingest.platforms.export import FILE_NAME
from respcli.ingest.sources import GENERAL, Source, open_table, read_rows
from respcli.tables.responses import ROLES, conform, null_impossible_times, present
from respcli.wording import count, listing

log = logging.getLogger(__name__)


def ingest(
    files: Source | Sequence[Source],
    *,
    col: Mapping[str, str] | None = None,
    format: Format | None = None,
    names: Sequence[str] = (),
    time_unit: TimeUnit | None = None,
    na: Mapping[str, Sequence[str | float] | str | float] | None = None,
    persons: Source | None = None,
    items: Source | None = None,
    times: Source | None = None,
    allow_unmatched: bool = False,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    where: str | None = None,
    ids: IdRule | None = None,
    attempt: AttemptRule | None = None,
    pages: PageRule | None = None,
    min_visit: float | None = None,
    max_score: float | None = None,
    clip_scores: bool = False,
    decimal: DecimalMark | None = None,
    date_format: str | None = None,
    encoding: str = DEFAULT_ENCODING,
    pseudonymize_key: bytes | Path | None = None,
    on_read: Callable[[str, pl.DataFrame], None] = lambda role, frame: None,
    on_absent: Callable[[list[tuple[str, str | None, bool]]], None] = lambda absent: None,
) -> pl.DataFrame:
    """Return the responses in tables, event logs or a platform's exports.

    Sources are paths or Polars frames. The options are those of `respcli ingest`, except
    that ``col`` and ``na`` are mappings, ``min_visit`` is in seconds and ``pseudonymize_key``
    is the key's bytes or a `Path` to it. ``on_read`` is shown each input as it was read, for
    provenance. ``on_absent`` is shown those who submitted nothing: each person, the assessment,
    and whether they began.
    """
    require_choice("--format", format, Format)
    require_choice("--time-unit", time_unit, TimeUnit)
    require_choice("--ids", ids, IdRule)
    require_choice("--attempt", attempt, AttemptRule)
    require_choice("--pages", pages, PageRule)
    require_choice("--decimal", decimal, DecimalMark)
    if max_score is not None and not 0 < max_score < float("inf"):
        raise InputError(f"--max-score {max_score:g} must be above 0.")
    key = None if pseudonymize_key is None else pseudonyms.checked_key(pseudonymize_key)
    condition = None if where is None else Where(where)
    options = Options(
        col=col or {},
        names=names,
        na={name: _codes(codes) for name, codes in (na or {}).items()},
        time_unit=time_unit,
        attempt=attempt,
        ids=ids,
        keep=keep,
        pages=pages,
        min_visit=min_visit,
        max_score=max_score,
        clip_scores=clip_scores,
        decimal=decimal,
        date_format=date_format,
        encoding=encoding,
    )
    roles.check_roles(options.col)
    sources = [files] if isinstance(files, str) or not isinstance(files, Sequence) else files
    rows, format = read_rows(sources, format, times, options)
    settled = INGESTED in rows.frame.columns and not rows.frame[INGESTED].has_nulls()
    if format not in GENERAL:
        # A platform gives seconds, and most allow penalties and bonuses.
        clip_scores = clip_scores or format not in ("qti", "xapi", "tao")
        options = replace(options, time_unit="s", clip_scores=clip_scores)
        attempt = attempt or "first"
    elif settled:
        codes = {"time": [plausibility.NO_CODE]} if "time" in rows.frame.columns else {}
        options = replace(
            options, time_unit=time_unit or "s", ids=ids or "exact", na={**codes, **options.na}
        )
    if min_visit is None and format in (*GENERAL, "moodle"):
        options = replace(options, min_visit=DEFAULT_MIN_VISIT)
    on_read("input", rows.frame.select(visible(rows.frame)))
    rows = replace(rows, frame=values.as_labels(rows.frame))
    if not settled and options.col.get("pool") != "":
        rows = questions.split(rows)
    rows = replace(rows, frame=spelling.in_lower_case(rows.frame, ids))

    sides = []
    for role, source in (("person", persons), ("item", items)):
        if source is not None:
            name, table = open_table(source, replace(options, names=()))
            on_read(f"{role}s", table.select(visible(table)))
            sides.append(SideTable(role, table, name, rows, options))
            rows = sides[-1].join(rows)
    _check_names(rows, options, drop, keep)

    if rows.finish:
        rows = replace(rows, frame=rows.finish(rows, options))
    elif pages:
        raise InputError("--pages goes with Moodle's logs. Give them too, or leave it out.")

    rows, absent = _interpret(rows, options, condition, settled or format not in GENERAL)
    for side in sides:
        side.check_covers(rows.frame, allow_unmatched)
    attempts = rows.labels.get("attempt") or "attempt"
    if key is not None and ATTEMPT in rows.frame.columns and attempts in rows.frame.columns:
        rows = replace(rows, frame=pseudonyms.counted_attempts(rows.frame, attempts))
    frame = one_attempt(rows.frame, attempt, rows.sittings)
    frame = values.with_order(frame, format == "table")
    if "time" in frame.columns:
        frame = null_impossible_times(frame, choices.note)
    carried = set(_others(frame)) - _named(drop, frame)
    if key is not None:
        from_files = rows.labels.get("assessment", FILE_NAME) == FILE_NAME
        frame, absent = pseudonyms.without_ids([frame, absent], key, from_files)
        kept = _named([*keep, attempts] if ATTEMPT in frame.columns else keep, frame)
        if private := sorted(carried - kept):
            log.warning(
                "Left out columns that could identify persons: %s. Carry one with --keep NAME.",
                listing(private, 100),
            )
        carried &= kept
    assessment = pl.coalesce(*existing(absent, "assessment"), pl.lit(None, pl.String))
    on_absent(absent.select("person", assessment, ABSENT).sort(pl.all()).rows())
    frame = frame.drop(n for n in existing(frame, "sitting_date", "label") if not frame[n].count())
    frame = frame.select(*existing(frame, *ROLES, "key"), *sorted(carried))
    responses = conform(frame, allow_empty=True)
    _give_account(responses, advise=format in GENERAL)
    responses.columns = [name.removeprefix(roles.ESCAPE) for name in responses.columns]
    return responses


def _check_names(rows: Rows, options: Options, drop: Sequence[str], keep: Sequence[str]) -> None:
    """Refuse a column that was named in an option, and that no input has."""
    others = _others(rows.frame)
    for role, name in options.col.items():
        if name and role not in rows.labels:
            raise roles.no_column("the input", role, name, [*rows.labels.values(), *others])
    keepable = [*visible(rows.frame), "total_time"]
    for option, names, known in (("--drop", drop, others), ("--keep", keep, keepable)):
        for name in names:
            if roles.ITEM not in name and not roles.find_all(name, known):
                raise InputError(f'{option}: "{name}" is not one of {listing(others, 20)}.')


def _named(names: Sequence[str], frame: pl.DataFrame) -> set[str]:
    return {column for name in names for column in roles.find_all(name, _others(frame))}


def _interpret(
    rows: Rows, options: Options, condition: Where | None, as_written: bool
) -> tuple[Rows, pl.DataFrame]:
    """Return typed and filtered responses, and who has none."""
    rows = replace(rows, frame=values.mark_missing(rows, options))
    texts = rows.frame[existing(rows.frame, "score", "time")].select(pl.selectors.string())
    if options.decimal is None and any(map(numbers.shows_decimal_comma, texts)):
        options = replace(options, decimal=",")
    typed = [covariates.typed(rows.frame[name], options.decimal) for name in _others(rows.frame)]
    rows = replace(rows, frame=rows.frame.with_columns(typed))
    if condition and _comes_first(condition, rows):
        rows, condition = replace(rows, frame=condition.apply(rows)), None
    rows, absent = absentees.set_apart(rows, as_written)
    _require_ids(rows, ["person"] if rows.visits else ["person", "item"])
    if rows.visits and not existing(rows.frame, "timestamp", "order"):
        raise InputError(
            "events need a time stamp, since row order is not trusted. Name the column with "
            "--col timestamp=NAME, or one that numbers the visits with --col order=NAME."
        )
    spelling.check_ids(rows, options.ids)
    written = [rows.frame[name] for name in present(rows.frame, "time", "timestamp")]
    frame = values.with_answers(values.parse_roles(rows, options), as_written)
    if rows.visits:
        _require_ids(replace(rows, frame=frame), existing(frame, "timestamp", "order")[:1])
        frame = events.to_responses(frame, options.min_visit or 0, history=True)
    elif rows.wide:
        frame = absentees.presented(frame, keyed="{item}" in rows.labels.get("key", ""))
    rows = replace(rows, frame=values.with_status(frame))
    if condition:
        rows = replace(rows, frame=condition.apply(rows))
    frame = scores.with_shares(rows, options)
    totals.check(replace(rows, frame=frame))
    rows = replace(rows, frame=plausibility.without_sitting_totals(frame))
    if written:
        plausibility.check_times(rows, written[0], options)
    return rows, absent


def _comes_first(condition: Where, rows: Rows) -> bool:
    """Whether to filter before parsing, which spares the user errors in unwanted rows.

    Leaving out whole items of an event log must wait, or their time would go to the next item.
    """
    columns = [name or "" for name in condition.columns(rows).values()]
    as_written = {*values.LABELS, *_others(rows.frame)} - {"status"}
    if not as_written.issuperset(columns):
        return False
    return not rows.visits or any(events.varies_within_responses(rows.frame, n) for n in columns)


def _require_ids(rows: Rows, names: Sequence[str]) -> None:
    for name in names:
        remedy = f'Fill it in, or leave such rows out with --where "{name} IS NOT NULL".'
        rows.refuse(name, pl.col(name).is_null(), f"the {name} is missing", remedy)


def _others(frame: pl.DataFrame) -> list[str]:
    """Return the covariates' names."""
    return [n for n in visible(frame) if n not in roles.USUAL_NAMES or n == "attempt"]


def _codes(codes: Sequence[str | float] | str | float) -> list[str]:
    return [str(code) for code in ([codes] if isinstance(codes, str | int | float) else codes)]


def _give_account(responses: pl.DataFrame, advise: bool) -> None:
    if responses.is_empty():
        log.warning("The input has no responses, so the table is empty.")
        return
    log.info(
        "Read %s of %s to %s.",
        count(responses.height, "response"),
        count(responses["person"].n_unique(), "person"),
        count(responses["item"].n_unique(), "item"),
    )
    recorded = present(responses, "score", "time", "order")
    if gaps := [count(n, name) for name in recorded if (n := responses[name].null_count())]:
        log.info("Missing: %s.", listing(gaps))
    if absent := " or ".join(name for name in ("score", "time", "order") if name not in recorded):
        advice = "; if a column holds it, name it with --col" if advise else ""
        log.log(logging.INFO if absent == "order" else logging.WARNING, "No %s%s.", absent, advice)
    if others := _others(responses):
        kinds = (f"{n} ({_kind(responses[n].dtype)})" for n in others)
        log.info("Covariates: %s.", listing(kinds, 12))


def _kind(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "number"
    return "text" if dtype == pl.String else str(dtype.base_type()).lower()
