"""The quiz report, from the findings down to the checks."""

from collections.abc import Mapping, Sequence

import polars as pl

from respcli.errors import InputError
from respcli.report.blocks import (
    Block,
    Finding,
    Grid,
    Notice,
    Picker,
    Section,
    Student,
    Text,
    Tiles,
)
from respcli.report.formats import duration, number, percent, whole
from respcli.report.inputs import Inputs
from respcli.report.quiz import findings, item_figures, student_figures
from respcli.report.quiz.checks import checks_section
from respcli.report.quiz.findings import ITEM_CHECKS, ItemCheck
from respcli.report.quiz.fits import fitted_models
from respcli.report.quiz.groups import groups_section
from respcli.report.quiz.marks import Quiz, summarise
from respcli.report.quiz.models import model_finding, model_section
from respcli.tables.responses import require_groups
from respcli.wording import count, listing

#: Subjects named in one finding, and listed students who are drawn even in a sampled class.
MAX_SUBJECTS, MAX_HIGHLIGHTED = 6, 100

#: For each column that a quiz may lack: what is then left out, and how to supply it.
WHAT_TO_EXPORT = {
    "score": (
        "No scores.",
        "Item difficulty, wrong keys, students who may need help and the model of success need "
        "the points earned on each item. Export them, and name the column:",
        "respcli ingest quiz.csv --col score=NAME",
    ),
    "time": (
        "No response times.",
        "The figures and the model of time need the seconds spent on each item. Export them, or "
        "an event log with a time stamp for each answer, and name the column:",
        "respcli ingest quiz.csv --col time=NAME",
    ),
    "rod": (
        "No response order.",
        "The figures of order need to know where each item was shown and when it was answered. "
        "Export its position and a time stamp for each answer, and name the columns:",
        "respcli ingest quiz.csv --col position=NAME --col timestamp=NAME",
    ),
    "level": (
        "No cognitive levels.",
        "To compare items with their design, make a table with the columns item and "
        "cognitive_level (Recall, Understand, Apply, Analyze, Evaluate or Create), and join it:",
        "respcli ingest quiz.csv --items items.csv",
    ),
}


def check_options(responses: pl.DataFrame | None, by: Sequence[str], mastery: float) -> None:
    """Refuse options that do not suit the responses; `run quiz` asks before it fits anything."""
    if not 0 < mastery <= 1:
        raise InputError(f"--mastery {mastery:g} must be above 0 and at most 1.")
    if responses is not None:
        require_groups(responses, by)
    elif by:
        raise InputError("--by needs the responses. Add their table.")


def quiz_sections(inputs: Inputs, by: Sequence[str], mastery: float) -> tuple[str, list[Section]]:
    """Return a line about the quiz, and the sections that its tables allow."""
    responses = inputs.single("responses")
    frame = responses.frame if responses else None
    check_options(frame, by, mastery)
    models = fitted_models(inputs)
    patterns = [model_finding(model) for model in models]
    modelled = [model_section(model, frame) for model in models]
    checks = checks_section(frame, models)
    if responses is None:
        advice = "Add the responses table to see items, students and response order."
        summary = Section("findings", "Findings", [*patterns, Notice("Models only.", advice)])
        return "Fitted models", [summary, *modelled, checks]

    quiz = summarise(responses.frame, by)
    behind = findings.may_need_help(quiz, mastery)
    found = {check: check.rule(quiz) for check in ITEM_CHECKS if quiz.has(check.needs)}
    summary = Section(
        "findings",
        "Findings",
        [
            _tiles(quiz, mastery),
            *_item_findings(quiz, found),
            *_student_finding(quiz, behind, mastery),
            *patterns,
            *(Notice(*advice) for name, advice in WHAT_TO_EXPORT.items() if not quiz.has(name)),
            *(Notice("Left out.", note) for note in responses.info.get("skipped", [])),
        ],
    )
    sections = [
        summary,
        _items_section(quiz, found),
        *_student_sections(quiz, behind, mastery),
        *([groups_section(quiz, by)] if by else []),
        *modelled,
        checks,
    ]
    sizes = f"{count(quiz.students.height, 'student')} · {count(quiz.items.height, 'item')}"
    return f"{sizes} · {count(quiz.responses.height, 'response')}", sections


def _tiles(quiz: Quiz, mastery: float) -> Tiles:
    mark, total, in_order, reached = quiz.students.select(
        pl.col("mark").mean(),
        pl.col("total_time").median(),
        (pl.col("rod") == 0).mean(),
        reached=(pl.col("mark") >= mastery - 1e-9).mean(),
    ).row(0)
    return Tiles(
        [
            (whole(quiz.students.height), "students"),
            (percent(mark), "average mark"),
            (percent(reached), f"scored {percent(mastery)} or more"),
            (duration(total), "median time in all"),
            (percent(in_order), "answered in the order shown"),
        ]
    )


def _item_findings(quiz: Quiz, found: Mapping[ItemCheck, dict[str, str]]) -> list[Finding]:
    """Return a card for each check that picked items, then one for those that picked none."""
    if quiz.items.select(pl.max_horizontal("n", "n_timed").max()).item() < findings.MIN_RESPONSES:
        advice = f"An item needs {findings.MIN_RESPONSES} scores or times to be judged."
        return [Finding("Too few responses to judge the items", advice)]
    cards = []
    for check, sentences in found.items():
        subjects = list(sentences.items())[:MAX_SUBJECTS]
        if len(sentences) > MAX_SUBJECTS:
            subjects.append((f"{len(sentences) - MAX_SUBJECTS:,} more", "See the table of items."))
        if subjects:
            cards.append(Finding(check.title, check.advice, subjects, check.urgent))
    if clear := [check.remark for check, sentences in found.items() if not sentences]:
        cards.append(Finding("Checked and not found", f"No item is {', or '.join(clear)}."))
    return cards


def _student_finding(quiz: Quiz, behind: pl.DataFrame, mastery: float) -> list[Finding]:
    if not quiz.has("score"):
        return []
    if behind.is_empty():
        advice = f"Nobody is both under {percent(mastery)} and far below the rest of the class."
        return [Finding("No student stands out as needing help", advice)]
    return [
        Finding(
            "Students who may need help",
            "Their marks are far below the class's on the same items; see Students. One quiz is "
            "thin evidence, so ask them how it went.",
            [(count(behind.height, "student"), listing(behind["student"], 10))],
        )
    ]


def _items_section(quiz: Quiz, found: Mapping[ItemCheck, dict[str, str]]) -> Section:
    remarks: dict[str, list[str]] = {}
    for check, sentences in found.items():
        for item in sentences:
            remarks.setdefault(item, []).append(check.remark)
    items = quiz.items.sort(~pl.col("item").is_in(list(remarks)), maintain_order=True)
    if items.height <= item_figures.FEW_ITEMS:
        items = quiz.items
    blocks: list[Block] = []
    if items.drop_nulls(["easiness", "median_time"]).height:
        blocks.append(item_figures.easiness_against_time(quiz, remarks))
    elif quiz.has("score"):
        blocks.append(item_figures.easiness_alone(quiz))
    if quiz.has("time"):
        blocks.append(item_figures.time_distributions(quiz))
    table = Grid.of(
        [
            ("Item", "l", items["item"].to_list()),
            ("Level", "l", items["level"].fill_null("").to_list()),
            ("Students", "r", [*map(whole, items["shown"])]),
            ("Correct", "r", [*map(percent, items["easiness"])]),
            ("Median time", "r", [*map(duration, items["median_time"])]),
            ("Agreement", "r", [*map(number, items["agreement"])]),
            ("Remarks", "w", [", ".join(remarks.get(item, [])) for item in items["item"]]),
        ],
        "Correct is the share of the item's credit that students earned. Agreement is the "
        "correlation of its score with the rest of the quiz: above 0, stronger students do "
        "better on it."
        if quiz.has("score")
        else None,
    )
    return Section("items", "Items", [*blocks, table])


def _student_sections(quiz: Quiz, behind: pl.DataFrame, mastery: float) -> list[Section]:
    students = student_figures.drawn_students(quiz, behind["student"][:MAX_HIGHLIGHTED].to_list())
    chosen = students["student"][0]
    figures: list[Block] = []
    if quiz.has("rod", "order"):
        figures += [
            _about_order(quiz),
            student_figures.order_panels(quiz, students, chosen),
            student_figures.order_together(quiz, students, chosen),
        ]
    if quiz.has("score", "time"):
        figures.append(student_figures.cumulative_marks(quiz, students, chosen, mastery))
    drawn = set(students["student"]) if figures else set()
    sections = []
    if behind.height:
        sections.append(Section("students", "Students", _who_may_need_help(behind, drawn, mastery)))
    if figures:
        if students.height < quiz.students.height:
            sample = (
                f"These figures draw {students.height:,} of {quiz.students.height:,} students: "
                "an even spread over response order and marks, and those most in need of help. "
                "Findings, tables and models use everyone."
            )
            figures.insert(0, Notice("A sample is drawn.", sample))
        picker = Picker([name for name in quiz.students["student"] if name in drawn], chosen)
        title = "Response order" if quiz.has("rod", "order") else "Marks over time"
        sections.append(Section("order", title, [picker, *figures]))
    return sections


def _who_may_need_help(behind: pl.DataFrame, drawn: set[str], mastery: float) -> list[Block]:
    names = [Student(name) if name in drawn else name for name in behind["student"]]
    return [
        Text(
            f"These students scored under {percent(mastery)} and far below the class on the same "
            f"items (by over {findings.BEHIND} standard deviations). The furthest behind are first."
        ),
        Grid.of(
            [
                ("Student", "l", names),
                ("Mark", "r", [*map(percent, behind["mark"])]),
                ("Class, same items", "r", [*map(percent, behind["class_mark"])]),
                ("Time in all", "r", [*map(duration, behind["total_time"])]),
                ("ROD", "r", [*map(whole, behind["rod"])]),
                ("Also", "w", behind["signs"].to_list()),
            ],
            shown=15,
        ),
    ]


def _about_order(quiz: Quiz) -> Text:
    levels = quiz.students["rod_level"].drop_nulls()
    low, medium, high = ((levels == name).mean() for name in ("low", "medium", "high"))
    return Text(
        "Response order deviation (ROD) measures how far a student strayed from the order shown. "
        f"{percent(low)} kept to it (low, ROD 0), {percent(medium)} made some jumps (medium) and "
        f"{percent(high)} jumped back and forth (high). Jumping can be a strategy, or a sign of "
        "looking things up."
    )
