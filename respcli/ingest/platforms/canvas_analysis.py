"""The student analysis of Canvas, in Classic and in New Quizzes."""

import logging
import re
from collections.abc import Sequence

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean import roles, summaries, totals
from respcli.ingest.clean.rows import as_text, blank, stack, visible
from respcli.ingest.clean.working import ATTEMPT, FILE, POSSIBLE, PRESUMED_MAX, ROW, TOTAL
from respcli.ingest.options import Options
from respcli.ingest.platforms.export import database_ids, name_left_out, name_unused, numbers_in
from respcli.wording import count, listing

log = logging.getLogger(__name__)

_QUESTION = re.compile(r"(\d+):(?: |$)")
#: Names repeat, and have been numbered here or by pandas or R.
_AGAIN = r"(?: \(\d+\)|\.\d+)?"
_POINTS = re.compile(rf"(\d+(?:[.,]\d+)?){_AGAIN}")
_PART = re.compile(rf"(?i)(item ?id|item ?type|earned ?points|status){_AGAIN}")
_NEW_TOTALS = ("numberofcorrect", "numberofincorrect", "noresponse", "pointspossible")
#: Unanswered, a question leaves its commas, or its prompts as in "a=>,b=>", or its variables as
#: in "x=>3,". A backslash marks a comma or an arrow that is part of some text.
_TEXT = r"(?:[^,\\]|\\.)*"
_UNANSWERED = rf"(?s)^(?:[,\s]*|(?:{_TEXT}=>,)*{_TEXT}=>|(?:{_TEXT}=>{_TEXT},)+)$"
#: Choices that are only pictures leave the answer blank, but not the points.
_ANSWERED = pl.col("answer").is_not_null() | (pl.col("score").fill_null(0) != 0)


def recognises(table: pl.DataFrame) -> bool:
    """Whether a table has the columns of questions in either kind of analysis."""
    return bool(_classic_questions(visible(table)) or _new_questions(visible(table)))


def read(table: pl.DataFrame, source: str, options: Options) -> pl.DataFrame:
    """Return one row for each attempt and question that was drawn for it."""
    if person := roles.pick({"person": "id"}, visible(table)):
        table = summaries.without_summary_rows(table, person)
    reader = _read_classic if _classic_questions(visible(table)) else _read_new
    questions = reader(table, source, options)
    status = pl.when(_ANSWERED).then(pl.lit("answered")).otherwise(pl.lit("omitted"))
    return questions.with_columns(status=status)


def _classic_questions(names: Sequence[str]) -> list[tuple[str, str, str, float]]:
    """Find columns like "71: Unit of force?", each followed by one that its maximum heads."""
    return [
        (question[1], answers, points, float(most[1].replace(",", ".")))
        for answers, points in zip(names, names[1:], strict=False)
        if (question := _QUESTION.match(answers)) and (most := _POINTS.fullmatch(points))
    ]


def _new_questions(names: Sequence[str]) -> list[dict[str, str]]:
    """Find runs of ItemID, ItemType, the answer under the question, EarnedPoints and Status."""
    questions: list[dict[str, str]] = []
    for name in names:
        part = roles.plain(match[1]) if (match := _PART.fullmatch(name)) else "answer"
        if part == "itemid":
            questions.append({})
        if questions and (part == "status" or "earnedpoints" not in questions[-1]):
            questions[-1].setdefault(part, name)
    whole = all({"itemtype", "earnedpoints", "status"} <= each.keys() for each in questions)
    return questions if whole and roles.find("OverallScore", names) else []


def _students(table: pl.DataFrame, about: Sequence[str], source: str) -> pl.DataFrame:
    """Return who sat each attempt. In any language, the attempt follows the time submitted."""
    wanted = {"person": "id", "attempt": "attempt", "section": "section", "submitted": "submitted"}
    found = roles.pick(wanted, about) | roles.pick({"section": "SectionNames"}, about)
    dated = [n for n in about if as_text(table[n]).str.contains(r"^\d{4}-\d\d-\d\d \d").any()]
    if dated and "submitted" not in found:
        found["submitted"] = dated[0]
        if about[-2:-1] == dated[:1] and as_text(table[about[-1]]).str.contains(r"^\d+$").all():
            found["attempt"] = about[-1]
    name_left_out(name for name in about if name not in found.values())
    students = table.select(FILE, ROW).with_columns(
        database_ids(table[name]).alias(ours) for ours, name in found.items()
    )
    if "person" not in found:
        log.warning("%s has no id column, so its students are numbered.", source)
        students = students.with_columns(person=pl.format("row {}", ROW))
    if "submitted" in found:
        students = students.with_columns(sitting_date="submitted")
    if "attempt" in found:
        number = numbers_in(table, found["attempt"], Options())
        students = students.with_columns(number.alias(ATTEMPT))
    return students


def _read_classic(table: pl.DataFrame, source: str, options: Options) -> pl.DataFrame:
    names = visible(table)
    pairs = _classic_questions(names)
    first, last = names.index(pairs[0][1]), names.index(pairs[-1][2])
    after = [name for name in names[last + 1 :] if not _QUESTION.match(name)]
    # The counts of right and wrong answers and the total come last, in any language.
    named = [roles.find(name, names) for name in ("n correct", "n incorrect", "score")]
    n_correct, n_wrong, total = after if len(after) == 3 and not any(named[:2]) else named
    known = {n_correct, n_wrong, total, *(name for pair in pairs for name in pair[1:3])}
    about = [name for name in names if name not in known and not _QUESTION.match(name)]
    unknown = [n for n in names if n not in known and (n not in about or n in names[first:last])]
    for name in (n for n in names if n not in known and table[n].count()):
        if _POINTS.fullmatch(name) or (_QUESTION.match(name) and not _unweighted(name, names)):
            raise InputError(
                f'{source}, column "{name[:60]}": each question needs a column like "71: Text", '
                "then one that its maximum heads. Export the analysis again, and do not edit it."
            )
    name_unused(source, [name for name in unknown if table[name].count()])
    students = _students(table, [name for name in about if name not in unknown], source)
    if total:
        students = students.with_columns(numbers_in(table, total, options).alias(TOTAL))
    questions = stack(
        students.with_columns(
            item=pl.lit(item),
            label=pl.lit(answers.partition(": ")[2] or None, pl.String),
            answer=as_text(table[answers]),
            score=numbers_in(table, points, options),
            max_score=most,
        )
        for item, answers, points, most in pairs
    )
    # Two blanks: the question was not drawn for this student. No points to win: it is only text.
    drawn = pl.col("answer").is_not_null() | pl.col("score").is_not_null()
    empty = pl.col("answer").str.contains(_UNANSWERED) & (pl.col("score").fill_null(0) == 0)
    questions = questions.filter(drawn).with_columns(answer=pl.when(~empty).then("answer"))
    questions = questions.filter(_ANSWERED | (pl.col("max_score") > 0))
    stated = numbers_in(table, n_correct, options) if n_correct else None
    _warn_of_unmarked(questions, table.select(ROW).with_columns(n_correct=stated))
    return questions


def _unweighted(question: str, names: Sequence[str]) -> bool:
    """Whether Canvas left a question's maximum blank, as it does for mere text."""
    following = names[names.index(question) + 1 :][:1]
    return all(name.startswith("column ") or _QUESTION.match(name) for name in following)


def _warn_of_unmarked(questions: pl.DataFrame, counts: pl.DataFrame) -> None:
    """Canvas writes 0 for an essay that awaits marking, but counts it as correct."""
    zero = (pl.col("score") == 0) & pl.col("answer").is_not_null() & (pl.col("max_score") > 0)
    surplus = pl.col("n_correct").cast(pl.Float64) > (pl.col("score") > 0).sum().over(ROW)
    no_credit = (pl.col("score") <= 0).all().over("item")
    own_words = pl.struct("item", "answer").is_unique()
    doubtful = questions.join(counts, ROW).filter(zero & (surplus | (no_credit & own_words)))
    if doubtful.height:
        choices.note(
            f"{count(doubtful[ROW].n_unique(), 'attempt')} may have an unmarked essay or upload, "
            "which Canvas scores as 0.",
            f"See questions {listing(doubtful['item'].unique().sort())}; export again when all "
            "are marked.",
        )


def _read_new(table: pl.DataFrame, source: str, options: Options) -> pl.DataFrame:
    names = visible(table)
    runs = _new_questions(names)
    total, first = roles.find("OverallScore", names), names.index(runs[0]["itemid"])
    known = {total, *(name for run in runs for name in run.values())}
    rest = [name for name in names if name not in known and roles.plain(name) not in _NEW_TOTALS]
    name_unused(source, [name for name in rest if name not in names[:first]])
    students = _students(table, [name for name in rest if name in names[:first]], source)
    if (possible := roles.find("PointsPossible", names)) is None or total is None:
        raise InputError(f'{source} has no column "PointsPossible". Export it again.')
    students = students.with_columns(
        numbers_in(table, possible, options).alias(POSSIBLE),
        numbers_in(table, total, options).alias(TOTAL),
    )
    questions = stack(
        students.with_columns(
            item=database_ids(table[run["itemid"]]),
            label=pl.lit(run.get("answer"), pl.String),
            answer=as_text(table.get_column(run.get("answer", ""), default=blank(table.height))),
            score=numbers_in(table, run["earnedpoints"], options),
            marking=as_text(table[run["status"]]),
        )
        for run in runs
    ).drop_nulls("item")
    # Beside another status than Graded, a 0 for an answer may only be a placeholder.
    graded = pl.col("marking").str.to_lowercase().eq_missing("graded")
    unsure = ~graded & pl.col("answer").is_not_null() & (pl.col("score").fill_null(0) == 0)
    if (waiting := questions.filter(unsure)).height:
        statuses = listing(f'"{each}"' for each in waiting["marking"].fill_null("").unique().sort())
        choices.note(f"No mark yet for {count(waiting.height, 'response')}.", f"See {statuses}.")
    skipped = pl.when(pl.col("answer").is_null()).then(0.0)
    questions = questions.with_columns(score=pl.when(~unsure).then(pl.coalesce("score", skipped)))
    return questions.with_columns(totals.proven_maxima(questions).alias(PRESUMED_MAX)).drop(
        "marking"
    )
