"""Moodle's Grades and Responses downloads, which hold no item times and no order."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean import numbers, roles, summaries
from respcli.ingest.clean.rows import ATTEMPT, FILE, ROW, BadValues, Rows, as_text, reject, stack
from respcli.ingest.clean.stamps import in_seconds, to_stamps
from respcli.ingest.options import Options
from respcli.ingest.platforms.export import Export, check_totals, name_left_out, name_unused
from respcli.ingest.platforms.moodle_header import IDS, Header, maximum
from respcli.wording import count, listing

log = logging.getLogger(__name__)

_DATE = r"\d{4}.*\d[:.]\d\d|\d[-/.]\d+[-/.]\d"
#: What tells one attempt from another, in both downloads of a quiz.
_KEY = ["person", "started", "nth"]


@dataclass(frozen=True)
class Download:
    """The submitted attempts in one file, as text."""

    export: Export
    header: Header
    table: pl.DataFrame

    @classmethod
    def of(cls, export: Export, table: pl.DataFrame, header: Header) -> "Download":
        """Leave out the rows of averages, and the attempts that were never submitted."""
        name_unused(export.name, header.unknown)
        used = [*header.about, header.total, *header.marks.values(), *header.answers.values()]
        # Moodle puts an apostrophe before whatever a spreadsheet could take for a formula.
        table = table.select(FILE, ROW).with_columns(
            as_text(table[name]).str.replace(r"^'\s*([-+=@])", "${1}")
            for name in [*used, *header.right_answers.values()]
        )
        filled = [~numbers.is_missing(table[name]).fill_null(True) for name in header.about]
        if len(filled) > 1:  # A row of averages has a label and nothing else before the grade.
            table = table.filter(pl.sum_horizontal(filled) > 1)
        elif filled:
            table = summaries.without_summary_rows(table, {"person": header.about[0]})
        total = table[header.total]
        blank = (numbers.is_missing(table[n]).fill_null(True) for n in used[len(header.about) :])
        submitted = table.filter(total.ne_missing("-"), ~pl.all_horizontal(blank))
        if left := table.height - submitted.height:
            choices.note(f"Left out {count(left, 'row')} without a submitted attempt.")
        return cls(export, header, submitted)


def read(downloads: Sequence[Download], options: Options) -> list[Rows]:
    """Return a row for each attempt and question. A quiz's two downloads make one table."""
    if not downloads:
        return []
    label, persons = _persons(downloads, options)
    name_left_out(name for each in downloads for name in each.header.about if name != label)
    quizzes = [
        (each, _responses(each, _attempts(each, ids, len(downloads) > 1, options), options))
        for each, ids in zip(downloads, persons, strict=True)
    ]
    quizzes = _paired(quizzes)
    if not options.col.get("assessment") and options.attempt is None:
        _refuse_different_quizzes(quizzes)
    log.warning(
        "A Moodle download has no item times and no order. For those, export the attempt steps "
        "with the query in docs/platforms.md."
    )
    parts = []
    for download, frame in quizzes:
        if not download.header.marks:
            frame = _scored_by_right_answers(frame, download.header)
        if frame["started"].count():
            # Starts are given to the minute, so two can be the same.
            frame = frame.with_columns((pl.col("started") + pl.col("nth") / 1000).alias(ATTEMPT))
        frame = frame.drop("started", "nth", "stated", "right", strict=False)
        labels = {"person": label, "answer": options.col.get("answer", "answer")}
        parts.append(download.export.assessed(Rows(frame, labels, sittings=True), options))
    return parts


def _persons(downloads: Sequence[Download], options: Options) -> tuple[str, list[pl.Series]]:
    """Return the least personal column that identifies everyone in every file, and its values."""
    about = [n for n in downloads[0].header.about if all(n in d.header.about for d in downloads)]
    table = stack([each.table.select(FILE, ROW, *about) for each in downloads])
    if given := options.col.get("person"):
        if (name := roles.find(given, about)) is None:
            raise roles.no_column(downloads[0].export.name, "person", given, about)
        return name, [each.table[name] for each in downloads]
    mail = [name for name in about if table[name].str.contains("@").all()]
    ids = list(filter(None, [*(roles.find(each, about) for each in IDS), *mail]))
    for name in ids:
        # Moodle lets two users have one ID number or address.
        owned = table.n_unique(list({name, *about[:2], *ids})) == table[name].n_unique()
        if owned and not numbers.is_missing(table[name]).fill_null(True).any():
            return name, [each.table[name] for each in downloads]
    if len(about) < 2 or any(table[name].str.contains(_DATE).any() for name in about[:2]):
        raise InputError("the Moodle download has no ids. Name them with --col person=NAME.")
    full = pl.concat_str(about[1], about[0], separator=" ", ignore_nulls=True).alias("name")
    named = [each.table.select(FILE, ROW, full) for each in downloads]
    for frame in named if options.ids != "exact" else ():
        with Rows(frame).reading("name") as names:
            reject(
                names.filter(names.is_duplicated()),
                "could be one student's attempts or several students, as no column identifies all",
                "Download the report with ID numbers or e-mail addresses, or name a column of ids "
                "with --col person=NAME. If no two students share a name, give --ids exact.",
            )
    return about[0], [frame["name"] for frame in named]


def _attempts(
    download: Download, persons: pl.Series, compared: bool, options: Options
) -> pl.DataFrame:
    """Return each row's key and ``stated`` total. Dates are read only if they are needed."""
    table = download.table
    dated = [n for n in download.header.about if table[n].str.contains(_DATE).any()]
    dated.sort(key=lambda name: not name.lower().startswith("started"))
    repeats = persons.is_duplicated().any()
    in_order = repeats and options.attempt in (None, "first", "last")
    started, ended = (pl.repeat(None, table.height, dtype=pl.Float64, eager=True),) * 2
    if dated and (repeats or compared):
        with Rows(table).reading(dated[0]) as column:
            try:
                started = in_seconds(to_stamps(column, options))
                if started.is_duplicated().any() and len(dated) > 1:
                    ended = in_seconds(to_stamps(table[dated[1]], options))
            except BadValues as bad:
                if in_order and not started.count():
                    bad.remedy += " Or choose attempts with --attempt first-row, last-row or best."
                    raise
    attempts = table.select(FILE, ROW).with_columns(
        person=persons,
        started=started,
        ended=ended,
        stated=_marks(download, download.header.total, options),
    )
    nth = pl.int_range(pl.len()).over("person", "started", order_by=["ended", ROW])
    return attempts.with_columns(nth=nth).drop("ended")


def _marks(download: Download, name: str, options: Options) -> pl.Series:
    """Return a column of marks. Words, such as "Requires grading", are marks not known yet."""
    with Rows(download.table).reading(name) as cells:
        marks = numbers.lenient_numbers(cells, options.decimal or ("," if "," in name else "."))
        odd = cells.filter(marks.is_null() & cells.str.contains(r"\d") & ~numbers.is_missing(cells))
        reject(odd, "is not a mark", "Download the report again, and do not edit it.")
    return marks


def _responses(download: Download, attempts: pl.DataFrame, options: Options) -> pl.DataFrame:
    header, table = download.header, download.table
    questions, words = [], []
    for item in header.items:
        cells = table[header.marks.get(item) or header.answers[item]]
        skipped = cells.eq_missing("-")
        status = pl.when(skipped).then(pl.lit("omitted")).when(cells.is_not_null())
        rows = attempts.with_columns(item=pl.lit(item), status=status.then(pl.lit("answered")))
        if item in header.answers:
            rows = rows.with_columns(answer=table[header.answers[item]].replace("-", None))
        if item in header.right_answers:
            rows = rows.with_columns(right=table[header.right_answers[item]])
        if item in header.marks:
            most, _ = maximum(cells.name)
            marks = _marks(download, cells.name, options).set(skipped, 0.0)
            words += cells.filter(marks.is_null()).fill_null("").to_list()
            rows = rows.with_columns(score=marks, max_score=most)
            if not most:  # A question without weight always shows a dash.
                rows = rows.with_columns(score=pl.lit(None, pl.Float64), status=None)
        questions.append(rows)
    frame = stack(questions)
    if words:
        written = listing(f'"{word[:40]}"' for word in sorted(set(words)))
        choices.note(f"No mark yet for {count(len(words), 'response')}.", f"Moodle has {written}.")
    return _in_step_with_totals(frame, header) if header.marks else frame


def _in_step_with_totals(frame: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Check the marks against the totals, and undo what rounding did to the quiz's maximum."""
    (most, slack), questions = maximum(header.total), list(map(maximum, header.marks.values()))
    slack += sum(rounding for _, rounding in questions)
    if abs((worth := sum(each for each, _ in questions)) - most) > slack + 1e-9:
        choices.note(
            f"The questions are worth {worth:g} points, and the export says that the quiz is worth "
            f"{most:g}.",
            "Check that no column was removed or renamed.",
        )
    elif worth and not math.isclose(worth, most):
        sentence = f"Moodle's rounded maxima add up to {worth:g}; points were scaled to {most:g}."
        choices.note(sentence, level=logging.INFO)
        frame = frame.with_columns(pl.col("score", "max_score") * (most / worth))
    sums = frame.group_by(FILE, ROW).agg(pl.col("stated").first(), summed=pl.col("score").sum())
    check_totals(sums, slack, "Download the report again, and do not edit it.")
    return frame


_Quiz = tuple[Download, pl.DataFrame]


def _paired(quizzes: Sequence[_Quiz]) -> list[_Quiz]:
    """Give each Grades download the answers in the Responses download of the same attempts."""
    graded = [quiz for quiz in quizzes if quiz[0].header.marks]
    alone = []
    for download, answers in (quiz for quiz in quizzes if not quiz[0].header.marks):
        for place, (other, marks) in enumerate(graded):
            fits = not other.header.answers and {*other.header.items} == {*download.header.items}
            if fits and _share(marks, answers, _KEY):
                header = replace(other.header, answers=download.header.answers)
                graded[place] = replace(other, header=header), _with_answers(marks, answers)
                break
        else:
            alone.append((download, answers))
    return [*graded, *alone]


def _with_answers(marks: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    keys = [*_KEY, "item"]
    given = answers.select(*keys, "answer", said="status")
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


def _share(one: pl.DataFrame, other: pl.DataFrame, keys: Sequence[str]) -> bool:
    return not one.join(other, keys, "semi", nulls_equal=True).is_empty()


def _refuse_different_quizzes(quizzes: Sequence[_Quiz]) -> None:
    """Every quiz has a Q1, so two quizzes must not pass for attempts at one."""
    for (one, ours), (other, theirs) in combinations(quizzes, 2):
        alike = (one.header.marks, one.header.items) == (other.header.marks, other.header.items)
        if not alike or (_share(ours, theirs, ["person"]) and not _share(ours, theirs, _KEY)):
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
        right = (pl.col("answer") == pl.col("right")) | (pl.col("stated") == most)
        points = (right & pl.col("answer").is_not_null()).fill_null(False) * weight
        scored = frame.with_columns(score=points, max_score=weight)
        fits = (pl.col("score").sum().over(ROW) - pl.col("stated")).abs() <= slack + 1e-9
        if scored.select(fits.fill_null(False).all()).item():
            sentence = "Answers were scored by Moodle's right answers, which gives every total."
            choices.note(sentence, level=logging.INFO)
            return scored
    log.warning("The Responses download does not show marks. Give the Grades download with it.")
    return frame
