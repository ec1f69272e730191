"""Moodle's question attempt steps, as the query in the docs gives them."""

import polars as pl

from respcli.ingest import choices
from respcli.ingest.clean import roles
from respcli.ingest.clean.numbers import to_numbers
from respcli.ingest.clean.rows import Rows, as_text, existing, sitting, visible
from respcli.ingest.clean.working import ATTEMPT, FILE, ROW, TOTAL
from respcli.ingest.options import Options
from respcli.ingest.platforms import moodle_times
from respcli.ingest.platforms.export import database_ids, name_unused
from respcli.ingest.platforms.moodle_times import OPEN
from respcli.wording import count

_IDS = {"person": "userid", "item": "questionid", "assessment": "quiz"}
_TEXTS = {"answer": "responsesummary"} | {name: name for name in ("state", "layout", "behaviour")}
_NUMBERS = {
    ATTEMPT: "attempt",
    "slot": "slot",
    "step": "sequencenumber",
    "score": "fraction",
    "points_available": "maxmark",
    "timestamp": "timecreated",
    "start": "timestart",
    "finish": "timefinish",
    TOTAL: "sumgrades",
    "preview": "preview",
}
_NEEDED = ("person", "item", "state", ATTEMPT, "slot", "step", "timestamp")
COLUMNS = [(_IDS | _TEXTS | _NUMBERS)[name] for name in (*_NEEDED, "score")]
_STATES = (
    r"^(todo|invalid|complete|needsgrading|(man)?(finished|gaveup)"
    r"|(graded|mangr)(right|partial|wrong))$"
)
_NULLS = ["NULL", "\\N"]
#: The stamp of the first step of a question that was never shown.
_NEVER, _LAST_SECOND = -1, 1e10


def recognises(table: pl.DataFrame) -> bool:
    """Whether a table has the columns of the steps query."""
    return all(roles.find(name, table.columns) for name in COLUMNS)


def read(table: pl.DataFrame, source: str, options: Options) -> Rows:
    """Return one row for each attempt and question, scored by its last step."""
    steps = _closed_attempts(_typed(table, source, options))
    attempt = sitting(steps)
    slot = [*attempt, "slot"]
    steps = steps.filter(pl.col("step") >= 0).sort(*slot, "step", "score", "state")
    # A step comes once for each of its values if the query joined those too.
    steps = steps.unique([*slot, "step"], keep="last", maintain_order=True)
    skipped = pl.col("state").str.ends_with("gaveup")
    steps = steps.with_columns(
        opened=pl.col("timestamp").first().over(slot),
        status=pl.when(skipped.any().over(slot), pl.first("timestamp").over(slot) == _NEVER)
        .then(pl.lit("not reached"))
        .when(skipped.any().over(slot))
        .then(pl.lit("omitted"))
        .when(~OPEN)
        .then(pl.lit("answered")),
        score=pl.when(skipped).then(0.0).otherwise("score"),
    )
    slots = steps.unique(slot, keep="last", maintain_order=True)
    pages = moodle_times.pages(slots)
    slots = _questions(slots.join(pages, slot, "left", nulls_equal=True), options)
    counted = slots.filter("counts")
    if "answer" in counted.columns:  # A database's NULL is an answer only if one was given.
        void = pl.col("answer").is_in(_NULLS) & pl.col("status").ne_missing("answered")
        counted = counted.with_columns(answer=pl.when(~void).then("answer"))
    timed = moodle_times.by_question(steps, slots, pages)
    responses = counted.select(
        *existing(counted, FILE, *attempt, "item", "answer", "points_available", TOTAL),
        *("score", "status"),
        attempt=pl.col(ATTEMPT).cast(pl.Int64, strict=False),
        **({"position": pl.col("shown").rank().over(attempt)} if "layout" in slots.columns else {}),
    ).join(timed, [*attempt, "item"], "left", nulls_equal=True)
    return Rows(responses, {"person": "userid", "item": "questionid"}, sittings=True)


def _typed(table: pl.DataFrame, source: str, options: Options) -> pl.DataFrame:
    labels = roles.pick(_IDS | _TEXTS | _NUMBERS, visible(table))
    name_unused(source, [name for name in visible(table) if name not in labels.values()])
    if "points_available" not in labels:
        labels.pop(TOTAL, None)
        choices.note(
            "The attempt steps do not say what each question is worth.",
            "Use the query in docs/platforms.md, which fetches maxmark.",
        )
    own = table.select(FILE, ROW).with_columns(table[n].alias(name) for name, n in labels.items())
    rows, typed = Rows(own, labels, in_export=True), []
    for name in labels:
        with rows.reading(name) as column:
            if name in _NUMBERS:
                column = to_numbers(column, options.decimal, name).alias(name)
            else:
                column = database_ids(column) if name in _IDS else as_text(column)
                column = column if name == "answer" else column.replace(_NULLS, None)
        if name in _NEEDED:
            rows.refuse(name, column.is_null(), "is missing", "Run the query again.")
        if name in ("timestamp", "start", "finish"):
            odd = ~column.is_between(_NEVER, _LAST_SECOND)
            rows.refuse(name, odd, "is not Moodle's seconds since 1970", "Export it unconverted.")
        if name == "state":
            remedy = "Select step.state, as the query does."
            rows.refuse(name, ~column.str.contains(_STATES), "is not the state of a step", remedy)
        typed.append(column)
    return own.with_columns(typed)


def _closed_attempts(steps: pl.DataFrame) -> pl.DataFrame:
    """Leave out teachers' previews, and attempts that were never submitted."""
    unwanted = OPEN.all().over(sitting(steps))
    for name, value in (("preview", 1), ("finish", 0)):
        if name in steps.columns:
            unwanted |= pl.col(name).eq_missing(value)
    if left_out := steps.filter(unwanted).select(sitting(steps)).n_unique():
        choices.note(f"Left out {count(left_out, 'attempt')}: previews, or never submitted.")
    return steps.filter(~unwanted)


def _questions(slots: pl.DataFrame, options: Options) -> pl.DataFrame:
    """Mark the slot that ``counts`` for each question, and those whose time is ``spent`` on it.

    Redoing a question moves the earlier try to a slot outside the layout, which earns no marks.
    """
    attempt = sitting(slots)
    question = [*attempt, "item"]
    if "behaviour" in slots.columns:
        description = pl.col("behaviour").eq_missing("informationitem")
    else:
        description = pl.col("state").str.ends_with("finished") & pl.col("score").is_null()
    placed = pl.col("shown").is_not_null()
    slots = slots.sort(*question, placed, "opened", -pl.col("slot"))
    asked = ~description & (placed.any().over(question) | ~placed.any().over(attempt))
    is_last = pl.struct(question).is_last_distinct()
    slots = slots.with_columns(spent=asked, counts=asked & is_last)
    if not (redone := slots.filter(~description, ~pl.col("counts")).height):
        return slots
    tries = count(redone, "try", "tries")
    if options.attempt != "first":
        sentence = f"Left out {tries} at questions that were redone; the last counts, as in Moodle."
        choices.note(sentence, "--attempt first keeps the first.")
        return slots
    choices.note(f"Left out {tries} at questions that were redone, and kept the first.")
    first = asked & pl.struct(question).is_first_distinct()
    of_the_slot = pl.col(existing(slots, "points_available", "shown", "page"))
    slots = slots.drop(TOTAL, strict=False)
    return slots.with_columns(of_the_slot.last().over(question), spent=first, counts=first)
