"""Moodle's Grades and Responses downloads, which hold no item times and no order."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean import numbers, roles, stamps, summaries
from respcli.ingest.clean.rows import BadValues, Rows, as_text, blank, existing, reject, stack
from respcli.ingest.clean.working import ABSENT, ATTEMPT, FILE, POSSIBLE, ROW, SLACK, TOTAL, VARIANT
from respcli.ingest.options import Options
from respcli.ingest.platforms.export import Export, name_left_out, name_unused
from respcli.ingest.platforms.moodle_header import IDS, Header, maximum
from respcli.ingest.platforms.moodle_logs import ENDED, NAME, SLOT, STARTED, TAKEN, words
from respcli.wording import count, listing

log = logging.getLogger(__name__)

_DATE = r"\d{4}.*\d[:.]\d\d|\d[-/.]\d+[-/.]\d"
#: What tells one attempt from another, in both downloads of a quiz.
_KEY = ["person", STARTED, "nth"]
#: A question's text goes on with its options, or with what is to be matched, in the order shown.
_OPTIONS = r"(?s)\s*(: [^:]*; .*|\{[^{}]*\} -> \{.*|; \[\[\d+\]\] -> .*)$"
_BETWEEN_OPTIONS = r"\s*([:;]\s|[{}]|\s/\s)\s*"


class Download:
    """One file as text: the submitted attempts, and the rows of students without one."""

    def __init__(self, export: Export, table: pl.DataFrame, header: Header) -> None:
        name_unused(export.name, header.unknown)
        used = [*header.about, header.total, *header.marks.values(), *header.answers.values()]
        # Moodle puts an apostrophe before whatever a spreadsheet could take for a formula.
        table = table.select(FILE, ROW).with_columns(
            as_text(table[name]).str.replace(r"^'\s*([-+=@])", "${1}")
            for name in [*used, *header.texts.values(), *header.right_answers.values()]
        )
        filled = [~numbers.is_missing(table[name]).fill_null(True) for name in header.about]
        if len(filled) > 1:  # A row of averages has a label and nothing else before the grade.
            table = table.filter(pl.sum_horizontal(filled) > 1)
        elif filled:
            table = summaries.without_summary_rows(table, {"person": header.about[0]})
        empty = (numbers.is_missing(table[n]).fill_null(True) for n in used[len(header.about) :])
        submitted = table[header.total].ne_missing("-") & ~pl.all_horizontal(empty)
        self.export, self.header, self.responses = export, header, pl.DataFrame()
        self.table, self.absent = table.filter(submitted), table.filter(~submitted)


def read(downloads: Sequence[Download], options: Options) -> list[Rows]:
    """Return a row for each attempt and question. A quiz's two downloads make one table."""
    if not downloads:
        return []
    label, person = _persons(downloads, options)
    name_left_out(name for each in downloads for name in each.header.about if name != label)
    for download in downloads:
        download.responses = _responses(download, _attempts(download, person, options), options)
    quizzes = _paired(downloads)
    if not options.col.get("assessment") and options.attempt is None:
        _refuse_different_quizzes(quizzes)
    parts = []
    for download in quizzes:
        frame = download.responses
        if not download.header.marks:
            frame = _scored_by_right_answers(frame, download.header)
        if frame[STARTED].count():
            # Starts are given to the minute, so two can be the same.
            start = stamps.in_seconds(frame[STARTED]) + frame["nth"] / 1000
            frame = frame.with_columns(start.alias(ATTEMPT))
        if (absent := download.absent).height:
            began = pl.any_horizontal(pl.col(download.header.about).str.contains(_DATE))
            absent = absent.select(FILE, ROW, began.fill_null(False).alias(ABSENT), person=person)
            frame = stack([frame, absent.with_columns(item=pl.lit(download.header.items[0]))])
        labels = {"person": label, "answer": options.col.get("answer", "answer")}
        rows = Rows(frame.drop("nth", "stated"), labels, sittings=True)
        parts.append(download.export.assessed(rows, options))
    return parts


def _full_name(about: Sequence[str]) -> pl.Expr:
    return pl.concat_str(about[:2][::-1], separator=" ", ignore_nulls=True)


def _persons(downloads: Sequence[Download], options: Options) -> tuple[str, pl.Expr]:
    """Return the least personal column that identifies everyone in every file, and its values."""
    about = [n for n in downloads[0].header.about if all(n in d.header.about for d in downloads)]
    table = stack(each.table.select(FILE, ROW, *about) for each in downloads)
    if given := options.col.get("person"):
        if (name := roles.find(given, about)) is None:
            raise roles.no_column(downloads[0].export.name, "person", given, about)
        return name, pl.col(name)
    mail = [name for name in about if table[name].str.contains("@").all()]
    ids = [*(name for usual in IDS for name in about if re.search(usual, name)), *mail]
    for name in ids:
        # Moodle lets two users have one ID number or address.
        owned = table.n_unique(list({name, *about[:2], *ids})) == table[name].n_unique()
        if owned and not numbers.is_missing(table[name]).fill_null(True).any():
            return name, pl.col(name)
    if len(about) < 2 or any(table[name].str.contains(_DATE).any() for name in about[:2]):
        raise InputError("the Moodle download has no ids. Name them with --col person=NAME.")
    for each in downloads if options.ids != "exact" else ():
        Rows(each.table.select(FILE, ROW, name=_full_name(about))).refuse(
            "name",
            pl.col("name").is_duplicated(),
            "could be one student's attempts or several students, as no column identifies all",
            "Download the report with ID numbers or e-mail addresses, or name a column of ids "
            "with --col person=NAME. If no two students share a name, give --ids exact.",
        )
    return about[0], _full_name(about)


def _attempts(download: Download, person: pl.Expr, options: Options) -> pl.DataFrame:
    """Return each row's key, its ``stated`` total, and what the logs also say of it."""
    table, about = download.table, download.header.about
    attempts = table.select(FILE, ROW, words(_full_name(about)).alias(NAME), person=person)
    columns = [name for name in about if table[name].str.contains(_DATE).any()]
    columns.sort(key=lambda name: not name.lower().startswith("started"))
    needed = attempts["person"].is_duplicated().any() and options.attempt in (None, "first", "last")
    dates = dict.fromkeys((STARTED, ENDED), blank(table.height, pl.Datetime("us")))
    for role, name in zip(list(dates), columns, strict=False):
        with Rows(table).reading(name) as column:
            try:
                dates[role] = stamps.to_dates(column, options.date_format)
            except BadValues as bad:
                if needed and role == STARTED:
                    bad.remedy += " Or choose attempts with --attempt first-row, last-row or best."
                    raise
                log.warning('Column "%s" was not read: a value %s.', name, bad.problem)
    spans = [table[name] for name in about[2:] if table[name].str.contains(r"^\d+ (min|sec)").any()]
    attempts = attempts.with_columns(
        pl.coalesce(*map(numbers.spelled_seconds, spans), pl.lit(None, pl.Float64)).alias(TAKEN),
        stated=_marks(download, download.header.total, options),
        **dates,
    )
    nth = pl.int_range(pl.len()).over("person", STARTED, order_by=[ENDED, ROW])
    return attempts.with_columns(nth=nth)


def _marks(download: Download, name: str, options: Options) -> pl.Series:
    """Return a column of marks. Words, such as "Requires grading", are marks not known yet."""
    with Rows(download.table).reading(name) as cells:
        marks = numbers.lenient_numbers(cells, options.decimal or ("," if "," in name else "."))
        odd = cells.filter(marks.is_null() & cells.str.contains(r"\d") & ~numbers.is_missing(cells))
        reject(odd, "is not a mark", "Download the report again, and do not edit it.")
    return marks


def _responses(download: Download, attempts: pl.DataFrame, options: Options) -> pl.DataFrame:
    header, table = download.header, download.table
    questions, unmarked = [], []
    for slot, item in enumerate(header.items, 1):
        cells = table[header.marks.get(item) or header.answers[item]]
        skipped = cells.eq_missing("-")
        status = pl.when(skipped).then(pl.lit("omitted")).when(cells.is_not_null())
        rows = attempts.with_columns(item=pl.lit(item), status=status.then(pl.lit("answered")))
        rows = rows.with_columns(pl.lit(slot, pl.Int64).alias(SLOT))
        texts = {"answer": header.answers, "key": header.right_answers, "label": header.texts}
        for role, names in texts.items():
            if item in names:
                rows = rows.with_columns(table[names[item]].replace("-", None).alias(role))
        if item in header.marks:
            most, _ = maximum(cells.name)
            marks = _marks(download, cells.name, options).set(skipped, 0.0)
            unmarked += cells.filter(marks.is_null()).fill_null("").to_list()
            rows = rows.with_columns(score=marks, max_score=most)
            if not most:  # A question without weight always shows a dash.
                rows = rows.with_columns(score=pl.lit(None, pl.Float64), status=None)
        questions.append(rows)
    frame = stack(questions)
    if unmarked:
        written = listing(f'"{word[:40]}"' for word in sorted(set(unmarked)))
        sentence = f"No mark yet for {count(len(unmarked), 'response')}."
        choices.note(sentence, f"Moodle has {written}.")
    if shown := existing(frame, "label", "key"):
        # Sorting the parts undoes the shuffling of options. Pictures differ only in their key.
        parts = pl.col(shown).str.replace_all(_BETWEEN_OPTIONS, "\0").str.split("\0").list.sort()
        variant = pl.concat_str(parts.list.join("\0"), separator="\n", ignore_nulls=True)
        frame = frame.with_columns(variant.replace("", None).alias(VARIANT))
    if "label" in frame.columns:
        frame = frame.with_columns(pl.col("label").str.replace(_OPTIONS, ""))
    return _with_totals(frame, header) if header.marks else frame


def _with_totals(frame: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Add the stated totals, and undo what rounding did to the quiz's maximum."""
    (most, slack), questions = maximum(header.total), list(map(maximum, header.marks.values()))
    worth, slack = sum(each for each, _ in questions), slack + sum(each for _, each in questions)
    if worth and not math.isclose(worth, most) and abs(worth - most) <= slack + 1e-9:
        sentence = f"Moodle's rounded maxima add up to {worth:g}; points were scaled to {most:g}."
        choices.tell(sentence)
        frame = frame.with_columns(pl.col("score", "max_score") * (most / worth))
    stated = {TOTAL: pl.col("stated"), POSSIBLE: pl.lit(most), SLACK: pl.lit(slack)}
    return frame.with_columns(**stated, stated_mark=(pl.col("stated") / (most or None)).round(9))


def _paired(downloads: Sequence[Download]) -> list[Download]:
    """Give each Grades download the answers in the Responses download of the same attempts."""
    graded, alone = [each for each in downloads if each.header.marks], []
    for answers in (each for each in downloads if not each.header.marks):
        for marks in graded:
            fits = not marks.header.answers and {*marks.header.items} == {*answers.header.items}
            if fits and _share(marks, answers, _KEY):
                marks.header = replace(marks.header, answers=answers.header.answers)
                marks.responses = _with_answers(marks.responses, answers.responses)
                break
        else:
            alone.append(answers)
    return [*graded, *alone]


def _with_answers(marks: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    keys = [*_KEY, "item"]
    texts = existing(answers, "answer", "key", "label", VARIANT)
    given = answers.select(*keys, *texts, said="status")
    both = marks.join(given, keys, "left", nulls_equal=True)
    unmarked = answers.join(marks, keys, "anti", nulls_equal=True)
    lone = marks.join(answers, _KEY, "anti", nulls_equal=True).select(_KEY).n_unique()
    if lone := lone + unmarked.select(_KEY).n_unique():
        choices.note(
            f"Only one of the Grades and Responses downloads holds {count(lone, 'attempt')}, so "
            "their marks or answers are missing.",
            "Download both with the same settings.",
        )
    status = pl.when(pl.col("score") > 0).then("status").otherwise(pl.coalesce("said", "status"))
    return stack([both.with_columns(status=status).drop("said"), unmarked])


def _share(one: Download, other: Download, keys: Sequence[str]) -> bool:
    return not one.responses.join(other.responses, keys, "semi", nulls_equal=True).is_empty()


def _refuse_different_quizzes(quizzes: Sequence[Download]) -> None:
    """Every quiz has a Q1, so two quizzes must not pass for attempts at one."""
    for one, other in combinations(quizzes, 2):
        alike = (one.header.marks, one.header.items) == (other.header.marks, other.header.items)
        if not alike or (_share(one, other, ["person"]) and not _share(one, other, _KEY)):
            raise InputError(
                f"{one.export.name} and {other.export.name} seem to be of different quizzes. Give "
                "--col 'assessment={file}'; if they hold attempts at one quiz, --attempt first, "
                "last or best."
            )


def _scored_by_right_answers(frame: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Score a Responses download, if that reproduces every total with equal weights.

    A "Right answer" is only one of the answers that earn credit, and weights are not shown.
    """
    most, slack = maximum(header.total)
    if header.right_answers and most:
        weight = most / len(header.items)
        right = (pl.col("answer") == pl.col("key")) | (pl.col("stated") == most)
        points = (right & pl.col("answer").is_not_null()).fill_null(False) * weight
        scored = frame.with_columns(score=points, max_score=weight)
        fits = (pl.col("score").sum().over(ROW) - pl.col("stated")).abs() <= slack + 1e-9
        if scored.select(fits.fill_null(False).all()).item():
            choices.tell("Answers were scored by Moodle's right answers, which gives every total.")
            return scored
    log.warning("The Responses download does not show marks. Give the Grades download with it.")
    return frame.drop("key", strict=False)
